import { expect } from 'chai';
import { conditionOf, type Pod } from '../../src/api/objects.ts';
import { LimitRanges, Nodes, Pods, ResourceQuotas } from '../../src/kube/kinds.ts';
import { aDeployment, aJob, aPod, type PodOptions } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { IS_ONE_SCHEDULER, type Lab, type NodeOptions } from '../support/lab.ts';
import { aTenant, changeRemote, create, labWith, type Tenant } from '../support/offloading.ts';
import { consistently, eventually } from '../support/waiting.ts';

const GPU = 'example.com/gpu';
// Makes the virtual node large, so that each refusal is Spillway's and not the home scheduler's.
const RESERVED = { cpu: 1000, pods: 500, taints: [{ key: 'reserved', effect: 'NoSchedule' }] };

const running = (pods: Pod[]) => pods.filter((pod) => pod.status?.phase === 'Running');
const unbound = (pods: Pod[]) => pods.filter((pod) => !pod.spec.nodeName);

describe('placement', () => {
  let lab: Lab;
  const remoteOnly = () => aTenant(lab, { podOffloadingStrategy: 'Remote' });
  const inPool = (pool: string, options: PodOptions = {}) => ({ nodeSelector: { pool }, ...options });

  /** Resolves once Spillway has seen the node, which then shows in the virtual node's total of a resource of its own. */
  async function addNode(remote: string, pool: string, suffix: string, options: NodeOptions = {}): Promise<string> {
    const name = `${pool}-${suffix}`;
    const marker = `example.com/${name}`;
    await lab.clusters[remote]!.addNode(name, { labels: { pool }, [marker]: 1, ...options });
    await eventually(async () => {
      const node = await lab.home.client.get(Nodes, { name: `spillway-${remote}` });
      expect(node?.status?.allocatable).to.have.property(marker);
    });
    return name;
  }

  /** That many pods come to run and that many to wait for the reason, and no more are let through afterwards. */
  async function expectPods(tenant: Tenant, run: number, wait: number, reason: RegExp, timeoutMs?: number) {
    const expectCounts = (pods: Pod[]) =>
      expect([running(pods).length, unbound(pods).length], 'running and waiting').to.deep.equal([run, wait]);
    await eventually(
      async () => {
        const pods = await tenant.pods();
        expectCounts(pods);
        for (const pod of unbound(pods)) {
          // Home's own scheduler rules out the virtual nodes for a pod with a selector, and so does not ask the extender.
          const isUnasked = IS_ONE_SCHEDULER && pod.spec.nodeSelector;
          const why = isUnasked ? await tenant.whyUnschedulable(pod) : conditionOf(pod, 'PodScheduled')?.message;
          expect(why).to.match(reason);
        }
      },
      { timeoutMs },
    );
    if (wait > 0) await consistently(async () => expectCounts(await tenant.pods()));
  }

  describe('in pools of their own', () => {
    const gpuPool = (pool: string) => ({ labels: { pool }, allocatable: { cpu: '4', [GPU]: '1' }, maxNodes: 1 });
    const onGpu = (pool: string) => inPool(pool, { container: { resources: { limits: { [GPU]: '1' } } } });

    before(async () => {
      lab = await labWith({ home: {}, east: RESERVED, west: RESERVED });
      await changeRemote(lab, 'east', { price: 'high' }, { cost: 2, nodeTemplates: [gpuPool('wakes')] });
      await changeRemote(lab, 'west', { price: 'low' });
    });

    concurrently({
      'runs three replicas that repel each other on three nodes, and tells the fourth why it waits': async () => {
        const [tenant, nodes] = await Promise.all([
          remoteOnly(),
          Promise.all(['a', 'b', 'c'].map((suffix) => addNode('east', 'apart', suffix))),
        ]);
        const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
        const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
        await create(lab.home, aDeployment(inPool('apart', { ...tenant.ref('web'), affinity }), { replicas: 4 }));
        await expectPods(tenant, 3, 1, /east: .*3 have a pod with app=web in the same kubernetes.io\/hostname/);
        expect((await tenant.copies()).map((copy) => copy.spec.nodeName)).to.have.members(nodes);
      },

      'sends a GPU Job to a pool at zero, up to maxNodes, and runs it when the node comes': async () => {
        const tenant = await remoteOnly();
        await create(lab.home, aJob({ ...tenant.ref('train'), ...onGpu('wakes') }));
        const name = await eventually(async () => {
          const [copy] = await tenant.copies();
          expect(conditionOf(copy, 'PodScheduled')?.reason).to.equal('Unschedulable');
          return copy!.metadata.name;
        });
        await tenant.createPod('second', onGpu('wakes'));
        await tenant.expectWaiting('second', /east: .*nodeTemplates\[0\] is at its maxNodes \(1\)/);
        await addNode('east', 'wakes', 'new', { [GPU]: 1 });
        await tenant.expectRunsIn(name, 'east');
        await tenant.expectWaiting('second', /east: /);
      },

      'fills the cheaper remote first, unless the pod prefers another': async () => {
        const [tenant] = await Promise.all([
          remoteOnly(),
          addNode('east', 'priced', 'e', { cpu: 8 }),
          addNode('west', 'priced', 'w', { cpu: 1 }),
        ]);
        const preference = { matchExpressions: [{ key: 'price', operator: 'In', values: ['high'] }] };
        const affinity = {
          nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] },
        };
        const steps = [
          ['choosy', 'east', { affinity }],
          ['cheap', 'west', {}],
          ['overflow', 'east', {}],
        ] as const;
        for (const [name, remote, options] of steps) {
          await tenant.createPod(name, inPool('priced', { cpu: '1', ...(options as PodOptions) }));
          await tenant.expectRunsIn(name, remote);
        }
      },

      'keeps within a remote ResourceQuota, counting LimitRange defaults, and goes on when it is raised': async () => {
        const tenant = await remoteOnly();
        const metadata = { namespace: await tenant.remoteNamespace(), name: 'team' };
        const { client } = lab.east;
        await client.create(LimitRanges, {
          metadata,
          spec: { limits: [{ type: 'Container', defaultRequest: { cpu: '1' } }] },
        });
        await client.create(ResourceQuotas, { metadata, spec: { hard: { 'requests.cpu': '2' } } });
        await addNode('east', 'quota', 'a', { cpu: 3 });
        await create(lab.home, aDeployment(inPool('quota', tenant.ref('web')), { replicas: 4 }));
        await expectPods(tenant, 2, 2, /ResourceQuota team .* has 0 of 2 requests.cpu left, and the pod needs 1/);
        await client.patch(ResourceQuotas, metadata, { spec: { hard: { 'requests.cpu': '9' } } });
        await expectPods(tenant, 3, 1, /1 has less than 1 cpu free/);
        expect(await tenant.copies()).to.have.length(3);
      },

      'steers a pod of 2 CPUs to the node of 2, which leaves the node of 4 for a pod of 4': async () => {
        const [tenant, ...nodes] = await Promise.all([
          remoteOnly(),
          addNode('east', 'packed', 'two', { cpu: 2 }),
          addNode('east', 'packed', 'four', { cpu: 4 }),
        ]);
        for (const [index, cpu] of ['2', '4'].entries()) {
          await tenant.createPod(`cpu-${cpu}`, inPool('packed', { cpu }));
          await tenant.expectRunsIn(`cpu-${cpu}`, 'east');
          expect((await tenant.copy(`cpu-${cpu}`)).spec.nodeName).to.equal(nodes[index]);
        }
      },

      'vetoes preemption on virtual nodes, and at home for a remote-only pod': async () => {
        const victims = { Pods: [{ UID: 'victim' }], NumPDBViolations: 0 };
        const preempt = async ({ namespace }: Tenant, options = {}) => {
          const response = await fetch(`${lab.info().spillway!.extenderUrl}/preempt`, {
            method: 'POST',
            headers: { 'content-type': 'application/json' },
            body: JSON.stringify({
              Pod: aPod({ namespace, ...options }),
              NodeNameToMetaVictims: { 'home-1': victims, 'spillway-east': victims },
            }),
          });
          return response.json();
        };
        const local = await aTenant(lab, {});
        // kube-scheduler preempts for such a pod only after the extender has refused it every virtual node.
        const admitted = { tolerations: [{ key: 'spillway.dev/virtual-node', operator: 'Exists' }] };
        expect(await preempt(local, admitted)).to.deep.equal({ NodeNameToMetaVictims: { 'home-1': victims } });
        expect(await preempt(local, { cpu: '2000' })).to.deep.equal({ NodeNameToMetaVictims: { 'home-1': victims } });
        expect(await preempt(local), 'a pod that the leader will bind').to.deep.equal({ NodeNameToMetaVictims: {} });
        expect(await preempt(await remoteOnly())).to.deep.equal({ NodeNameToMetaVictims: {} });
      },
    });
  });

  describe('under a burst', () => {
    // Deleting 300 pods and their copies would take much of the next suite's time to set up.
    after(async function () {
      this.timeout(150_000);
      await lab.reset();
    });

    it('runs exactly the 200 of 300 pods that fit, and the rest when room appears', async function () {
      this.timeout(150_000);
      lab = await labWith({ east: RESERVED, west: RESERVED });
      const [tenant] = await Promise.all([
        remoteOnly(),
        ...['east', 'west'].flatMap((remote) =>
          ['a', 'b'].map((suffix) => addNode(remote, 'burst', suffix, { cpu: '5090m' })),
        ),
      ]);
      await create(lab.home, aJob({ ...tenant.ref('burst'), cpu: '100m' }, { parallelism: 300, completions: 300 }));
      await expectPods(tenant, 200, 100, /2 have less than 100m cpu free \(most: 90m\)/, 90_000);
      for (const { client } of [lab.east, lab.west]) {
        expect((await client.list(Pods)).map((copy) => copy.status?.phase)).to.deep.equal(Array(100).fill('Running'));
      }

      // Without a prompt, the scheduler would try them again only after five minutes.
      await addNode('west', 'burst', 'c', { cpu: 10 });
      await expectPods(tenant, 300, 0, /^$/, 30_000);
    });
  });
});
