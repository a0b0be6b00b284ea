import { isTolerated } from '../../matching/tolerations.ts';
import type { NodeFacts } from '../node-view.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';

export function checkTaints(pod: PodView, node: NodeFacts): Refusal | undefined {
  const taint = node.hardTaints.find((each) => !isTolerated(each, pod.tolerations));
  return taint && { rule: 'taint', taint };
}
