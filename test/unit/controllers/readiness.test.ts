import { expect } from 'chai';
import { whyUnready } from '../../../src/controllers/pods/readiness.ts';
import { aScheduler } from '../../support/clusters.ts';

describe('a running pod on an Isolated remote that a Service comes to select', () => {
  const damaged = { metadata: { annotations: { 'spillway.dev/original-scheduling': '{' } } };
  for (const [what, reason, options, edit] of [
    ['may run at home', 'ServiceUnreachable', {}, {}],
    ['is forced to a remote', 'ServiceUnreachable', { runtimeClassName: 'spillway' }, {}],
    ['selects its remote by label', 'ServiceUnreachable', { nodeSelector: { 'spillway.dev/cluster': 'east' } }, {}],
    ['has damaged originals', 'ServiceUnreachable', {}, damaged],
    ['is self-contained', undefined, { annotations: { 'spillway.dev/self-contained': 'true' } }, {}],
  ] as const) {
    it(`${reason ? 'reads not' : 'stays'} Ready if it ${what}`, () => {
      const clusters = aScheduler({ east: [{ cpu: '4' }] }, { podOffloadingStrategy: 'LocalAndRemote' });
      clusters.run('pod', { labels: { app: 'web' }, ...options });
      const service = { metadata: { namespace: 'team', name: 'web' }, spec: { selector: { app: 'web' } } };
      clusters.put(clusters.home.services, service);
      const unready = whyUnready(clusters.home, clusters.edit('pod', edit), clusters.home.clusters.get('east'));
      expect(unready?.reason).to.equal(reason);
    });
  }
});
