// The state of one namespace's tunnel to one remote, from its relays and from what the gateways report.
import { TUNNEL_CONDITION } from '../api/names.ts';
import { conditionOf, isHealthy, namespaceOf, type Pod } from '../api/objects.ts';
import { plain } from '../api/text.ts';
import { placeKeyOf, type TunnelPlace } from '../api/tunnel.ts';
import { watch, type Keys, type Watch } from '../kube/controller.ts';
import type { Carriers } from './gateways.ts';
import type { HomeCache } from './home-cache.ts';
import { isLive } from './relays.ts';
import type { Remote } from './remote.ts';

const LONGEST_CAUSE = 400;
const IMAGE_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];

/** The kubelet's reason alternates between failing and backing off, and the text must not. */
function whyNotStarted(relay: Pod, canScaleUp: boolean): string | undefined {
  const image = relay.spec.containers[0]?.image;
  const { state, lastState, restartCount = 0 } = relay.status?.containerStatuses?.[0] ?? {};
  const { reason = '', message = reason } = state?.waiting ?? {};
  const scheduled = conditionOf(relay, 'PodScheduled');
  if (IMAGE_FAILURES.includes(reason))
    return `the remote cannot pull the relay's image ${image}: push it where the remote's nodes can pull it, and name it in the RemoteCluster's tunnel.image`;
  const exit = state?.terminated ?? lastState?.terminated;
  if (exit && restartCount > 1 && !isHealthy(relay))
    return `the relay keeps exiting with code ${exit.exitCode} (${exit.reason}): see its log on the remote, and that ${image} is Spillway's image`;
  if (/^(Create|Run)Container/.test(reason)) return `the relay's container cannot be started: ${message}`;
  if (scheduled?.reason === 'Unschedulable' && !canScaleUp)
    return `the remote does not schedule the relay: ${scheduled.message}`;
  return undefined;
}

export const hasCarrier = (home: HomeCache, remote: string, place: TunnelPlace): boolean =>
  !!home.gateways.carriersTo(remote, place)?.gateways.length;

export function isTunnelUp(home: HomeCache, { name, cache }: Remote, place: TunnelPlace): boolean {
  return hasCarrier(home, name, place) && cache.relays.of(place.homeNamespace, place.namespace).some(isHealthy);
}

/** Why the namespace's own relays do not work. There is no cause while any of them may still be starting. */
export function relayProblemOf(home: HomeCache, remote: Remote, place: TunnelPlace): string | undefined {
  const { name, cache, cluster } = remote;
  if (isTunnelUp(home, remote, place)) return undefined;
  const relays = cache.relays.of(place.homeNamespace, place.namespace).filter(isLive);
  const refusal = cache.relays.refusals.get(place.homeNamespace);
  const silence = home.gateways.carriersTo(name, place)?.failure;
  const causes = relays.map(
    (relay) =>
      whyNotStarted(relay, !!cluster.spec.nodeTemplates?.length) ??
      (silence && `no gateway can reach the relay: ${silence}`),
  );
  const cause = relays.length === 0 ? !refusal?.isForRoom && refusal?.message : causes.every(Boolean) && causes[0];
  return cause ? plain(cause).slice(0, LONGEST_CAUSE).replace(/\.$/, '') : undefined;
}

/** The namespace's own problem or, unless its tunnel is up all the same, one of the whole remote. */
export function tunnelProblemOf(home: HomeCache, remote: Remote, place: TunnelPlace): string | undefined {
  if (isTunnelUp(home, remote, place)) return undefined;
  const { status, message } = conditionOf(remote.cluster, TUNNEL_CONDITION) ?? {};
  return relayProblemOf(home, remote, place) ?? (status === 'False' ? message : undefined);
}

/** For a controller that looks at these keys again when a home namespace's tunnel to the remote changes. */
export function watchTunnels(
  home: HomeCache,
  { name, cache }: Remote,
  keysOf: (homeNamespace: string) => Keys,
): Watch[] {
  return [
    watch(cache.relays, (_, __, homeNamespace) => keysOf(homeNamespace)),
    watch(cache.relays.refusals, (_, __, homeNamespace) => keysOf(homeNamespace)),
    watch(home.gateways.carriers, (next, previous) => {
      const { remote, homeNamespace } = (next ?? previous) as Carriers;
      return remote === name && keysOf(homeNamespace);
    }),
  ];
}

/** Each place on the remote that has a relay. */
export function relayPlacesOn({ cache }: Remote): TunnelPlace[] {
  const places = cache.relays
    .entries()
    .filter(([, pod]) => isLive(pod))
    .map(([homeNamespace, pod]) => ({ homeNamespace, namespace: namespaceOf(pod) }));
  return [...new Map(places.map((place) => [placeKeyOf(place), place])).values()];
}
