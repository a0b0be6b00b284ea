import { sameJson } from '../../api/equality.ts';
import { ROOM_GATE } from '../../api/names.ts';
import { hasGate, refOf, timeMs, uidOf, type Pod } from '../../api/objects.ts';
import type { Policy } from '../../api/policy.ts';
import { podAt, type HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder, Notice } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import { seeksRemote, type Eligibility } from '../../placement/eligibility.ts';
import { eventReasonOf, type Reason } from '../../placement/reasons.ts';
import { describeRefusals } from '../../placement/refusal-text.ts';
import type { RemoteRefusal } from '../../placement/workload.ts';
import { AWAITS_TERMINATING_PODS } from '../../scheduler/protocol.ts';
import type { ParkedShape, Scheduler } from '../../scheduler/scheduler.ts';
import {
  gateReasonOf,
  hasOwnGate,
  leaderMayBind,
  schedulerRefusalOf,
  worksWithSpillway,
  type HasExtender,
} from '../../scheduler/standing.ts';
import { UntranslatableError } from '../../translation/originals.ts';

interface Parts {
  home: HomeCache;
  remotes: Remotes;
  scheduler: Scheduler;
  events: Pick<EventRecorder, 'record'>;
  clock: Clock;
  hasExtender: HasExtender;
}

/** The queue has decided about a pod this long after its delay has ended. */
const DECISION_MS = 2000;

/** An API server keeps an event for an hour, and a pod that waits for longer must still say why. */
export const REPEAT_MS = 45 * 60_000;

/** For a pod that kube-scheduler has not seen, because it is gated. */
function noticeOfWaiting(refusals: RemoteRefusal[]): Notice {
  const message = describeRefusals(refusals);
  const reason = eventReasonOf(refusals);
  return { type: reason === 'WaitingForBudget' || reason === 'Preempting' ? 'Normal' : 'Warning', reason, message };
}

const allowsSpilling = (policy: Policy | undefined): boolean =>
  (policy?.spec.podOffloadingStrategy ?? 'Local') !== 'Local';

/** Nobody expects such a pod to leave, so its scheduler's own reason is all that it needs. */
function isMeantForHome(eligibility: Eligibility): boolean {
  const { leftAlone, policy } = eligibility;
  return !seeksRemote(eligibility) && (leftAlone || !allowsSpilling(policy));
}

/** These reasons stand for many causes, and their messages have no figures that change. */
const GENERAL_REASONS = new Set<Reason>(['policy', 'needs', 'group', 'otherClusters', 'refused', 'deviceClaim']);

const causesOf = (parked: ParkedShape | undefined) =>
  parked?.refusals
    .map(({ remote, reason, message }) => `${remote}/${GENERAL_REASONS.has(reason) ? message : reason}`)
    .join();

/**
 * Gives a waiting pod Spillway's reason as an event, where `kubectl describe` would not show it. A gated pod has not met the
 * extender. Nor has a pod of home's own scheduler, which says only that the virtual nodes have an untolerated taint.
 */
