import { Memo } from '../../api/memo.ts';
import type { Resources } from '../../matching/requests.ts';
import { labelOf } from '../../matching/selectors.ts';
import type { NodeInfo } from './inventory.ts';
import type { Refusal } from '../filters/refusal.ts';

const MOST_SCREENS = 512;
const MOST_LABELS = 16;

/** What the rules that read a node alone make of each slot, for one set of tolerations and node constraints. */
export interface Screen {
  version: number;
  refusals: (Refusal | undefined)[];
  /** Equal refusals are one object, so that they take little memory and are quick to count. */
  distinct: Memo<Refusal>;
  /** NaN where the slot is empty, or its node is refused. */
  preferences: Float64Array;
}

/** The real nodes by slot, with what is free on them as plain numbers side by side, which scan far faster than objects. */
export class Columns {
  readonly nodes: (NodeInfo | undefined)[] = [];
  /** The version at which each slot last changed, other than in what is free. */
  readonly changedAt: number[] = [];
  version = 0;
  readonly screens = new Memo<Screen>(MOST_SCREENS);

  readonly #free = new Map<string, Float64Array>();
  readonly #labels = new Map<string, (string | undefined)[]>();
  readonly #slots = new Map<string, number>();
  readonly #vacant: number[] = [];

  freeOf(resource: string): Float64Array | undefined {
    return this.#free.get(resource);
  }

  slotOf(name: string): number | undefined {
    return this.#slots.get(name);
  }

  /** Each slot's value of the label. */
  valuesOf(key: string): (string | undefined)[] {
    let column = this.#labels.get(key);
    if (!column) {
      if (this.#labels.size >= MOST_LABELS) this.#labels.clear();
      this.#labels.set(key, (column = this.nodes.map((node) => labelOf(node?.labels, key))));
    }
    return column;
  }

  set(node: NodeInfo): void {
    const slot = this.#slots.get(node.name) ?? this.#vacant.pop() ?? this.nodes.length;
    this.#slots.set(node.name, slot);
    this.#replace(slot, node);
    this.changedAt[slot] = ++this.version;
    for (const column of this.#free.values()) column[slot] = 0;
    for (const [key, column] of this.#labels) column[slot] = labelOf(node.labels, key);
    this.refresh(node, node.free);
  }

  remove(name: string): void {
    const slot = this.#slots.get(name);
    if (slot === undefined) return;
    this.#slots.delete(name);
    this.#vacant.push(slot);
    this.#replace(slot, undefined);
    this.changedAt[slot] = ++this.version;
  }

  /** A resource's column goes with the last node that has it. */
  #replace(slot: number, node: NodeInfo | undefined): void {
    const earlier = this.nodes[slot];
    this.nodes[slot] = node;
    for (const resource of earlier?.free.keys() ?? [])
      if (!node?.free.has(resource) && !this.nodes.some((each) => each?.free.has(resource)))
        this.#free.delete(resource);
  }

  /** Takes in what the node now has free of these resources. Any pod may name a resource, so only a node's get a column. */
  refresh(node: NodeInfo, changed: Resources): void {
    const slot = this.#slots.get(node.name);
    if (slot === undefined) return;
    for (const resource of changed.keys()) {
      const free = node.free.get(resource);
      if (free === undefined) continue;
      let column = this.#free.get(resource);
      if (!column || slot >= column.length) {
        const grown = new Float64Array(this.nodes.length * 2);
        grown.set(column ?? []);
        this.#free.set(resource, (column = grown));
      }
      column[slot] = Number(free);
    }
  }
}
