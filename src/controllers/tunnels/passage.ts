// Whether a pod that has room on a remote with a tunnel can be sent there just now.
import { GATEWAY_PORTS_CONDITION } from '../../api/names.ts';
import { conditionOf, keyOf, namespaceOf, timeMs } from '../../api/objects.ts';
import { exposureAt } from '../../cache/copy-endpoints.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import { isTunnelUp, tunnelProblemOf } from '../../cache/tunnels.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import { needsTunnel } from '../../placement/filters/tunnel.ts';
import type { Need } from '../../placement/needs/need.ts';
import { isOpen, openingsOf, remoteNameFor, tcpPortsOf } from '../../translation/open-services.ts';
import { relayNameOf, type RelayPlace } from '../../translation/relay.ts';
import { isAlias, isHeadless } from '../../translation/services.ts';
import { placeOf } from './places.ts';

/** A pod that shows no need of the tunnel waits this long for its relay, and is then sent without. */
const OPTIONAL_WAIT_MS = 20_000;

export type Passage =
  | { kind: 'open'; resolver?: string }
  /** With no message the wait is one of moments, and a change to the pod ends it. */
  | { kind: 'wait'; message?: string };

/** A Service that the pod calls, and whose name would not resolve there yet. */
function uncopiedAmong(
  needs: Need[],
  { policy }: Eligibility,
  { cache }: Remote,
  { homeNamespace, namespace }: RelayPlace,
) {
  const openings = openingsOf(homeNamespace, policy?.spec);
  return needs
    .flatMap((need) => (need.kind === 'CallsService' ? (need.target ?? need).service : []))
    .filter(
      (service) =>
        isOpen(service, openings) && !isHeadless(service) && !isAlias(service) && tcpPortsOf(service).length > 0,
    )
    .find((service) => !cache.services.get(`${namespace}/${remoteNameFor({ service }, homeNamespace)}`));
}

export function passageFor(
  home: HomeCache,
  remote: Remote,
  eligibility: Eligibility,
  there: string,
  nowMs: number,
): Passage {
  const { pod } = eligibility;
  const { cluster, cache } = remote;
  const place = placeOf({ home, remote }, namespaceOf(pod), there);
  const isNeeded = needsTunnel(eligibility, cluster);
  const resolver = cache.services.get(`${there}/${relayNameOf(place)}`)?.spec?.clusterIP;
  if (!resolver || !isTunnelUp(home, remote, place)) {
    const problem = tunnelProblemOf(home, remote, place) ?? cache.relays.refusals.get(place.homeNamespace)?.message;
    const isOverdue =
      nowMs >
      timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? pod.metadata.creationTimestamp) + OPTIONAL_WAIT_MS;
    if (!isNeeded && (problem || isOverdue)) return { kind: 'open' };
    const message = problem
      ? `the pod needs the tunnel, and ${problem}. It starts when the tunnel works`
      : "the namespace's relay is starting. The pod starts when that is up";
    return { kind: 'wait', message };
  }

  const needs = eligibility.needs?.() ?? [];
  const uncopied = uncopiedAmong(needs, eligibility, remote, place);
  if (uncopied)
    return {
      kind: 'wait',
      message: `the Service ${keyOf(uncopied.metadata)} has not been copied there yet. If that lasts, see the events of the namespace's policy`,
    };
  const ports = conditionOf(pod, GATEWAY_PORTS_CONDITION);
  if (!ports && exposureAt(home, pod).ports.length > 0) return { kind: 'wait' };
  if (ports?.status === 'False' && needs.some(({ kind }) => kind === 'IsCalled'))
    return { kind: 'wait', message: 'home could not call the pod: see its event NoAddress' };
  return { kind: 'open', resolver };
}
