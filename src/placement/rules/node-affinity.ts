import { firstUnmet, matchesTerm, meets } from '../../matching/selectors.ts';
import type { NodeFacts } from '../node-view.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';

export function checkNodeAffinity({ nodeSelector, requiredTerms }: PodView, node: NodeFacts): Refusal | undefined {
  const unmet = nodeSelector.find((requirement) => !meets(node.labels, requirement));
  if (unmet) return { rule: 'nodeAffinity', unmet };
  if (!requiredTerms || requiredTerms.some((term) => matchesTerm(node, term))) return undefined;
  return { rule: 'nodeAffinity', unmet: firstUnmet(node, requiredTerms[0] ?? {}) };
}
