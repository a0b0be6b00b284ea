import { ownerReferenceTo } from './garbage-collector.ts';

const RETRY_MS = 2000;

/** Creates a controller's pods from its template, and counts those that are still being admitted. */
export class PodCreator {
  #cluster;
  #sync;
  #inFlight = new Map();

  /** `sync` has a controller reconciled again. */
  constructor(cluster, sync) {
    this.#cluster = cluster;
    this.#sync = sync;
  }

  /** Like the real controllers, it starts no more pods while it expects earlier ones. */
  create(owner, count, finalizers) {
    const { uid, name, namespace } = owner.metadata;
    if (count <= 0 || this.#inFlight.has(uid)) return;
    const { metadata, spec } = owner.spec.template;
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      spec,
      metadata: {
        ...metadata,
        namespace,
        generateName: `${name}-`,
        finalizers,
        ownerReferences: [ownerReferenceTo(owner)],
      },
    };
    const batch = { left: count, hasFailed: false };
    this.#inFlight.set(uid, batch);
    const done = (error) => {
      batch.hasFailed ||= !!error;
      if (--batch.left > 0) return;
      this.#cluster.clock.after(batch.hasFailed ? RETRY_MS : 0, () => {
        this.#inFlight.delete(uid);
        this.#sync(owner.metadata);
      });
    };
    for (let made = 0; made < count; made++) this.#cluster.submit(pod, done);
  }
}
