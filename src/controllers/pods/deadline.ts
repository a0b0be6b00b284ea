// A kubelet counts `activeDeadlineSeconds` from when it accepts a pod, even while that pod waits for a Secret. The
// remote's kubelet can count only from when the copy arrives, so Spillway counts the time before that.
import { COPY_CONDITION } from '../../api/names.ts';
import { conditionOf, timeMs, timestamp, type Pod, type PodStatus } from '../../api/objects.ts';
import { failedStatus } from '../../translation/status.ts';

/** Clients match on these, so they are the ones that a kubelet gives. */
const DEADLINE_EXCEEDED = {
  reason: 'DeadlineExceeded',
  message: 'Pod was active on the node longer than the specified deadline',
};

/** How many seconds are left to a bound pod that has been told why it has no copy yet. */
function secondsLeftOf(pod: Pod, nowMs: number): number | undefined {
  const { activeDeadlineSeconds } = pod.spec;
  if (activeDeadlineSeconds === undefined || conditionOf(pod, COPY_CONDITION)?.status !== 'False') return undefined;
  const boundAt = conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  // Times are cut to whole seconds, so one more makes sure that all of the deadline has passed.
  return Math.min(activeDeadlineSeconds, Math.ceil(activeDeadlineSeconds + 1 - (nowMs - timeMs(boundAt)) / 1000));
}

/** The status of a pod whose deadline has passed before it got a copy. That is no disruption. */
export function statusPastDeadline(pod: Pod, nowMs: number): PodStatus | undefined {
  if (!((secondsLeftOf(pod, nowMs) ?? Infinity) <= 0)) return undefined;
  return { ...failedStatus(pod, undefined, timestamp(nowMs)), ...DEADLINE_EXCEEDED };
}

export function withTimeLeft(pod: Pod, nowMs: number): Pod {
  const left = secondsLeftOf(pod, nowMs);
  return left !== undefined && !Number.isNaN(left)
    ? { ...pod, spec: { ...pod.spec, activeDeadlineSeconds: Math.max(1, left) } }
    : pod;
}
