// Why a pod waits, from what Spillway and the schedulers have recorded on it. A tenant may read all of that.
import { groupedBy } from '../api/grouping.ts';
import { COPY_CONDITION, GANG_CONDITION } from '../api/names.ts';
import { conditionOf, namespaceOf, timeMs, uidOf, type Event, type Pod } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import { eligibilityFor } from '../placement/eligibility.ts';
import { compareRanks, rankOf } from '../scheduler/order.ts';
import { UPDATE_REFUSED } from '../kube/refusals.ts';
import {
  describeUntried,
  gateReasonOf,
  hasOtherGate,
  hasOwnGate,
  isOwnGate,
  isUntriedSinceGates,
  isWanted,
  schedulerRefusalOf,
} from '../scheduler/standing.ts';
import { gangKeyOf } from '../translation/gang.ts';
import { intactOriginalsOf } from '../translation/originals.ts';
import { nominationOf } from '../translation/preemption.ts';
import { NO_REMOTE_ROOM, WAITING_FOR_RESOURCE_CLAIM } from '../translation/status.ts';

export interface Cause {
  reason?: string;
  message?: string;
}

const WHILE_GATED = [UPDATE_REFUSED, 'WaitingForBudget', 'ExceedsBudget', 'WaitingForRoom'];
const WHILE_UNSCHEDULABLE = ['NotOffloaded', 'WaitingToSpill'];
/** The events that say what a pod's conditions do not. */
export const WAITING_EVENTS = [...WHILE_GATED, ...WHILE_UNSCHEDULABLE, WAITING_FOR_RESOURCE_CLAIM];

/** Events are timed to the second. Among those of one second, the reason that is listed first wins, and then the last written. */
function latest(events: Event[], reasons: string[]): Event | undefined {
  const lastMs = ({ lastTimestamp }: Event) => timeMs(lastTimestamp) || 0;
  const versionOf = ({ metadata }: Event) => Number(metadata.resourceVersion) || 0;
  const newestFirst = events.toSorted((first, second) => versionOf(second) - versionOf(first));
  return reasons
    .flatMap((reason) => newestFirst.filter((event) => event.reason === reason))
    .toSorted((first, second) => lastMs(second) - lastMs(first))[0];
}

/** A gated pod's update is refused only once it has room, so the reasons in its conditions are then out of date. */
function refusedUpdate(pod: Pod, events: Event[]): Cause | undefined {
  const event = hasOwnGate(pod) ? latest(events, WHILE_GATED) : undefined;
  return event?.reason === UPDATE_REFUSED ? event : undefined;
}

/** Kubernetes itself says of a gated pod only that it has gates. */
function causeOfGates(pod: Pod, events: Event[]): Cause | undefined {
  if (hasOtherGate(pod)) {
    const gates = pod.spec.schedulingGates?.filter((gate) => !isOwnGate(gate)).map(({ name }) => name);
    const message = `the pod has the scheduling gate ${gates?.join(', ')}. It is scheduled when that gate's controller removes it`;
    return { reason: 'SchedulingGated', message };
  }
  if (!hasOwnGate(pod)) return undefined;
  if (gateReasonOf(pod)) return { reason: 'WaitingForRoom', message: gateReasonOf(pod) };
  const { reason = 'SchedulingGated', message = 'Spillway lifts its gate when a remote has room and budget for it' } =
    latest(events, WHILE_GATED) ?? {};
  return { reason, message };
}

const remotesIn = (message: string, clause: RegExp) => [...message.matchAll(clause)].map(([, name]) => name);

/** Spillway's event about the remotes that kube-scheduler did not ask about. It is out of date once that has asked. */
function causeBeyondScheduler(pod: Pod, events: Event[]): Cause | undefined {
  const said = schedulerRefusalOf(pod);
  const { reason, message } = latest(events, WHILE_UNSCHEDULABLE) ?? {};
  if (said === undefined || !message || said.includes(message)) return undefined;
  const asked = remotesIn(said, /[:,] \d+ ([-a-z0-9]+): /g);
  if (asked.length > 0 && remotesIn(message, /(?:^|; )([-a-z0-9]+): /g).every((name) => asked.includes(name)))
    return undefined;
  return {
    reason: reason === 'WaitingToSpill' ? reason : 'Unschedulable',
    message: `${message}. kube-scheduler: ${said}`,
  };
}

