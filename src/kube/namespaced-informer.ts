import { namespaceOf, refOf, type KubeObject } from '../api/objects.ts';
import type { KubeClient } from './client.ts';
import { Informer, type InformerOptions } from './informer.ts';
import type { Kind } from './kinds.ts';
import { Listeners } from './listeners.ts';
import { childOf, whenAborted } from './pause.ts';
import { Store, type Change, type Source } from './store.ts';

/**
 * A cache of one kind in a changing set of namespaces, for a credential that may not read that kind everywhere. Each
 * namespace has a watch of its own, so that one which cannot be listed holds up no other.
 */
export class NamespacedInformer<T extends KubeObject, Kept> implements Source<Kept> {
  readonly kind: Kind<T>;
  readonly changes = new Listeners<Change<Kept>>();
  /** The namespaces whose objects are known. */
  readonly listed = new Store<true>();

  readonly #options: InformerOptions<T, Kept>;
  readonly #informers = new Map<string, Informer<T, Kept>>();
  readonly #watches = new Map<string, AbortController>();
  #session: { client: KubeClient; signal: AbortSignal; tasks: Set<Promise<void>> } | undefined;

  constructor(kind: Kind<T>, options: InformerOptions<T, Kept>) {
    this.kind = kind;
    this.#options = options;
  }

  get(key: string): Kept | undefined {
    return this.#informers.get(refOf(key).namespace ?? '')?.get(key);
  }

  *entries(): IterableIterator<[string, Kept]> {
    for (const informer of this.#informers.values()) yield* informer.entries();
  }

  inNamespace(namespace: string): Iterable<[key: string, value: Kept]> {
    return this.#informers.get(namespace)?.entries() ?? [];
  }

  /** The namespaces that are watched, and have not been listed yet. */
  unlisted(): string[] {
    return [...this.#informers.keys()].filter((namespace) => !this.listed.get(namespace));
  }

  hasEverListed(namespace: string): boolean {
    return this.#informers.get(namespace)?.hasEverListed ?? false;
  }

  /** Why the namespace cannot be listed, if that is known. */
  errorIn(namespace: string): unknown {
    return this.#informers.get(namespace)?.lastError;
  }

  assume(object: T): void {
    this.#informers.get(namespaceOf(object))?.assume(object);
  }

  /** Starts or stops watching the namespace. Its objects then leave the cache, whether they still exist or not. */
  setWatched(namespace: string, isWatched: boolean): void {
    const earlier = this.#informers.get(namespace);
    if (isWatched === !!earlier) return;
    if (earlier) {
      this.#watches.get(namespace)?.abort();
      this.#informers.delete(namespace);
      for (const [key, kept] of earlier.entries()) this.changes.emit(undefined, kept, key);
      return;
    }
    const informer = new Informer(this.kind, { ...this.#options, namespace });
    const isCurrent = () => this.#informers.get(namespace) === informer;
    informer.changes.on((...change) => isCurrent() && this.changes.emit(...change));
    this.#informers.set(namespace, informer);
    this.#watch(namespace, informer);
  }

  async run(client: KubeClient, signal: AbortSignal): Promise<void> {
    const session = (this.#session = { client, signal, tasks: new Set<Promise<void>>() });
    for (const [namespace, informer] of this.#informers) this.#watch(namespace, informer);
    await whenAborted(signal);
    await Promise.all(session.tasks);
  }

  #watch(namespace: string, informer: Informer<T, Kept>): void {
    if (!this.#session || this.#session.signal.aborted) return;
    const { client, signal, tasks } = this.#session;
    const life = childOf(signal);
    this.#watches.set(namespace, life);
    life.signal.addEventListener('abort', () => {
      this.#watches.delete(namespace);
      this.listed.set(namespace, undefined);
    });
    informer.syncs.on(() => this.listed.set(namespace, true), life.signal);
    const task: Promise<void> = informer.run(client, life.signal).finally(() => tasks.delete(task));
    tasks.add(task);
  }
}
