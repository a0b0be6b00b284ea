const MOST_OF_ONE = 256;
const MOST_IN_ALL = 2048;

/**
 * The places of callers that are not known to be copies. Each may be a new copy, so it is let in to wait. Any pod of the
 * remote can call, so these places are apart from those of the copies.
 */
export class Strangers {
  readonly #counts = new Map<string, number>();
  #total = 0;

  /** Does the task if there is a place for it. */
  async admit<Result>(address: string, task: () => Promise<Result>): Promise<Result | undefined> {
    if ((this.#counts.get(address) ?? 0) >= MOST_OF_ONE || this.#total >= MOST_IN_ALL) return undefined;
    this.#count(address, 1);
    return task().finally(() => this.#count(address, -1));
  }

  #count(address: string, change: number): void {
    const count = (this.#counts.get(address) ?? 0) + change;
    this.#total += change;
    if (count > 0) this.#counts.set(address, count);
    else this.#counts.delete(address);
  }
}
