import { unlessEmpty } from '../api/equality.ts';
import { COPY_CONDITION, COPY_GATE, REQUEUED_CONDITION, TOKENS_CONDITION } from '../api/names.ts';
import {
  conditionOf,
  timeMs,
  isFinished,
  namespaceOf,
  uidOf,
  type ContainerStatus,
  type Pod,
  type PodCondition,
  type PodStatus,
} from '../api/objects.ts';
import { stamped } from '../api/schema-parts.ts';

/** The reason on a pod that is bound to a virtual node, and has no room on its remote. */
export const NO_REMOTE_ROOM = 'NoRemoteRoom';
/** The reason on a bound pod that has no copy yet, while its remote cannot be used. It replaces any earlier reason. */
export const REMOTE_UNAVAILABLE = 'RemoteUnavailable';
/** The reason on a bound pod that its namespace's policy, or its own spec, keeps from being copied. */
export const NOT_OFFLOADABLE = 'NotOffloadable';
/** The reason on a bound pod whose claim's volume has gone from the remote. */
export const VOLUME_LOST = 'VolumeLost';

/** Why a pod waits or has failed. */
export interface Cause {
  reason: string;
  message: string;
}

/** The conditions that a kubelet owns. All others are home's. */
const MIRRORED = [
  'PodReadyToStartContainers',
  'Initialized',
  'ContainersReady',
  'Ready',
  'PodResizePending',
  'PodResizeInProgress',
];

/** The one copy that may ever run for this home pod. */
export function recordOf(home: Pod): { namespace: string; uid: string } | undefined {
  const condition = conditionOf(home, COPY_CONDITION);
  if (condition?.status !== 'True') return undefined;
  const [namespace = '', uid = ''] = (condition.message ?? '').split('/');
  return { namespace, uid };
}

/** The status with these conditions added or replaced. */
export function settingConditions(status: PodStatus | undefined, changes: PodCondition[], now: string): PodStatus {
  const conditions = [...(status?.conditions ?? [])];
  for (const change of changes) {
    const index = conditions.findIndex((condition) => condition.type === change.type);
    const next = stamped(change, conditions[index], change.lastTransitionTime ?? now);
    conditions[index < 0 ? conditions.length : index] = next;
  }
  return { ...status, conditions };
}

/** Sets the conditions of a pod that is bound, and makes sure that its PodScheduled is not False. */
function withConditions(status: PodStatus | undefined, changes: PodCondition[], now: string): PodStatus {
  // When the leader binds a pod that kube-scheduler is trying too, the loser may mark the bound pod as not scheduled.
  const conditions = status?.conditions?.map((condition) =>
    condition.type === 'PodScheduled' && condition.status !== 'True'
      ? { type: condition.type, status: 'True', lastTransitionTime: now }
      : condition,
  );
  return settingConditions({ ...status, conditions }, changes, now);
}

const record = (copy: Pod): PodCondition => ({
  type: COPY_CONDITION,
  status: 'True',
  reason: 'Recorded',
  message: `${namespaceOf(copy)}/${uidOf(copy)}`,
});

function eachContainer(home: Pod, map: (status: ContainerStatus) => ContainerStatus): PodStatus {
  const statusesOf = (
    containers: { name: string; image?: string }[] | undefined,
    known: ContainerStatus[] | undefined,
  ) => {
    const byName = new Map(known?.map((status) => [status.name, status]));
    return containers?.map(({ name, image = '' }) =>
      map(byName.get(name) ?? { name, image, imageID: '', ready: false, restartCount: 0 }),
    );
  };
  return {
    ...home.status,
    initContainerStatuses: statusesOf(home.spec.initContainers, home.status?.initContainerStatuses),
    containerStatuses: statusesOf(home.spec.containers, home.status?.containerStatuses),
    ephemeralContainerStatuses: statusesOf(home.spec.ephemeralContainers, home.status?.ephemeralContainerStatuses),
  };
}

/** Records the copy, and reads as a pod does that a kubelet has just accepted. */
export function recordedStatus(home: Pod, copy: Pod, now: string): PodStatus {
  const reason = home.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating';
  const status = eachContainer(home, (container) => ({
    ...container,
    state: container.state ?? { waiting: { reason } },
  }));
  return withConditions({ ...status, reason: undefined, message: undefined }, [record(copy)], now);
}

export function grantStatus(home: Pod, tokenKeys: string[], now: string): PodStatus {
  return withConditions(
    home.status,
    [{ type: TOKENS_CONDITION, status: 'True', reason: 'Policy', message: tokenKeys.join(',') }],
    now,
  );
}

export const unreadyStatus = (home: Pod, cause: Cause, now: string): PodStatus =>
  withConditions(home.status, [{ type: 'Ready', status: 'False', ...cause }], now);

export const disruptedStatus = (home: Pod, cause: Cause, now: string): PodStatus =>
  withConditions(home.status, [{ type: 'DisruptionTarget', status: 'True', ...cause }], now);

