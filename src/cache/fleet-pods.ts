import { isFinished, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { Fleet } from '../placement/filters/across-clusters.ts';
import { identityOf } from '../translation/cluster-labels.ts';
import type { HomeCache } from './home-cache.ts';

type ByNamespace = Map<string, Map<string, Pod>>;

/** The pods that a rule across clusters may have to count, indexed so that it visits only the namespaces that it names. */
export class FleetPods {
  readonly #bound: ByNamespace = new Map();
  readonly #unbound: ByNamespace = new Map();

  add(pod: Pod): void {
    const index = this.#indexOf(pod);
    const pods = index.get(namespaceOf(pod)) ?? new Map<string, Pod>();
    index.set(namespaceOf(pod), pods.set(uidOf(pod), pod));
  }

  delete(pod: Pod): void {
    const index = this.#indexOf(pod);
    const pods = index.get(namespaceOf(pod));
    if (pods?.delete(uidOf(pod)) && pods.size === 0) index.delete(namespaceOf(pod));
  }

  /** The bound pods, and the others if asked for, of these namespaces or else of all. */
  *among(namespaces: Iterable<string> | undefined, withUnbound: boolean): Iterable<Pod> {
    for (const index of withUnbound ? [this.#bound, this.#unbound] : [this.#bound])
      for (const namespace of namespaces ?? index.keys()) yield* index.get(namespace)?.values() ?? [];
  }

  #indexOf(pod: Pod): ByNamespace {
    return pod.spec.nodeName ? this.#bound : this.#unbound;
  }
}

/** Home's pods on every kind of node. `reservedOn` gives the remote of a pod that is not bound yet. */
export function fleetOf(home: HomeCache, reservedOn?: (uid: string) => string | undefined): Fleet {
  function* offloaded(namespaces: Iterable<string> | undefined): ReturnType<Fleet['offloaded']> {
    for (const pod of home.fleetPods.among(namespaces, !!reservedOn)) {
      const cluster = home.clusters.get(home.remoteOf(pod.spec.nodeName) ?? reservedOn?.(uidOf(pod)) ?? '');
      if (cluster && !isFinished(pod)) yield [pod, identityOf(cluster)];
    }
  }
  return { home: home.inventory, offloaded };
}
