import { expect } from 'chai';
import { ROOM_GATE } from '../../../src/api/names.ts';
import { conditionOf, hasGate } from '../../../src/api/objects.ts';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { gateController } from '../../../src/scheduler/binder.ts';
import { BACKLOG_PODS, gatedUnlessItFits } from '../../../src/webhook/room-gate.ts';
import { aScheduler, hasExtender } from '../../support/clusters.ts';

const LARGE = { cpu: '3' };

/** East has one node of 4 CPUs, of which a running pod takes 2. */
function withBacklog(pods = BACKLOG_PODS, policy = {}) {
  const lab = aScheduler({ east: [{ cpu: '4' }] }, policy);
  lab.run('running', { cpu: '2' });
  for (let index = 0; index < pods; index++) lab.create(`backlog-${index}`, { cpu: '5' });
  return lab;
}

async function isGated(lab, name, options, rank = async (request) => lab.scheduler.rank(request)) {
  const pod = await gatedUnlessItFits(lab.admit(name, options), { home: lab.home, leader: { rank }, hasExtender });
  return hasGate(lab.store(pod), ROOM_GATE);
}

describe('the room gate', () => {
  it('holds a remote-only pod that fits nowhere, and not one that fits', async () => {
    const lab = withBacklog();
    expect([await isGated(lab, 'large', LARGE), await isGated(lab, 'small', { cpu: '1' })]).to.deep.equal([
      true,
      false,
    ]);
  });

  it('is not used below the backlog, which gated pods are no part of', async () => {
    const lab = withBacklog(BACKLOG_PODS - 1);
    lab.create('held', { schedulingGates: [{ name: 'example.com/other' }] });
    expect(await isGated(lab, 'large', LARGE)).to.equal(false);
  });

  it('never holds a pod that may run at home', async () => {
    const lab = withBacklog(BACKLOG_PODS, { podOffloadingStrategy: 'LocalAndRemote' });
    expect(await isGated(lab, 'large', LARGE)).to.equal(false);
  });

  it("does not hold a pod that is behind another's gate, which may yet change it", async () => {
    const options = { ...LARGE, schedulingGates: [{ name: 'example.com/other' }] };
    expect(await isGated(withBacklog(), 'large', options)).to.equal(false);
  });

  it('is not used if the leader is missing or fails', async () => {
    for (const rank of [async () => undefined, () => Promise.reject(new Error('no answer'))])
      expect(await isGated(withBacklog(), 'large', LARGE, rank)).to.equal(false);
  });

  it('is lifted only once room is reserved, by a new leader too', async () => {
    const lab = withBacklog();
    await isGated(lab, 'large', LARGE);
    lab.elect();
    await gateController(lab.parts).reconcile('large');
    expect(hasGate(lab.pod('large'), ROOM_GATE)).to.equal(true);
    lab.delete('running');
    expect(lab.reservedOn('large')).to.equal('east');
    await gateController(lab.parts).reconcile('large');
    expect(lab.pod('large').spec.schedulingGates).to.equal(undefined);
  });

  it('has its reason in the condition and an event, and only a new cause rewrites the condition', async () => {
    const lab = withBacklog();
    await isGated(lab, 'large', LARGE);
    const explained = async () => {
      lab.clock.advance();
      await waitingEventsController(lab.parts).reconcile('large');
      return conditionOf(lab.pod('large'), 'PodScheduled');
    };
    const first = await explained();
    expect(first).to.include({ status: 'False', reason: 'SchedulingGated' });
    expect(first.message).to.match(/^east: 0\/1 nodes fit: .*less than 3 cpu/);
    expect(lab.events).to.deep.equal([
      { pod: 'large', type: 'Warning', reason: 'WaitingForRoom', message: first.message },
    ]);

    lab.run('another', { cpu: '1' });
    lab.elect();
    expect(first.message).to.not.include(lab.whyWaiting('large'));
    expect(await explained()).to.deep.equal(first);
    lab.setPolicy({
      clusterSelector: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'none', operator: 'Exists' }] }] },
    });
    expect((await explained()).message).to.include('clusterSelector');
  });
});
