import { expect } from 'chai';
import { censusOf } from '../../../src/controllers/disruption-budgets/census.ts';
import { newNode } from '../../../src/controllers/nodes/shape.ts';
import { aPod, aRemoteCluster } from '../../support/builders.ts';
import { Clusters } from '../../support/clusters.ts';
import { NOW } from '../../support/objects.ts';

describe("the order in which home's pods, nodes and RemoteClusters are listed", () => {
  const labels = { app: 'web' };
  const budget = { metadata: { namespace: 'team', name: 'web' }, spec: { selector: { matchLabels: labels } } };
  const aReadyPod = (name, nodeName) => ({
    ...aPod({ name, namespace: 'team', labels, nodeName, metadata: { uid: name } }),
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const cluster = aRemoteCluster();
  const lists = {
    p(clusters) {
      clusters.put(clusters.home.podRecords, aReadyPod('offloaded', 'spillway-east'));
      clusters.put(clusters.home.podRecords, aReadyPod('local', 'spillway-worker'));
    },
    n(clusters) {
      clusters.put(clusters.home.nodeRecords, newNode({ cluster, version: 'v1', now: NOW }));
      clusters.addNode('home', 'spillway-worker');
    },
    r: (clusters) => clusters.put(clusters.home.clusters, cluster),
  };

  for (const order of ['pnr', 'prn', 'npr', 'nrp', 'rpn', 'rnp']) {
    it(`makes no difference to a mirrored budget: ${order}`, () => {
      const clusters = new Clusters();
      for (const kind of order) lists[kind](clusters);
      const census = censusOf(clusters.home, clusters.remotes.get('east'), budget, [clusters.pod('offloaded')]);
      expect(census.healthyOutside).to.equal(1);
    });
  }
});
