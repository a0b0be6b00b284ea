import type { RemoteRefusal } from '../placement/workload.ts';
import type { Deadlines } from './deadlines.ts';
import { compareRanks, type Rank } from './order.ts';

/** How one namespace has been waiting for the others to free a resource of a remote's budget. */
interface Wait {
  leastUsedByOthers: bigint;
  lastCycle: number;
}

const ownKeyOf = (budgetKey: string, namespace: string): string => `${budgetKey} ${namespace}`;

/**
 * The first pod that waits for each resource of each budget. No later pod of its namespace gets that resource. Nor does
 * one of another namespace, but only while that helps: the pod would fit once the others' pods had ended, and their use
 * has fallen within the remote's `pendingTimeout`.
 */
export class BudgetHeads {
  readonly #deadlines: Deadlines;
  readonly #requestCycle: () => void;
  readonly #patienceMsOn: (remote: string) => number;
  /** By the budget's key for the pods that hold up every namespace, and by `ownKeyOf` for all. */
  #heads = new Map<string, Rank>();
  readonly #waits = new Map<string, Wait>();
  #cycle = 0;

  constructor(deadlines: Deadlines, requestCycle: () => void, patienceMsOn: (remote: string) => number) {
    this.#deadlines = deadlines;
    this.#requestCycle = requestCycle;
    this.#patienceMsOn = patienceMsOn;
  }

  get isEmpty(): boolean {
    return this.#heads.size === 0;
  }

  /** Each cycle finds the heads anew, as it goes through the queue in order. */
  beginCycle(): void {
    this.#heads = new Map();
    this.#cycle++;
  }

  endCycle(): void {
    for (const [key, { lastCycle }] of this.#waits) {
      if (lastCycle === this.#cycle) continue;
      this.#waits.delete(key);
      this.#deadlines.clear(`budget ${key}`);
    }
  }

  /** Whether some pod that has had its turn in this cycle holds up that namespace's pods. */
  has(budgetKey: string, namespace: string): boolean {
    return this.#heads.has(budgetKey) || this.#heads.has(ownKeyOf(budgetKey, namespace));
  }

  /** Tells `decide` which budgets a pod of this rank and namespace has to leave to the pods ahead of it. */
  blockerOf(rank: Rank, namespace: string): ((budgetKey: string) => boolean) | undefined {
    if (this.isEmpty) return undefined;
    const isAhead = (head: Rank | undefined) => head !== undefined && compareRanks(head, rank) < 0;
    return (budgetKey) =>
      isAhead(this.#heads.get(budgetKey)) || isAhead(this.#heads.get(ownKeyOf(budgetKey, namespace)));
  }

  hold(rank: Rank, namespace: string, { remote, awaits = [], usedByOthers }: RemoteRefusal): void {
    for (const budgetKey of awaits) {
      const ownKey = ownKeyOf(budgetKey, namespace);
      if (this.#heads.has(ownKey)) continue;
      this.#heads.set(ownKey, rank);
      const used = usedByOthers?.get(budgetKey);
      const wait = this.#waits.get(ownKey);
      if (wait) wait.lastCycle = this.#cycle;
      if (used === undefined) continue;
      if (!wait || used < wait.leastUsedByOthers) {
        this.#waits.set(ownKey, { leastUsedByOthers: used, lastCycle: this.#cycle });
        this.#deadlines.after(`budget ${ownKey}`, this.#patienceMsOn(remote), this.#requestCycle);
      }
      if (this.#deadlines.has(`budget ${ownKey}`) && !this.#heads.has(budgetKey)) this.#heads.set(budgetKey, rank);
    }
  }
}
