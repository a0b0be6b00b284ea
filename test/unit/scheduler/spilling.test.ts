import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { Verbs } from '../../../src/extender/verbs.ts';
import { toleratesVirtualNodes } from '../../../src/scheduler/standing.ts';
import { aScheduler, ONE_SCHEDULER } from '../../support/clusters.ts';
import { memberOf } from '../../support/gangs.ts';

const DELAYED = { podOffloadingStrategy: 'LocalAndRemote', spillAfter: '90s' };
const withEast = (policy = DELAYED, install?) => aScheduler({ east: [{ cpu: '4' }] }, policy, install);

function refuse(clusters, name, sinceMs = clusters.clock.nowMs()) {
  const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'Insufficient cpu' };
  clusters.edit(name, { status: { conditions: [{ ...condition, lastTransitionTime: timestamp(sinceMs) }] } });
}

describe('spillAfter', () => {
  it("hides the virtual nodes from a scheduler that has the extender, and so from home's autoscaler", () =>
    expect(toleratesVirtualNodes(withEast(DELAYED, ONE_SCHEDULER).create('pod'))).to.equal(false));

  for (const [what, policy, options] of [
    ['a remote-only pod', { podOffloadingStrategy: 'Remote' }],
    ['RemoteFirst', { preference: 'RemoteFirst' }],
    ['a delay of 0s', { spillAfter: '0s' }],
    ['a member of a gang', {}, memberOf('gang', 2)],
  ] as const) {
    it(`does not apply to ${what}`, () => {
      expect(toleratesVirtualNodes(withEast({ ...DELAYED, ...policy }, ONE_SCHEDULER).create('pod', options))).to.equal(
        true,
      );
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

  for (const [cpu, mayPreempt] of [
    ['4', false],
    ['5', true],
  ]) {
    it(`${mayPreempt ? 'lets' : 'does not let'} a pod of ${cpu} CPUs preempt at home, beside a remote with 4`, async () => {
      const clusters = withEast(DELAYED, ONE_SCHEDULER);
      const verbs = new Verbs(clusters.home, { rank: async (request) => clusters.scheduler.rank(request) });
      expect((await verbs.mayPreemptOn(clusters.create('pod', { cpu })))('home-1')).to.equal(mayPreempt);
    });
  }
});
