// How long each stage of a pod's start took, from the times on the pod and on its copy. It serves both `explain` and the
// histogram of stages.
import { COPY_CONDITION, COPY_GATE, ROOM_WAIT_ANNOTATION, START_STAGES, UNGATED_ANNOTATION } from '../api/names.ts';
import {
  conditionOf,
  hasGate,
  isFinished,
  isReplaceable,
  timeMs,
  timestamp,
  type ContainerStatus,
  type Pod,
} from '../api/objects.ts';
import { intactOriginalsOf } from './originals.ts';
import { NO_REMOTE_ROOM, recordOf } from './status.ts';

export type Stage = (typeof START_STAGES)[number];

/** One stage, or several in a row if the objects do not tell where one ended and the next began. */
export interface Span {
  stages: Stage[];
  /** `Current` means that the pod is still here, and `Stopped` that it ended here without having run. */
  state: 'Done' | 'Current' | 'Stopped';
  began: string;
  /** Null if the objects do not tell, or if the clocks that timed its two ends disagree. */
  seconds: number | null;
}

export interface StartFacts {
  pod: Pod;
  /** The pod is bound to a virtual node. */
  isOffloaded: boolean;
  /** A tenant cannot read it, and it may have gone. */
  copy?: Pod;
  /** For a pod that is not bound: from when it waits for room on a remote, if it does. */
  roomWaitMs?: number;
  nowMs: number;
}

/** One moment, by home's clock or the remote's, or by both. It has neither if it has passed and left no time behind. */
interface Moment {
  homeMs?: number;
  remoteMs?: number;
}

/** The moments at which the stages that a pod has reached began. */
type Beginnings = [Stage, Moment][];

/** Times are cut to whole seconds, so clocks that all but agree can put two of them this far out of order. */
const ROUNDING_MS = 1000;

const msOf = (time: string | undefined): number | undefined => timeMs(time) || undefined;
const firstMsOf = ({ homeMs, remoteMs }: Moment): number | undefined => homeMs ?? remoteMs;
const isBefore = (firstMs: number | undefined, secondMs: number | undefined): boolean =>
  firstMs !== undefined && secondMs !== undefined && firstMs < secondMs - ROUNDING_MS;

function trueSinceMs(pod: Pod | undefined, type: string): number | undefined {
  const condition = conditionOf(pod, type);
  return condition?.status === 'True' ? msOf(condition.lastTransitionTime) : undefined;
}

/** The latest of the times, if there are any and all of them are known. */
function latestMs(times: (string | undefined)[] = []): number | undefined {
  return Math.max(0, ...times.map(timeMs)) || undefined;
}

const hasRun = ({ state, lastState, restartCount }: ContainerStatus): boolean =>
  restartCount > 0 || !!(state?.running ?? state?.terminated?.startedAt ?? lastState?.terminated?.startedAt);

/** Whether each of the pod's containers has run. It stays so when they end or restart. */
export function hasStarted({ status }: Pick<Pod, 'status'>): boolean {
  const { phase, containerStatuses = [] } = status ?? {};
  return (
    phase === 'Running' || phase === 'Succeeded' || (containerStatuses.length > 0 && containerStatuses.every(hasRun))
  );
}

/** A status keeps only the present run and the one before it. A container that waits to restart has no present run. */
function firstStartOf({ state, lastState, restartCount }: ContainerStatus): string | undefined {
  const present = (state?.running ?? state?.terminated)?.startedAt;
  if (restartCount === 0) return present ?? lastState?.terminated?.startedAt;
  return restartCount === 1 && present ? lastState?.terminated?.startedAt : undefined;
}

/** A pod that may only run remotely, or that the leader sent there from behind its gate, never waited for home's nodes. */
export function skipsHome(pod: Pod): boolean {
  const { requires, narrowedTo, nodeName } = intactOriginalsOf(pod) ?? {};
  return requires === 'Virtual' || !!narrowedTo || !!nodeName;
}

function beginningsAtHome({ pod, isOffloaded, roomWaitMs, nowMs }: StartFacts): Beginnings {
  const created = { homeMs: timeMs(pod.metadata.creationTimestamp) };
  // A pod that was exported and created again carries its forerunner's time.
  const recordedMs = msOf(pod.metadata.annotations?.[ROOM_WAIT_ANNOTATION]) ?? -Infinity;
  const sinceMs = isOffloaded ? (recordedMs >= created.homeMs ? recordedMs : undefined) : roomWaitMs;
  if (!isOffloaded && (sinceMs === undefined || sinceMs > nowMs)) return [['WaitingAtHome', created]];
  const isUntried = skipsHome(pod) || !!pod.spec.schedulingGates?.length;
  if (isUntried && (sinceMs ?? 0) <= created.homeMs) return [['WaitingForRoom', created]];
  const homeMs = sinceMs && Math.min(sinceMs, trueSinceMs(pod, 'PodScheduled') ?? Infinity);
  return [
    ['WaitingAtHome', created],
    ['WaitingForRoom', { homeMs }],
  ];
}

/** When the remote's scheduler was free to place the copy. */
function releaseOf({ pod, copy }: StartFacts): Moment {
  const [createdMs, ungatedMs] = [
    copy?.metadata.creationTimestamp,
    copy?.metadata.annotations?.[UNGATED_ANNOTATION],
  ].map(msOf);
  // A ReplicaSet's copy has no gate, and is recorded at home only with its first news.
  if (isReplaceable(pod)) return { remoteMs: createdMs };
  // An outage of Spillway may have kept the copy behind its gate. But the leader's time cannot be the remote's too, if the
  // copy was scheduled before it.
  const fitsRemote =
    !!ungatedMs &&
    !!createdMs &&
    ungatedMs >= createdMs &&
    ungatedMs <= (trueSinceMs(copy, 'PodScheduled') ?? Infinity);
  return { homeMs: ungatedMs ?? trueSinceMs(pod, COPY_CONDITION), remoteMs: fitsRemote ? ungatedMs : createdMs };
}

