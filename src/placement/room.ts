import type { RemoteCluster } from '../api/remote-cluster.ts';
import { matchesSelector } from '../matching/selectors.ts';
import { describeRefusal } from './filters/refusal.ts';
import type { Inventory, NodeInfo } from './inventory/inventory.ts';
import type { PodInfo } from './inventory/pod-info.ts';
import { MAX_VARIANTS, nextNodes, type Pool } from './inventory/templates.ts';
import type { Unschedulable } from './reasons.ts';
import { chooseAmong, unschedulable, type Choice } from './scores/choice.ts';
import { chooseRealNode } from './scores/scan.ts';

export function* realNodes(inventory: Inventory): Iterable<NodeInfo> {
  for (const node of inventory.nodes.values()) if (node.template === undefined) yield node;
}

/** The real nodes that the RemoteCluster's `nodeSelector` lets Spillway use. */
export const lentNodes = (inventory: Inventory, { spec }: RemoteCluster): NodeInfo[] =>
  [...realNodes(inventory)].filter(({ labels }) => matchesSelector(labels, { matchLabels: spec.nodeSelector }));

function whyNoPool(pod: PodInfo, inventory: Inventory, pool: Pool): string {
  if (pool.variants.length === 0) return `needs between 1 and ${MAX_VARIANTS} combinations of label values`;
  const refusals = chooseAmong(nextNodes(pool, inventory).slice(0, 1), pod, inventory);
  const [refusal] = Array.isArray(refusals) ? refusals : [];
  return refusal ? describeRefusal(refusal) : `is at its maxNodes (${pool.maxNodes})`;
}

/** A real node if one fits, or else one that the remote's autoscaler can add. */
export function findRoom(pod: PodInfo, inventory: Inventory, pools: Pool[]): Choice | Unschedulable {
  const now = chooseRealNode(pod, inventory);
  if (!Array.isArray(now)) return now;
  const refused = unschedulable(now);
  // The remote's scheduler would give up on a pod whose claims have a problem, whatever nodes were added.
  if (pools.length === 0 || now.some((refusal) => 'problem' in refusal)) return refused;

  const planned = [...inventory.nodes.values()].filter((node) => node.template !== undefined);
  const later = chooseAmong([...planned, ...pools.flatMap((pool) => nextNodes(pool, inventory))], pod, inventory);
  if (!Array.isArray(later)) return later;
  const causes = pools.map((pool) => `nodeTemplates[${pool.index}] ${whyNoPool(pod, inventory, pool)}`);
  return {
    reason: now.length > 0 ? refused.reason : 'nodeTemplates',
    causes: [...(refused.causes ?? []), ...(unschedulable(later).causes ?? []), 'nodeTemplates'],
    message: [refused.message, ...causes].join('; '),
  };
}
