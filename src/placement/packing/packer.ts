import type { Inventory, NodeInfo } from '../inventory/inventory.ts';
import { nextNodes, type Pool } from '../inventory/templates.ts';
import type { Sliced } from '../slices.ts';
import type { Mark, Transaction } from '../transaction.ts';
import { sizeOf } from '../workload.ts';
import type { PodSetInfo } from './pod-sets.ts';

const STEPS_UNDONE_AT_ONCE = 256;

/** Puts a gang's pods on nodes within a transaction, where each next one meets them. A rollback takes them off again. */
export class Packer {
  readonly inventory: Inventory;
  readonly pools: Pool[];
  readonly transaction: Transaction;
  /** The inventory is a copy that nothing else sees. */
  readonly isOnCopy: boolean;
  readonly size: number;
  placed = 0;
  readonly #nodes: Map<PodSetInfo, NodeInfo[]>;

  constructor(podSets: PodSetInfo[], inventory: Inventory, pools: Pool[], transaction: Transaction, isOnCopy = false) {
    this.inventory = inventory;
    this.pools = pools;
    this.transaction = transaction;
    this.isOnCopy = isOnCopy;
    this.size = sizeOf(podSets);
    this.#nodes = new Map(podSets.map((podSet) => [podSet, []]));
  }

  /** The nodes of each pod set so far, with the sets in the order in which they were given. */
  get nodes(): NodeInfo[][] {
    return [...this.#nodes.values()].map((nodes) => [...nodes]);
  }

  /** The real and planned nodes, and those that the pools could add next. */
  get candidates(): NodeInfo[] {
    return [...this.inventory.nodes.values(), ...this.pools.flatMap((pool) => nextNodes(pool, this.inventory))];
  }

  hasUnplaced(podSet: PodSetInfo): boolean {
    return (this.#nodes.get(podSet)?.length ?? 0) < podSet.count;
  }

  /** Takes off the pods that have been placed since the mark. */
  *rollback(to: Mark): Sliced<void> {
    const { transaction } = this;
    while (transaction.mark() > to + STEPS_UNDONE_AT_ONCE) {
      transaction.rollback(transaction.mark() - STEPS_UNDONE_AT_ONCE);
      yield;
    }
    transaction.rollback(to);
  }

  place(podSet: PodSetInfo, node: NodeInfo): void {
    const nodes = this.#nodes.get(podSet) as NodeInfo[];
    this.transaction.occupy(this.inventory, podSet.info, node);
    this.transaction.suppose(() => {
      nodes.push(node);
      this.placed++;
      return () => {
        nodes.pop();
        this.placed--;
      };
    });
  }
}
