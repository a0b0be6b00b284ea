import { expect } from 'chai';
import { keptHomeController } from '../../../src/controllers/pods/kept-home.ts';
import { aScheduler } from '../../support/clusters.ts';

describe('a pod that sets automountServiceAccountToken: true', () => {
  const asking = { automountServiceAccountToken: true };

  it('stays home, and says why if it waits', async () => {
    const clusters = aScheduler({ east: [{ cpu: '4' }] }, { podOffloadingStrategy: 'LocalAndRemote' });
    const pod = clusters.create('pod', asking);
    expect(pod.spec.tolerations).to.equal(undefined);
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }];
    clusters.put(clusters.home.podRecords, { ...pod, status: { conditions } });
    await keptHomeController(clusters.home, clusters.parts.events).reconcile('team/pod');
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
