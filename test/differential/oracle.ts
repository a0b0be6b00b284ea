import { expect } from 'chai';
import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import { HOSTNAME_LABEL } from '../../src/api/names.ts';
import { conditionOf, keyOf, type Pod } from '../../src/api/objects.ts';
import type { RemoteCache } from '../../src/cache/remote-cache.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { Informer } from '../../src/kube/informer.ts';
import { Namespaces, Nodes, Pods, RuntimeClasses, ServiceAccounts } from '../../src/kube/kinds.ts';
import { ownerLabels } from '../../src/translation/remote-namespace.ts';
import { aPod } from '../support/builders.ts';
import { type LabCluster } from '../support/lab.ts';
import { eventually } from '../support/waiting.ts';
import { OVERHEAD_CLASS } from './candidates.ts';
import { homeNamespaceOf } from './extender.ts';
import { namespacesOf, READY, type Resident, type World } from './world.ts';

const TIMEOUT_MS = 30_000;

export interface Answer {
  /** The pod as the API server stored it. */
  stored: Pod;
  nodeName?: string;
  message?: string;
}

/** A real kube-scheduler to ask, and Spillway's view of the same cluster. No kubelet plays these nodes. */
export class Oracle {
  readonly view: RemoteCache;
  readonly #cluster: LabCluster;
  readonly #client: KubeClient;
  readonly #pods: Informer<Pod>;
  readonly #stop = new AbortController();
  #lastNode = '';
  #markers = 0;
  #watching: Promise<unknown> | undefined;

  constructor(cluster: LabCluster, view: RemoteCache) {
    const log = pino({ level: 'silent' });
    this.#cluster = cluster;
    this.#client = cluster.client;
    this.view = view;
    this.#pods = new Informer(Pods, { log });
  }

  async start(slots: number): Promise<void> {
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    await this.#client.create(RuntimeClasses, OVERHEAD_CLASS);
    const namespaces = Array.from({ length: slots }, (_, slot) => Object.entries(namespacesOf(slot))).flat();
    await Promise.all(
      namespaces.map(async ([side, name]) => {
        await this.#client.create(Namespaces, {
          metadata: { name, labels: { side, ...ownerLabels('home', homeNamespaceOf(name)) } },
        });
        await this.#client
          .create(ServiceAccounts, { metadata: { namespace: name, name: 'default' } })
          .catch(ignoring(409));
      }),
    );
    this.#watching = Promise.all([...this.view.caches, this.#pods].map((cache) => cache.run(this.#client, signal)));
    await eventually(() => expect([...this.view.caches, this.#pods].every(({ synced }) => synced)).to.equal(true));
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#watching;
  }

  /** Replaces all nodes and pods with those of the worlds. */
  async stage(worlds: World[]): Promise<void> {
    await this.#cluster.removeAll(Pods);
    await this.#cluster.removeAll(Nodes);
    const nodes = worlds.flatMap((world) => world.nodes);
    await Promise.all(nodes.map((node) => this.#client.create(Nodes, node)));
    await Promise.all(worlds.flatMap((world) => world.residents).map((resident) => this.#settle(resident)));
    // The node controller takes away the taint of a new node, and adds that of a cordoned one.
    await eventually(() => {
      for (const { metadata, spec } of nodes) {
        const keys = this.view.nodes.get(metadata.name)?.hardTaints.map(({ key }) => key);
        const expected = spec?.unschedulable ? ['node.kubernetes.io/unschedulable'] : [];
        expect(keys?.filter((key) => key.startsWith('node.'))).to.deep.equal(expected);
      }
    });
    const name = (this.#lastNode = `${worlds[0]!.name}-last`);
    const metadata = { name, labels: { [HOSTNAME_LABEL]: name } };
    await this.#client.create(Nodes, { metadata, status: { capacity: { pods: '999' }, ...READY } });
    await eventually(() => expect(this.view.nodes.get(name)?.hardTaints).to.deep.equal([]));
    await this.#catchUp();
  }

  /** Creates the pod, and resolves with the scheduler's answer. The pod stays in the cluster. */
  async ask(pod: Pod): Promise<Answer> {
    const stored = await this.#client.create(Pods, pod);
    const seen = () => this.#pods.get(keyOf(pod.metadata));
    await this.#until(`the scheduler's answer to ${pod.metadata.name}`, () => !!conditionOf(seen(), 'PodScheduled'));
    const { reason, message } = conditionOf(seen(), 'PodScheduled')!;
    const { nodeName } = seen()!.spec;
    if (!nodeName) expect(reason, message).to.equal('Unschedulable');
    return { stored, nodeName, message };
  }

  /** Resolves once the scheduler and the view are as they were before the pods were asked about. */
  async forget(pods: Pod[]): Promise<void> {
    await Promise.all(pods.map(({ metadata }) => this.#client.delete(Pods, metadata, 0)));
    await this.#catchUp();
  }

  async #settle({ pod, state }: Resident): Promise<void> {
    await this.#client.create(Pods, pod);
    if (state === 'terminating') await this.#client.delete(Pods, pod.metadata, 3600);
    if (state === 'finished')
      await this.#client.patch(Pods, pod.metadata, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  }

  /** A watch delivers in order, so a scheduler that knows of the last node and the last pod knows of all. */
  async #catchUp(): Promise<void> {
    const name = `marker-${this.#markers++}`;
    const labels = { marker: name };
    await this.#client.create(Pods, aPod({ name, labels, nodeName: this.#lastNode }));
    const term = { topologyKey: HOSTNAME_LABEL, labelSelector: { matchLabels: labels } };
    const follower = await this.#client.create(
      Pods,
      aPod({
        name: `${name}-follower`,
        tolerations: [{ operator: 'Exists' }],
        affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
      }),
    );
    const key = keyOf(follower.metadata);
    const isBound = () => !!this.view.pods.get(key)?.occupant;
    await this.view.pods.changes.until(isBound, AbortSignal.timeout(TIMEOUT_MS));
    expect(isBound(), `${key} is scheduled`).to.equal(true);
  }

  async #until(what: string, holds: () => boolean): Promise<void> {
    await this.#pods.changes.until(holds, AbortSignal.timeout(TIMEOUT_MS));
    if (!holds()) throw new Error(`timed out waiting for ${what}`);
  }
}
