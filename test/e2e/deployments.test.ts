import { expect } from 'chai';
import { conditionOf, isHealthy, timeMs } from '../../src/api/objects.ts';
import { evict } from '../../src/kube/eviction.ts';
import { Nodes, Pods, ReplicaSets, Services } from '../../src/kube/kinds.ts';
import { SIMULATED_LABEL } from '../../src/lab/kubelet/nodes.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEventInNamespace } from '../support/events.ts';
import { succeeds } from '../support/lab-process.ts';
import { changeRemote, create, labWith } from '../support/offloading.ts';
import { addUrgentClass, URGENT } from '../support/priorities.ts';
import { WebService } from '../support/services.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('Deployments', function () {
  this.timeout(120_000);
  let lab;
  before(async () => {
    lab = await labWith({});
    await Promise.all([addUrgentClass(lab), changeRemote(lab, 'west', { price: 'high' }, { cost: 5 })]);
  });

  const offload = ({ tenant }, ...flags) => succeeds(lab.cli(['offload', tenant.namespace, ...flags]));

  describe('that leave home and return', () => {
    concurrently({
      'shrink on the dearest remote first, and last at home': async () => {
        const web = await WebService.start(lab, { home: [2], east: [1, 1], west: [1, 1] });
        await web.deploy(6);
        await web.expectReady({ home: 2, east: 2, west: 2 });
        for (const copy of await web.tenant.copies())
          expect(copy.metadata.annotations).to.not.have.property('controller.kubernetes.io/pod-deletion-cost');
        await web.change({ replicas: 4 });
        await web.expectReady({ home: 2, east: 2 });
        await web.change({ replicas: 2 });
        await web.expectReady({ home: 2 });
      },

      'stay Unschedulable for spillAfter, and tolerate no virtual node': async () => {
        const web = await WebService.start(lab, { home: [1], east: [1] });
        await offload(web, '--spill-after', '5s');
        await web.tenant.createPod('low', web.team.needing(1));
        await web.tenant.expectRunsIn('low', 'home');
        await web.deploy(1);
        const waiting = await eventually(async () => {
          const [pod] = await web.pods();
          expect(conditionOf(pod, 'PodScheduled')?.reason).to.equal('Unschedulable');
          return pod;
        });
        expect(waiting.spec.tolerations.map(({ key }) => key)).to.not.include('spillway.dev/virtual-node');
        await web.expectReady({ east: 1 });
        const [refusedMs, boundMs] = [waiting, ...(await web.pods())].map((pod) =>
          timeMs(conditionOf(pod, 'PodScheduled').lastTransitionTime),
        );
        expect(boundMs - refusedMs).to.be.at.least(5000);
        await expectEventInNamespace(web.tenant, 'WaitingToSpill', /spillAfter \(5s\)/);
        await web.tenant.expectKeepsRunningIn('low', 'home');
        expect(await web.team.explain(['deployment/web'])).to.include("the policy's spillAfter (5s)");
      },

      'preempt nothing at home under spillAfter while a remote has room': async () => {
        const web = await WebService.start(lab, { home: [1], east: [1] });
        await offload(web, '--spill-after', '2s');
        await web.tenant.createPod('low', web.team.needing(1));
        await web.tenant.expectRunsIn('low', 'home');
        await web.deploy(1, URGENT);
        await web.expectReady({ east: 1 });
        await web.tenant.expectKeepsRunningIn('low', 'home');
      },

      'return once one node at home has room, and not when only several together have': async () => {
        const web = await WebService.start(lab, { home: [1, 1], east: [4] });
        await offload(web, '--return-after', '1s');
        await web.deploy(2, web.team.needing(2));
        await web.expectReady({ east: 2 });
        const names = async () => (await web.pods()).map(({ metadata }) => metadata.name);
        const spilled = await names();
        await consistently(async () => expect(await names()).to.deep.equal(spilled), { forMs: 5000 });
        expect(await web.team.explain([spilled[0]])).to.include('it is moved home from');
        await lab.home.addNode(web.nodeName(2), { [web.team.resource]: 4 });
        await web.expectReady({ home: 2 });
        await expectEventInNamespace(web.tenant, 'Returning');
      },

      'do not return during a rollout': async () => {
        const web = await WebService.start(lab, { home: [4], east: [4] });
        await web.cordon(lab.home, true);
        await web.deploy(2, {}, { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } });
        await web.expectReady({ east: 2 });
        // The new pod never becomes Ready, so the rollout stands still.
        await web.change({ template: { spec: { readinessGates: [{ conditionType: 'example.com/never' }] } } });
        await eventually(async () => expect(await web.tenant.copies()).to.have.length(3));
        await web.cordon(lab.home, null);
        await offload(web, '--return-after', '1s');
        await consistently(async () => expect(await web.ready()).to.deep.equal({ east: 2 }), { forMs: 5000 });
        await web.change({ template: { spec: { readinessGates: null } } });
        await web.expectReady({ home: 2 });
      },

      'stay home if they ask for an API token that would not travel': async () => {
        const web = await WebService.start(lab, { home: [1], east: [1] });
        await web.deploy(2, { automountServiceAccountToken: true });
        await expectEventInNamespace(web.tenant, 'NotOffloaded', /automountServiceAccountToken.*apiAccess/);
        await web.expectReady({ home: 1 });
        await web.tenant.expectNoCopies();
      },
    });
  });

  describe('during maintenance', () => {
    concurrently({
      'are drained on the remote without --force, and adopted by none of its ReplicaSets': async () => {
        const web = await WebService.start(lab, { east: [2], west: [2] });
        await web.deploy(2);
        await web.expectReady({ east: 2 });
        const metadata = { namespace: await web.tenant.remoteNamespace(), name: 'local' };
        const labels = { app: 'web' };
        const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'local' }] } };
        await lab.east.client.create(ReplicaSets, {
          metadata,
          spec: { replicas: 0, selector: { matchLabels: labels }, template },
        });
        await eventually(async () =>
          expect((await lab.east.client.get(ReplicaSets, metadata)).status.observedGeneration).to.equal(1),
        );
        await web.tenant.expectKeepsRunningIn((await web.pods())[0].metadata.name, 'east');
        await succeeds(web.drain(lab.east, '30s'));
        await web.expectReady({ west: 2 });
      },

      'make a drain on the remote wait if their budget allows no disruption': async () => {
        const web = await WebService.start(lab, { east: [2], west: [2] });
        await Promise.all([web.deploy(2), web.protect({ maxUnavailable: 0 })]);
        await web.expectMirror(lab.east, { minAvailable: 2, currentHealthy: 2 });
        expect((await web.drain(lab.east, '3s')).stderr).to.include("violate the pod's disruption budget");
        expect(await web.ready()).to.deep.equal({ east: 2 });
        const override = ['drain', web.nodeName(), '--pod-selector=app=web', '--disable-eviction'];
        await succeeds(lab.east.kubectl(override));
        await web.expectReady({ west: 2 });
      },

      "make the next eviction on a remote wait for the last one's replacement": async () => {
        const web = await WebService.start(lab, { home: [2], east: [2], west: [1] });
        await web.cordon(lab.west, true);
        await Promise.all([web.deploy(4), web.protect({ maxUnavailable: 1 })]);
        await web.expectMirror(lab.east, { minAvailable: 1, disruptionsAllowed: 1 });
        await web.cordon(lab.east, true);
        const [first, second] = await web.tenant.copies();
        await evict(lab.east.client, first);
        const attempt = () =>
          evict(lab.east.client, second).then(
            () => 'evicted',
            ({ code }) => code,
          );
        await consistently(async () => expect(await attempt()).to.equal(429), { forMs: 3000 });
        await web.cordon(lab.west, null);
        await eventually(async () => expect(await attempt()).to.equal('evicted'));
        await web.expectReady({ home: 2, west: 1 });
      },

      'get a replacement for a pod whose remote node has died, within their budget': async () => {
        const web = await WebService.start(lab, { east: [1], west: [1] }, { budget: { pods: '1' } });
        await web.deploy(1, { terminationGracePeriodSeconds: 2 });
        await web.expectReady({ east: 1 });
        const [copy] = await web.tenant.copies();
        // Without this label no kubelet answers for the node. The taint is the one that the node controller would add.
        const taints = [{ key: 'example.com/dead', effect: 'NoExecute' }];
        await lab.east.client.patch(
          Nodes,
          { name: web.nodeName() },
          { metadata: { labels: { [SIMULATED_LABEL]: 'false' } } },
        );
        await consistently(async () => expect(await web.ready()).to.deep.equal({ east: 1 }));
        await lab.east.client.patch(Nodes, { name: web.nodeName() }, { spec: { taints } });
        await web.expectReady({ west: 1 });
        const stuck = await web.tenant.pod(copy.metadata.name);
        expect(stuck.metadata).to.have.property('deletionTimestamp');
        expect(conditionOf(stuck, 'DisruptionTarget')).to.include({ status: 'True', reason: 'CopyLost' });
        await lab.east.client.delete(Pods, copy.metadata, 0);
        await web.tenant.expectGone(copy.metadata.name);
      },

      'do not count pods that their Service cannot reach, so a drain at home waits': async () => {
        const web = await WebService.start(lab, { home: [2], east: [2] });
        await web.deploy(4);
        await web.expectReady({ home: 2, east: 2 });
        await web.expose();
        await web.expectReady({ home: 2 });
        await web.protect({ minAvailable: 2 });
        await expectEventInNamespace(web.tenant, 'ServiceUnreachable', /Run it at home.*spillway\.dev\/ignore/);
        expect((await web.drain(lab.home, '3s')).stderr).to.include("violate the pod's disruption budget");
        expect(await web.ready()).to.deep.equal({ home: 2 });
        const annotations = { 'spillway.dev/ignore': 'true' };
        await lab.home.client.patch(Services, web.tenant.ref('web'), { metadata: { annotations } });
        await web.expectReady({ home: 2, east: 2 });
      },

      "leave a Job's pod to be replaced, and a bare pod to fail, when their copies are evicted": async () => {
        const { team, tenant } = await WebService.start(lab, { east: [2] });
        const podFailurePolicy = { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] };
        await create(lab.home, team.aJob('job', 1, {}, { podFailurePolicy }));
        await tenant.createPod('bare', team.needing(1));
        await team.expectRunning('', 2, 'east');
        const [first] = await team.pods('job');
        for (const copy of await tenant.copies()) await evict(lab.east.client, copy);
        expect((await tenant.expectPhase('bare', 'Failed')).status.reason).to.equal('CopyLost');
        await tenant.expectGone(first.metadata.name);
        await eventually(async () => expect((await team.pods('job')).filter(isHealthy)).to.have.length(1), {
          timeoutMs: 40_000,
        });
      },
    });
  });
});
