import TinyQueue from 'tinyqueue';
import type { Clock } from '../kube/clock.ts';
import { SLICE_MS } from '../placement/slices.ts';

interface Deadline {
  key: string;
  atMs: number;
  task: () => void;
}

/** All that the scheduler has to do at a certain time, in one heap behind one timer. */
export class Deadlines {
  readonly #clock: Clock;
  readonly #onFault: (error: unknown, key: string) => void;
  readonly #byKey = new Map<string, Deadline>();
  /** It also holds deadlines that have been replaced or cleared, which are skipped when they come up. */
  #heap = heapOf([]);
  #timer: { atMs: number; cancel: () => void } | undefined;
  #isStopped = false;

  constructor(clock: Clock, onFault: (error: unknown, key: string) => void) {
    this.#clock = clock;
    this.#onFault = onFault;
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  /** Runs the task at that time, in the place of any that has this key. */
  set(key: string, atMs: number, task: () => void): void {
    if (this.#isStopped) return;
    const known = this.#byKey.get(key);
    if (known?.atMs === atMs) return void (known.task = task);
    const deadline = { key, atMs, task };
    this.#byKey.set(key, deadline);
    this.#heap.push(deadline);
    if (this.#heap.length > 2 * this.#byKey.size + 1024) this.#heap = heapOf([...this.#byKey.values()]);
    this.#arm();
  }

  after(key: string, delayMs: number, task: () => void): void {
    this.set(key, this.#clock.nowMs() + delayMs, task);
  }

  clear(key: string): void {
    this.#byKey.delete(key);
  }

  stop(): void {
    this.#isStopped = true;
    this.#byKey.clear();
    this.#timer?.cancel();
  }

  #next(): Deadline | undefined {
    for (let next = this.#heap.peek(); next; next = this.#heap.peek()) {
      if (this.#byKey.get(next.key) === next) return next;
      this.#heap.pop();
    }
    return undefined;
  }

  #arm(): void {
    const { atMs = Infinity } = this.#next() ?? {};
    if (atMs >= (this.#timer?.atMs ?? Infinity)) return;
    this.#timer?.cancel();
    this.#timer = { atMs, cancel: this.#clock.after(Math.max(0, atMs - this.#clock.nowMs()), () => this.#runDue()) };
  }

  #runDue(): void {
    const elapsedMs = this.#clock.stopwatch();
    for (let due = this.#next(); due && due.atMs <= this.#clock.nowMs(); due = this.#next()) {
      this.#byKey.delete(due.key);
      try {
        due.task();
      } catch (error) {
        this.#onFault(error, due.key);
      }
      if (elapsedMs() > SLICE_MS) break;
    }
    this.#timer = undefined;
    this.#arm();
  }
}

const heapOf = (deadlines: Deadline[]) => new TinyQueue(deadlines, (first, second) => first.atMs - second.atMs);
