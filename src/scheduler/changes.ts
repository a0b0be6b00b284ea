import { mayLift, type ClusterChange } from '../placement/reasons.ts';
import type { RemoteRefusal } from '../placement/workload.ts';

/**
 * Past this many changes of one kind in one cluster, a retry costs less than a look at each. A large gang's limit is
 * higher, because otherwise the changes that come during each of its long turns would bring about the next.
 */
const MOST_LOOKED_AT = 256;
const MOST_LOOKED_AT_PER_MEMBER = 2;
/** Later changes of the same kind are dropped, and are then taken to be worth any retry. */
const MOST_KEPT = 16_384;

/** What some changes mean for a refusal. After a change of `rules` it is always asked again. */
export type Effect = 'none' | 'unlikely' | 'likely' | 'rules';

/** What has happened in the clusters over some time. */
export class Changes {
  readonly #byKind = new Map<string, ClusterChange[]>();
  #isEverything = false;

  get isEmpty(): boolean {
    return this.#byKind.size === 0 && !this.#isEverything;
  }

  /** The nodes on which room has been taken or freed. */
  *nodeNames(): Iterable<string> {
    for (const similar of this.#byKind.values()) for (const { room } of similar) if (room) yield room.nodeName;
  }

  /** The home namespaces that some change bears on alone. */
  *namespaces(): Iterable<string> {
    for (const [change] of this.#byKind.values()) if (change?.homeNamespace) yield change.homeNamespace;
  }

  add(change: ClusterChange): void {
    const key = `${change.kind} ${change.cluster} ${change.homeNamespace}`;
    const similar = this.#byKind.get(key);
    if (!similar) this.#byKind.set(key, [change]);
    else if (similar.length < MOST_KEPT) similar.push(change);
  }

  addAll(other: Changes): this {
    for (const similar of other.#byKind.values()) for (const change of similar) this.add(change);
    return this;
  }

  noteEverything(): void {
    this.#isEverything = true;
  }

  effectOn(
    refusal: RemoteRefusal,
    { namespace, membersInNeed = 0 }: { namespace: string; membersInNeed?: number },
  ): Effect {
    if (this.#isEverything) return 'rules';
    const { remote, isWorthRetrying } = refusal;
    const most = Math.min(MOST_KEPT, Math.max(MOST_LOOKED_AT, MOST_LOOKED_AT_PER_MEMBER * membersInNeed));
    let effect: Effect = 'none';
    for (const similar of this.#byKind.values()) {
      const change = similar[0] as ClusterChange;
      if ((change.homeNamespace ?? namespace) !== namespace || !mayLift(change, refusal, remote)) continue;
      if (change.kind === 'rulesChanged') return 'rules';
      if (effect !== 'likely')
        effect = !isWorthRetrying || similar.length >= most || similar.some(isWorthRetrying) ? 'likely' : 'unlikely';
    }
    return effect;
  }
}
