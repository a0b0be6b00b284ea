import { unlessEmpty } from '../../api/equality.ts';
import { GATEWAY_NAME, TUNNEL_CONDITION } from '../../api/names.ts';
import { isFinished } from '../../api/objects.ts';
import type { RemoteClusterStatus } from '../../api/remote-cluster.ts';
import type { Condition } from '../../api/schema-parts.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { isLive } from '../../cache/relays.ts';
import type { Remote } from '../../cache/remote.ts';
import { isTunnelUp, relayPlacesOn, relayProblemOf } from '../../cache/tunnels.ts';
import { openingsOn } from '../../translation/open-services.ts';
import { relayRevisionOf, trialNamespaceOn, type TunnelSettings } from '../../translation/relay.ts';
import type { NamespaceOutcomes } from '../namespaces/remote-namespaces.ts';
import { isOfRevision } from './relays.ts';

const MOST_LISTED = 10;

export interface TunnelStatusParts {
  home: HomeCache;
  remote: Remote;
  tunnel: TunnelSettings;
  namespaceOutcomes: NamespaceOutcomes;
}

/** A gateway writes its Lease once it has seen a remote with a tunnel, so for a moment there may be none. */
export const GATEWAY_PATIENCE_MS = 5000;

function verdictOn(
  { home, remote, tunnel, namespaceOutcomes }: TunnelStatusParts,
  isChecked: boolean,
  isPatient: boolean,
): Omit<Condition, 'type'> {
  const { name, cluster, cache } = remote;
  if ([...home.gateways.leases.keys()].length === 0) {
    const message = `no gateway is running: look at the Deployment ${GATEWAY_NAME} in ${home.namespace}`;
    return isPatient
      ? { status: 'Unknown', reason: 'Checking', message: 'no gateway has reported yet' }
      : { status: 'False', reason: 'NoGateway', message };
  }
  if (isChecked)
    return { status: 'True', reason: 'RelayAnswered', message: 'a relay has started and has answered a gateway' };

  const place = { homeNamespace: home.namespace, namespace: trialNamespaceOn(cluster, home.id) };
  const isCurrent = cache.relays
    .of(home.namespace)
    .every((relay) => isOfRevision(relay, relayRevisionOf(cluster, tunnel)));
  const unmade = namespaceOutcomes.attempts.get(`${home.namespace}/${name}`)?.refusal;
  const problem = isCurrent ? relayProblemOf(home, remote, place) : undefined;
  if (problem) return { status: 'False', reason: 'RelayFailed', message: problem };
  // Neither of these says that a tenant's relay would fail too.
  const refusal = cache.relays.refusals.get(home.namespace);
  const obstacle = unmade ? `the remote refuses a namespace for it: ${unmade}` : refusal?.isForRoom && refusal.message;
  if (obstacle)
    return { status: 'Unknown', reason: 'NotChecked', message: `no relay could be tried, because ${obstacle}` };
  return {
    status: 'Unknown',
    reason: 'Checking',
    message: 'a relay is being started on the remote, to see that it answers',
  };
}

/** A namespace stays listed while it has pods there, even if it has no relay for a moment. */
function openedOn(home: HomeCache, { name, cluster, cache }: Remote) {
  const listed = cluster.status?.tunnel?.opened?.map(({ namespace }) => namespace) ?? [];
  const running = listed.filter((namespace) => !home.podsOn(name, namespace).every(isFinished));
  const opened = [...new Set([...cache.relays.homeNamespaces(), ...running])].sort().flatMap((namespace) => {
    const { services } = openingsOn(cluster, namespace, home.policyOf(namespace)?.spec);
    return services?.length ? { namespace, services } : [];
  });
  return unlessEmpty(opened);
}

/** What a usable remote's status says of its tunnel. */
export function tunnelStatusOf(
  parts: TunnelStatusParts,
  isPatient: boolean,
): { tunnel: RemoteClusterStatus['tunnel']; condition: Condition } {
  const { home, remote, tunnel } = parts;
  const { cluster, cache } = remote;
  const revision = relayRevisionOf(cluster, tunnel);
  const places = relayPlacesOn(remote);
  const hasAnswered = places.some(
    (place) =>
      isTunnelUp(home, remote, place) &&
      cache.relays
        .of(place.homeNamespace, place.namespace)
        .filter(isLive)
        .every((relay) => isOfRevision(relay, revision)),
  );
  const checkedRelay = hasAnswered ? revision : cluster.status?.tunnel?.checkedRelay;
  const refused = [...cache.relays.refusals.entries()].map(([namespace, { message }]) => [namespace, message] as const);
  const failing = places.map((place) => [place.homeNamespace, relayProblemOf(home, remote, place)] as const);
  const down = [...new Map([...failing, ...refused])]
    .flatMap(([namespace, message]) => (message && namespace !== home.namespace ? { namespace, message } : []))
    .sort((first, second) => (first.namespace < second.namespace ? -1 : 1))
    .slice(0, MOST_LISTED);
  return {
    tunnel: { checkedRelay, down: unlessEmpty(down), opened: openedOn(home, remote) },
    condition: {
      type: TUNNEL_CONDITION,
      ...verdictOn(parts, checkedRelay === revision, isPatient),
      observedGeneration: cluster.metadata.generation,
    },
  };
}
