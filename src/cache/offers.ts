import { namespaceOf } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import { CsiDrivers, NetworkPolicies } from '../kube/kinds.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { reachOf, type Offer } from '../placement/needs/offer.ts';
import { unmetAmong, type UnmetNeed } from '../placement/needs/verdicts.ts';
import { identityOf } from '../translation/cluster-labels.ts';
import { openingsOf } from '../translation/open-services.ts';
import { isTunnelled } from '../translation/relay.ts';
import { namespaceOn } from '../translation/remote-namespace.ts';
import type { HomeCache } from './home-cache.ts';
import type { Remote } from './remote.ts';

/** What the remote offers to the pods of the policy's namespace. */
export function offerOf(home: HomeCache, { name, cluster, cache, connection }: Remote, policy: Policy): Offer {
  return {
    remote: name,
    network: cluster.spec.network,
    reach: reachOf(cluster),
    namespaceFor(homeNamespace) {
      if (homeNamespace === namespaceOf(policy)) return namespaceOn(cluster, policy, home.id);
      // A remote with one namespace serves one home namespace at a time.
      const other = cluster.spec.namespace ? undefined : home.policyFor(homeNamespace, cluster);
      const there = other && namespaceOn(cluster, other, home.id);
      return there && (!cache.namespaces.get(there) || cache.owns(homeNamespace, there)) ? there : undefined;
    },
    tunnel: isTunnelled(cluster) ? openingsOf(namespaceOf(policy), policy.spec) : undefined,
    hasHomeApi: policy.spec.apiAccess === 'Home',
    csiDrivers: cluster.spec.namespace || connection.isDenied(CsiDrivers) ? undefined : cache.csiDrivers,
    mirrorsNetworkPolicies: !connection.isDenied(NetworkPolicies),
    nodeLabels: identityOf(cluster).labels,
  };
}

/** All that the pod needs and the remote does not offer, whether or not that keeps the pod from it. */
export function unmetNeedsOn(home: HomeCache, remote: Remote, { needs, policy, pod }: Eligibility): UnmetNeed[] {
  const all = needs?.() ?? [];
  return policy && all.length > 0 ? [...unmetAmong(all, offerOf(home, remote, policy), namespaceOf(pod))] : [];
}
