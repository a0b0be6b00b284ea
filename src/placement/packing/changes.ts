// What later changes in a cluster mean for a packing.
import { addTo } from '../../matching/requests.ts';
import { checkHostPorts } from '../filters/host-ports.ts';
import { checkDevices, checkNeighbours, checkNode, prepareFit } from '../filters/node-filters.ts';
import { preparePodAntiAffinity } from '../filters/pod-anti-affinity.ts';
import { checkResources } from '../filters/resources.ts';
import { emptyNode, type Inventory, type NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { isPlannedNodeName, spareNodes, type Pool } from '../inventory/templates.ts';
import type { Unschedulable } from '../reasons.ts';
import type { Transaction } from '../transaction.ts';
import type { NodeAssignment } from '../workload.ts';
import { dependsOnOtherPods, type Packing, type PodSetInfo } from './pod-sets.ts';

export function nodesLackingOnlyResources(info: PodInfo, inventory: Inventory): Set<string> {
  const check = prepareFit({ ...info, requests: new Map() }, inventory);
  return new Set([...inventory.nodes.values()].flatMap((node) => (check(node) ? [] : node.name)));
}

/** For a costly gang that did not fit: tells whether a change gives a node to the pod that was left over. */
export function packingHint(
  packing: Packing,
  podSets: PodSetInfo[],
  inventory: Inventory,
): Unschedulable['isWorthRetrying'] {
  const { leftOver, refusal, shortNodes, nodes } = packing;
  if (!leftOver || !shortNodes) return undefined;
  const { requests, namespace, devices } = leftOver.info;
  const needed = new Map([...shortNodes].map((name) => [name, new Map(requests)]));
  for (const [index, { info }] of podSets.entries()) {
    for (const { name } of nodes[index] ?? []) {
      const onNode = needed.get(name);
      if (onNode) addTo(onNode, info.requests);
    }
  }
  const causes = new Set(refusal?.causes);
  const mindsStrangers = causes.has('repelled') || causes.has('hostPort');
  const mindsNeighbours = mindsStrangers || dependsOnOtherPods(leftOver.info) || causes.has('claimInUse');
  return ({ room }) => {
    // Devices are freed a moment after their pod has gone, in a change that names no node.
    if (devices && (!room || room.claims)) return true;
    if (!room) return false;
    const { group, nodeName } = room;
    const hasRules = group.antiAffinity.length > 0 || group.hostPorts.length > 0;
    if (
      isPlannedNodeName(nodeName) ||
      (mindsNeighbours && group.namespace === namespace) ||
      (mindsStrangers && hasRules)
    )
      return true;
    const [node, wanted] = [inventory.nodes.get(nodeName), needed.get(nodeName)];
    return !!node && !!wanted && !checkResources({ requests: wanted }, node);
  };
}

/** Whether no other pod has taken the room of these, or come to repel them, since their nodes were chosen. */
export function nodesStillFit(
  assignments: NodeAssignment[],
  inventory: Inventory,
  pools: Pool[],
  transaction: Transaction,
): boolean {
  const spare = pools.map((pool) => spareNodes(pool, inventory.nodes.values()));
  function planAgain(node: NodeInfo): NodeInfo | undefined {
    const { template = -1 } = node;
    if (!spare[template]) return undefined;
    spare[template]--;
    return emptyNode(node, template);
  }
  const mark = transaction.mark();
  const fit = assignments.every(({ info, node: chosen }) => {
    const node = inventory.nodes.get(chosen.name) ?? planAgain(chosen);
    if (!node || (checkNode(info, node) ?? checkHostPorts(info, node) ?? checkResources(info, node))) return false;
    if (checkNeighbours(preparePodAntiAffinity(info, inventory), node) ?? checkDevices(info, node, inventory))
      return false;
    transaction.occupy(inventory, info, node);
    return true;
  });
  transaction.rollback(mark);
  return fit;
}
