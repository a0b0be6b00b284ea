import { expect } from 'chai';
import { HOME_UID_ANNOTATION, remoteNameOf } from '../../src/api/names.ts';
import { conditionOf, type KubeObject, type Labels, type Pod } from '../../src/api/objects.ts';
import type { Policy, PolicySpec } from '../../src/api/policy.ts';
import { Events, kindOf, Nodes, Pods, Policies, RemoteClusters } from '../../src/kube/kinds.ts';
import { aPod, aPolicy, type PodOptions } from './builders.ts';
import { privateLab, sharedLab, type Lab, type LabCluster, type NodeOptions, type PrivateLabOptions } from './lab.ts';
import { expectStillRunning } from './lives.ts';
import { consistently, eventually } from './waiting.ts';

export const create = <T extends KubeObject>({ client }: LabCluster, object: T) =>
  client.create(kindOf<T>(object.apiVersion!, object.kind!), object);

/** Adds one node named `<cluster>-1` to each cluster given, and resolves once the virtual nodes show their room. */
export async function withNodes(lab: Lab, nodes: Record<string, NodeOptions>): Promise<Lab> {
  await Promise.all(
    Object.entries(nodes).map(async ([name, options]) => {
      await lab.clusters[name]!.addNode(`${name}-1`, options);
      if (name === 'home') return;
      await eventually(async () => {
        const node = await lab.home.client.get(Nodes, { name: `spillway-${name}` });
        expect(Number(node?.status?.allocatable?.pods)).to.be.above(0);
      });
    }),
  );
  return lab;
}

/** The shared lab, emptied, with one node in each cluster given. */
export async function labWith(nodes: Record<string, NodeOptions>, flags?: string[]): Promise<Lab> {
  const lab = await sharedLab(flags);
  await lab.reset();
  return withNodes(lab, nodes);
}

/** A new lab with one node in each cluster given, and no other remote. */
export async function ownLabWith(nodes: Record<string, NodeOptions>, options: PrivateLabOptions = {}): Promise<Lab> {
  const remotes = Object.keys(nodes).filter((name) => name !== 'home');
  return withNodes(await privateLab({ remotes, ...options }), nodes);
}

/** Resolves once the virtual node shows the labels, which is after Spillway has seen the whole change. */
export async function changeRemote(lab: Lab, name: string, labels: Labels, spec: object = {}): Promise<void> {
  await lab.home.client.patch(RemoteClusters, { name }, { metadata: { labels }, spec });
  await eventually(async () =>
    expect((await lab.home.client.get(Nodes, { name: `spillway-${name}` }))?.metadata.labels).to.include(labels),
  );
}

/** A home namespace, and what a test does and expects in it. Pods go by their names. */
export class Tenant {
  readonly lab: Lab;
  readonly namespace: string;

  constructor(lab: Lab, namespace: string) {
    this.lab = lab;
    this.namespace = namespace;
  }

  ref(name: string) {
    return { namespace: this.namespace, name };
  }

  async offload(spec: Partial<PolicySpec> = {}): Promise<Policy> {
    await create(this.lab.home, aPolicy({ namespace: this.namespace, ...spec }));
    return this.readyPolicy();
  }

  readyPolicy(): Promise<Policy> {
    return eventually(async () => {
      const policy = await this.policy();
      expect(conditionOf(policy, 'Ready')?.status, JSON.stringify(policy.status)).to.equal('True');
      return policy;
    });
  }

  async policy(): Promise<Policy> {
    return (await this.lab.home.client.get(Policies, this.ref('offloading')))!;
  }

  async remoteNamespace(): Promise<string> {
    return (await this.readyPolicy()).status!.remoteNamespaceName!;
  }

  createPod(name: string, options: PodOptions = {}): Promise<Pod> {
    return create(this.lab.home, aPod({ ...this.ref(name), ...options }));
  }

  pod(name: string): Promise<Pod | undefined> {
    return this.lab.home.client.get(Pods, this.ref(name));
  }

  pods(): Promise<Pod[]> {
    return this.lab.home.client.list(Pods, { namespace: this.namespace });
  }

