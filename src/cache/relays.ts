import { CLUSTER_LABEL, HOME_NAMESPACE, RELAY_LABEL } from '../api/names.ts';
import { isFinished, keyOf, namespaceOf, type Pod } from '../api/objects.ts';
import { Listeners } from '../kube/listeners.ts';
import { Store, type Change, type Source } from '../kube/store.ts';

/** The home namespace that the pod's labels say it is a relay of. */
export function relayedNamespaceOf({ metadata: { labels } }: Pod, homeId: string, remote: string): string | undefined {
  return labels?.[RELAY_LABEL] === homeId && labels[CLUSTER_LABEL] === remote ? labels[HOME_NAMESPACE] : undefined;
}

export const isLive = (relay: Pod): boolean => !relay.metadata.deletionTimestamp && !isFinished(relay);

/** Why a namespace has no relay, although it should. */
export interface RelayRefusal {
  message: string;
  /** The scheduler judges room for itself, so that it can preempt for it. */
  isForRoom?: boolean;
}

/** One remote's relays. As a source, its keys are home namespaces. */
export class Relays implements Source<Pod> {
  readonly changes = new Listeners<Change<Pod>>();
  /** By home namespace. Only the leader knows these. */
  readonly refusals = new Store<RelayRefusal>();
  readonly #byHomeNamespace = new Map<string, Map<string, Pod>>();
  readonly #owns: (homeNamespace: string, remoteNamespace: string) => boolean;

  constructor(owns: (homeNamespace: string, remoteNamespace: string) => boolean) {
    this.#owns = owns;
  }

  /** Anyone on the remote can label a pod like a relay, so only those in the namespace's own remote namespaces count. */
  of(homeNamespace: string, remoteNamespace?: string): Pod[] {
    const all = [...(this.#byHomeNamespace.get(homeNamespace)?.values() ?? [])];
    return all.filter(
      (pod) =>
        (remoteNamespace ?? namespaceOf(pod)) === namespaceOf(pod) && this.#owns(homeNamespace, namespaceOf(pod)),
    );
  }

  homeNamespaces(): string[] {
    return [...this.#byHomeNamespace.keys()].filter((name) => this.of(name).length > 0);
  }

  entries(): [string, Pod][] {
    return this.homeNamespaces().flatMap((name) => this.of(name).map((pod): [string, Pod] => [name, pod]));
  }

  update(next: Pod | undefined, previous: Pod | undefined): void {
    const [now, before] = [next, previous].map((pod) => pod?.metadata.labels?.[HOME_NAMESPACE]);
    if (previous && before) {
      const pods = this.#byHomeNamespace.get(before);
      if (pods?.delete(keyOf(previous.metadata)) && pods.size === 0) this.#byHomeNamespace.delete(before);
    }
    if (next && now)
      this.#byHomeNamespace.set(
        now,
        (this.#byHomeNamespace.get(now) ?? new Map<string, Pod>()).set(keyOf(next.metadata), next),
      );
    if (before && before !== now) this.changes.emit(undefined, previous, before);
    if (now) this.changes.emit(next, before === now ? previous : undefined, now);
  }
}