export function waitingEventsController({ home, remotes, scheduler, events, clock, hasExtender }: Parts): Controller {
  const { queue, reservations, infoOf } = scheduler;

  /** The waiting pods whose policy has stopped letting them spill. Their last event is no longer true. */
  const retired = new Set<string>();
  const retireIn = (namespace: string) => {
    const uids = home.podsIn(namespace).flatMap((pod) => (schedulerRefusalOf(pod) === undefined ? [] : uidOf(pod)));
    for (const uid of uids) retired.add(uid);
    return uids;
  };

  function reasonsBeyond(said: string, pod: Pod): string {
    const eligibility = home.eligibilityOf(pod);
    const { remoteRefusal, homeRefusal } = eligibility;
    if (isMeantForHome(eligibility)) return '';
    if (remoteRefusal) return said.includes(remoteRefusal) ? '' : remoteRefusal;
    if (!homeRefusal && !worksWithSpillway(pod, hasExtender))
      return `the pod may run at home, and its scheduler ${pod.spec.schedulerName} does not call Spillway's extender: to offload it, create it with the default scheduler, or with runtimeClassName: spillway`;
    const all = [...remotes.values()];
    if (all.length === 0) return describeRefusals([]);
    const unasked = all.filter(({ name }) => !said.includes(` ${name}: `));
    // A pod that the queue has yet to decide about is most likely about to spill, and needs no event.
    const refusals = queue.has(uidOf(pod))
      ? (queue.refusalsOf(uidOf(pod)) ?? [])
      : scheduler.supposing([], ({ decidePod }) =>
          decidePod(pod, eligibility, { hasRoomAtHome: false, remotes: unasked.map(infoOf) }),
        ).refusals;
    const unsaid = refusals.filter(({ remote }) => unasked.some(({ name }) => name === remote));
    return unsaid.length > 0 ? describeRefusals(unsaid) : '';
  }

  function noticeFor(pod: Pod): Notice | undefined {
    if (queue.awaitingHome.get(uidOf(pod)))
      return { type: 'Normal', reason: 'WaitingToSpill', message: AWAITS_TERMINATING_PODS };
    if (hasGate(pod, ROOM_GATE)) {
      const message = gateReasonOf(pod);
      return message ? { type: 'Warning', reason: 'WaitingForRoom', message } : undefined;
    }
    const said = schedulerRefusalOf(pod);
    if (said === undefined) {
      const refusals = hasOwnGate(pod) ? queue.refusalsOf(uidOf(pod)) : undefined;
      return refusals && noticeOfWaiting(refusals);
    }
    const message = reasonsBeyond(said, pod);
    return message ? { type: 'Warning', reason: 'NotOffloaded', message } : undefined;
  }

  /** Tells a pod that waits for `spillAfter` so, and returns when to look at it again. */
  function announceDelay(pod: Pod): number | undefined {
    if (schedulerRefusalOf(pod) === undefined || !leaderMayBind(pod, hasExtender)) return undefined;
    const eligibility = home.eligibilityOf(pod);
    const spillMs = seeksRemote(eligibility) ? queue.spillTimeMs(pod, eligibility) : undefined;
    if (spillMs === undefined) return undefined;
    const message = `the pod waits for the policy's spillAfter (${eligibility.policy?.spec.spillAfter}), so that home's autoscaler can add a node. After that it goes to a remote that has room`;
    const ageMs = Math.max(0, clock.nowMs() - timeMs(pod.metadata.creationTimestamp));
    events.record(Pods, pod, { type: 'Normal', reason: 'WaitingToSpill', message }, 1 + Math.floor(ageMs / REPEAT_MS));
    return Math.min(spillMs + DECISION_MS - clock.nowMs(), REPEAT_MS - (ageMs % REPEAT_MS));
  }

  const isNews = (pod: Pod, previous: Pod | undefined) => home.hasSayOn(pod) && hasNewStanding(pod, previous);
  const waitingAmong = (pods: Iterable<Pod>) => [...pods].filter((pod) => isNews(pod, undefined)).map(uidOf);

  const hasNewStanding = (pod: Pod, previous: Pod | undefined) =>
    hasOwnGate(pod)
      ? pod.spec.schedulingGates?.length !== previous?.spec.schedulingGates?.length ||
        gateReasonOf(pod) !== gateReasonOf(previous)
      : schedulerRefusalOf(pod) !== undefined && schedulerRefusalOf(pod) !== schedulerRefusalOf(previous);

  return {
    name: 'waiting-events',
    watches: [
      watch(home.podsByUid, (pod, previous, uid) => pod && isNews(pod, previous) && uid),
      watch(queue.awaitingHome, (info, _, uid) => info && uid),
      // A pod that joins a parked shape shares its reasons, and one that leaves the queue may have a new one.
      watch(queue.memberships, (_, __, uid) => {
        const pod = home.podsByUid.get(uid);
        return !!pod && (schedulerRefusalOf(pod) !== undefined || (hasOwnGate(pod) && !hasGate(pod, ROOM_GATE))) && uid;
      }),
      // A policy gives a reason to the pods that it keeps out of the queue.
      watch(home.policies, (next, previous, key) => {
        const pods = sameJson(next?.spec, previous?.spec) ? [] : home.podsIn(refOf(key).namespace ?? '');
        return waitingAmong(pods.filter((pod) => !queue.has(uidOf(pod))));
      }),
      watch(
        home.policies,
        (next, previous, key) =>
          allowsSpilling(previous) && !allowsSpilling(next) && retireIn(refOf(key).namespace ?? ''),
      ),
      // The figures in a message change all the time, so only a new cause is worth an event on every pod of a shape.
      watch(
        queue.parked,
        (next, previous) =>
          causesOf(next) !== causesOf(previous) &&
          next?.shape.pods.flatMap(({ pod, rank }) => (hasGate(pod, ROOM_GATE) ? [] : rank.uid)),
      ),
    ],
    resync: {
      keys: () => waitingAmong(home.podsByUid.values()),
      everyMs: REPEAT_MS,
    },
    objectOf: (uid) => podAt(home, uid),
    reconcile(uid) {
      const pod = home.podsByUid.get(uid);
      const isRetired = retired.delete(uid);
      if (!pod || !(isRetired || home.hasSayOn(pod))) return undefined;
      try {
        const message = isRetired && home.eligibilityOf(pod).remoteRefusal;
        if (message) events.record(Pods, pod, { type: 'Warning', reason: 'NotOffloaded', message });
        const againMs = announceDelay(pod);
        if (againMs !== undefined) return againMs;
        const notice = reservations.get(uid) ? undefined : noticeFor(pod);
        if (notice) events.record(Pods, pod, notice);
      } catch (error) {
        // The extender has put that error on the pod already.
        if (!(error instanceof UntranslatableError)) throw error;
      }
      return undefined;
    },
  };
}