  /** The copies of this namespace's pods, on every remote. */
  async copies(name?: string): Promise<(Pod & { cluster: string })[]> {
    const remotes = Object.values(this.lab.clusters).filter((cluster) => cluster !== this.lab.home);
    const fieldSelector = name && `metadata.name=${name}`;
    const lists = await Promise.all(
      remotes.map(async ({ client, name: cluster }) =>
        (await client.list(Pods, { fieldSelector })).map((pod) => ({ ...pod, cluster })),
      ),
    );
    return lists
      .flat()
      .filter(({ metadata }) => metadata.annotations?.['spillway.dev/home-namespace'] === this.namespace);
  }

  /** The pod's one copy. */
  copy(name: string) {
    return eventually(async () => {
      const copies = await this.copies(name);
      expect(copies).to.have.length(1);
      return copies[0]!;
    });
  }

  expectPhase(name: string, phase: string): Promise<Pod> {
    return eventually(async () => {
      const pod = await this.pod(name);
      expect(pod?.status?.phase, `${name}: ${JSON.stringify(pod?.status)}`).to.equal(phase);
      return pod!;
    });
  }

  /** It runs in one of these clusters, and has a copy only if that is a remote. */
  async expectRunsIn(name: string, ...clusters: string[]): Promise<Pod> {
    const pod = await this.expectPhase(name, 'Running');
    const cluster = remoteNameOf(pod.spec.nodeName) ?? 'home';
    expect(cluster, `where ${name} runs`).to.be.oneOf(clusters);
    const copies = (await this.copies(name)).map((copy) => [
      copy.cluster,
      copy.status?.phase,
      copy.metadata.annotations?.[HOME_UID_ANNOTATION],
    ]);
    expect(copies).to.deep.equal(cluster === 'home' ? [] : [[cluster, 'Running', pod.metadata.uid]]);
    return pod;
  }

  /** What `kubectl describe` shows of why the pod is unschedulable: its scheduler's reason, and Spillway's events. */
  async whyUnschedulable(pod: Pod | undefined): Promise<string> {
    const fieldSelector = `involvedObject.uid=${pod?.metadata.uid}`;
    const all = await this.lab.home.client.list(Events, { namespace: this.namespace, fieldSelector });
    const events = all.filter(({ reason }) => reason === 'NotOffloaded' || reason === 'WaitingForRoom');
    return [conditionOf(pod, 'PodScheduled'), ...events].map((each) => each?.message).join('\n');
  }

  /** The pod has been refused for this reason, and the pod stays unbound and without a copy. */
  async expectWaiting(name: string, reason: RegExp): Promise<void> {
    await eventually(async () => {
      const pod = await this.pod(name);
      expect(pod?.spec.nodeName, `${name}'s node`).to.equal(undefined);
      expect(await this.whyUnschedulable(pod)).to.match(reason);
    });
    await consistently(async () => {
      expect((await this.pod(name))?.spec, `${name}'s spec`).to.not.have.property('nodeName');
      expect(await this.copies(name)).to.deep.equal([]);
    });
  }

  /** No copy appears, of the named pod or else of any pod in the namespace. */
  expectNoCopies(name?: string): Promise<void> {
    return consistently(async () => expect(await this.copies(name)).to.deep.equal([]));
  }

  /** The pod runs in this cluster, and neither it nor its copy is deleted or replaced. */
  async expectKeepsRunningIn(name: string, cluster: string): Promise<void> {
    await this.expectRunsIn(name, cluster);
    const read = async () => [(await this.pod(name))!, ...(await this.copies(name))].filter(Boolean);
    const uids = (await read()).map(({ metadata }) => metadata.uid);
    await expectStillRunning(read, uids);
  }

  expectGone(name: string): Promise<void> {
    return eventually(async () => {
      expect((await this.pod(name))?.status, 'the home pod').to.equal(undefined);
      expect(await this.copies(name)).to.deep.equal([]);
    });
  }
}

/** A fresh namespace, with a Ready policy if one is given. */
export async function aTenant(lab: Lab, policy?: Partial<PolicySpec>, prefix?: string): Promise<Tenant> {
  const tenant = new Tenant(lab, await lab.namespace(prefix));
  if (policy) await tenant.offload(policy);
  return tenant;
}
