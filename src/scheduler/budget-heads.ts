import type { RemoteRefusal } from '../placement/workload.ts';
import type { Deadlines } from './deadlines.ts';
import { compareRanks, type Rank } from './order.ts';

/** How one namespace has been waiting for the others to free some of a remote's budget. */
interface Wait {
  remote: string;
  /** By the budget's key for each resource. */
  leastUsedByOthers: Map<string, bigint>;
  lastCycle: number;
  /** The pod or gang that has last held the others up. */
  head: string;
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

  /** A wait is remembered for a while after its pod has left, or a tenant could start it anew with another. */
  endCycle(): void {
    for (const [key, { remote, lastCycle }] of this.#waits) {
      if (lastCycle < this.#cycle && !this.#deadlines.has(`budget-memory ${key}`))
        this.#deadlines.after(`budget-memory ${key}`, this.#patienceMsOn(remote), () => this.#forget(key));
    }
  }

  /** The wait has been worth it, so the namespace's next pod begins one of its own. */
  notePlaced(uid: string): void {
    for (const [key, { head }] of this.#waits) if (head === uid) this.#forget(key);
  }

  #forget(key: string): void {
    this.#waits.delete(key);
    for (const name of ['budget', 'budget-memory']) this.#deadlines.clear(`${name} ${key}`);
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
      const holdsUpOthers =
        used !== undefined &&
        this.#isWorthWaiting(`${remote}/${namespace}`, { remote, head: rank.uid }, budgetKey, used);
      if (holdsUpOthers && !this.#heads.has(budgetKey)) this.#heads.set(budgetKey, rank);
    }
  }

  #isWorthWaiting(
    key: string,
    { remote, head }: Pick<Wait, 'remote' | 'head'>,
    budgetKey: string,
    used: bigint,
  ): boolean {
    const earlier = this.#waits.get(key);
    const leastUsedByOthers = earlier?.leastUsedByOthers ?? new Map<string, bigint>();
    const least = leastUsedByOthers.get(budgetKey) ?? used;
    if (!earlier || used < least)
      this.#deadlines.after(`budget ${key}`, this.#patienceMsOn(remote), this.#requestCycle);
    leastUsedByOthers.set(budgetKey, used < least ? used : least);
    this.#waits.set(key, { remote, leastUsedByOthers, lastCycle: this.#cycle, head });
    this.#deadlines.clear(`budget-memory ${key}`);
    return this.#deadlines.has(`budget ${key}`);
  }
}
