import { DURATION_PATTERN, parseDurationMs } from '../../api/duration.ts';
import { conditionOf, isFinished, timeMs, type Pod, type PodStatus } from '../../api/objects.ts';
import { finished, readinessOf, restarted, started, withReadiness } from './pod-status.ts';

const RUN_FOR_ANNOTATION = 'lab.spillway.dev/run-for';
const STOP_FOR_ANNOTATION = 'lab.spillway.dev/stop-for';
const EXIT_CODE_ANNOTATION = 'lab.spillway.dev/exit-code';

const MAX_RESTART_INTERVAL_MS = 300_000;
const DELETION_MS = 1000;
const SIGTERM_EXIT_CODE = 143;
const SIGKILL_EXIT_CODE = 137;

export type Step =
  { kind: 'write'; status: PodStatus; startsContainers?: boolean } | { kind: 'delete' } | { kind: 'wait'; ms: number };

export interface Moment {
  nowMs: number;
  /** When this kubelet last started the pod's containers. A status gives that in whole seconds only. */
  startedMs: number | undefined;
  /** When this kubelet first saw that the pod is being deleted. */
  stoppingMs?: number;
  newIp: () => string;
}

/** What the annotations tell the containers to do. `problem` says why they cannot be followed. */
function scriptOf({ metadata }: Pod): { runForMs: number; stopForMs: number; exitCode: number; problem?: string } {
  const { annotations = {} } = metadata;
  const {
    [RUN_FOR_ANNOTATION]: runFor,
    [STOP_FOR_ANNOTATION]: stopFor,
    [EXIT_CODE_ANNOTATION]: code = '0',
  } = annotations;
  const refuse = (problem: string) => ({ runForMs: Infinity, stopForMs: 0, exitCode: 0, problem });
  for (const key of [RUN_FOR_ANNOTATION, STOP_FOR_ANNOTATION]) {
    const value = annotations[key];
    if (value !== undefined && !DURATION_PATTERN.test(value))
      return refuse(`${key} must be a duration such as 2s or 1m30s, not ${JSON.stringify(value)}`);
  }
  if (!/^\d+$/.test(code) || Number(code) > 255) {
    return refuse(`${EXIT_CODE_ANNOTATION} must be a number from 0 to 255, not ${JSON.stringify(code)}`);
  }
  return {
    runForMs: runFor === undefined ? Infinity : parseDurationMs(runFor),
    stopForMs: parseDurationMs(stopFor ?? '0s'),
    exitCode: Number(code),
  };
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
  const { generation = 0 } = pod.metadata;
  if ((pod.status?.observedGeneration ?? generation) < generation) return write(pod.status ?? {});
  const ms = Math.min(exitMs, deadlineMs) - nowMs;
  return Number.isFinite(ms) ? { kind: 'wait', ms } : undefined;
}

/** Containers that take longer to stop than the grace period allows are killed. */
function planStopping(pod: Pod, { nowMs, stoppingMs = nowMs }: Moment): Step {
  const { stopForMs } = scriptOf(pod);
  const graceMs = (pod.metadata.deletionGracePeriodSeconds ?? Infinity) * 1000;
  const ms = stoppingMs + Math.min(stopForMs, graceMs) - nowMs;
  if (ms > 0) return { kind: 'wait', ms };
  return write(
    stopForMs > graceMs ? finished(pod, 'Failed', SIGKILL_EXIT_CODE, nowMs) : finished(pod, 'Succeeded', 0, nowMs),
  );
}

/** An API server marks a pod and then removes it. If the request is cut off in between, a kubelet completes the deletion. */
function planRemoval({ metadata }: Pod, { nowMs, stoppingMs = nowMs }: Moment): Step | undefined {
  if (metadata.deletionGracePeriodSeconds) return { kind: 'delete' };
  if (metadata.finalizers?.length) return undefined;
  const ms = stoppingMs + DELETION_MS - nowMs;
  return ms > 0 ? { kind: 'wait', ms } : { kind: 'delete' };
}

/** The next thing that a kubelet would do for a pod on its node. */
export function planPod(pod: Pod, moment: Moment): Step | undefined {
  const step = nextStep(pod, moment);
  if (step?.kind !== 'write') return step;
  return { ...step, status: { ...step.status, observedGeneration: pod.metadata.generation } };
}

function nextStep(pod: Pod, moment: Moment): Step | undefined {
  const { deletionTimestamp } = pod.metadata;
  if (isFinished(pod)) return deletionTimestamp ? planRemoval(pod, moment) : undefined;
  const isRunning = pod.status?.phase === 'Running';
  if (deletionTimestamp) return isRunning ? planStopping(pod, moment) : write(finished(pod, 'Failed', 0, moment.nowMs));

  const script = scriptOf(pod);
  if (script.problem && script.problem !== pod.status?.message)
    return write({ ...pod.status, message: script.problem });
  if (isRunning) return planRunning(pod, script, moment);
  return script.problem ? undefined : write(started(pod, moment.newIp(), moment.nowMs), true);
}
