import type { Logger } from '../telemetry/logger.ts';
import type { Clock } from './clock.ts';
import { ApiError, hasCode } from './errors.ts';
import { backoffMs, whenAborted } from './pause.ts';

export interface QueueOptions {
  log: Logger;
  clock: Clock;
  /** Returns after how many milliseconds to look at the key again, if time alone can change what is due. */
  reconcile: (key: string) => Promise<number | undefined | void> | number | undefined | void;
  concurrency?: number;
  firstRetryMs?: number;
  maxRetryMs?: number;
  /** Log fields that say what a key stands for. */
  describe?: (key: string) => object;
  onRetry?: (error: unknown, key: string) => void;
}

/** Reconcilers that do no I/O follow each other as microtasks, and would keep the event loop until the queue is empty. */
export const SLICE_MS = 10;

/** Runs one reconciler over keys: never twice at once for a key, and again after each failure, for ever. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #waiting = new Set<string>();
  readonly #active = new Map<string, Promise<void>>();
  readonly #changedMeanwhile = new Set<string>();
  readonly #timers = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  #running = false;
  #scheduled = false;
  #sliceMs = () => 0;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    if (this.#active.has(key)) this.#changedMeanwhile.add(key);
    else this.#waiting.add(key);
    // Deferred, so that every listener of a change has run before a reconciler looks at the caches.
    this.#startSliceSoon();
  }

  addAll(keys: Iterable<string>): void {
    for (const key of keys) this.add(key);
  }

  /** Works until the signal aborts, then waits for the reconcilers under way. */
  async run(signal: AbortSignal): Promise<void> {
    this.#running = !signal.aborted;
    this.#startSlice();
    await whenAborted(signal);
    this.#running = false;
    await Promise.all(this.#active.values());
    for (const cancel of this.#timers.values()) cancel();
    this.#timers.clear();
  }

  #startSliceSoon(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#options.clock.soon(() => {
      this.#scheduled = false;
      this.#startSlice();
    });
  }

  #startSlice(): void {
    this.#sliceMs = this.#options.clock.stopwatch();
    this.#fill();
  }

  #fill(): void {
    for (const key of this.#waiting) {
      if (!this.#running || this.#active.size >= (this.#options.concurrency ?? 4)) return;
      this.#waiting.delete(key);
      this.#timers.get(key)?.();
      this.#timers.delete(key);
      const attempt = Promise.resolve(key).then(() => this.#attempt(key));
      this.#active.set(key, attempt);
    }
  }

  async #attempt(key: string): Promise<void> {
    const { reconcile, log, clock, describe, onRetry, firstRetryMs = 100, maxRetryMs = 10_000 } = this.#options;
    let againMs: number | undefined | void;
    try {
      againMs = await reconcile(key);
      this.#failures.delete(key);
    } catch (err) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      againMs = (err instanceof ApiError && err.retryAfterMs) || backoffMs(clock, failures, firstRetryMs, maxRetryMs);
      // A first conflict only means that the cache was a moment behind.
      const routine = !this.#running || (failures === 1 && hasCode(err, 409));
      log[routine ? 'debug' : 'warn']({ err, failures, ...(describe?.(key) ?? { key }) }, 'will retry');
      if (!routine) onRetry?.(err, key);
    }
    this.#active.delete(key);
    if (this.#changedMeanwhile.delete(key)) this.#waiting.add(key);
    else if (againMs !== undefined)
      this.#timers.set(
        key,
        clock.after(againMs, () => this.add(key)),
      );
    if (this.#waiting.size > 0 && this.#sliceMs() > SLICE_MS) this.#startSliceSoon();
    else this.#fill();
  }
}
