import { conditionOf, timestamp, uidOf } from '../../api/objects.ts';
import type { Container, ContainerStatus, Pod, PodCondition, PodStatus } from '../../api/objects.ts';
import { stamped } from '../../api/schema-parts.ts';
import { LOOPBACK } from '../ports.ts';

type Change = Pick<PodCondition, 'type' | 'status' | 'reason'>;

function withConditions(pod: Pod, changes: Change[], nowMs: number): PodCondition[] {
  const others = (pod.status?.conditions ?? []).filter(({ type }) => !changes.some((change) => change.type === type));
  const changed = changes.map((change) => stamped(change, conditionOf(pod, change.type), timestamp(nowMs)));
  return [...changed, ...others];
}

export function readinessOf(pod: Pod): Change {
  const open = (pod.spec.readinessGates ?? []).every((gate) => conditionOf(pod, gate.conditionType)?.status === 'True');
  return open
    ? { type: 'Ready', status: 'True' }
    : { type: 'Ready', status: 'False', reason: 'ReadinessGatesNotReady' };
}

function running(pod: Pod, { name, image = '' }: Container, nowMs: number, restartCount = 0): ContainerStatus {
  return {
    name,
    image,
    imageID: `simulated://${image}`,
    containerID: `simulated://${uidOf(pod)}-${name}-${restartCount}`,
    ready: true,
    started: true,
    restartCount,
    state: { running: { startedAt: timestamp(nowMs) } },
  };
}

function terminated(status: ContainerStatus, exitCode: number, nowMs: number): ContainerStatus {
  if (status.state?.terminated) return status;
  const end = {
    exitCode,
    reason: exitCode === 0 ? 'Completed' : 'Error',
    startedAt: status.state?.running?.startedAt,
    finishedAt: timestamp(nowMs),
    containerID: status.containerID,
  };
  return { ...status, ready: false, started: false, state: { terminated: end } };
}

/** Straight to Running: init containers have completed, and sidecars run. */
export function started(pod: Pod, ip: string, nowMs: number): PodStatus {
  const podIP = pod.spec.hostNetwork ? LOOPBACK : ip;
  const passed = ['PodReadyToStartContainers', 'Initialized', 'ContainersReady', 'PodScheduled'];
  return {
    ...pod.status,
    phase: 'Running',
    message: undefined,
    startTime: timestamp(nowMs),
    hostIP: LOOPBACK,
    hostIPs: [{ ip: LOOPBACK }],
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: withConditions(pod, [...passed.map((type) => ({ type, status: 'True' })), readinessOf(pod)], nowMs),
    initContainerStatuses: pod.spec.initContainers?.map((container) => {
      const status = running(pod, container, nowMs);
      return container.restartPolicy === 'Always' ? status : { ...terminated(status, 0, nowMs), ready: true };
    }),
    containerStatuses: pod.spec.containers.map((container) => running(pod, container, nowMs)),
  };
}

export function withReadiness(pod: Pod, nowMs: number): PodStatus {
  return { ...pod.status, conditions: withConditions(pod, [readinessOf(pod)], nowMs) };
}

export function restarted(pod: Pod, exitCode: number, nowMs: number): PodStatus {
  const containerStatuses = pod.status?.containerStatuses?.map((status) => ({
    ...running(pod, status, nowMs, status.restartCount + 1),
    lastState: terminated(status, exitCode, nowMs).state,
  }));
  return { ...pod.status, containerStatuses };
}

export function finished(pod: Pod, phase: 'Succeeded' | 'Failed', exitCode: number, nowMs: number): PodStatus {
  const reason = phase === 'Succeeded' ? 'PodCompleted' : 'PodFailed';
  const changes = [
    { type: 'PodReadyToStartContainers', status: 'False' },
    { type: 'ContainersReady', status: 'False', reason },
    { type: 'Ready', status: 'False', reason },
  ];
  return {
    ...pod.status,
    phase,
    conditions: withConditions(pod, changes, nowMs),
    initContainerStatuses: pod.status?.initContainerStatuses?.map((status) => terminated(status, 0, nowMs)),
    containerStatuses: pod.status?.containerStatuses?.map((status) => terminated(status, exitCode, nowMs)),
  };
}
