// While the webhook is down, home's scheduler can take a virtual node for a pod that tolerates every taint.
import { conditionOf, controllerOf, timeMs, type Pod } from '../../api/objects.ts';
import { claimsDaemonSet } from '../../placement/eligibility.ts';
import { toleratesVirtualNodes } from '../../scheduler/standing.ts';
import { wasRewritten } from '../../translation/originals.ts';

/** If the webhook is still out of reach, a replacement strays too. This keeps that from being a busy loop. */
const PATIENCE_MS = 10_000;
/** These replace a deleted pod at no cost. A Job would spend a retry. */
const PATIENT_CONTROLLERS = new Set(['ReplicaSet', 'StatefulSet', 'ReplicationController']);

/** Whether a scheduler bound the pod to a virtual node by mistake. One that names its node has no such condition. */
export const isStray = (pod: Pod): boolean =>
  !!conditionOf(pod, 'PodScheduled') && toleratesVirtualNodes(pod) && !wasRewritten(pod) && !claimsDaemonSet(pod);

/** Whether a stray pod that may not leave home should now be deleted, so that its replacement runs there. */
export function isDueForReplacement(pod: Pod, nowMs: number): boolean {
  const boundMs = timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime);
  return PATIENT_CONTROLLERS.has(controllerOf(pod)?.kind ?? '') && nowMs >= boundMs + PATIENCE_MS;
}

export const STRAY_ADVICE =
  'The pod tolerates every taint, and its scheduler chose this node without Spillway. To run it at home, create it again';
