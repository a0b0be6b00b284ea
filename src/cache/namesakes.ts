import type { Claim } from '../api/objects.ts';
import type { Source } from '../kube/store.ts';
import { namesakeKeyOf } from '../translation/unowned-claims.ts';

/** The claims that any home has on one remote, by the namespace and the name that each has at its home. */
export class Namesakes {
  readonly #byKey = new Map<string, Map<string, Claim>>();

  constructor(claims: Source<Claim>) {
    claims.changes.on((claim, previous, remoteKey) => {
      const [key, earlierKey] = [claim && namesakeKeyOf(claim), previous && namesakeKeyOf(previous)];
      const earlier = this.#byKey.get(earlierKey ?? '');
      if (earlier?.delete(remoteKey) && earlier.size === 0) this.#byKey.delete(earlierKey ?? '');
      if (claim && key) this.#byKey.set(key, (this.#byKey.get(key) ?? new Map<string, Claim>()).set(remoteKey, claim));
    });
  }

  keys(): Iterable<string> {
    return this.#byKey.keys();
  }

  /** They are in the same order on every replica, so that a pod's reason stays the same. */
  of(key: string): Claim[] {
    return [...(this.#byKey.get(key) ?? [])].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, claim]) => claim);
  }
}
