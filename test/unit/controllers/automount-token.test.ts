import { expect } from 'chai';
import { waitingEventsController } from '../../../src/controllers/pods/waiting-events.ts';
import { aScheduler } from '../../support/clusters.ts';

describe('a pod that sets automountServiceAccountToken: true', () => {
  const asking = { automountServiceAccountToken: true };

  it('stays home, and says why if it waits', async () => {
    const clusters = aScheduler({ east: [{ cpu: '4' }] }, { podOffloadingStrategy: 'LocalAndRemote' });
    const pod = clusters.create('pod', asking);
    expect(pod.spec.tolerations).to.equal(undefined);
    clusters.markUnschedulable('pod');
    expect(clusters.reservedOn('pod')).to.equal(undefined);
    await waitingEventsController(clusters.parts).reconcile('pod');
    expect(clusters.events[0].message).to.match(/automountServiceAccountToken.*apiAccess/);
  });

  for (const policy of [
    { podOffloadingStrategy: 'Remote' },
    { podOffloadingStrategy: 'LocalAndRemote', apiAccess: 'Home' },
  ]) {
    it(`travels under ${JSON.stringify(policy)}`, () => {
      const clusters = aScheduler({ east: [{ cpu: '4' }] }, policy);
      clusters.create('pod', asking);
      expect(clusters.filter('pod').ranked).to.deep.equal(['east']);
    });
  }
});
