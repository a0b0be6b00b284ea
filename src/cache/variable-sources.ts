import { LRUCache } from 'lru-cache';
import { namespaceOf, refOf, timeMs, type ConfigMap, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMaps, Secrets } from '../kube/kinds.ts';
import type { ReadOnlyStore } from '../kube/store.ts';
import { namesHost, type Host } from '../matching/hosts.ts';
import {
  hostsByKeyOf,
  mentionsOf,
  type HostsByKey,
  type SourceContent,
  type VariableSource,
} from '../placement/needs/mentions.ts';
import { isImpossible } from '../translation/references.ts';
import type { HomeStamp } from './stamps.ts';

const MOST_HOSTS_KEPT = 200_000;

type SourceKind = VariableSource['kind'];

interface Parts {
  stamps: Record<SourceKind, ReadOnlyStore<HomeStamp>>;
  isService: (host: Host, namespace: string) => boolean;
  /** What was known of a source in this namespace no longer holds. */
  onChange: (namespace: string) => void;
}

const keyFor = (namespace: string, { kind, name }: Pick<VariableSource, 'kind' | 'name'>) =>
  `${kind}/${namespace}/${name}`;

/** The hosts in the Secrets and ConfigMaps that pods take variables from. Each version is read once, and only on demand. */
export class VariableSources {
  readonly #parts: Parts;
  /** The namespace of each known Secret that had a word which was no Service's name when it was read. */
  readonly #sifted = new Map<string, string>();
  readonly #known = new LRUCache<string, SourceContent & { version: bigint }>({
    dispose: (_, key) => this.#sifted.delete(key),
    maxSize: MOST_HOSTS_KEPT,
    sizeCalculation: ({ hosts }) => [...hosts.values()].reduce((total, each) => total + each.length, 10),
  });
  readonly #reading = new Map<string, Promise<void>>();

  constructor(parts: Parts) {
    this.#parts = parts;
    for (const kind of ['Secret', 'ConfigMap'] as const) {
      parts.stamps[kind].changes.on((stamp, previous, key) => {
        const known = this.#known.peek(`${kind}/${key}`);
        // A read may be ahead of the watch. But a version that goes backwards is that of a restored etcd.
        const version = stamp && BigInt(stamp.version);
        if (!known || (version && version <= known.version && version >= BigInt(previous?.version ?? 0))) return;
        this.#known.delete(`${kind}/${key}`);
        if (known.hosts.size > 0) parts.onChange(refOf(key).namespace ?? '');
      });
    }
  }

  contentOf(namespace: string, source: VariableSource): SourceContent | undefined {
    return this.#known.get(keyFor(namespace, source));
  }

  /** A new Service may be one that these namespaces' Secrets name, so those that might are read again. */
  noteNewService(isCaller: (namespace: string) => boolean): void {
    for (const [key, namespace] of this.#sifted) if (isCaller(namespace)) this.#known.delete(key);
  }

  /** Reads those of the pod's sources that are not known. It returns no promise if there are none. */
  readFor(pod: Pod, client: KubeClient): Promise<void> | undefined {
    const namespace = namespaceOf(pod);
    const { sources } = mentionsOf(pod);
    const unread = sources.filter((source) => !isImpossible(source) && !this.#known.has(keyFor(namespace, source)));
    const distinct = new Map(unread.map((source) => [keyFor(namespace, source), source]));
    return distinct.size > 0 ? this.#readAll(namespace, distinct, client) : undefined;
  }

  /** Takes in a source's content. A ConfigMap's `binaryData` cannot become variables. */
  note(kind: SourceKind, source: ConfigMap): void {
    const { metadata, data = {} } = source;
    const namespace = namespaceOf(source);
    const decoded = (value: string) => (kind === 'Secret' ? Buffer.from(value, 'base64').toString() : value);
    const found = hostsByKeyOf(Object.entries(data).map(([key, value]) => [key, decoded(value)]));
    const hosts: HostsByKey = new Map();
    let isSifted = false;
    for (const [key, all] of found) {
      // Any other word of a Secret may be a password, and is not kept.
      const isKept = (host: Host) => host.isCertain || namesHost(key) || this.#parts.isService(host, namespace);
      const kept = kind === 'Secret' ? all.filter(isKept) : all;
      if (kept.length > 0) hosts.set(key, kept);
      isSifted ||= kept.length < all.length;
    }
    const key = keyFor(namespace, { kind, name: metadata.name });
    const times = [metadata.creationTimestamp, ...(metadata.managedFields ?? []).map(({ time }) => time)];
    const changedMs = Math.max(...times.map((time) => timeMs(time) || 0));
    this.#known.set(key, { version: BigInt(metadata.resourceVersion ?? 0), hosts, changedMs });
    if (isSifted && this.#known.has(key)) this.#sifted.set(key, namespace);
  }

  /** One at a time, since a pod may have hundreds. The pods of a burst share each read. */
  async #readAll(namespace: string, sources: Map<string, VariableSource>, client: KubeClient): Promise<void> {
    for (const [key, source] of sources) {
      if (!this.#known.has(key) && !this.#reading.has(key))
        this.#reading.set(
          key,
          this.#read(namespace, source, client).finally(() => this.#reading.delete(key)),
        );
      await this.#reading.get(key);
    }
  }

  async #read(namespace: string, { kind, name }: VariableSource, client: KubeClient): Promise<void> {
    const found = await client.get<ConfigMap>(kind === 'Secret' ? Secrets : ConfigMaps, { namespace, name });
    if (!found) return;
    const stamp = this.#parts.stamps[kind].get(`${namespace}/${name}`);
    const isOvertaken = !!stamp && BigInt(stamp.version) > BigInt(found.metadata.resourceVersion ?? 0);
    // An edit that the watch has brought meanwhile would never clear this answer. One more read is past that edit.
    const latest = isOvertaken
      ? await client.get<ConfigMap>(kind === 'Secret' ? Secrets : ConfigMaps, found.metadata)
      : found;
    if (latest) this.note(kind, latest);
  }
}
