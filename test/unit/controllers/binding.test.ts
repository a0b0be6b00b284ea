import { expect } from 'chai';
import { bindingController } from '../../../src/controllers/binding/binder.ts';
import { gateController } from '../../../src/controllers/binding/gates.ts';
import { strandedPodController } from '../../../src/controllers/pods/stranded.ts';
import { aScheduler } from '../../support/clusters.ts';

describe('a pod that has been given room', () => {
  it('is not bound to a virtual node that has been cordoned since', async () => {
    const clusters = aScheduler({ east: [{}] }, { budget: { cpu: '1' } });
    clusters.create('pod');
    expect(clusters.reservedOn('pod')).to.equal('east');
    await gateController(clusters.parts).reconcile('pod');
    clusters.markUnschedulable('pod');
    const node = clusters.home.nodes.get('spillway-east');
    clusters.put(clusters.home.nodeRecords, { ...node, spec: { ...node.spec, unschedulable: true } });
    await bindingController(clusters.parts).reconcile('pod');
    expect(clusters.pod('pod').spec.nodeName).to.equal(undefined);
    clusters.put(clusters.home.nodeRecords, node);
    await bindingController(clusters.parts).reconcile('pod');
    expect(clusters.pod('pod').spec.nodeName).to.equal('spillway-east');
  });

  for (const [what, options, nodeName] of [
    [
      'is bound by the leader if its selector rules out the virtual node',
      { nodeSelector: { disk: 'ssd' } },
      'spillway-east',
    ],
    ['is otherwise left to that scheduler, which may be holding it back', {}, undefined],
  ] as const) {
    it(`and that another scheduler finds unschedulable ${what}`, async () => {
      const clusters = aScheduler({ east: [{ labels: { disk: 'ssd' } }] });
      clusters.create('pod', { schedulerName: 'volcano', ...options });
      expect(clusters.reservedOn('pod')).to.equal('east');
      await gateController(clusters.parts).reconcile('pod');
      await bindingController(clusters.parts).reconcile('pod');
      expect(clusters.pod('pod').spec.nodeName).to.equal(undefined);
      clusters.markUnschedulable('pod');
      await bindingController(clusters.parts).reconcile('pod');
      expect(clusters.pod('pod').spec.nodeName).to.equal(nodeName);
    });
  }

  it('fails if it was narrowed to a remote that is removed before its scheduler binds it', async () => {
    const clusters = aScheduler({ east: [{}] });
    clusters.create('pod', { schedulerName: 'volcano' });
    expect(clusters.reservedOn('pod')).to.equal('east');
    await gateController(clusters.parts).reconcile('pod');
    const stranded = strandedPodController(clusters.parts);
    await stranded.reconcile('pod');
    expect(clusters.pod('pod').status.phase).to.equal('Pending');
    clusters.remove(clusters.home.clusters, clusters.home.clusters.get('east'));
    await stranded.reconcile('pod');
    expect(clusters.pod('pod').status).to.include({ phase: 'Failed', reason: 'RemoteRemoved' });
  });
});
