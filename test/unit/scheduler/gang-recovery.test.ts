import { expect } from 'chai';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { add } from './fleet-steps.ts';

const OF_JOB = { metadata: { ownerReferences: [{ kind: 'Job', name: 'job', uid: 'job', controller: true }] } };

describe('a gang that has lost members', () => {
  it('forms again without the members that its Job will never make again', async () => {
    const fleet = aFleet({ east: gpuNodes(4) });
    fleet.submit('gang', 3, OF_JOB);
    await fleet.settle();
    fleet.finish('gang-0');
    for (const name of ['gang-1', 'gang-2']) fleet.finish(name, 'Failed');
    await add(fleet, 'again-1', memberOf('gang', 3, { ...gpus(1), ...OF_JOB }));
    fleet.scheduler.retireMembers(fleet.scheduler.gangs.all()[0].key, { count: 1, jobUids: new Set(['job']) });
    await fleet.settle();
    expect(fleet.running('again')).to.deep.equal([]);
    await add(fleet, 'again-2', memberOf('gang', 3, { ...gpus(1), ...OF_JOB }));
    expect(fleet.running('again')).to.deep.equal(['east', 'east']);
  });

  it('waits for all its members when its Job has more work, however many pods have succeeded', async () => {
    const fleet = aFleet({ east: gpuNodes(4) });
    fleet.submit('gang', 4, OF_JOB);
    await fleet.settle();
    for (const name of ['gang-0', 'gang-1', 'gang-2']) fleet.finish(name);
    fleet.finish('gang-3', 'Failed');
    await add(fleet, 'again', memberOf('gang', 4, { ...gpus(1), ...OF_JOB }));
    expect(fleet.running('again')).to.deep.equal([]);
  });

  it('waits for a whole second wave after a whole first one has succeeded', async () => {
    const fleet = aFleet({ east: gpuNodes(4) });
    fleet.submit('gang', 2, OF_JOB);
    await fleet.settle();
    for (const name of ['gang-0', 'gang-1']) fleet.finish(name);
    await add(fleet, 'second', memberOf('gang', 2, { ...gpus(1), ...OF_JOB }));
    expect(fleet.running('second')).to.deep.equal([]);
  });

  it('gets the room for a replacement ahead of an older pod, under a new leader too', async () => {
    const fleet = aFleet({ east: gpuNodes(2) });
    fleet.submit('gang', 2);
    await fleet.settle();
    await add(fleet, 'other', gpus(1));
    fleet.resign();
    fleet.delete('gang-1');
    fleet.create('gang-new', memberOf('gang', 2, gpus(1)));
    fleet.elect();
    await fleet.settle();
    expect([fleet.running('gang-new'), fleet.running('other')]).to.deep.equal([['east'], []]);
  });

  it('is not withdrawn for a surplus member that timed out while it was whole', async () => {
    const fleet = aFleet({ east: gpuNodes(4) });
    fleet.submit('gang', 2, {}, 3);
    await fleet.settle();
    fleet.remove(fleet.cache('east').pods, fleet.copyOf('gang-2').pod);
    fleet.edit('gang-2', { status: { phase: 'Failed', reason: 'PendingTimeout' } });
    await fleet.settle();
    fleet.finish('gang-1', 'Failed');
    await fleet.settle();
    expect(fleet.reasonOn('gang-0').reason).to.equal('Placed');
  });

  it('tells a later member what stands in its way', async () => {
    const fleet = aFleet({ east: gpuNodes(8) }, { budget: { [GPU]: '2' } });
    fleet.submit('gang', 2);
    await fleet.settle();
    fleet.create('late', memberOf('gang', 2, gpus(3)));
    await fleet.settleAndExplain();
    expect(fleet.reasonOn('late').message).to.match(/later member .* budget/);
  });
});
