import { isTolerated } from '../../matching/tolerations.ts';
import type { NodeFacts } from '../node-view.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';

const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export function checkCordon(pod: PodView, node: NodeFacts): Refusal | undefined {
  return node.cordoned && !isTolerated(CORDON, pod.tolerations) ? { rule: 'cordon' } : undefined;
}
