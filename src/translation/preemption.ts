// The conditions that let a new leader finish a preemption that the last one began.
import { parseDurationMs } from '../api/duration.ts';
import { digestOf, NOMINATED_CONDITION, VICTIMS_CONDITION } from '../api/names.ts';
import { conditionOf, timeMs, type Pod, type PodCondition, type PodStatus } from '../api/objects.ts';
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

/** A victim may be another tenant's pod, so it is recorded by a digest that tells nothing about it. */
export const victimIdOf = (key: string): string => digestOf(key).slice(0, 8);

/** The victims that were chosen for this pod. A nomination that 0.2.0 recorded lists none. */
export function recordedVictimsOf(pod: Pod): string[] {
  const condition = conditionOf(pod, VICTIMS_CONDITION);
  return condition?.status === 'True' && condition.message ? condition.message.split(',') : [];
}

/** Whether victims were chosen for the pod or for its gang, of which only one member lists them. */
export const hasVictims = (pod: Pod): boolean => conditionOf(pod, VICTIMS_CONDITION)?.status === 'True';

export const hasWithdrawnNomination = (pod: Pod): boolean => conditionOf(pod, NOMINATED_CONDITION)?.status === 'False';

/** It stands for a gang's victims when no member is left that lists them. They are then taken to have been evicted. */
export const UNKNOWN_VICTIMS = 'unknown';

/** The victims are either listed by their IDs, or said to be listed by another member of the pod's gang. */
export function nominatedStatus(
  pod: Pod,
  remote: string,
  now: string,
  nodeName = '',
  victimIds: string[] | 'onAnotherMember' = [],
): PodStatus {
  const message = nodeName ? `${remote}/${nodeName}` : remote;
  const nominated = { type: NOMINATED_CONDITION, status: 'True', reason: 'Preempting', message };
  const conditions: PodCondition[] = [nominated];
  const victims = { type: VICTIMS_CONDITION, status: 'True' };
  if (victimIds === 'onAnotherMember') conditions.push({ ...victims, reason: 'ChosenForGang' });
  else if (victimIds.length > 0) conditions.push({ ...victims, reason: 'Chosen', message: victimIds.join() });
  return settingConditions(pod.status, conditions, now);
}

export function unnominatedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  const victims = conditionOf(pod, VICTIMS_CONDITION) ? [{ type: VICTIMS_CONDITION, status: 'False' }] : [];
  return settingConditions(pod.status, [{ type: NOMINATED_CONDITION, status: 'False', ...cause }, ...victims], now);
}

/** The reason of a withdrawn nomination for which pods had been evicted. No more are evicted for that pod. */
export const PREEMPTED_IN_VAIN = 'PreemptedInVain';

export const hasPreemptedInVain = (pod: Pod): boolean =>
  conditionOf(pod, NOMINATED_CONDITION)?.reason === PREEMPTED_IN_VAIN;

export const NO_SECOND_ROUND =
  'Pods were preempted for it in vain, so no more will be. It starts when there is room, or create it again to let it preempt';

export function isPreempted(pod: Pod): boolean {
  const condition = conditionOf(pod, 'DisruptionTarget');
  return condition?.status === 'True' && condition.reason === PREEMPTED;
}

export function preemptedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  return settingConditions(pod.status, [{ type: 'DisruptionTarget', status: 'True', ...cause }], now);
}
