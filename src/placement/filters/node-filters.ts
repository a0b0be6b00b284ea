import { labelOf } from '../../matching/selectors.ts';
import type { Inventory, NodeInfo } from '../inventory/inventory.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { Refusal } from './refusal.ts';
import { checkCordon } from './cordon.ts';
import { checkHostPorts } from './host-ports.ts';
import { checkNodeAffinity } from './node-affinity.ts';
import { preparePodAffinity } from './pod-affinity.ts';
import { preparePodAntiAffinity } from './pod-anti-affinity.ts';
import { checkResources } from './resources.ts';
import { prepareSpread } from './spread.ts';
import { checkTaints } from './taints.ts';
import { checkDeclaredFeatures } from './versions.ts';
import { checkVolumeTopology, prepareExclusiveClaims } from './volumes.ts';
import type { DomainRule } from '../inventory/topology.ts';

/** The rules that depend on the node alone, and not on the pods in the cluster. */
export function checkNode(pod: PodInfo, node: NodeFacts): Refusal | undefined {
  return (
    checkCordon(pod, node) ??
    checkTaints(pod, node) ??
    checkNodeAffinity(pod, node) ??
    checkVolumeTopology(pod, node) ??
    checkDeclaredFeatures(pod, node)
  );
}

/** The rules that read the pods on other nodes too. */
export function prepareNeighbourRules(pod: PodInfo, inventory: Inventory): DomainRule[] {
  return [
    ...prepareExclusiveClaims(pod, inventory),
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

export const checkDevices = ({ devices }: PodInfo, node: NodeFacts, inventory: Inventory): Refusal | undefined =>
  devices && inventory.devices.answerFor(devices, node).refusal;

/** Every rule, in kube-scheduler's order. */
export function prepareFit(pod: PodInfo, inventory: Inventory): (node: NodeInfo) => Refusal | undefined {
  const rules = prepareNeighbourRules(pod, inventory);
  return (node) =>
    checkNode(pod, node) ??
    checkHostPorts(pod, node) ??
    checkResources(pod, node) ??
    checkNeighbours(rules, node) ??
    checkDevices(pod, node, inventory);
}