/** A debug container cannot be removed, so one that will never run ends as one does that could not be started. */
export function refusedDebugStatus(home: Pod, name: string, message: string, now: string): PodStatus {
  const { image = '' } = home.spec.ephemeralContainers?.find((each) => each.name === name) ?? {};
  const state = { terminated: { exitCode: 128, reason: 'StartError', message, finishedAt: now } };
  const others = home.status?.ephemeralContainerStatuses?.filter((each) => each.name !== name) ?? [];
  const refused = { name, image, imageID: '', ready: false, restartCount: 0, state };
  return { ...home.status, ephemeralContainerStatuses: [...others, refused] };
}

export const MISSING_DEPENDENCY = 'MissingDependency';
export const WAITING_FOR_RESOURCE_CLAIM = 'WaitingForResourceClaim';
export const WAITING_FOR_TUNNEL = 'WaitingForTunnel';

/** Under these reasons a pod has been given room, and something else keeps it from getting a copy. */
const OBSTACLES = new Set([
  MISSING_DEPENDENCY,
  'DependencyConflict',
  'NameInUse',
  'NoRemoteNamespace',
  'RemoteRefused',
  'WaitingForVolume',
  WAITING_FOR_TUNNEL,
]);

export const isHeldUpByObstacle = ({ status }: Pod): boolean => OBSTACLES.has(status?.reason ?? '');

export const hasGivenUpRoom = (home: Pod): boolean => conditionOf(home, REQUEUED_CONDITION)?.status === 'True';

/** Since when a bound pod has been waiting for room. The time for which an obstacle held it up does not count. */
export function waitsForRoomSinceMs(home: Pod, nowMs: number): number {
  if (hasGivenUpRoom(home) && home.status?.reason !== NO_REMOTE_ROOM) return nowMs;
  const boundAt = conditionOf(home, 'PodScheduled')?.lastTransitionTime ?? home.metadata.creationTimestamp;
  return timeMs(hasGivenUpRoom(home) ? conditionOf(home, COPY_CONDITION)?.lastTransitionTime : boundAt);
}

/** For a pod that has no copy yet. */
export function waitingStatus(home: Pod, cause: Cause, now: string, givesUpRoom = false): PodStatus {
  const requeued = givesUpRoom ? [{ type: REQUEUED_CONDITION, status: 'True', reason: cause.reason }] : [];
  const beginsToWaitForRoom =
    hasGivenUpRoom(home) && home.status?.reason !== cause.reason && cause.reason === NO_REMOTE_ROOM;
  const conditions = home.status?.conditions?.filter(({ type }) => type !== COPY_CONDITION || !beginsToWaitForRoom);
  return withConditions(
    { ...home.status, ...cause, conditions },
    [{ type: COPY_CONDITION, status: 'False', ...cause }, ...requeued],
    now,
  );
}

function readiness(home: Pod, ready: PodCondition, unready: Cause | undefined): PodCondition {
  if (unready && ready.status === 'True') return { type: 'Ready', status: 'False', ...unready };
  // Clients match on these messages, so they are the ones that a kubelet gives.
  const closed = (home.spec.readinessGates ?? []).flatMap(({ conditionType }) => {
    const status = conditionOf(home, conditionType)?.status;
    if (status === undefined) return `corresponding condition of pod readiness gate "${conditionType}" does not exist.`;
    return status === 'True' ? [] : `the status of pod readiness gate "${conditionType}" is not "True", but ${status}`;
  });
  if (closed.length === 0 || ready.status !== 'True') return ready;
  const message = closed.join(', ');
  return { type: 'Ready', status: 'False', reason: 'ReadinessGatesNotReady', message };
}

/** Undoes `unreadyStatus`. */
export const readyAgainStatus = (home: Pod, now: string): PodStatus =>
  withConditions(home.status, [readiness(home, { type: 'Ready', status: 'True' }, undefined)], now);

/** A kubelet may report the end of a pod before that of its sandbox, and by then the copy is no longer followed. */
const withoutSandbox = (condition: PodCondition): PodCondition =>
  condition.type === 'PodReadyToStartContainers' && condition.status === 'True'
    ? { type: condition.type, status: 'False' }
    : condition;

export const foreignGatesOf = ({ spec }: Pod): string[] =>
  spec.schedulingGates?.map(({ name }) => name).filter((name) => name !== COPY_GATE) ?? [];

function pendingCause(copy: Pod, { remote, keptWaiting }: Mirror): Partial<Cause> {
  const scheduled = conditionOf(copy, 'PodScheduled');
  const gates = foreignGatesOf(copy).join(', ');
  if (gates) {
    const message = `${remote}: something there has given the copy the scheduling gate ${gates}. It starts when that is removed: ask the remote's admin`;
    return { reason: 'RemoteGated', message: keptWaiting ? `${message}. ${keptWaiting}` : message };
  }
  const isRefused = scheduled?.status === 'False' && scheduled.reason !== 'SchedulingGated';
  if (!isRefused && !keptWaiting) return {};
  const cause = (isRefused && scheduled.message?.replace(/\.$/, '')) || 'the copy is not scheduled yet';
  const outlook = keptWaiting ? `. ${keptWaiting}` : ', and may fail after its pendingTimeout';
  return {
    reason: 'RemoteUnschedulable',
    message: `${remote}: ${cause}. It starts when the remote has room${outlook}`,
  };
}

