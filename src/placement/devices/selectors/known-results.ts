import type { DeviceProperties } from '../../../api/devices.ts';
import type { Read } from './device-value.ts';
import type { Meter } from './meter.ts';

const MOST_READS = 100;
const MOST_BRANCHES = 500;

interface Branch<Result> {
  read?: Read;
  next?: Map<unknown, Branch<Result>>;
  result?: Result;
}

/**
 * One expression's results, as a decision tree over what it read. What an evaluation reads next depends only on what it
 * has read so far, so thousands of devices of one model need one evaluation, however their other attributes differ.
 */
export class KnownResults<Result> {
  readonly #root: Branch<Result> = {};
  #branches = 0;

  get(device: DeviceProperties, meter: Meter): Result | undefined {
    let branch: Branch<Result> | undefined = this.#root;
    while (branch?.read) {
      meter.spend(branch.read.steps);
      branch = branch.next?.get(branch.read.keyOf(device));
    }
    return branch?.result;
  }

  add(device: DeviceProperties, reads: Read[], result: Result): void {
    if (reads.length > MOST_READS || this.#branches > MOST_BRANCHES) return;
    let branch = this.#root;
    for (const read of reads) {
      branch.read ??= read;
      const next = (branch.next ??= new Map<unknown, Branch<Result>>());
      const key = read.keyOf(device);
      if (!next.has(key)) {
        next.set(key, {});
        this.#branches++;
      }
      branch = next.get(key)!;
    }
    branch.result = result;
  }
}
