const NONE = new Map();

/** The present objects of one kind, grouped by a key. An object with no key, or with several, is in that many groups. */
export class Grouping {
  #groups = new Map();

  constructor(server, kind, keysOf) {
    const listOf = (object) => {
      const keys = object && keysOf(object);
      return Array.isArray(keys) ? keys : keys ? [keys] : [];
    };
    server.on(kind, (next, previous) => {
      const keys = listOf(next);
      for (const key of listOf(previous)) if (!keys.includes(key)) this.#remove(key, previous);
      for (const key of keys) {
        if (!this.#groups.has(key)) this.#groups.set(key, new Map());
        this.#groups.get(key).set(next.metadata.uid, next);
      }
    });
  }

  get(key) {
    return [...(this.#groups.get(key) ?? NONE).values()];
  }

  first(key) {
    return this.#groups.get(key)?.values().next().value;
  }

  #remove(key, object) {
    const group = this.#groups.get(key);
    group?.delete(object.metadata.uid);
    if (group?.size === 0) this.#groups.delete(key);
  }
}
