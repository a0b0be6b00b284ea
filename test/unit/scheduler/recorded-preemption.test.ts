import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { nominatedStatus, nominationOf } from '../../../src/translation/preemption.ts';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { NOW } from '../../support/objects.ts';
import { createNominee, filled, on, preempting, stopVictims, urgent, victimsOf } from './fleet-steps.ts';

/** The pods `a` and `b` fill the four GPUs of east-0, and the two of east-1 are free. */
const aFullNodeAndAFreeOne = () =>
  filled(aFleet({ east: preempting(gpuNodes(4, 2)) }), { a: [2, on('east-0')], b: [2, on('east-0')] });

/** The pod `a` takes the whole budget of a remote whose nodes are all yet to be added. */
function aSpentBudgetAndNoNode() {
  const nodeTemplates = [{ maxNodes: 4, allocatable: { cpu: '64', memory: '64Gi', [GPU]: '2' } }];
  return filled(aFleet({ east: preempting([], { budget: { [GPU]: '2' }, nodeTemplates }) }), { a: [2] });
}

describe('a preemption that a new leader finds recorded', () => {
  it('is finished on the remote that the last leader had recorded', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(1)), west: preempting(gpuNodes(1), { cost: 2 }) }), {
      inEast: [1],
      inWest: [1, { priority: 5 }],
    });
    fleet.resign();
    createNominee(fleet, urgent(1), 'west', NOW);
    fleet.elect();
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal(['inWest']);
  });

  it("keeps a later preemptor's node from an older gang when a new leader plans both again", async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(4, 4)) }), {
      a: [4, on('east-0')],
      b: [4, on('east-1')],
    });
    fleet.submit('gang', 5, { priority: 100 }, 4);
    fleet.clock.advance('1s');
    await victimsOf(fleet, urgent(3, on('east-0')));
    fleet.create('gang-4', memberOf('gang', 5, urgent(1)));
    await fleet.settle();
    fleet.elect();
    await fleet.settle();
    await stopVictims(fleet);
    expect([fleet.running('urgent').length, fleet.running('gang').length]).to.deep.equal([1, 5]);
  });

  it('records another node when the one that was recorded has gone', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(1)) }), { low: [1] });
    fleet.resign();
    createNominee(fleet, urgent(1), 'east', NOW, 'removed');
    fleet.elect();
    await fleet.settle();
    expect(nominationOf(fleet.pod('urgent'))).to.deep.equal({
      remote: 'east',
      nodeName: 'east-0',
      sinceMs: Date.parse(NOW),
    });
  });

  it('gives a bound pod its room again before a preemptor of higher priority chooses among the free nodes', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1, 1)) });
    fleet.resign();
    fleet.create('bound', { ...gpus(1), ...on('east-0') });
    fleet.bind('bound', 'east');
    createNominee(fleet, urgent(1), 'east', NOW, 'east-1');
    fleet.elect();
    await fleet.settle();
    expect([fleet.running('bound'), fleet.running('urgent')]).to.deep.equal([['east'], ['east']]);
  });

  it("gives a bound pod its room again although a preemptor's node is held and its victim is still there", async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(4)) }), { low: [2] });
    fleet.resign();
    fleet.create('bound', { ...gpus(1), priority: 100 });
    fleet.bind('bound', 'east');
    createNominee(fleet, urgent(3), 'east', NOW, 'east-0');
    fleet.elect();
    await fleet.settle();
    expect([fleet.running('bound'), fleet.stopping]).to.deep.equal([['east'], ['low']]);
    await stopVictims(fleet);
    expect(fleet.running('urgent')).to.deep.equal(['east']);
  });

  for (const reason of ['NoRemoteRoom', 'RemoteUnavailable', 'NotOffloadable', 'VolumeLost']) {
    it(`keeps its room from a bound pod that reports ${reason}`, async () => {
      const fleet = await filled(aFleet({ east: preempting(gpuNodes(4)) }), { a: [2], b: [2] });
      await victimsOf(fleet, urgent(4));
      fleet.create('bound', gpus(2));
      fleet.bind('bound', 'east');
      fleet.edit('bound', { status: { phase: 'Pending', reason } });
      fleet.delete('a');
      fleet.elect();
      await fleet.settle();
      expect([fleet.reservedOn('bound'), fleet.stopping]).to.deep.equal([undefined, ['b']]);
      await stopVictims(fleet);
      expect(fleet.running('urgent')).to.deep.equal(['east']);
    });
  }

  it('keeps its room from a placed gang whose own node has gone', async () => {
    const fleet = await aFullNodeAndAFreeOne();
    await victimsOf(fleet, urgent(4));
    fleet.submit('gang', 2);
    await fleet.reconcile();
    await fleet.reconcile();
    fleet.resign();
    fleet.remove(fleet.cache('east').nodes, { metadata: { name: 'east-1' } });
    fleet.delete('a');
    fleet.elect();
    await fleet.settle();
    expect([fleet.reservedOn('gang-0'), fleet.stopping]).to.deep.equal([undefined, ['b']]);
    await stopVictims(fleet);
    expect(fleet.running('urgent')).to.deep.equal(['east']);
  });

  it("keeps its room from the replacement of a running gang's member", async () => {
    const fleet = await aFullNodeAndAFreeOne();
    fleet.submit('gang', 2);
    await fleet.settle();
    await victimsOf(fleet, urgent(4));
    fleet.resign();
    fleet.delete('gang-1');
    fleet.create('gang-new', memberOf('gang', 2, gpus(2)));
    fleet.delete('a');
    fleet.elect();
    await fleet.settle();
    expect([fleet.reservedOn('gang-new'), fleet.stopping]).to.deep.equal([undefined, ['b']]);
  });

  it('gives a gang that was placed but not wholly recorded its room again before a preemptor', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2, 1)) });
    fleet.submit('gang', 2, on('east-0'));
    await fleet.reconcile();
    fleet.resign();
    const { status } = fleet.pod('gang-1');
    fleet.edit('gang-1', { status: { ...status, conditions: [] } });
    expect(fleet.reasonOn('gang-0').status).to.equal('True');
    createNominee(fleet, urgent(1), 'east', NOW, 'east-1');
    fleet.elect();
    await fleet.settle();
    expect([fleet.running('gang'), fleet.running('urgent')]).to.deep.equal([['east', 'east'], ['east']]);
  });

  for (const hasArrived of [false, true]) {
    it(`leaves a gang the new node that it was placed on, ${hasArrived ? 'after' : 'before'} that node arrives`, async () => {
      const big = { pool: 'big' };
      const nodeTemplates = [{ maxNodes: 1, labels: big, allocatable: { cpu: '64', memory: '64Gi', [GPU]: '4' } }];
      const fleet = await filled(aFleet({ east: preempting(gpuNodes(2), { nodeTemplates }) }), {
        a: [2, on('east-0')],
      });
      fleet.submit('gang', 2, { ...gpus(2), priority: 100, nodeSelector: big });
      await fleet.reconcile();
      await fleet.reconcile();
      fleet.create('urgent', urgent(2, { priority: 200 }));
      fleet.markUnschedulable('urgent');
      for (let round = 0; round < 5; round++) await fleet.reconcile();
      expect(fleet.stopping).to.deep.equal(['a']);
      fleet.resign();
      if (hasArrived) fleet.addNode('east', 'added', { cpu: '64', [GPU]: '4', labels: big });
      fleet.elect();
      await fleet.settle();
      await stopVictims(fleet);
      expect([fleet.running('gang'), fleet.running('urgent')]).to.deep.equal([['east', 'east'], ['east']]);
    });
  }

  it('drops the recorded node when it must wait for a node that is yet to be added', async () => {
    const fleet = await aSpentBudgetAndNoNode();
    await victimsOf(fleet, urgent(2));
    fleet.resign();
    fleet.edit('urgent', { status: nominatedStatus(fleet.pod('urgent'), 'east', NOW, 'removed') });
    fleet.elect();
    await fleet.settle();
    expect(nominationOf(fleet.pod('urgent'))).to.include({ remote: 'east', nodeName: '' });
  });

  it('names no node that is yet to be added', async () => {
    const fleet = await aSpentBudgetAndNoNode();
    await victimsOf(fleet, urgent(2));
    fleet.elect();
    await fleet.settle();
    expect(nominationOf(fleet.pod('urgent'))).to.include({ remote: 'east', nodeName: '' });
  });
});

