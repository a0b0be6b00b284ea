import { DURATION_PATTERN, parseDurationMs } from '../../api/duration.ts';
import { conditionOf, isFinished, timeMs, type Pod, type PodStatus } from '../../api/objects.ts';
import { finished, readinessOf, restarted, started, withReadiness } from './pod-status.ts';

const RUN_FOR_ANNOTATION = 'lab.spillway.dev/run-for';
const EXIT_CODE_ANNOTATION = 'lab.spillway.dev/exit-code';

const MAX_RESTART_INTERVAL_MS = 300_000;
const SIGTERM_EXIT_CODE = 143;

export type Step =
  { kind: 'write'; status: PodStatus; startsContainers?: boolean } | { kind: 'delete' } | { kind: 'wait'; ms: number };

export interface Moment {
  nowMs: number;
  /** When this kubelet last started the pod's containers. A status gives that in whole seconds only. */
  startedMs: number | undefined;
  newIp: () => string;
}

/** What the annotations tell the containers to do. `problem` says why they cannot be followed. */
function scriptOf({ metadata }: Pod): { runForMs: number; exitCode: number; problem?: string } {
  const { [RUN_FOR_ANNOTATION]: runFor, [EXIT_CODE_ANNOTATION]: code = '0' } = metadata.annotations ?? {};
  const refuse = (problem: string) => ({ runForMs: Infinity, exitCode: 0, problem });
  if (runFor !== undefined && !DURATION_PATTERN.test(runFor)) {
    return refuse(`${RUN_FOR_ANNOTATION} must be a duration such as 2s or 1m30s, not ${JSON.stringify(runFor)}`);
  }
  if (!/^\d+$/.test(code) || Number(code) > 255) {
    return refuse(`${EXIT_CODE_ANNOTATION} must be a number from 0 to 255, not ${JSON.stringify(code)}`);
  }
  return { runForMs: runFor === undefined ? Infinity : parseDurationMs(runFor), exitCode: Number(code) };
}

const write = (status: PodStatus, startsContainers = false): Step => ({ kind: 'write', status, startsContainers });

function planRunning(pod: Pod, { runForMs, exitCode }: ReturnType<typeof scriptOf>, moment: Moment): Step | undefined {
  const { nowMs } = moment;
  const { restartPolicy, activeDeadlineSeconds = Infinity } = pod.spec;
  const [first] = pod.status?.containerStatuses ?? [];
  const restarts = first?.restartCount ?? 0;
  // Stands in for crash-loop back-off: a pod that exits at once must not flood the API server.
  const shortestRunMs = restarts === 0 ? 0 : Math.min(MAX_RESTART_INTERVAL_MS, 500 * 2 ** restarts);
  const startedMs = moment.startedMs ?? (timeMs(first?.state?.running?.startedAt) || nowMs);
  const exitMs = startedMs + Math.max(runForMs, shortestRunMs);
  const deadlineMs = (timeMs(pod.status?.startTime) || nowMs) + activeDeadlineSeconds * 1000;

  if (nowMs >= deadlineMs && deadlineMs < exitMs) {
    const message = 'Pod was active on the node longer than the specified deadline';
    return write({ ...finished(pod, 'Failed', SIGTERM_EXIT_CODE, nowMs), reason: 'DeadlineExceeded', message });
  }
  if (nowMs >= exitMs) {
    const ends = restartPolicy === 'Never' || (restartPolicy === 'OnFailure' && exitCode === 0);
    if (!ends) return write(restarted(pod, exitCode, nowMs), true);
    return write(finished(pod, exitCode === 0 ? 'Succeeded' : 'Failed', exitCode, nowMs));
  }
  // The node controller clears Ready when heartbeats lapse, and a readiness gate may open at any time.
  const containersReady = conditionOf(pod, 'ContainersReady')?.status === 'True';
  if (containersReady && conditionOf(pod, 'Ready')?.status !== readinessOf(pod).status) {
    return write(withReadiness(pod, nowMs));
  }
  const ms = Math.min(exitMs, deadlineMs) - nowMs;
  return Number.isFinite(ms) ? { kind: 'wait', ms } : undefined;
}

/** The next thing that a kubelet would do for a pod on its node. */
export function planPod(pod: Pod, moment: Moment): Step | undefined {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  // With no grace left, only a finalizer still holds the pod.
  if (isFinished(pod)) return deletionTimestamp && deletionGracePeriodSeconds ? { kind: 'delete' } : undefined;
  const isRunning = pod.status?.phase === 'Running';
  if (deletionTimestamp) return write(finished(pod, isRunning ? 'Succeeded' : 'Failed', 0, moment.nowMs));

  const script = scriptOf(pod);
  if (script.problem && script.problem !== pod.status?.message)
    return write({ ...pod.status, message: script.problem });
  if (isRunning) return planRunning(pod, script, moment);
  return script.problem ? undefined : write(started(pod, moment.newIp(), moment.nowMs), true);
}
