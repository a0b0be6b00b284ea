// Whether a pod that has room on a remote with a tunnel can be sent there just now.
import { GATEWAY_PORTS_CONDITION } from '../../api/names.ts';
import { conditionOf, isHealthy, keyOf, namespaceOf, timeMs } from '../../api/objects.ts';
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

/** The remote's proxies are given this long to learn of a new Service or a new relay. A pod may call the moment it starts. */
const SETTLING_MS = 3000;
/** A relay takes a few seconds to start, which is no cause for a warning. */
const USUAL_START_MS = 10_000;
const STARTING = "the namespace's relay is starting. The pod starts when that is up";

export type Passage =
  | { kind: 'open'; resolver?: string }
  /** With no message the wait is one of moments. */
  | { kind: 'wait'; message?: string; forMs?: number };

/** The Services that the pod calls, each with its copy on the remote if it has one yet. */
function copiesOfCalled(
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
    .map((service) => ({
      service,
      copy: cache.services.get(`${namespace}/${remoteNameFor({ service }, homeNamespace)}`),
    }));
}

/** The time is the remote's, so one that lies well in the future is taken for a wrong clock, and is not waited for. */
function settlingLeftMs(sinceMs: number, nowMs: number): number {
  return Math.abs(nowMs - sinceMs) < SETTLING_MS ? sinceMs + SETTLING_MS - nowMs : 0;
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
  const resolver = cache.services.get(`${there}/${relayNameOf(place)}`)?.spec?.clusterIP;
  if (!resolver || !isTunnelUp(home, remote, place)) {
    const problem = tunnelProblemOf(home, remote, place) ?? cache.relays.refusals.get(place.homeNamespace)?.message;
    const boundMs = timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? pod.metadata.creationTimestamp);
    if (!needsTunnel(eligibility, cluster) && (problem || nowMs > boundMs + OPTIONAL_WAIT_MS)) return { kind: 'open' };
    if (problem)
      return { kind: 'wait', message: `the pod needs the tunnel, and ${problem}. It starts when the tunnel works` };
    return { kind: 'wait', message: nowMs > boundMs + USUAL_START_MS ? STARTING : undefined };
  }

  const needs = eligibility.needs?.() ?? [];
  const called = copiesOfCalled(needs, eligibility, remote, place);
  const uncopied = called.find(({ copy }) => !copy)?.service;
  if (uncopied)
    return {
      kind: 'wait',
      message: `the Service ${keyOf(uncopied.metadata)} has not been copied there yet. If that lasts, see the events of the namespace's policy`,
    };
  const ports = conditionOf(pod, GATEWAY_PORTS_CONDITION);
  if (!ports && exposureAt(home, pod).ports.length > 0) return { kind: 'wait' };
  if (ports?.status === 'False' && needs.some(({ kind }) => kind === 'IsCalled'))
    return { kind: 'wait', message: 'home could not call the pod: see its event NoAddress' };

  const ready = cache.relays.of(place.homeNamespace, there).filter(isHealthy);
  const readyMs = Math.min(...ready.map((relay) => timeMs(conditionOf(relay, 'Ready')?.lastTransitionTime)));
  const news = [readyMs, ...called.map(({ copy }) => timeMs(copy?.metadata.creationTimestamp))];
  const forMs = Math.max(...news.map((sinceMs) => settlingLeftMs(sinceMs, nowMs)));
  return forMs > 0 ? { kind: 'wait', forMs } : { kind: 'open', resolver };
}
