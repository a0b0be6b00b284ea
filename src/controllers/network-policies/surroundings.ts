import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import { directionsOf } from '../../matching/network-policies.ts';
import { matchesSelector } from '../../matching/selectors.ts';
import { DNS_SERVERS, NAMESPACE_NAME_LABEL, type DnsServer } from '../../translation/cluster-dns.ts';
import type { Surroundings } from '../../translation/network-policies.ts';
import { isTunnelled, relayLabelsOf } from '../../translation/relay.ts';
import { ownerOf } from '../../translation/remote-namespace.ts';

function dnsServersOf(home: HomeCache): DnsServer[] {
  return DNS_SERVERS.flatMap(({ namespace, service, labels, port }) => {
    const namespaceLabels = home.namespaces.get(namespace)?.metadata.labels;
    if (!namespaceLabels) return [];
    const selector = { matchLabels: labels };
    // A policy may select the servers by any of the labels that their pods have.
    const running = [...home.inventory.groupsThatMayMatch(namespace, selector)]
      .map((group) => group.labels)
      .filter((each) => matchesSelector(each, selector));
    const clusterIP = home.services.get(`${namespace}/${service}`)?.spec?.clusterIP;
    return [labels, ...running].map((podLabels) => ({ namespaceLabels, podLabels, port, clusterIP }));
  });
}

/** All that bears on the mirrors in one namespace of the remote, apart from the policies themselves. */
export function surroundingsOf(
  home: HomeCache,
  { name: remote, cluster, cache }: Remote,
  homeNamespace: string,
  there: string,
): Surroundings {
  const homeByRemote = new Map([[there, homeNamespace]]);
  for (const namespace of cache.namespaces.values()) {
    const owner = ownerOf(namespace, home.id);
    if (owner) homeByRemote.set(namespace.metadata.name, owner);
  }
  const labelsOf = (name: string) => home.namespaces.get(name)?.metadata.labels ?? { [NAMESPACE_NAME_LABEL]: name };
  const foreign = cache.networkPolicies.inNamespace(there).filter((policy) => !ownerOf(policy, home.id));
  return {
    namespaces: Array.from(homeByRemote, ([its, name]) => ({ there: its, home: name, labels: labelsOf(name) })),
    dnsServers: dnsServersOf(home),
    regulated: [...new Set(foreign.flatMap(directionsOf))],
    relayLabels:
      isTunnelled(cluster) || cache.relays.of(homeNamespace).length > 0
        ? relayLabelsOf({ homeId: home.id, remote, homeNamespace, namespace: there })
        : undefined,
  };
}
