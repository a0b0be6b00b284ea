import { labelOf } from '../matching/selectors.ts';
import type { Inventory, NodeView } from './inventory.ts';
import type { NodeFacts } from './node-view.ts';
import type { PodView } from './pod-view.ts';
import type { Refusal } from './refusal.ts';
import { checkCordon } from './rules/cordon.ts';
import { checkHostPorts } from './rules/host-ports.ts';
import { checkNodeAffinity } from './rules/node-affinity.ts';
import { preparePodAffinity } from './rules/pod-affinity.ts';
import { preparePodAntiAffinity } from './rules/pod-anti-affinity.ts';
import { checkResources } from './rules/resources.ts';
import { prepareSpread } from './rules/spread.ts';
import { checkTaints } from './rules/taints.ts';
import type { DomainRule } from './topology.ts';

/** The rules that depend on the node alone, and not on the pods in the cluster. */
export function checkNode(pod: PodView, node: NodeFacts): Refusal | undefined {
  return checkCordon(pod, node) ?? checkTaints(pod, node) ?? checkNodeAffinity(pod, node);
}

/** The rules that read the pods on other nodes too. */
export function prepareNeighbourRules(pod: PodView, inventory: Inventory): DomainRule[] {
  return [
    ...prepareSpread(pod, inventory),
    ...preparePodAffinity(pod, inventory),
    ...preparePodAntiAffinity(pod, inventory),
  ];
}

export function checkNeighbours(rules: DomainRule[], node: NodeFacts): Refusal | undefined {
  for (const { key, check } of rules) {
    const refusal = check(labelOf(node.labels, key));
    if (refusal) return refusal;
  }
  return undefined;
}

/** Every rule, in kube-scheduler's order. */
export function prepareFit(pod: PodView, inventory: Inventory): (node: NodeView) => Refusal | undefined {
  const rules = prepareNeighbourRules(pod, inventory);
  return (node) =>
    checkNode(pod, node) ?? checkHostPorts(pod, node) ?? checkResources(pod, node) ?? checkNeighbours(rules, node);
}
