import type { Pod } from '../../api/objects.ts';
import type { Policy } from '../../api/policy.ts';
import { roomWaitMsOf } from '../../controllers/binding/room-waits.ts';
import { eligibilityFor } from '../../placement/eligibility.ts';
import { timelineOf, type Span } from '../../translation/timeline.ts';

export interface Timeline {
  /** For a workload, this is the pod whose present state is shown. */
  pod: string;
  spans: Span[];
}

/** It needs only what a tenant can read. With the copy, more of the stages can be told apart. */
export function timelineNow(pod: Pod, policy: Policy | undefined, isOffloaded: boolean, copy?: Pod): Timeline {
  const roomWaitMs = roomWaitMsOf(pod, eligibilityFor({ pod, policy, namespace: undefined, forced: false }));
  return { pod: pod.metadata.name, spans: timelineOf({ pod, isOffloaded, copy, roomWaitMs, nowMs: Date.now() }) };
}
