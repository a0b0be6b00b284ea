import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { Verbs } from '../../../src/extender/verbs.ts';
import { isKeptOffVirtualNodes } from '../../../src/scheduler/standing.ts';
import { admitNewPod } from '../../../src/webhook/pods.ts';
import { aScheduler, hasExtender } from '../../support/clusters.ts';
import { memberOf } from '../../support/gangs.ts';
import { stored } from '../../support/objects.ts';

const DELAYED = { podOffloadingStrategy: 'LocalAndRemote', spillAfter: '90s' };
const withEast = (policy = DELAYED) => aScheduler({ east: [{ cpu: '4' }] }, policy);

function refuse(clusters, name, sinceMs = clusters.clock.nowMs()) {
  const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'Insufficient cpu' };
  clusters.edit(name, { status: { conditions: [{ ...condition, lastTransitionTime: timestamp(sinceMs) }] } });
}

describe('spillAfter', () => {
  it('gives the pod neither the toleration nor a term for virtual nodes, also when the webhook runs twice', () => {
    const clusters = withEast();
    const pod = clusters.create('pod', { nodeSelector: { disk: 'ssd' } });
    expect([pod.spec.tolerations, isKeptOffVirtualNodes(pod)]).to.deep.equal([[], true]);
    const again = admitNewPod(pod, clusters.home, {}, { nowMs: 0, hasExtender }).pod;
    expect(stored(again.spec)).to.deep.equal(pod.spec);
    expect(clusters.home.eligibilityOf(again).pod.spec.nodeSelector).to.deep.equal({ disk: 'ssd' });
  });

  for (const [what, policy, options] of [
    ['a remote-only pod', { podOffloadingStrategy: 'Remote' }],
    ['RemoteFirst', { preference: 'RemoteFirst' }],
    ['a delay of 0s', { spillAfter: '0s' }],
    ['a member of a gang', {}, memberOf('gang', 2)],
  ] as const) {
    it(`does not apply to ${what}`, () => {
      expect(isKeptOffVirtualNodes(withEast({ ...DELAYED, ...policy }).create('pod', options))).to.equal(false);
    });
  }

  it('reserves no room until the pod has been unschedulable for that long, whoever leads', () => {
    const clusters = withEast();
    clusters.create('pod');
    clusters.clock.advance('1h');
    refuse(clusters, 'pod');
    clusters.clock.advance('50s');
    clusters.elect();
    clusters.clock.advance('40s');
    expect(clusters.reservedOn('pod')).to.equal(undefined);
    clusters.clock.advance('2s');
    expect(clusters.reservedOn('pod')).to.equal('east');
  });

  it('does not count the time that a pod spent behind a gate', () => {
    const clusters = withEast();
    const createdMs = clusters.clock.nowMs();
    clusters.create('pod', { schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] });
    clusters.clock.advance('1h');
    clusters.edit('pod', { spec: { schedulingGates: undefined } });
    refuse(clusters, 'pod', createdMs);
    clusters.clock.advance('89s');
    expect(clusters.reservedOn('pod')).to.equal(undefined);
    clusters.clock.advance('2s');
    expect(clusters.reservedOn('pod')).to.equal('east');
  });

  it('lets a waiting pod spill as soon as the delay is removed', () => {
    const clusters = withEast();
    clusters.create('pod');
    refuse(clusters, 'pod');
    clusters.setPolicy({ podOffloadingStrategy: 'LocalAndRemote' });
    expect(clusters.reservedOn('pod')).to.equal('east');
  });

  it('says that the pod waits for the delay, and afterwards why no remote takes it', async () => {
    const clusters = withEast();
    const controller = waitingEventsController(clusters.parts);
    clusters.create('pod', { cpu: '8' });
    refuse(clusters, 'pod');
    clusters.clock.advance(`${Number(await controller.reconcile('pod'))}ms`);
    await controller.reconcile('pod');
    expect(clusters.events.map(({ reason }) => reason)).to.deep.equal(['WaitingToSpill', 'NotOffloaded']);
    expect(clusters.events[1].message).to.match(/^east: .*cpu/);
  });

  it('says so if the leader may never bind the pod', async () => {
    const clusters = withEast();
    const term = { topologyKey: 'zone', labelSelector: {} };
    clusters.create('pod', { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } });
    refuse(clusters, 'pod');
    await waitingEventsController(clusters.parts).reconcile('pod');
    expect(clusters.events[0].message).to.include('remove spillAfter');
  });

  for (const [cpu, mayPreempt] of [
    ['4', false],
    ['5', true],
  ]) {
    it(`${mayPreempt ? 'lets' : 'does not let'} a pod of ${cpu} CPUs preempt at home, beside a remote with 4`, async () => {
      const clusters = withEast();
      const verbs = new Verbs(clusters.home, { rank: async (request) => clusters.scheduler.rank(request) });
      expect((await verbs.mayPreemptOn(clusters.create('pod', { cpu })))('home-1')).to.equal(mayPreempt);
    });
  }
});
