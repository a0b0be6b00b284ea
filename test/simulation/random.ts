import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Seeded chance. Nothing in a simulation may take a decision from any other source. */
export class Random {
  #generator;

  constructor(seed) {
    this.#generator = xoroshiro128plus(Math.imul(seed + 1, 0x9e3779b1));
    // Neighbouring seeds begin with similar numbers.
    for (let skipped = 0; skipped < 16; skipped++) this.#generator.next();
  }

  /** A number from 0 up to, but not including, 1. */
  fraction() {
    return (this.#generator.next() >>> 0) / 2 ** 32;
  }

  /** A whole number. Both ends are included. */
  between(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  chance(probability) {
    return probability > 0 && this.fraction() < probability;
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  shuffled(items) {
    const result = [...items];
    for (let last = result.length - 1; last > 0; last--) {
      const other = this.between(0, last);
      [result[last], result[other]] = [result[other], result[last]];
    }
    return result;
  }

  hex(digits) {
    let text = '';
    while (text.length < digits) text += (this.#generator.next() >>> 0).toString(16).padStart(8, '0');
    return text.slice(0, digits);
  }

  /** A generator of its own, so that what one part draws does not change what another gets. */
  fork() {
    return new Random(this.#generator.next());
  }
}
