import TinyQueue from 'tinyqueue';
import { prepareFit } from '../filters/node-filters.ts';
import { checkResources } from '../filters/resources.ts';
import type { Inventory } from '../inventory/inventory.ts';
import { type NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { compareScores, replicasOn, roomOn } from '../scores/choice.ts';
import { nodePreference } from '../scores/preferences.ts';

interface Ranked {
  name: string;
  /** The lower comes first, in the order in which `chooseRealNode` prefers nodes. */
  order: number[];
}

/**
 * It is equal for pods that rank the nodes alike. It is undefined if a pod's arrival can change the rank of another
 * node than its own, as it can under a spread constraint or a preferred pod affinity.
 */
export function rankingKeyOf({
  pod: { spec },
  nodeConstraints,
  requests,
  revision,
  devices,
}: PodInfo): string | undefined {
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const isPreferring = [podAffinity, podAntiAffinity].some(
    (each) => each?.preferredDuringSchedulingIgnoredDuringExecution?.length,
  );
  return isPreferring || spec.topologySpreadConstraints
    ? undefined
    : `${nodeConstraints} ${[...requests].join()} ${revision} ${devices?.key}`;
}

/** The real nodes in a heap, so that each of many similar pods finds the best node without a look at all the others. */
export class NodeRanking {
  readonly #inventory: Inventory;
  readonly #heap: TinyQueue<Ranked>;
  /** The node that was handed out last, whose rank has changed since. */
  #taken: Ranked | undefined;

  constructor(info: PodInfo, inventory: Inventory) {
    this.#inventory = inventory;
    const nodes = inventory.columns.nodes.flatMap((node, slot) =>
      node && !checkResources(info, node) ? rank(info, node, inventory, slot) : [],
    );
    this.#heap = new TinyQueue(nodes, (first, second) => compareScores(first.order, second.order));
  }

  /** The best node that passes every rule. A node that refuses one pod is not offered to the later ones. */
  take(info: PodInfo): NodeInfo | undefined {
    const { nodes } = this.#inventory;
    const changed = this.#taken && nodes.get(this.#taken.name);
    if (changed) this.#heap.push(rank(info, changed, this.#inventory, this.#taken?.order.at(-1) ?? 0));
    const check = prepareFit(info, this.#inventory);
    while ((this.#taken = this.#heap.pop())) {
      const node = nodes.get(this.#taken.name);
      if (node && !check(node)) return node;
    }
    return undefined;
  }
}

const rank = (info: PodInfo, node: NodeInfo, inventory: Inventory, slot: number): Ranked => ({
  name: node.name,
  order: [-nodePreference(info, node), replicasOn(info, node), roomOn(info, node, inventory), slot],
});
