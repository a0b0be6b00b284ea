import type { SpreadConstraint } from '../../api/objects.ts';
import { isEmptySelector, labelOf, matchesSelector } from '../../matching/selectors.ts';
import type { Inventory } from '../inventory.ts';
import type { NodeFacts } from '../node-view.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';
import { checkNodeAffinity } from './node-affinity.ts';
import { checkTaints } from './taints.ts';

function countPods(
  constraint: SpreadConstraint,
  all: SpreadConstraint[],
  pod: PodView,
  inventory: Inventory,
): Map<string, number> {
  const { topologyKey, labelSelector, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
  const counts = new Map<string, number>();
  const domainOfNode = new Map<string, string>();
  for (const node of inventory.nodes.values()) {
    if (all.some((each) => labelOf(node.labels, each.topologyKey) === undefined)) continue;
    if (nodeAffinityPolicy !== 'Ignore' && checkNodeAffinity(pod, node)) continue;
    if (nodeTaintsPolicy === 'Honor' && checkTaints(pod, node)) continue;
    const domain = labelOf(node.labels, topologyKey) ?? '';
    domainOfNode.set(node.name, domain);
    counts.set(domain, 0);
  }
  // Here alone, kube-scheduler takes an empty selector to count no pod.
  if (!labelSelector || isEmptySelector(labelSelector)) return counts;
  for (const group of inventory.groupsIn(pod.namespace)) {
    if (!matchesSelector(group.labels, labelSelector)) continue;
    for (const { nodeName, terminating } of group.members) {
      const domain = domainOfNode.get(nodeName);
      if (domain !== undefined && !terminating) counts.set(domain, (counts.get(domain) ?? 0) + 1);
    }
  }
  return counts;
}

export function prepareSpread(
  pod: PodView,
  inventory: Inventory,
): ((node: NodeFacts) => Refusal | undefined) | undefined {
  const hard = pod.pod.spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === 'DoNotSchedule');
  if (!hard?.length) return undefined;
  const limits = hard.map((constraint) => {
    const counts = countPods(constraint, hard, pod, inventory);
    const fewest = counts.size < (constraint.minDomains ?? 1) ? 0 : Math.min(...counts.values());
    const itself = matchesSelector(pod.labels, constraint.labelSelector) ? 1 : 0;
    return { constraint, counts, most: fewest + constraint.maxSkew - itself };
  });

  return (node) => {
    for (const { constraint, counts, most } of limits) {
      const domain = labelOf(node.labels, constraint.topologyKey);
      if (domain === undefined) return { rule: 'topologyKey', key: constraint.topologyKey };
      if ((counts.get(domain) ?? 0) > most) return { rule: 'spread', constraint };
    }
    return undefined;
  };
}
