import { expect } from 'chai';
import { setMaxListeners } from 'node:events';
import { conditionOf, keyOf, type Pod } from '../../../src/api/objects.ts';
import type { RemoteCache } from '../../../src/cache/remote-cache.ts';
import { ignoring } from '../../../src/kube/errors.ts';
import { Informer } from '../../../src/kube/informer.ts';
import * as kinds from '../../../src/kube/kinds.ts';
import { silent } from '../../support/clusters.ts';
import { inParallel } from '../../support/in-parallel.ts';
import type { LabCluster } from '../../support/lab.ts';
import { eventually } from '../../support/waiting.ts';
import { DeviceCase, NAMESPACE, nodesOf } from './device-case.ts';

const TIMEOUT_MS = 60_000;
const MARKER_SLOT = 'marker';

/** With `error`, the scheduler has given up on the pod as a whole, and not on each node in turn. */
export interface Verdict {
  outcome: 'scheduled' | 'refused' | 'error';
  nodeName?: string;
  message?: string;
}

const forEach = <T>(items: T[], task: (item: T) => Promise<unknown>) =>
  inParallel(items.length, (at) => task(items[at]!));

/** A real kube-scheduler to ask about claims, which keeps Spillway's view of the same cluster up to date. */
export class DeviceOracle {
  readonly #cluster: LabCluster;
  readonly #view: RemoteCache;
  readonly #pods = new Informer(kinds.Pods, { log: silent });
  readonly #stop = new AbortController();
  #watching: Promise<unknown> | undefined;
  #markers = 0;

  constructor(cluster: LabCluster, view: RemoteCache) {
    this.#cluster = cluster;
    this.#view = view;
  }

  async start(slots: string[]): Promise<void> {
    const { client } = this.#cluster;
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    const labels = { 'resource.kubernetes.io/admin-access': 'true' };
    await client.create(kinds.Namespaces, { metadata: { name: NAMESPACE, labels } });
    await client
      .create(kinds.ServiceAccounts, { metadata: { namespace: NAMESPACE, name: 'default' } })
      .catch(ignoring(409));
    await forEach(slots.flatMap(nodesOf), (node) => client.create(kinds.Nodes, node));
    await forEach(nodesOf(MARKER_SLOT), (node) => client.create(kinds.Nodes, node));
    const caches = [this.#view.nodes, ...this.#view.devices.caches, this.#pods];
    this.#watching = Promise.all(caches.map((cache) => cache.run(client, signal)));
    await eventually(() => expect(caches.every(({ synced }) => synced)).to.equal(true));
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#watching;
  }

  /** Creates all of the cases but their pods, and resolves once the scheduler and the view know of it. */
  async stage(cases: DeviceCase[]): Promise<void> {
    await forEach(cases, (each) => this.#create(each));
    // A watch delivers in order, so whoever knows of the last class, slice and claim knows of all.
    const marker = new DeviceCase(`marker-${this.#markers++}`, MARKER_SLOT);
    marker.addPool([1]);
    marker.addClaim([marker.asking(1)]);
    await this.#create(marker);
    await this.#cluster.client.create(kinds.Pods, marker.pod);
    await this.#until(marker, (pod) => !!pod?.spec.nodeName);
    const { classes, slices, claims } = this.#view.devices;
    await eventually(() => {
      expect(classes.get(marker.classes[0]!.metadata.name), "the marker's class").to.exist;
      expect(slices.get(marker.slices[0]!.metadata.name), "the marker's slice").to.exist;
      expect(claims.get(keyOf(marker.claims[0]!.metadata)), "the marker's claim").to.exist;
    });
  }

  /** Creates each case's pod, and resolves with the scheduler's verdicts. */
  async ask(cases: DeviceCase[]): Promise<Verdict[]> {
    await forEach(cases, ({ pod }) => this.#cluster.client.create(kinds.Pods, pod));
    const verdicts: Verdict[] = [];
    for (const each of cases) {
      const pod = await this.#until(each, (seen) => !!conditionOf(seen, 'PodScheduled'));
      const { reason, message } = conditionOf(pod, 'PodScheduled')!;
      const { nodeName } = pod.spec;
      verdicts.push({
        outcome: nodeName ? 'scheduled' : reason === 'Unschedulable' ? 'refused' : 'error',
        nodeName,
        message,
      });
    }
    return verdicts;
  }

  /** Removes what would slow or sway later cases: the pods that the scheduler would retry, and the slices. */
  async clear(cases: DeviceCase[]): Promise<void> {
    const { client } = this.#cluster;
    const waiting = cases.filter(({ pod }) => !this.#pods.get(keyOf(pod.metadata))?.spec.nodeName);
    await forEach(waiting, ({ pod }) => client.delete(kinds.Pods, pod.metadata, 0));
    await forEach(
      cases.flatMap(({ slices }) => slices),
      ({ metadata }) => client.delete(kinds.ResourceSlices, metadata),
    );
  }

  async #create({ classes, slices, claims }: DeviceCase): Promise<void> {
    const { client } = this.#cluster;
    for (const deviceClass of classes) await client.create(kinds.DeviceClasses, deviceClass);
    for (const slice of slices) await client.create(kinds.ResourceSlices, slice);
    for (const claim of claims) {
      const stored = await client.create(kinds.ResourceClaims, claim);
      if (claim.status) await client.replace(kinds.ResourceClaims, { ...stored, status: claim.status }, 'status');
    }
  }

  async #until({ name }: DeviceCase, holds: (pod: Pod | undefined) => boolean): Promise<Pod> {
    const seen = () => this.#pods.get(`${NAMESPACE}/${name}`);
    await this.#pods.changes.until(() => holds(seen()), AbortSignal.timeout(TIMEOUT_MS));
    if (!holds(seen())) throw new Error(`timed out waiting for the pod ${name}: ${JSON.stringify(seen()?.status)}`);
    return seen()!;
  }
}
