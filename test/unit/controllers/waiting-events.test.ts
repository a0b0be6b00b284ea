import { expect } from 'chai';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { selecting } from '../../support/builders.ts';
import { aScheduler } from '../../support/clusters.ts';
import { equip, generateClaims, using } from '../../support/device-fleet.ts';
import { aClaimTemplate } from '../../support/resource-claims.ts';

describe('the event of a waiting pod', () => {
  it('is renewed 45 minutes after its creation under a long spillAfter, whenever the leader first looks', async () => {
    const clusters = aScheduler({ east: [{}] }, { podOffloadingStrategy: 'LocalAndRemote', spillAfter: '3h' });
    clusters.create('pod');
    clusters.markUnschedulable('pod');
    clusters.clock.advance('44m');
    expect(await waitingEventsController(clusters.parts).reconcile('pod')).to.be.within(1, 60_000);
    expect(clusters.events.map(({ reason }) => reason)).to.deep.equal(['WaitingToSpill']);
  });

  it('is due when a gated pod joins other waiting pods, because its claim has been made', () => {
    const clusters = equip(aScheduler({ east: [{}] }, { budget: { cpu: '1' } }), 'east', []);
    const claim = using(clusters, aClaimTemplate({ name: 'gpu' }));
    clusters.create('earlier', claim);
    clusters.isQuotaSpent = true;
    const pod = clusters.create('pod', claim);
    expect(clusters.whyWaiting('pod')).to.include('has not made its ResourceClaim');
    const due = [];
    for (const { source, keysOf } of waitingEventsController(clusters.parts).watches)
      source.changes.on((...change) => due.push(keysOf(...change)));
    generateClaims(clusters, [pod]);
    expect(clusters.whyWaiting('pod')).to.include('it has no devices');
    expect(due.flat()).to.include('pod');
  });

  it('is due again when one rule that bars a remote gives way to another', () => {
    const budget = { cpu: '1' };
    const clusters = aScheduler({ east: [{}] }, { budget, clusterSelector: selecting('region', 'none') });
    clusters.setRemote('east', [], { taints: [{ key: 'paid', effect: 'NoSchedule' }] });
    clusters.create('pod', { cpu: '1' });
    expect(clusters.whyWaiting('pod')).to.include('clusterSelector');
    const due = [];
    for (const { source, keysOf } of waitingEventsController(clusters.parts).watches)
      source.changes.on((...change) => due.push(keysOf(...change)));
    clusters.setPolicy({ budget });
    expect(clusters.whyWaiting('pod')).to.include('paid');
    expect(due.flat()).to.include('pod');
  });
});
