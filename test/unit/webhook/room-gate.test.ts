import { expect } from 'chai';
import { ROOM_GATE } from '../../../src/api/names.ts';
import { conditionOf, hasGate } from '../../../src/api/objects.ts';
import { causeOfWaiting } from '../../../src/commands/reasons.ts';
import { gateReasonController } from '../../../src/controllers/pods/gate-reasons.ts';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { gateController } from '../../../src/scheduler/gates.ts';
import { BACKLOG_PODS, gatedUnlessItFits } from '../../../src/webhook/room-gate.ts';
import { selecting } from '../../support/builders.ts';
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
});

describe('the reason of a pod behind the room gate', () => {
  const reasonOn = (lab) => conditionOf(lab.pod('large'), 'PodScheduled')?.message;

  /** Gates a pod. `settle` then does what the runner would, and returns the delays that were asked for. */
  async function aGatedPod(lab = withBacklog()) {
    const due = [];
    for (const controller of [gateReasonController(lab.parts), waitingEventsController(lab.parts)]) {
      for (const { source, keysOf } of controller.watches)
        source.changes.on((...change) => due.push(...[keysOf(...change) || []].flat().map((key) => [controller, key])));
    }
    async function settle() {
      lab.clock.advance();
      const results = [];
      for (let next = due.shift(); next; next = due.shift())
        results.push([next[0], next[1], await next[0].reconcile(next[1])]);
      due.push(...results.filter((result) => result[2]));
      return due.map((result) => result[2]);
    }
    await isGated(lab, 'large', LARGE);
    await settle();
    return { lab, settle };
  }

  it('is in its condition, in an event, and in what the commands print', async () => {
    const { lab } = await aGatedPod();
    const message = reasonOn(lab);
    expect(message).to.match(/^east: 0\/1 nodes fit: .*less than 3 cpu/);
    expect(conditionOf(lab.pod('large'), 'PodScheduled')).to.include({ status: 'False', reason: 'SchedulingGated' });
    expect(lab.events).to.deep.include({ pod: 'large', type: 'Warning', reason: 'WaitingForRoom', message });
    expect(causeOfWaiting(lab.pod('large'))).to.deep.equal({ reason: 'WaitingForRoom', message });
  });

  it('stays while only its figures change, under a new leader too', async () => {
    const { lab, settle } = await aGatedPod();
    const before = lab.pod('large');
    lab.run('another', { cpu: '1' });
    lab.addNode('east', 'east-0', { cpu: '4' });
    await settle();
    lab.elect();
    expect(reasonOn(lab)).to.not.include(lab.whyWaiting('large'));
    await gateReasonController(lab.parts).reconcile('large');
    expect(lab.pod('large')).to.equal(before);
  });

  it('follows each new cause, with a rest in between', async () => {
    const { lab, settle } = await aGatedPod();
    lab.setPolicy({ clusterSelector: selecting('region', 'none') });
    await settle();
    expect(reasonOn(lab)).to.include('clusterSelector');
    lab.setPolicy();
    expect(await settle()).to.deep.equal([100]);
    expect(reasonOn(lab)).to.include('clusterSelector');
    lab.clock.advance('100ms');
    await settle();
    expect(reasonOn(lab)).to.include('nodes fit');
  });

  it('is replaced although the write to an earlier pod is refused', async () => {
    const { lab, settle } = await aGatedPod();
    await isGated(lab, 'later', LARGE);
    await settle();
    const { parts } = lab;
    const { replace } = parts.homeClient;
    parts.homeClient.replace = (kind, pod) =>
      pod.metadata.name === 'large' ? Promise.reject(new Error('denied')) : replace(kind, pod);
    lab.setPolicy({ clusterSelector: selecting('region', 'none') });
    lab.clock.advance();
    const [[key]] = [...lab.scheduler.state.queue.parked.entries()].filter(([, { shape }]) => shape.pods.length === 2);
    expect(await gateReasonController(parts).reconcile(`shape/${key}`).catch(String)).to.include('denied');
    expect(conditionOf(lab.pod('later'), 'PodScheduled').message).to.include('clusterSelector');
  });

  it('names eight remotes at most', async () => {
    const lab = withBacklog();
    for (let index = 0; index < 10; index++) lab.setRemote(`small-${index}`, [{ cpu: '1' }]);
    await aGatedPod(lab);
    expect(reasonOn(lab).match(/nodes fit/g)).to.have.length(8);
    expect(reasonOn(lab)).to.match(/and 3 more cannot take it$/);
  });
});
