/** Which pods use which objects. */
export class Usage<Dependency extends { key: string }> {
  readonly #byUser = new Map<string, Dependency[]>();
  readonly #byKey = new Map<string, Map<string, Dependency>>();

  /** What one of the object's users needs of it. */
  get(key: string): Dependency | undefined {
    return this.#byKey.get(key)?.values().next().value;
  }

  keys(): IterableIterator<string> {
    return this.#byKey.keys();
  }

  /** Returns the keys that have gained their first user, or lost their last. */
  set(user: string, needs: Dependency[]): string[] {
    const earlier = this.#byUser.get(user) ?? [];
    const changed: string[] = [];
    for (const need of needs) {
      if (!this.#byKey.has(need.key)) changed.push(need.key);
      this.#byKey.set(need.key, (this.#byKey.get(need.key) ?? new Map<string, Dependency>()).set(user, need));
    }
    const kept = new Set(needs.map(({ key }) => key));
    for (const { key } of earlier.filter((old) => !kept.has(old.key))) {
      const users = this.#byKey.get(key);
      users?.delete(user);
      if (users?.size === 0 && this.#byKey.delete(key)) changed.push(key);
    }
    if (needs.length > 0) this.#byUser.set(user, needs);
    else this.#byUser.delete(user);
    return changed;
  }
}
