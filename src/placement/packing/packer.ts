import type { Inventory, NodeInfo, Occupant } from '../inventory/inventory.ts';
import type { Footprint } from '../inventory/pod-info.ts';
import { nextNodes, type Pool } from '../inventory/templates.ts';
import type { Sliced } from '../slices.ts';
import { occupy, type Transaction } from '../transaction.ts';
import { sizeOf } from '../workload.ts';
import type { PodSetInfo } from './pod-sets.ts';
import { lookAlike, selectedKeysOf } from './selected-labels.ts';

const PODS_REMOVED_AT_ONCE = 128;

/** Puts a gang's pods on nodes, where each next one meets them, and takes them off again in the opposite order. */
export class Packer {
  readonly inventory: Inventory;
  readonly pools: Pool[];
  readonly size: number;
  /**
   * Each placed pod is one step at the top of its undo log, so nothing else may add steps meanwhile. A private copy of the
   * inventory needs no transaction.
   */
  readonly #transaction: Transaction | undefined;
  readonly #selectedKeys: Set<string>;
  readonly #unplaced: Map<PodSetInfo, number>;
  readonly #placements: { podSet: PodSetInfo; node: NodeInfo; occupant: Occupant | undefined }[] = [];

  constructor(podSets: PodSetInfo[], inventory: Inventory, pools: Pool[], transaction: Transaction | undefined) {
    this.inventory = inventory;
    this.pools = pools;
    this.size = sizeOf(podSets);
    this.#transaction = transaction;
    this.#selectedKeys = selectedKeysOf(transaction ? [] : podSets);
    this.#unplaced = new Map(podSets.map((podSet) => [podSet, podSet.count]));
  }

  /** Whether the inventory is a copy that nothing else sees. */
  get isPrivate(): boolean {
    return !this.#transaction;
  }

  get placed(): number {
    return this.#placements.length;
  }

  /** The nodes of each pod set so far, with the sets in the order in which they were given. */
  get nodes(): NodeInfo[][] {
    const bySet = new Map<PodSetInfo, NodeInfo[]>();
    for (const { podSet, node } of this.#placements) if (!bySet.get(podSet)?.push(node)) bySet.set(podSet, [node]);
    return Array.from(this.#unplaced.keys(), (podSet) => bySet.get(podSet) ?? []);
  }

  /** The real and planned nodes, and those that the pools could add next. */
  get candidates(): NodeInfo[] {
    return [...this.inventory.nodes.values(), ...this.pools.flatMap((pool) => nextNodes(pool, this.inventory))];
  }

  hasUnplaced(podSet: PodSetInfo): boolean {
    return !!this.#unplaced.get(podSet);
  }

  place(podSet: PodSetInfo, node: NodeInfo): void {
    this.#transaction?.occupy(this.inventory, podSet.info, node);
    const occupant = this.isPrivate ? occupy(this.inventory, this.#privateFootprintOf(podSet), node) : undefined;
    this.#placements.push({ podSet, node, occupant });
    this.#count(podSet, -1);
  }

  removeLast(): void {
    const last = this.#placements.pop();
    if (!last) return;
    this.#transaction?.rollback(this.#transaction.mark() - 1);
    if (last.occupant) this.inventory.remove(last.occupant);
    this.#count(last.podSet, 1);
  }

  *removeAll(): Sliced<void> {
    while (this.placed > 0) {
      this.removeLast();
      if (this.placed > 0 && this.placed % PODS_REMOVED_AT_ONCE === 0) yield;
    }
  }

  /** In a private inventory only the gang's own selectors meet its pods, so those that they cannot tell apart share one group. */
  #privateFootprintOf({ info }: PodSetInfo): Footprint {
    if (info.devices) return info;
    const previous = this.#placements.at(-1)?.occupant?.group;
    return previous && lookAlike(this.#selectedKeys, previous, info) ? previous : info;
  }

  #count(podSet: PodSetInfo, change: number): void {
    this.#unplaced.set(podSet, (this.#unplaced.get(podSet) ?? 0) + change);
  }
}
