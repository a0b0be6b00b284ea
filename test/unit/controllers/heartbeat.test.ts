import { expect } from 'chai';
import { heartbeatController } from '../../../src/controllers/remotes/heartbeat.ts';
import { Store } from '../../../src/kube/store.ts';
import { aRemoteCluster } from '../../support/builders.ts';

const REMOTE_MS = Date.parse('2027-01-01T12:00:00Z');

describe('the heartbeat', () => {
  for (const skewMs of [-3_600_000, 0, 600_000]) {
    it(`states the remote's time, although home's clock is ${skewMs / 60_000} minutes ahead`, async () => {
      const written = [];
      const request = async ({ body }) => {
        written.push(Date.parse(body.spec.renewTime));
        return { headers: { date: new Date(REMOTE_MS).toUTCString() }, text: async () => '' };
      };
      const connection = { health: new Store(), isDenied: () => false };
      const controller = heartbeatController({
        home: { id: 'home' },
        remote: { name: 'east', cluster: aRemoteCluster(), connection },
        remoteClient: () => ({ request }),
        clock: { nowMs: () => REMOTE_MS + skewMs },
        dismantled: new WeakSet(),
      });
      await controller.reconcile('east');
      expect(written.splice(0).at(-1)).to.equal(REMOTE_MS);
      await controller.reconcile('east');
      expect(written).to.deep.equal([REMOTE_MS]);
    });
  }
});
