import { expect } from 'chai';
import { isLastEndpoint } from '../../../src/controllers/pods/last-endpoints.ts';
import { aRemoteCluster } from '../../support/builders.ts';
import { Clusters } from '../../support/clusters.ts';
import { aPod } from '../../support/objects.ts';

function isLastBeside(others, { network = 'Routed', app = 'web', service = 'web' } = {}) {
  const clusters = new Clusters();
  const { home } = clusters;
  for (const [name, reason] of Object.entries({ east: 'Unreachable', north: 'Unreachable', west: 'Connected' }))
    clusters.put(home.clusters, {
      ...aRemoteCluster({ name, network }),
      status: { conditions: [{ type: 'Ready', reason }] },
    });
  const metadata = { namespace: 'team', name: 'web' };
  clusters.put(home.services, { metadata, spec: { selector: { app: 'web' } } });
  clusters.put(home.endpointSlices, {
    metadata: { ...metadata, labels: { 'kubernetes.io/service-name': service } },
    endpoints: [on('spillway-east'), ...others],
  });
  const pod = aPod({ metadata: { namespace: 'team', labels: { app } }, status: { podIP: '10.0.0.1' } });
  return isLastEndpoint(home, pod, home.clusters.get('east'));
}

const on = (nodeName, conditions = { ready: true }) => ({ nodeName, conditions });

describe("a Service's last ready endpoints", () => {
  for (const [name, others, isLast, options] of [
    ['has only neighbours on its own remote', [on('spillway-east')], true],
    ['has a peer on another unreachable remote', [on('spillway-north')], true],
    ['has a peer that is not ready', [on('home-1', { ready: false })], true],
    ['has a peer that is only published as ready', [on('home-1', { ready: true, serving: false })], true],
    ["has only another Service's endpoints beside it", [on('home-1')], true, { service: 'other' }],
    ['has a ready peer at home', [on('home-1')], false],
    ['has a ready peer on a remote that answers', [on('spillway-west')], false],
    ['no Service selects', [], false, { app: 'batch' }],
    ['is on an Isolated network', [], false, { network: 'Isolated' }],
  ] as const) {
    it(`${isLast ? 'include' : 'do not include'} a pod that ${name}`, () =>
      expect(isLastBeside(others, options)).to.equal(isLast));
  }
});
