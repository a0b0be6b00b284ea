import { expect } from 'chai';
import { NOMINATED_CONDITION } from '../../../src/api/names.ts';
import { conditionOf, timestamp } from '../../../src/api/objects.ts';
import { WITHDRAWN } from '../../../src/translation/gang.ts';
import { nominatedStatus, unnominatedStatus } from '../../../src/translation/preemption.ts';
import { aFleet, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { ownedBy } from '../../support/objects.ts';
import { add, beginDeleting, on, preempting, stopVictims, urgent } from './fleet-steps.ts';

const nominationOn = (fleet, name) => conditionOf(fleet.pod(name), NOMINATED_CONDITION);
const addMember = (fleet) => fleet.create('gang-new', memberOf('gang', 2, urgent(1)));

/** No cycle sees the gang without the member. */
function replaceAtOnce(fleet, name) {
  const replacement = fleet.admit('gang-new', memberOf('gang', 2, urgent(1)));
  fleet.delete(name);
  fleet.store(replacement);
}

/** The gang has evicted `lowest` from east, which is still stopping. It could evict `low` from west too. */
async function aGangThatHasEvicted(options = {}) {
  const fleet = aFleet({ east: preempting(gpuNodes(2)), west: preempting(gpuNodes(2)) });
  await add(fleet, 'lowest', { ...gpus(2), ...on('east-0') });
  await add(fleet, 'low', { ...gpus(2), priority: 5 });
  fleet.submit('gang', 2, { priority: 100, ...options });
  await fleet.settle();
  expect(fleet.stopping).to.deep.equal(['lowest']);
  return fleet;
}

/** Only the gang's first member records the nomination so far, so its victim `low` has not been touched. */
async function aGangThatIsBeingRecorded() {
  const fleet = aFleet({ east: preempting(gpuNodes(2)) });
  await add(fleet, 'low', gpus(2));
  fleet.submit('gang', 2, { priority: 100 });
  await fleet.reconcile(1);
  expect([nominationOn(fleet, 'gang-0')?.status, nominationOn(fleet, 'gang-1')]).to.deep.equal(['True', undefined]);
  return fleet;
}

describe('a gang gets no second round of evictions', () => {
  const loseRecorder = (fleet) => fleet.delete('gang-0');
  const settle = (fleet) => fleet.settle();
  const elect = (fleet) => fleet.elect();
  const EVENTS = {
    'is replaced': [loseRecorder, settle, addMember],
    'is replaced under a new leader': [loseRecorder, settle, elect, settle, addMember],
    'is lost between two leaders': [(fleet) => fleet.resign(), loseRecorder, elect, settle, addMember],
    'is replaced at once, and the leader then changes': [(fleet) => replaceAtOnce(fleet, 'gang-0'), settle, elect],
  };
  for (const [what, events] of Object.entries(EVENTS)) {
    it(`when the member that recorded its victims ${what}`, async () => {
      const fleet = await aGangThatHasEvicted();
      for (const event of events) await event(fleet);
      await fleet.settle();
      fleet.remove(fleet.cache('east').nodes, { metadata: { name: 'east-0' } });
      await stopVictims(fleet);
      await fleet.settleAndExplain();
      await fleet.settleAndExplain();
      expect(fleet.stopping).to.deep.equal([]);
      expect(nominationOn(fleet, 'gang-1')).to.include({ reason: 'PreemptedInVain' });
    });
  }

  for (const [whose, metadata, victims] of [
    ["its Job's next pods may not preempt", ownedBy('Job'), []],
    ['pods that a user creates again may preempt', undefined, ['low']],
  ] as const) {
    it(`when it is withdrawn before it has started: ${whose}`, async () => {
      const fleet = await aGangThatHasEvicted({ metadata });
      fleet.delete('lowest');
      while (await fleet.reconcile());
      fleet.scheduler.withdrawGang(fleet.scheduler.gangs.of('gang-0').key, { reason: WITHDRAWN, message: 'too late' });
      fleet.remove(fleet.cache('east').nodes, { metadata: { name: 'east-0' } });
      while (await fleet.reconcile());
      for (const name of ['gang-0', 'gang-1']) fleet.edit(name, { status: { phase: 'Failed' } });

      for (const name of ['gang-2', 'gang-3']) fleet.create(name, memberOf('gang', 2, urgent(1, { metadata })));
      await fleet.settleAndExplain();
      expect(fleet.stopping).to.deep.equal(victims);
      expect(fleet.reasonOn('gang-2').message).to.contain(victims.length > 0 ? 'have been preempted' : 'in vain');

      for (const name of ['gang-0', 'gang-1']) fleet.delete(name);
      await fleet.settle();
      expect(fleet.stopping, 'once the failed members have been deleted').to.deep.equal(['low']);
    });
  }

  it('when a more urgent pod has taken the room while it lacked a member', async () => {
    const fleet = await aGangThatHasEvicted();
    fleet.delete('gang-0');
    await stopVictims(fleet);
    await add(fleet, 'taker', { ...gpus(2), priority: 200, ...on('east-0') });

    addMember(fleet);
    await fleet.settleAndExplain();
    await fleet.settleAndExplain();
    expect(fleet.stopping).to.deep.equal([]);
    expect(nominationOn(fleet, 'gang-1')).to.include({ reason: 'PreemptedInVain' });
  });
});

describe('a gang that loses a member before any victim is touched', () => {
  for (const hasNewLeader of [false, true]) {
    it(`may preempt anew${hasNewLeader ? ' under a new leader' : ''}`, async () => {
      const fleet = await aGangThatIsBeingRecorded();
      fleet.delete('gang-1');
      if (hasNewLeader) fleet.elect();
      await fleet.settle();
      fleet.clock.advance('2m');
      await fleet.settle();
      expect(fleet.stopping).to.deep.equal([]);
      addMember(fleet);
      await fleet.settle();
      expect(fleet.stopping).to.deep.equal(['low']);
    });

    it(`evicts nobody for a replacement that the remote refuses${hasNewLeader ? ', under a new leader' : ''}`, async () => {
      const fleet = await aGangThatIsBeingRecorded();
      fleet.refuses = ({ metadata }) => metadata.name === 'gang-new';
      replaceAtOnce(fleet, 'gang-1');
      if (hasNewLeader) fleet.elect();
      await fleet.settleAndExplain();
      expect(fleet.stopping).to.deep.equal([]);
      expect(fleet.reasonOn('gang-new').message).to.contain('a webhook denies it');
    });
  }
});

describe('a gang that loses the member with its victims while the next is being nominated', () => {
  it('still preempts them once it is whole', async () => {
    const fleet = await aGangThatIsBeingRecorded();
    fleet.delete('gang-0');
    fleet.clock.advance('1s');
    const now = timestamp(fleet.clock.nowMs());
    fleet.edit('gang-1', { status: nominatedStatus(fleet.pod('gang-1'), 'east', now, 'east-0', 'onAnotherMember') });
    addMember(fleet);
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal(['low']);
  });
});

describe('a gang whose nomination is half withdrawn when the leader changes', () => {
  it('may preempt anew, since no victim has been touched', async () => {
    const fleet = await aGangThatIsBeingRecorded();
    fleet.resign();
    const now = timestamp(fleet.clock.nowMs());
    fleet.edit('gang-1', { status: nominatedStatus(fleet.pod('gang-1'), 'east', now, 'east-0', 'onAnotherMember') });
    fleet.edit('gang-0', {
      status: unnominatedStatus(fleet.pod('gang-0'), { reason: 'NoLongerHelps', message: '' }, now),
    });
    fleet.elect();
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal(['low']);
  });
});

describe('a later member of a gang that once preempted', () => {
  it('is not held to the round of evictions that the gang had', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2, 1)) });
    await add(fleet, 'lowest', { ...gpus(2), ...on('east-0') });
    await add(fleet, 'stuck', { ...gpus(1), priority: 5 });
    fleet.submit('gang', 2, { priority: 100 });
    await fleet.settle();
    await stopVictims(fleet);
    expect(fleet.running('gang')).to.have.length(2);

    beginDeleting(fleet, 'stuck');
    addMember(fleet);
    await fleet.settle();
    expect(nominationOn(fleet, 'gang-new')).to.include({ status: 'True' });
    fleet.clock.advance('16m');
    await fleet.settle();
    expect(nominationOn(fleet, 'gang-new')).to.include({ reason: 'TimedOut' });
  });
});
