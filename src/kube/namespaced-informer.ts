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

  watch(namespace: string): void {
    if (this.#informers.has(namespace)) return;
    const informer = new Informer(this.kind, { ...this.#options, namespace });
    const isCurrent = () => this.#informers.get(namespace) === informer;
    informer.changes.on((...change) => isCurrent() && this.changes.emit(...change));
    this.#informers.set(namespace, informer);
    this.#run(namespace, informer);
  }

  /** The namespace's objects leave the cache. Listeners hear of that only if they have gone from the cluster too. */
  unwatch(namespace: string, areGone: boolean): void {
    const left = [...this.inNamespace(namespace)];
    this.#informers.delete(namespace);
    this.#watches.get(namespace)?.abort();
    if (areGone) for (const [key, kept] of left) this.changes.emit(undefined, kept, key);
  }

  async run(client: KubeClient, signal: AbortSignal): Promise<void> {
    const session = (this.#session = { client, signal, tasks: new Set<Promise<void>>() });
    for (const [namespace, informer] of this.#informers) this.#run(namespace, informer);
    await whenAborted(signal);
    await Promise.all(session.tasks);
  }

  #run(namespace: string, informer: Informer<T, Kept>): void {
    if (!this.#session || this.#session.signal.aborted) return;
    const { client, signal, tasks } = this.#session;
    const life = childOf(signal);
    this.#watches.set(namespace, life);
    life.signal.addEventListener('abort', () => {
      this.#watches.delete(namespace);
      this.listed.set(namespace, undefined);
    });
    informer.syncs.on(() => this.listed.set(namespace, informer.synced || undefined), life.signal);
    const task: Promise<void> = informer.run(client, life.signal).finally(() => tasks.delete(task));
    tasks.add(task);
  }
}