function beginningsOnRemote(facts: StartFacts): Beginnings {
  const { pod, copy } = facts;
  const { reason, startTime } = pod.status ?? {};
  const hasCopy = !!copy || !!recordOf(pod);
  if (!hasCopy && reason === NO_REMOTE_ROOM) return [];
  const sending: Beginnings = [['Sending', { homeMs: trueSinceMs(pod, 'PodScheduled') }]];
  const mayHaveUnseenCopy = isReplaceable(pod) && !conditionOf(pod, COPY_CONDITION) && !isFinished(pod);
  if (copy ? hasGate(copy, COPY_GATE) : !hasCopy && !mayHaveUnseenCopy) return sending;

  const scheduling: Beginnings = [...sending, ['Scheduling', releaseOf(facts)]];
  // Home hears nothing of a copy while its containers are being created. So without the copy, the next stage may have begun
  // unless the pod says otherwise.
  const isUnscheduled = copy
    ? !copy.spec.nodeName
    : !hasCopy || reason === 'RemoteUnschedulable' || reason === 'RemoteGated' || reason === 'PendingTimeout';
  if (isUnscheduled) return scheduling;
  return [...scheduling, ['Starting', { remoteMs: trueSinceMs(copy, 'PodScheduled') ?? msOf(startTime) }]];
}

/** Whether a time of the remote's lies where it cannot, among the times of home's. */
function clocksDisagree({ pod, copy, nowMs }: StartFacts, remoteTimesMs: (number | undefined)[]): boolean {
  const boundMs = trueSinceMs(pod, 'PodScheduled');
  const recordedMs = trueSinceMs(pod, COPY_CONDITION);
  return (
    isBefore(recordedMs, msOf(copy?.metadata.creationTimestamp)) ||
    remoteTimesMs.some((ms) => isBefore(ms, boundMs) || isBefore(nowMs, ms))
  );
}

/** Two times by one clock are preferred, since any skew cancels out. */
function secondsBetween(from: Moment, to: Moment, mayMixClocks: boolean): number | null {
  const pairs = [
    [from.homeMs, to.homeMs],
    [from.remoteMs, to.remoteMs],
    mayMixClocks ? [firstMsOf(from), firstMsOf(to)] : [],
  ];
  const [fromMs, toMs] = pairs.find(([first, second]) => first && second) ?? [];
  if (!fromMs || !toMs || isBefore(toMs, fromMs)) return null;
  return Math.max(0, Math.floor((toMs - fromMs) / 1000));
}

/** How the last stage that the pod has reached stands, and when it ended. */
function endOf({ pod, isOffloaded, nowMs }: StartFacts): { state: Span['state']; moment: Moment } {
  const { containerStatuses, startTime } = pod.status ?? {};
  if (hasStarted(pod)) {
    const startedMs = latestMs(containerStatuses?.map(firstStartOf));
    return { state: 'Done', moment: isOffloaded ? { remoteMs: startedMs } : { homeMs: startedMs } };
  }
  if (!isFinished(pod)) return { state: 'Current', moment: { homeMs: nowMs } };
  // Spillway ends the containers of a pod that no kubelet has seen, by home's clock.
  const finishedMs = latestMs(containerStatuses?.map(({ state }) => state?.terminated?.finishedAt));
  const failedInit = pod.status?.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  const stoppedMs = finishedMs ?? msOf(failedInit?.state?.terminated?.finishedAt);
  return { state: 'Stopped', moment: isOffloaded && startTime ? { remoteMs: stoppedMs } : { homeMs: stoppedMs } };
}

function beginningsOf(facts: StartFacts): Beginnings {
  const { pod, isOffloaded } = facts;
  if (isOffloaded) return [...beginningsAtHome(facts), ...beginningsOnRemote(facts)];
  if (!pod.spec.nodeName) return beginningsAtHome(facts);
  return [
    ['WaitingAtHome', { homeMs: timeMs(pod.metadata.creationTimestamp) }],
    ['Starting', { homeMs: trueSinceMs(pod, 'PodScheduled') }],
  ];
}

/** The stages that the pod has been through, up to its first run. Those that it skipped or has not reached are left out. */
export function timelineOf(facts: StartFacts): Span[] {
  const beginnings = beginningsOf(facts);
  const end = endOf(facts);
  const remoteTimesMs = [...beginnings.map(([, moment]) => moment), end.moment].map(({ remoteMs }) => remoteMs);
  const mayMixClocks = !clocksDisagree(facts, remoteTimesMs);

  const groups: { stages: Stage[]; from: Moment }[] = [];
  for (const [stage, from] of beginnings) {
    if (firstMsOf(from)) groups.push({ stages: [stage], from });
    else groups.at(-1)?.stages.push(stage);
  }

  let earliestMs = 0;
  return groups.map(({ stages, from }, index) => {
    const next = groups[index + 1];
    const seconds = secondsBetween(from, next?.from ?? end.moment, mayMixClocks);
    // A time by a remote's clock that is known to be off is shown as home's would have read at the earliest.
    const beganMs = Math.max(earliestMs, (mayMixClocks ? firstMsOf(from) : from.homeMs) ?? 0);
    earliestMs = beganMs + (seconds ?? 0) * 1000;
    return { stages, state: next ? 'Done' : end.state, began: timestamp(beganMs), seconds };
  });
}
