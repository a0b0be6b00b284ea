import type { Clock } from '../../kube/clock.ts';
import type { Pace } from '../splice.ts';

/** After a lull, this much time's worth may pass at once. */
const BURST_SECONDS = 0.05;

interface Waiter {
  bytes: number;
  send: () => void;
}

/** A limit on the bytes of one direction of one tunnel. Once it is reached, the namespaces take turns. */
export class RateLimit {
  /** All that has passed. */
  bytes = 0;
  readonly #clock: Clock;
  readonly #bytesPerSecond: () => number;
  /** By namespace, in the order of their turns. */
  readonly #queues = new Map<string, Set<Waiter>>();
  #allowance = 0;
  #refilledMs = -Infinity;
  #isScheduled = false;

  constructor(clock: Clock, bytesPerSecond: () => number) {
    this.#clock = clock;
    this.#bytesPerSecond = bytesPerSecond;
  }

  paceFor(namespace: string): Pace {
    return (bytes, send) => {
      const waiter = { bytes, send };
      if (this.#queues.size === 0 && this.#refill() > 0) return this.#pass(waiter);
      const queue = this.#queues.get(namespace) ?? new Set();
      this.#queues.set(namespace, queue.add(waiter));
      this.#schedule();
      return () => void queue.delete(waiter);
    };
  }

  #refill(): number {
    const [nowMs, rate] = [this.#clock.monotonicMs(), this.#bytesPerSecond()];
    const earned = rate === Infinity ? rate : ((nowMs - this.#refilledMs) / 1000) * rate;
    this.#refilledMs = nowMs;
    return (this.#allowance = Math.min(this.#allowance + earned, rate * BURST_SECONDS));
  }

  #pass({ bytes, send }: Waiter): void {
    this.#allowance -= bytes;
    this.bytes += bytes;
    send();
  }

  /** The limit may be raised meanwhile, so no wait is long. */
  #schedule(): void {
    if (this.#isScheduled || this.#queues.size === 0) return;
    this.#isScheduled = true;
    this.#clock.after(Math.min(Math.max((-this.#allowance / this.#bytesPerSecond()) * 1000 || 0, 1), 1000), () => {
      this.#isScheduled = false;
      this.#serve();
      this.#schedule();
    });
  }

  #serve(): void {
    this.#refill();
    for (const [namespace, queue] of this.#queues) {
      if (this.#allowance <= 0) return;
      const [waiter] = queue;
      this.#queues.delete(namespace);
      if (!waiter) continue;
      queue.delete(waiter);
      if (queue.size > 0) this.#queues.set(namespace, queue);
      this.#pass(waiter);
    }
  }
}