/** The earliest step of a Pending pod's journey that reports an obstacle. The events are the pod's own. */
export function causeOfWaiting(pod: Pod, events: Event[] = []): Cause {
  const nominatedOn = pod.spec.nodeName ? undefined : nominationOf(pod)?.remote;
  if (nominatedOn) return { reason: 'Preempting', message: `${nominatedOn}: it waits for the preempted pods to stop` };
  const { reason, message, initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const unmet = (type: string) => (conditionOf(pod, type)?.status === 'False' ? conditionOf(pod, type) : undefined);
  const causes = [
    refusedUpdate(pod, events),
    unmet(GANG_CONDITION),
    causeOfGates(pod, events),
    causeBeyondScheduler(pod, events),
    isUntriedSinceGates(pod) ? undefined : unmet('PodScheduled'),
    pod.spec.nodeName ? undefined : latest(events, [WAITING_FOR_RESOURCE_CLAIM]),
    unmet(COPY_CONDITION),
    { reason, message },
    ...[...initContainerStatuses, ...containerStatuses].map((status) => status.state?.waiting),
  ];
  const cause = causes.find((each) => each?.message) ?? causes.find((each) => each?.reason);
  if (cause) return { reason: cause.reason, message: cause.message };
  return pod.spec.nodeName
    ? { reason: 'Starting', message: 'its kubelet has not reported on it yet' }
    : { reason: 'NotScheduled', message: describeUntried(pod) };
}

/** An event counts only in its pod's own namespace, since a tenant can write one that names any UID. */
export function eventsByPod(events: Iterable<Event>): (pod: Pod) => Event[] {
  const byPod = groupedBy(events, (event) => `${namespaceOf(event)}/${event.involvedObject.uid}`);
  return (pod) => byPod.get(`${namespaceOf(pod)}/${uidOf(pod)}`) ?? [];
}

function isQueued(pod: Pod, policy: Policy | undefined): boolean {
  if (!isWanted(pod) || hasOtherGate(pod)) return false;
  if (pod.spec.nodeName) return pod.status?.reason === NO_REMOTE_ROOM;
  if (hasOwnGate(pod)) return true;
  if (schedulerRefusalOf(pod) === undefined) return false;
  const originals = intactOriginalsOf(pod);
  const wasOpened = originals?.requires === 'Virtual' || !!originals?.wrote;
  return wasOpened || !eligibilityFor({ pod, policy, namespace: undefined, forced: false }).remoteRefusal;
}

/** Each waiting pod's place among those of its own namespace, from 1, by its UID. A gang's members share one place. */
export function placesInQueue(pods: Pod[], policyOf: (namespace: string) => Policy | undefined): Map<string, number> {
  // The leader orders unchanged pods of one second as it first saw them. Their last writes are the best guess at that.
  const ranked = pods
    .filter((pod) => isQueued(pod, policyOf(namespaceOf(pod))))
    .map((pod) => ({
      pod,
      rank: rankOf(pod, !!pod.spec.nodeName, false, Number(pod.metadata.resourceVersion) || undefined),
    }))
    .toSorted((first, second) => compareRanks(first.rank, second.rank));
  const queues = new Map<string, Map<string, number>>();
  const places = new Map<string, number>();
  for (const { pod } of ranked) {
    const queue = queues.get(namespaceOf(pod)) ?? new Map<string, number>();
    const key = gangKeyOf(pod) ?? uidOf(pod);
    const place = queue.get(key) ?? queue.size + 1;
    queues.set(namespaceOf(pod), queue.set(key, place));
    places.set(uidOf(pod), place);
  }
  return places;
}
