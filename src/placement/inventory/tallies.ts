import { labelOf } from '../../matching/selectors.ts';
import type { Group } from './inventory.ts';
import type { NodeFacts } from './node-facts.ts';

/** Every change to the inventory visits each tally, so only a few are kept. */
const MOST_TALLIES = 16;

/** Some of the pods in a cluster, counted in each topology domain: each value of one node label. */
export interface TallySpec {
  topologyKey: string;
  /** The groups that count, when the tally is first made. */
  groups(): Iterable<Group>;
  /** Whether a pod that comes or goes later counts. */
  covers(group: Group): boolean;
}

function add(counts: Map<string, number>, domain: string | undefined, pods: number): void {
  if (domain === undefined) return;
  const count = (counts.get(domain) ?? 0) + pods;
  if (count > 0) counts.set(domain, count);
  else counts.delete(domain);
}

/** Keeps the latest tallies current, so that each member of a gang need not count all those before it again. */
export class Tallies {
  readonly #nodes: ReadonlyMap<string, NodeFacts>;
  readonly #byKey = new Map<string, TallySpec & { counts: Map<string, number> }>();

  constructor(nodes: ReadonlyMap<string, NodeFacts>) {
    this.#nodes = nodes;
  }

  /** The count in each domain that has any. It holds until the inventory changes. Equal keys must mean equal specs. */
  get(key: string, spec: TallySpec): ReadonlyMap<string, number> {
    const known = this.#byKey.get(key);
    if (known) return known.counts;
    if (this.#byKey.size >= MOST_TALLIES) this.#byKey.clear();
    const counts = new Map<string, number>();
    for (const { members } of spec.groups())
      for (const { nodeName } of members) add(counts, labelOf(this.#nodes.get(nodeName)?.labels, spec.topologyKey), 1);
    this.#byKey.set(key, { ...spec, counts });
    return counts;
  }

  note(group: Group, node: NodeFacts, pods: 1 | -1): void {
    for (const tally of this.#byKey.values())
      if (tally.covers(group)) add(tally.counts, labelOf(node.labels, tally.topologyKey), pods);
  }

  /** The labels of a node or a namespace have changed. */
  clear(): void {
    this.#byKey.clear();
  }
}
