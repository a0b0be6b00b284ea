import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { add, beginDeleting, createNominee, on, preempting, stopVictims, urgent } from './fleet-steps.ts';

const podOn = (fleet, remote) => fleet.pods.find(({ spec }) => spec.nodeName === `spillway-${remote}`).metadata.name;

describe('preemption that would be in vain', () => {
  it("evicts nobody for a replacement whose predecessor's room is about to be free", async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(4)) });
    fleet.submit('gang', 2, { priority: 100 });
    fleet.submit('low', 2);
    await fleet.settle();
    beginDeleting(fleet, 'gang-1');
    await add(fleet, 'gang-new', memberOf('gang', 2, urgent(1)));
    expect(fleet.stopping).to.deep.equal(['gang-1']);
    fleet.delete('gang-1');
    await fleet.settle();
    expect([fleet.running('gang'), fleet.running('low')]).to.deep.equal([
      ['east', 'east'],
      ['east', 'east'],
    ]);
  });

  it('counts the share of a budget that a victim on another remote will free', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1)), west: preempting(gpuNodes(3)) }, { budget: { [GPU]: '4' } });
    await add(fleet, 'lowest', { ...gpus(1), priority: 1, ...on('east-0') });
    for (const name of ['low-1', 'low-2', 'low-3']) await add(fleet, name, { ...gpus(1), priority: 5 });
    for (const name of ['urgent-1', 'urgent-2']) await add(fleet, name, urgent(1));
    expect(fleet.stopping).to.have.length(2);
    await stopVictims(fleet);
    expect(fleet.running('urgent')).to.have.members(['east', 'west']);
  });

  it('evicts nobody under a nomination that ran out while there was no leader', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1)), west: gpuNodes(1) });
    for (const name of ['first', 'second']) await add(fleet, name, gpus(1));
    fleet.resign();
    createNominee(fleet, urgent(1), 'east', timestamp(fleet.clock.nowMs()));
    fleet.clock.advance('16m');
    fleet.finish(podOn(fleet, 'west'));
    fleet.elect();
    await fleet.settle();
    expect([fleet.stopping, fleet.running('urgent')]).to.deep.equal([[], ['west']]);
  });

  it('marks no victim under a nomination that is being withdrawn', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1)) });
    await add(fleet, 'low', gpus(1));
    fleet.create('urgent', urgent(1));
    fleet.markUnschedulable('urgent');
    await fleet.reconcile(1);
    const { abandoned, doomed } = fleet.scheduler.preemptions;
    const containers = [{ name: 'main', ...gpus(1).container }];
    const rival = { metadata: { namespace: 'own', name: 'rival' }, spec: { containers } };
    const stored = fleet.put(fleet.cache('east').pods, rival);
    fleet.clock.advance('1s');
    expect(abandoned.get('urgent')).to.include({ reason: 'NoLongerHelps' });

    fleet.remove(fleet.cache('east').pods, stored);
    fleet.clock.advance('1s');
    expect(doomed.get('low')).to.equal(undefined);
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal(['low']);
  });

  it('does not say that a preemption was in vain, when a victim that was spared ends by itself', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1)) });
    await add(fleet, 'low', gpus(1));
    fleet.create('urgent', urgent(1));
    fleet.markUnschedulable('urgent');
    await fleet.reconcile(1);
    const spec = { nodeName: 'east-0', containers: [{ name: 'main', ...gpus(1).container }] };
    fleet.put(fleet.cache('east').pods, { metadata: { namespace: 'own', name: 'taker' }, spec });
    fleet.clock.advance('1s');
    fleet.delete('low');
    fleet.clock.advance('1s');
    expect(fleet.scheduler.preemptions.abandoned.get('urgent')).to.include({ reason: 'NoLongerHelps' });
  });

  it('keeps a gang to the remote where it preempted, although its first member is replaced', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2)), west: gpuNodes(2) });
    for (const name of ['first', 'second']) await add(fleet, name, gpus(2));
    fleet.submit('gang', 2, { priority: 100 });
    await fleet.settle();
    fleet.delete('gang-0');
    fleet.finish(podOn(fleet, 'west'));
    await add(fleet, 'gang-new', memberOf('gang', 2, urgent(1)));
    await stopVictims(fleet);
    expect(fleet.running('gang')).to.deep.equal(['east', 'east']);
  });
});
