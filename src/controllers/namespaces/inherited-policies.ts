import { inheritedFrom } from '../../api/cluster-policy.ts';
import { sameJson } from '../../api/equality.ts';
import { refOf, uidOf } from '../../api/objects.ts';
import { policyAt, type HomeCache } from '../../cache/home-cache.ts';
import { hasNewRules } from '../../cache/teams.ts';
import type { KubeClient } from '../../kube/client.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ignoring } from '../../kube/errors.ts';
import { ClusterPolicies, Namespaces, Policies } from '../../kube/kinds.ts';
import { inheritedPolicy, otherOwnersOf, selecting } from '../../translation/inheritance.ts';

const SYNC_WAIT_MS = 1000;

/** Gives each selected namespace the policy of its ClusterOffloading, unless it has its own. Its keys are namespaces. */
export function inheritedPolicyController({
  home,
  homeClient,
}: {
  home: HomeCache;
  homeClient: KubeClient;
}): Controller {
  const { teams } = home;
  const { clusterPolicies } = teams;

  /** The webhook may have made the policy for a label or a ClusterOffloading that these caches have yet to see. */
  async function isStillInherited(name: string): Promise<boolean> {
    const [namespace, candidates] = await Promise.all([
      homeClient.get(Namespaces, { name }),
      homeClient.list(ClusterPolicies),
    ]);
    const owner = candidates.find((each) => uidOf(each) === inheritedFrom(home.policyOf(name))?.uid);
    const [winner] = namespace ? selecting(namespace, candidates, home.namespace) : [];
    return !!owner && (owner === winner || !!owner.metadata.deletionTimestamp);
  }

  async function reconcile(name: string): Promise<number | undefined> {
    const [namespace, policy] = [home.namespaces.get(name), home.policyOf(name)];
    const from = inheritedFrom(policy);
    if (!namespace || namespace.metadata.deletionTimestamp || (policy && !from)) return undefined;
    const [winner] = teams.selecting(namespace);
    if (!clusterPolicies.synced) return (winner ?? from) && SYNC_WAIT_MS;
    // The garbage collector deletes the policy of a ClusterOffloading that is being deleted, or leaves it to its namespace.
    if (from && clusterPolicies.get(from.name)?.metadata.deletionTimestamp) return undefined;
    const wanted = winner && inheritedPolicy(winner, name);
    if (!policy) {
      const created = wanted && (await homeClient.create(Policies, wanted).catch(ignoring(404, 409)));
      if (created) home.policies.assume(created);
      return undefined;
    }
    const isFromWinner = !!winner && from?.uid === uidOf(winner);
    if (isFromWinner && sameJson(policy.spec, wanted?.spec)) return undefined;
    if (!isFromWinner && (await isStillInherited(name))) return undefined;
    // A policy cannot change the name of its remote namespace, so it is then made anew.
    if (wanted?.spec.namespaceMappingStrategy !== policy.spec.namespaceMappingStrategy) {
      await homeClient.deleteUnchanged(Policies, policy);
      return undefined;
    }
    const ownerReferences = [...(otherOwnersOf(policy) ?? []), ...(wanted.metadata.ownerReferences ?? [])];
    const changed = { ...policy, metadata: { ...policy.metadata, ownerReferences }, spec: wanted.spec };
    home.policies.assume(await homeClient.replace(Policies, changed));
    return undefined;
  }

  return {
    name: 'inherited-policies',
    watches: [
      watch(
        home.namespaces,
        (next, previous, name) => !sameJson(next?.metadata.labels, previous?.metadata.labels) && name,
      ),
      watch(home.policies, (_, __, key) => refOf(key).namespace),
      watch(clusterPolicies, (next, previous) => hasNewRules(next, previous) && home.namespaces.keys()),
    ],
    objectOf: (namespace) => policyAt(home, namespace),
    reconcile,
  };
}
