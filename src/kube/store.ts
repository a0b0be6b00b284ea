import { Listeners } from './listeners.ts';

/** A value is undefined where it did not exist before, or does not exist any more. */
export type Change<T> = [next: T | undefined, previous: T | undefined, key: string];

/** Anything that a controller can watch: an informer, or a store of something derived. */
export interface Source<T> {
  readonly changes: Pick<Listeners<Change<T>>, 'on'>;
  entries(): Iterable<[key: string, value: T]>;
}

export type ReadOnlyStore<T> = Source<T> & { get(key: string): T | undefined };

/** A view through which nothing can be changed. */
export const readOnly = <T>(store: ReadOnlyStore<T>): ReadOnlyStore<T> => ({
  changes: { on: (listener, signal) => store.changes.on(listener, signal) },
  entries: () => store.entries(),
  get: (key) => store.get(key),
});

/** A map that can be watched in the same way as an informer. */
export class Store<T> implements Source<T> {
  readonly changes = new Listeners<Change<T>>();
  readonly #items = new Map<string, T>();

  get(key: string): T | undefined {
    return this.#items.get(key);
  }

  keys(): IterableIterator<string> {
    return this.#items.keys();
  }

  values(): IterableIterator<T> {
    return this.#items.values();
  }

  entries(): IterableIterator<[string, T]> {
    return this.#items.entries();
  }

  /** An undefined value removes the key. */
  set(key: string, next: T | undefined): void {
    const previous = this.#items.get(key);
    if (next === previous) return;
    if (next === undefined) this.#items.delete(key);
    else this.#items.set(key, next);
    this.changes.emit(next, previous, key);
  }
}