export interface Mirror {
  remote: string;
  /** Only on a routed network does the copy's own address lead to it from home. */
  isRouted?: boolean;
  /** Behind a tunnel, the address at home that stands for it, if it has one. */
  addressAtHome?: string;
  /** The virtual node's address, which is the leader's. A pod keeps the first that it was given, and so costs no write later. */
  nodeAddress?: string;
  /** Why the pod must read not Ready, whatever its copy reads. */
  unready?: Cause;
  /** Why the copy is not withdrawn, although it has been unscheduled for the remote's `pendingTimeout`. */
  keptWaiting?: string;
  /** The copy has been told of every edit to the home pod. */
  isCurrent?: boolean;
  now: string;
}

/** Takes over the copy's status field by field, because much of a status is only true of the cluster that wrote it. */
export function mirroredStatus(home: Pod, copy: Pod, mirror: Mirror): PodStatus {
  const { isRouted, addressAtHome, nodeAddress, unready, isCurrent, now } = mirror;
  const from = copy.status ?? {};
  const isAmong = (containers: { name: string }[] | undefined) => {
    const names = new Set(containers?.map(({ name }) => name));
    return (status: ContainerStatus) => names.has(status.name);
  };
  const own = (containers: { name: string }[] | undefined, field: 'initContainerStatuses' | 'containerStatuses') =>
    unlessEmpty(from[field]?.filter(isAmong(containers))) ?? home.status?.[field];
  // A remote that reports no generation has seen an edit as soon as it has accepted it.
  const hasSeen = isCurrent && (from.observedGeneration ?? Infinity) >= (copy.metadata.generation ?? 0);
  const observedGeneration = hasSeen ? home.metadata.generation : home.status?.observedGeneration;
  // A debug container that the remote has refused has its status at home alone.
  const refused = home.status?.ephemeralContainerStatuses?.filter(
    ({ name }) => !from.ephemeralContainerStatuses?.some((each) => each.name === name),
  );
  const conditions = (from.conditions ?? [])
    .filter(({ type }) => MIRRORED.includes(type) || type === 'DisruptionTarget')
    .map(({ lastProbeTime, ...condition }) =>
      condition.type === 'Ready' ? readiness(home, condition, unready) : condition,
    )
    .map((condition) => (isFinished(copy) ? withoutSandbox(condition) : condition))
    .map((condition) => ({ ...condition, observedGeneration }));
  const kept = home.status?.conditions?.filter(({ type }) => !MIRRORED.includes(type) || conditionOf(copy, type));
  const { podIP, podIPs, ...before } = home.status ?? {};
  const status: PodStatus = {
    ...before,
    conditions: kept,
    observedGeneration,
    phase: from.phase ?? 'Pending',
    reason: from.reason,
    message: from.message,
    ...pendingCause(copy, mirror),
    ...(isRouted && { podIP: from.podIP, podIPs: from.podIPs }),
    ...(addressAtHome && from.podIP && { podIP: addressAtHome, podIPs: [{ ip: addressAtHome }] }),
    ...(nodeAddress && !before.hostIP && { hostIP: nodeAddress, hostIPs: [{ ip: nodeAddress }] }),
    startTime: from.startTime ?? home.status?.startTime,
    initContainerStatuses: own(home.spec.initContainers, 'initContainerStatuses'),
    containerStatuses: own(home.spec.containers, 'containerStatuses'),
    ephemeralContainerStatuses: unlessEmpty([
      ...(from.ephemeralContainerStatuses?.filter(isAmong(home.spec.ephemeralContainers)) ?? []),
      ...(refused ?? []),
    ]),
  };
  // An eviction at home is home's own business, whatever the remote says.
  const evictedAtHome = home.metadata.deletionTimestamp && conditionOf(home, 'DisruptionTarget');
  const changes = conditions.filter(({ type }) => !(evictedAtHome && type === 'DisruptionTarget'));
  return withConditions(status, [...changes, record(copy)], now);
}

/** Ends the pod with every container terminated. With a cause, it is a disruption, for a Job's `podFailurePolicy`. */
export function failedStatus(home: Pod, cause: Cause | undefined, now: string): PodStatus {
  const ended = eachContainer(home, (container) => {
    const terminated = container.state?.terminated ?? {
      exitCode: 137,
      reason: 'ContainerStatusUnknown',
      message: cause?.message ?? 'the pod was deleted',
      startedAt: container.state?.running?.startedAt,
      finishedAt: now,
    };
    return { ...container, ready: false, started: false, state: { terminated } };
  });
  const conditions = ['Ready', 'ContainersReady'].map((type): PodCondition => ({
    type,
    status: 'False',
    reason: 'PodFailed',
  }));
  if (cause) conditions.push({ type: 'DisruptionTarget', status: 'True', ...cause });
  const failed: PodStatus = { ...ended, phase: 'Failed', reason: cause?.reason, message: cause?.message };
  return (home.spec.nodeName ? withConditions : settingConditions)(failed, conditions, now);
}
