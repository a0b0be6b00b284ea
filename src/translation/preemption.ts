// The conditions that let a new leader finish a preemption that the last one began.
import { parseDurationMs } from '../api/duration.ts';
import { NOMINATED_CONDITION } from '../api/names.ts';
import { conditionOf, timeMs, type Pod, type PodStatus } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { settingConditions, type Cause } from './status.ts';

/** It differs from kube-scheduler's reason, which a home pod shows when the remote's own scheduler preempts its copy. */
export const PREEMPTED = 'PreemptionBySpillway';

const SHORTEST_PATIENCE_MS = 5 * 60_000;

/** How long a preemptor waits for its victims to stop, before it may look elsewhere. */
export const patienceMsOn = ({ spec }: RemoteCluster): number =>
  Math.max(SHORTEST_PATIENCE_MS, parseDurationMs(spec.pendingTimeout));

/** The remote on which pods are being preempted for this one, and the node there that is meant for it. */
export function nominationOf(pod: Pod): { remote: string; nodeName: string; sinceMs: number } | undefined {
  const condition = conditionOf(pod, NOMINATED_CONDITION);
  if (condition?.status !== 'True') return undefined;
  const [remote = '', nodeName = ''] = (condition.message ?? '').split('/');
  return { remote, nodeName, sinceMs: timeMs(condition.lastTransitionTime) };
}

/** When the pod's nomination on this remote is withdrawn. That is at once if the remote has gone. */
export const nominationEndMs = (pod: Pod, cluster: RemoteCluster | undefined): number =>
  cluster ? (nominationOf(pod)?.sinceMs ?? 0) + patienceMsOn(cluster) : 0;

export function nominatedStatus(pod: Pod, remote: string, now: string, nodeName = ''): PodStatus {
  const message = nodeName ? `${remote}/${nodeName}` : remote;
  const condition = { type: NOMINATED_CONDITION, status: 'True', reason: 'Preempting', message };
  return settingConditions(pod.status, [condition], now);
}

export function unnominatedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  return settingConditions(pod.status, [{ type: NOMINATED_CONDITION, status: 'False', ...cause }], now);
}

export function isPreempted(pod: Pod): boolean {
  const condition = conditionOf(pod, 'DisruptionTarget');
  return condition?.status === 'True' && condition.reason === PREEMPTED;
}

export function preemptedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  return settingConditions(pod.status, [{ type: 'DisruptionTarget', status: 'True', ...cause }], now);
}
