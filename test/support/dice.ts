import { createHash } from 'node:crypto';

/** Random choices that are the same for the same seed. */
export class Dice {
  readonly #seed: string;
  #rolls = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(limit: number): number {
    return createHash('sha256').update(`${this.#seed}/${this.#rolls++}`).digest().readUInt32BE() % limit;
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<const T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  maybe<T>(percent: number, value: T): T | undefined {
    return this.chance(percent) ? value : undefined;
  }

  several<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }
}
