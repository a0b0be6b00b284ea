import { mayLift, type ClusterChange } from '../placement/reasons.ts';
import type { RemoteRefusal } from '../placement/workload.ts';

/** Past this many changes of one kind in one cluster, they are taken to be worth any retry, and are not looked at. */
const MOST_OF_A_KIND = 256;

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

  add(change: ClusterChange): void {
    const key = `${change.kind} ${change.cluster} ${change.homeNamespace}`;
    const similar = this.#byKind.get(key);
    if (!similar) this.#byKind.set(key, [change]);
    else if (similar.length < MOST_OF_A_KIND) similar.push(change);
  }

  addAll(other: Changes): this {
    for (const similar of other.#byKind.values()) for (const change of similar) this.add(change);
    return this;
  }

  noteEverything(): void {
    this.#isEverything = true;
  }

  effectOn(refusal: RemoteRefusal, namespace: string): Effect {
    if (this.#isEverything) return 'rules';
    const { remote, isWorthRetrying } = refusal;
    let effect: Effect = 'none';
    for (const similar of this.#byKind.values()) {
      const change = similar[0] as ClusterChange;
      if ((change.homeNamespace ?? namespace) !== namespace || !mayLift(change, refusal, remote)) continue;
      if (change.kind === 'rulesChanged') return 'rules';
      if (effect !== 'likely')
        effect =
          !isWorthRetrying || similar.length === MOST_OF_A_KIND || similar.some(isWorthRetrying)
            ? 'likely'
            : 'unlikely';
    }
    return effect;
  }
}