describe('a pod that is bound without room under the present leader', () => {
  it('waits behind a bound pod of higher priority, even before its reason is written', async () => {
    const fleet = await filled(aFleet({ east: gpuNodes(1) }), { running: [1] });
    fleet.create('high', urgent(1));
    fleet.bind('high', 'east');
    fleet.edit('high', { status: { phase: 'Pending', reason: 'NoRemoteRoom' } });
    fleet.create('low', gpus(1));
    fleet.bind('low', 'east');
    fleet.delete('running');
    await fleet.settle();
    expect([fleet.running('high'), fleet.running('low')]).to.deep.equal([['east'], []]);
  });
});

describe("a recorded preemption that counts on an unrecorded one's victim", () => {
  it('has its own victims marked as soon as that pod ends by itself', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(3)) }), { shared: [2], own: [1, { priority: 5 }] });
    const { nominations, doomed } = fleet.scheduler.preemptions;
    for (const [name, count] of [
      ['first', 1],
      ['second', 2],
    ]) {
      fleet.create(name, urgent(count));
      fleet.markUnschedulable(name);
      fleet.clock.advance('1s');
    }
    const now = timestamp(fleet.clock.nowMs());
    const { victimIds } = nominations.get('second');
    fleet.edit('second', { status: nominatedStatus(fleet.pod('second'), 'east', now, 'east-0', victimIds) });
    fleet.clock.advance('1s');
    expect(doomed.get('own')).to.equal(undefined);

    fleet.delete('shared');
    fleet.clock.advance('1s');
    expect(doomed.get('own')).to.include({ reason: 'PreemptionBySpillway' });
  });
});
