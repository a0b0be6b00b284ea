import type { PodAffinityTerm } from '../../api/objects.ts';
import { labelOf, matchesTerm } from '../../matching/selectors.ts';
import { isTolerated } from '../../matching/tolerations.ts';
import type { Inventory } from '../inventory/inventory.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { tallySelected } from '../inventory/topology.ts';

// More than one preferred term can weigh, as in kube-scheduler, where a taint outweighs node affinity.
export const SOFT_TAINT_PENALTY = 150;

/** The weights of the preferred node affinity that the node meets, less a penalty for each PreferNoSchedule taint. */
export function nodePreference({ pod, tolerations }: PodInfo, node: NodeFacts): number {
  let score = 0;
  for (const term of pod.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []) {
    if (matchesTerm(node, term.preference)) score += term.weight;
  }
  for (const taint of node.softTaints) if (!isTolerated(taint, tolerations)) score -= SOFT_TAINT_PENALTY;
  return score;
}

/** Preferred pod affinity and anti-affinity, by weight, and soft spread constraints, at one point a pod. */
export function prepareNeighbourPreference(
  pod: PodInfo,
  inventory: Inventory,
): ((node: NodeFacts) => number) | undefined {
  const { affinity, topologySpreadConstraints } = pod.pod.spec;
  const weighted: { weight: number; podAffinityTerm: PodAffinityTerm }[] = [
    ...(affinity?.podAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(affinity?.podAntiAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((term) => ({
      ...term,
      weight: -term.weight,
    })),
    ...(topologySpreadConstraints ?? [])
      .filter((constraint) => constraint.whenUnsatisfiable === 'ScheduleAnyway')
      .map((podAffinityTerm) => ({ weight: -1, podAffinityTerm })),
  ];
  if (weighted.length === 0) return undefined;
  const counted = weighted.map(({ weight, podAffinityTerm: term }) => ({
    weight,
    key: term.topologyKey,
    counts: tallySelected([term], term.topologyKey, pod.namespace, inventory),
  }));
  return (node) =>
    counted.reduce((score, { weight, key, counts }) => {
      const domain = labelOf(node.labels, key);
      return domain === undefined ? score : score + weight * (counts.get(domain) ?? 0);
    }, 0);
}
