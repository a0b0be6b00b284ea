import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Jobs, LimitRanges, Nodes, Pods, PriorityClasses } from '../../src/kube/kinds.ts';
import { aDeployment, aJob, aPod } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { Deployments, ValidatingWebhooks } from '../support/kinds.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, create, labWith, type Tenant } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const ON_EAST = onlyOn('east');

describe("an offloaded pod's life", () => {
  let lab: Lab;
  before(async () => (lab = await labWith({ home: { cpu: 2 }, east: { cpu: 4 }, west: { cpu: 4 } })));

  /** Nodes that take only the pods which have the returned options, so that their room is one test's own. */
  async function pool(name: string, nodes: [cluster: string, cpu: number][], extra = {}) {
    const taints = [{ key: 'pool', value: name, effect: 'NoSchedule' }];
    await Promise.all(
      nodes.map(([cluster, cpu], index) =>
        lab.clusters[cluster]!.addNode(`${name}-${index}`, { cpu, labels: { pool: name }, taints, ...extra }),
      ),
    );
    return { nodeSelector: { pool: name }, tolerations: taints };
  }

  async function runningOnEast(options = {}) {
    const tenant = await aTenant(lab, ON_EAST);
    await tenant.createPod('pod', options);
    const pod = await tenant.expectRunsIn('pod', 'east');
    return { tenant, pod, copy: await tenant.copy('pod') };
  }

  async function expectJob(tenant: Tenant, condition: string) {
    await eventually(async () =>
      expect(conditionOf(await lab.home.client.get(Jobs, tenant.ref('job')), condition)?.status).to.equal('True'),
    );
    const pods = await tenant.pods();
    expect(pods).to.have.length(1);
    expect(pods[0]!.spec.nodeName).to.equal('spillway-east');
    return pods[0]!.status!;
  }

  describe('finding room', () => {
    concurrently({
      'a pod whose selector and toleration match only the GPU nodes of one remote runs there': async () => {
        const gpus = await pool('gpu', [['west', 4]], { 'example.com/gpu': 2 });
        const tenant = await aTenant(lab, {});
        await tenant.createPod('gpu', { ...gpus, container: { resources: { limits: { 'example.com/gpu': '1' } } } });
        await tenant.createPod('intolerant', { nodeSelector: gpus.nodeSelector });
        await tenant.expectRunsIn('gpu', 'west');
        expect((await tenant.copy('gpu')).spec).to.deep.include({ nodeName: 'gpu-0', nodeSelector: gpus.nodeSelector });
        await tenant.expectWaiting('intolerant', /west: .*untolerated taint pool=gpu/);
      },

      'a pod of 6 CPUs waits at home for two nodes of 4, blocks no other, and leaves when one of 8 comes': async () => {
        const split = await pool('split', [
          ['east', 4],
          ['east', 4],
        ]);
        const tenant = await aTenant(lab, ON_EAST);
        await tenant.createPod('large', { ...split, cpu: '6' });
        await tenant.expectWaiting('large', /east: .*less than 6 cpu free \(most: 4\)/);
        for (const name of ['first', 'second']) await tenant.createPod(name, { ...split, cpu: '3' });
        for (const name of ['first', 'second']) await tenant.expectRunsIn(name, 'east');
        await lab.east.addNode('split-large', { cpu: 8, labels: split.nodeSelector, taints: split.tolerations });
        await tenant.expectRunsIn('large', 'east');
      },

      'a Deployment fills home first, then spills, rolls and scales down': async () => {
        const web = await pool('web', [
          ['home', 2],
          ['east', 2],
          ['west', 2],
        ]);
        const tenant = await aTenant(lab, {});
        const change = (spec: object) => lab.home.client.patch(Deployments, tenant.ref('web'), { spec });
        const settled = (replicas: number, version: string) =>
          eventually(async () => {
            const pods = await tenant.pods();
            const states = pods.map((pod) => [conditionOf(pod, 'Ready')?.status, pod.metadata.labels?.version]);
            expect(states).to.deep.equal(Array.from({ length: replicas }, () => ['True', version]));
            const away = pods.filter(({ spec }) => spec.nodeName !== 'web-0');
            expect((await tenant.copies()).map(({ metadata }) => metadata.name)).to.have.members(
              away.map(({ metadata }) => metadata.name),
            );
            return pods.map(({ spec }) => spec.nodeName);
          });
        await create(
          lab.home,
          aDeployment({ ...tenant.ref('web'), ...web, cpu: '1', labels: { version: '1' } }, { replicas: 2 }),
        );
        expect(await settled(2, '1')).to.deep.equal(['web-0', 'web-0']);
        await change({ replicas: 5 });
        expect([...new Set(await settled(5, '1'))]).to.have.members(['web-0', 'spillway-east', 'spillway-west']);
        await change({ template: { metadata: { labels: { version: '2' } } } });
        await settled(5, '2');
        await change({ replicas: 1 });
        await settled(1, '2');
      },
    });
  });

  describe('running and ending', () => {
    concurrently({
      'a Job whose copy exits 42 fails, and shows 42 at home': async () => {
        const tenant = await aTenant(lab, ON_EAST);
        await create(lab.home, aJob({ ...tenant.ref('job'), exitCode: 42 }));
        const status = await expectJob(tenant, 'Failed');
        expect(status.phase).to.equal('Failed');
        expect(status.containerStatuses?.[0]?.state?.terminated?.exitCode).to.equal(42);
        expect(conditionOf({ status }, 'DisruptionTarget')).to.equal(undefined);
      },

      'a Job whose copy exits 0 completes': async () => {
        const tenant = await aTenant(lab, ON_EAST);
        await create(lab.home, aJob({ ...tenant.ref('job'), exitCode: 0 }));
        expect((await expectJob(tenant, 'Complete')).phase).to.equal('Succeeded');
      },

      'deleting a pod removes its copy': async () => {
        const { tenant, pod } = await runningOnEast({ terminationGracePeriodSeconds: 600 });
        await lab.home.client.delete(Pods, pod.metadata);
        await tenant.expectGone('pod');
      },

      'a pod deleted while its copy is Pending goes, and so does the copy': async () => {
        const tenant = await aTenant(lab, ON_EAST);
        // The lab's kubelet does not start a pod whose run time it cannot read.
        const annotations = { 'lab.spillway.dev/run-for': 'never starts' };
        const pod = await tenant.createPod('pod', { annotations, terminationGracePeriodSeconds: 600 });
        await eventually(async () => expect((await tenant.copy('pod')).spec.nodeName).to.equal('east-1'));
        expect((await tenant.copy('pod')).status?.phase).to.equal('Pending');
        await lab.home.client.delete(Pods, pod.metadata);
        await tenant.expectGone('pod');
      },

      ...Object.fromEntries(
        Object.entries({ gracefully: 30, 'by force': 0 }).map(([how, graceSeconds]) => [
          `a copy deleted ${how} fails its home pod with DisruptionTarget, and is not made again`,
          async () => {
            const { tenant, copy } = await runningOnEast({ restartPolicy: 'Never' });
            await lab.east.client.delete(Pods, copy.metadata, graceSeconds);
            const pod = await tenant.expectPhase('pod', 'Failed');
            expect(conditionOf(pod, 'DisruptionTarget')?.status).to.equal('True');
            expect(pod.status?.containerStatuses?.[0]?.state).to.have.keys('terminated');
            await eventually(async () => expect(await tenant.copies()).to.deep.equal([]));
            await tenant.expectNoCopies();
          },
        ]),
      ),

      'the copy of a pod deleted by force is swept': async () => {
        const { tenant, pod } = await runningOnEast();
        await lab.home.client.delete(Pods, pod.metadata, 0);
        await tenant.expectGone('pod');
      },

      "the sweep takes this home's orphans, and leaves another home's pods": async () => {
        const { tenant, copy } = await runningOnEast();
        const { namespace, labels } = copy.metadata;
        const annotations = { ...copy.metadata.annotations, 'spillway.dev/home-uid': 'of-no-pod' };
        await create(
          lab.east,
          aPod({ name: 'foreign', namespace, annotations, labels: { ...labels, 'spillway.dev/home': 'other' } }),
        );
        await create(lab.east, aPod({ name: 'orphan', namespace, annotations, labels }));
        await tenant.expectGone('orphan');
        await consistently(async () =>
          expect((await tenant.copies('foreign')).map(({ metadata }) => metadata.deletionTimestamp)).to.deep.equal([
            undefined,
          ]),
        );
        await tenant.expectKeepsRunningIn('pod', 'east');
      },

      'a completed pod stays Succeeded when its remote node and copy go': async () => {
        const spot = await pool('spot', [['east', 1]]);
        const tenant = await aTenant(lab, ON_EAST);
        await tenant.createPod('done', { ...spot, exitCode: 0 });
        const { status } = await tenant.expectPhase('done', 'Succeeded');
        await lab.east.client.delete(Nodes, { name: 'spot-0' });
        await lab.east.client.delete(Pods, (await tenant.copy('done')).metadata, 0);
        // Spillway hears of this pod's copy after it has heard of the deletion.
        await tenant.createPod('later');
        await tenant.expectRunsIn('later', 'east');
        await consistently(async () => {
          expect((await tenant.pod('done'))?.status).to.deep.equal(status);
          expect(await tenant.copies('done')).to.deep.equal([]);
        });
      },
    });
  });

  describe("under a remote's own admission", () => {
    before(() =>
      lab.east.client.apply(PriorityClasses, { metadata: { name: 'usual' }, value: 100, globalDefault: true }),
    );
    after(() => lab.east.client.delete(PriorityClasses, { name: 'usual' }));

    async function limitRange(tenant: Tenant, limit: object) {
      const metadata = { name: 'limits', namespace: await tenant.remoteNamespace() };
      return create(lab.east, {
        apiVersion: 'v1',
        kind: 'LimitRange',
        metadata,
        spec: { limits: [{ type: 'Container', ...limit }] },
      });
    }

    concurrently({
      'a copy takes the default PriorityClass': async () => {
        const { copy } = await runningOnEast();
        expect(copy.spec).to.include({ priorityClassName: 'usual', priority: 100 });
      },

      "a pod reads Running though a LimitRange changes its copy's QoS class": async () => {
        const tenant = await aTenant(lab, ON_EAST);
        await limitRange(tenant, { default: { cpu: '10m', memory: '10Mi' } });
        await tenant.createPod('pod');
        expect((await tenant.expectRunsIn('pod', 'east')).status?.qosClass).to.equal('BestEffort');
        expect((await tenant.copy('pod')).status?.qosClass).to.equal('Guaranteed');
      },

      'a refusal shows in kubectl describe, and the pod runs once it is lifted': async () => {
        const tenant = await aTenant(lab, ON_EAST);
        const { metadata } = await limitRange(tenant, { max: { cpu: '50m' } });
        await tenant.createPod('pod', { container: { resources: { limits: { cpu: '100m' } } } });
        await eventually(async () => {
          const { stdout } = await lab.home.kubectl(['describe', 'pod', 'pod', '-n', tenant.namespace]);
          expect(stdout)
            .to.match(/Status: +Pending/)
            .and.match(/east: .*maximum cpu usage per Container is 50m/);
        });
        await lab.east.client.delete(LimitRanges, metadata);
        expect((await tenant.expectRunsIn('pod', 'east')).status?.message).to.equal(undefined);
      },

      'a remote that refuses to lift the gate says so on the pod, which runs once it relents': async () => {
        const tenant = await aTenant(lab, ON_EAST);
        await tenant.createPod('first');
        await tenant.expectRunsIn('first', 'east');
        const { metadata } = await tenant.copy('first');
        const webhook = {
          name: 'absent.lab.test',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { url: 'https://127.0.0.1:1' },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': metadata.namespace } },
          rules: [{ operations: ['UPDATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
        };
        await lab.east.client.create(ValidatingWebhooks, { metadata: { name: tenant.namespace }, webhooks: [webhook] });
        await eventually(async () =>
          expect(await lab.east.client.patch(Pods, metadata, {}).catch(String)).to.include(webhook.name),
        );
        await tenant.createPod('pod');
        await eventually(async () => {
          const { stdout } = await lab.home.kubectl(['describe', 'pod', 'pod', '-n', tenant.namespace]);
          expect(stdout).to.match(/UpdateRefused.*until east accepts an update: .*absent\.lab\.test/);
        });
        await lab.east.client.delete(ValidatingWebhooks, { name: tenant.namespace });
        await tenant.expectRunsIn('pod', 'east');
      },

      'a copy opts out of mesh injection, and its home pod does not': async () => {
        const asked = {
          labels: { 'sidecar.istio.io/inject': 'true' },
          annotations: { 'linkerd.io/inject': 'enabled' },
        };
        const { pod, copy } = await runningOnEast(asked);
        expect(copy.metadata.labels).to.include({ 'sidecar.istio.io/inject': 'false' });
        expect(copy.metadata.annotations).to.include({ 'linkerd.io/inject': 'disabled' });
        expect(pod.metadata.labels).to.include(asked.labels);
      },
    });
  });
});
