import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Nodes, pathOf, Pods } from '../../src/kube/kinds.ts';
import { requiredTermsOf } from '../../src/matching/node-affinity.ts';
import { aDeployment } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import { expectRunning } from '../support/lives.ts';
import { aTenant, create, labWith } from '../support/offloading.ts';
import { consistently, eventually } from '../support/waiting.ts';

const ZONE = 'topology.kubernetes.io/zone';
const REMOTE = { podOffloadingStrategy: 'Remote' } as const;

describe('pods that kube-scheduler does not ask the extender about', () => {
  let lab;
  before(async () => {
    lab = await labWith({ home: { cpu: 1, labels: { [ZONE]: 'home' } }, east: { cpu: 8, labels: { [ZONE]: 'a' } } });
    await lab.east.addNode('east-2', { cpu: 8, labels: { [ZONE]: 'b' } });
    await lab.west.addNode('west-spot', { cpu: 1, labels: { flavor: 'spot' } });
    await lab.west.addNode('west-batch', { cpu: 2, labels: { pool: 'batch' } });
    await eventually(async () => {
      const nodes = await Promise.all(
        ['east', 'west'].map((name) => lab.home.client.get(Nodes, { name: `spillway-${name}` })),
      );
      expect(nodes.map((node) => node.status.allocatable.cpu)).to.deep.equal(['16', '3']);
    });
  });

  concurrently({
    "a Deployment with a hard spread constraint spills when home is full, and is spread over the remote's zones":
      async () => {
        const tenant = await aTenant(lab, {});
        const spread = {
          maxSkew: 1,
          topologyKey: ZONE,
          whenUnsatisfiable: 'DoNotSchedule',
          labelSelector: { matchLabels: { app: 'web' } },
        };
        await create(
          lab.home,
          aDeployment({ ...tenant.ref('web'), cpu: '900m', topologySpreadConstraints: [spread] }, { replicas: 5 }),
        );
        const pods = await expectRunning(tenant, 5);
        expect(pods.filter(({ spec }) => spec.nodeName === 'home-1')).to.have.length(1);
        expect((await tenant.copies()).map(({ spec }) => spec.nodeName)).to.have.members([
          'east-1',
          'east-1',
          'east-2',
          'east-2',
        ]);
        expect(pods.map((pod) => conditionOf(pod, 'PodScheduled').status)).to.deep.equal(Array(5).fill('True'));
        const spilled = pods.find(({ spec }) => spec.nodeName !== 'home-1');
        await expectEvent(tenant, spilled.metadata.name, 'Scheduled', /Spillway assigned the pod to spillway-east/);
      },

    "a nodeSelector that is added to a gated pod is matched against the remotes' real nodes": async () => {
      const tenant = await aTenant(lab, REMOTE);
      for (const flavor of ['spot', 'absent']) {
        await tenant.createPod(flavor, { schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] });
        await lab.home.client.patch(Pods, tenant.ref(flavor), {
          spec: { nodeSelector: { flavor }, schedulingGates: null },
        });
      }
      await tenant.expectRunsIn('spot', 'west');
      expect((await tenant.copy('spot')).spec).to.deep.include({
        nodeName: 'west-spot',
        nodeSelector: { flavor: 'spot' },
      });
      await tenant.expectWaiting('absent', /west: 0\/2 nodes fit: 2 do not match .* flavor=absent/);
    },

    'a pod of another scheduler that may run at home cannot reach a virtual node': async () => {
      const tenant = await aTenant(lab, {});
      const { spec } = await tenant.createPod('pod', { schedulerName: 'volcano' });
      expect(spec.schedulerName).to.equal('volcano');
      expect(spec.tolerations.map(({ key }) => key)).not.to.include('spillway.dev/virtual-node');
    },

    'a remote-only pod of another scheduler is gated until it has room, and can then take only that virtual node':
      async () => {
        const tenant = await aTenant(lab, REMOTE);
        const options = { schedulerName: 'volcano', cpu: '2', nodeSelector: { pool: 'batch' } };
        const expectReleased = (name) =>
          eventually(async () => {
            const { spec } = await tenant.pod(name);
            expect(spec.schedulingGates).to.equal(undefined);
            expect(requiredTermsOf(spec.affinity).map(({ matchFields }) => matchFields?.[0].values)).to.deep.equal([
              ['spillway-west'],
            ]);
          });
        await tenant.createPod('first', options);
        await expectReleased('first');
        await tenant.createPod('second', options);
        await expectEvent(tenant, 'second', 'WaitingForRoom', /west: .*less than 2 cpu/);
        const ungating = lab.home.client.patch(Pods, tenant.ref('second'), { spec: { schedulingGates: null } });
        await ungating.catch((error) => expect(error.message).to.include('cannot be removed'));
        await consistently(async () =>
          expect((await tenant.pod('second')).spec.schedulingGates).to.deep.equal([
            { name: 'spillway.dev/reservation' },
          ]),
        );

        // The test plays the other scheduler.
        const body = { metadata: { name: 'first' }, target: { kind: 'Node', name: 'spillway-west' } };
        await lab.home.client.call({ method: 'POST', path: pathOf(Pods, tenant.ref('first'), 'binding'), body });
        await tenant.expectRunsIn('first', 'west');
        await lab.home.client.delete(Pods, tenant.ref('first'));
        await expectReleased('second');
      },
  });
});
