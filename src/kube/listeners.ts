import type { Clock } from './clock.ts';

export class Listeners<Args extends unknown[] = []> {
  readonly #listeners = new Set<(...args: Args) => void>();

  /** Listens until the signal aborts, or for good without one. */
  on(listener: (...args: Args) => void, signal?: AbortSignal): void {
    if (signal?.aborted) return;
    this.#listeners.add(listener);
    signal?.addEventListener('abort', () => this.#listeners.delete(listener), { once: true });
  }

  /** Every listener runs, whatever the others do. What they throw is thrown on afterwards. */
  emit(...args: Args): void {
    let errors: unknown[] | undefined;
    for (const listener of this.#listeners) {
      try {
        listener(...args);
      } catch (error) {
        (errors ??= []).push(error);
      }
    }
    if (errors) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
  }

  /** Resolves once the condition holds, checking it at each emission, or when the signal aborts. */
  until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const check = () => {
        if (!signal.aborted && !holds()) return;
        this.#listeners.delete(check);
        signal.removeEventListener('abort', check);
        resolve();
      };
      this.#listeners.add(check);
      signal.addEventListener('abort', check);
      check();
    });
  }

  /** Like `until`, but gives up after that long. */
  async untilOrAfter(holds: () => boolean, clock: Clock, timeoutMs: number): Promise<void> {
    const patience = new AbortController();
    const cancel = clock.after(timeoutMs, () => patience.abort());
    await this.until(holds, patience.signal);
    cancel();
  }
}
