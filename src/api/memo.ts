import { hash } from 'node:crypto';

const LONGEST_KEY = 1024;

/** A short key for the text. V8 hashes a string of over 16,383 characters by its length, which makes a Map of them a list. */
export const boundedKey = (text: string): string => (text.length > LONGEST_KEY ? hash('sha256', text) : text);

/** Remembers results by a key of text. When full it starts afresh, which is cheaper than tracking use. */
export class Memo<Value> {
  readonly #values = new Map<string, Value>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get(key: string, compute: () => Value): Value {
    let value = this.#values.get(key);
    if (value === undefined) {
      if (this.#values.size >= this.#limit) this.#values.clear();
      this.#values.set(key, (value = compute()));
    }
    return value;
  }

  clear(): void {
    this.#values.clear();
  }
}

/** The function, computed once for each object that it is given. For objects that are never changed. */
export function perObject<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

/** Like `perObject`, but remembers only the latest object. That spares the garbage collector if objects are short-lived. */
export function perLatest<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  let latest: { key: Key; value: Value } | undefined;
  return (key) => (latest?.key === key ? latest : (latest = { key, value: compute(key) })).value;
}
