import { Mutex } from 'async-mutex';

/** Runs one task at a time for each key. */
export class KeyedMutex {
  readonly #busy = new Map<string, Mutex>();

  async run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const mutex = this.#busy.get(key) ?? new Mutex();
    this.#busy.set(key, mutex);
    try {
      return await mutex.runExclusive(task);
    } finally {
      if (!mutex.isLocked()) this.#busy.delete(key);
    }
  }
}
