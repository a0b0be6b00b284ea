import { expect } from 'chai';
import { strandedPodController } from '../../../src/controllers/pods/stranded.ts';
import { bindingController } from '../../../src/scheduler/binder.ts';
import { gateController } from '../../../src/scheduler/gates.ts';
import { aScheduler } from '../../support/clusters.ts';

describe('a pod that has been given room', () => {
  it('is not bound to a virtual node that has been cordoned since', async () => {
    const lab = aScheduler({ east: [{}] }, { budget: { cpu: '1' } });
    lab.create('pod');
    expect(lab.reservedOn('pod')).to.equal('east');
    await gateController(lab.parts).reconcile('pod');
    lab.markUnschedulable('pod');
    const node = lab.home.nodes.get('spillway-east');
    lab.put(lab.home.nodeRecords, { ...node, spec: { ...node.spec, unschedulable: true } });
    await bindingController(lab.parts).reconcile('pod');
    expect(lab.pod('pod').spec.nodeName).to.equal(undefined);
    lab.put(lab.home.nodeRecords, node);
    await bindingController(lab.parts).reconcile('pod');
    expect(lab.pod('pod').spec.nodeName).to.equal('spillway-east');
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
    const lab = aScheduler({ east: [{}] });
    lab.create('pod', { schedulerName: 'volcano' });
    expect(lab.reservedOn('pod')).to.equal('east');
    await gateController(lab.parts).reconcile('pod');
    const stranded = strandedPodController(lab.parts);
    await stranded.reconcile('pod');
    expect(lab.pod('pod').status.phase).to.equal('Pending');
    lab.remove(lab.home.clusters, lab.home.clusters.get('east'));
    await stranded.reconcile('pod');
    expect(lab.pod('pod').status).to.include({ phase: 'Failed', reason: 'RemoteRemoved' });
  });
});
