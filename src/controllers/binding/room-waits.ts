import { ROOM_WAIT_ANNOTATION } from '../../api/names.ts';
import {
  annotationBytes,
  conditionOf,
  MAX_ANNOTATION_BYTES,
  timeMs,
  timestamp,
  uidOf,
  type Labels,
  type Pod,
} from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { spillDelayMs, type Eligibility } from '../../placement/eligibility.ts';
import { hasFailedScheduling, hasOtherGate, hasOwnGate } from '../../scheduler/standing.ts';
import { skipsHome } from '../../translation/timeline.ts';

/**
 * From when a pod that is not bound waits for room on a remote, which may be in the future. It is undefined while the pod
 * waits for something at home. `ungatedMs` is when another controller lifted its gate, if that was seen.
 */
export function roomWaitMsOf(pod: Pod, eligibility: Eligibility, ungatedMs = 0): number | undefined {
  if (hasOtherGate(pod)) return undefined;
  if (skipsHome(pod) || hasOwnGate(pod)) return Math.max(timeMs(pod.metadata.creationTimestamp), ungatedMs);
  if (eligibility.remoteRefusal || !hasFailedScheduling(pod)) return undefined;
  const refusedMs = Math.max(timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime), ungatedMs);
  const offloadedMs = timeMs(eligibility.policy?.metadata.creationTimestamp) || 0;
  return Math.max(refusedMs + spillDelayMs(eligibility), offloadedMs) || undefined;
}

/**
 * Keeps the time at which a pod began to wait for room, for the timeline of its start. Binding a pod overwrites the
 * condition that has this time, but the API server copies a Binding's annotations to the pod, in the same write.
 */
export class RoomWaits {
  readonly #home: HomeCache;
  readonly #clock: Clock;
  /** When another controller, such as Kueue, lifted its gate from a pod that is still not bound. No object tells that. */
  readonly #ungatedMs = new Map<string, number>();

  constructor(home: HomeCache, clock: Clock) {
    this.#home = home;
    this.#clock = clock;
  }

  note(pod: Pod | undefined, previous: Pod | undefined, uid: string): undefined {
    if (!pod || pod.spec.nodeName) this.#ungatedMs.delete(uid);
    else if (previous && hasOtherGate(previous) && !hasOtherGate(pod)) this.#ungatedMs.set(uid, this.#clock.nowMs());
  }

  annotationsFor(pod: Pod): Labels | undefined {
    const sinceMs = roomWaitMsOf(pod, this.#home.eligibilityOf(pod), this.#ungatedMs.get(uidOf(pod)));
    if (!sinceMs || (skipsHome(pod) && sinceMs === timeMs(pod.metadata.creationTimestamp))) return undefined;
    const annotations = { [ROOM_WAIT_ANNOTATION]: timestamp(Math.min(sinceMs, this.#clock.nowMs())) };
    // A pod whose annotations are too long could not be updated any more.
    const fits = annotationBytes({ ...pod.metadata.annotations, ...annotations }) <= MAX_ANNOTATION_BYTES;
    return fits ? annotations : undefined;
  }
}
