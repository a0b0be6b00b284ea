import { expect } from 'chai';
import { pino } from 'pino';
import { KubeClient } from '../../src/kube/client.ts';
import { Election } from '../../src/kube/election.ts';
import { Leases } from '../../src/kube/kinds.ts';
import { whenAborted } from '../../src/kube/pause.ts';
import { concurrently } from '../support/concurrently.ts';
import { startRelay } from '../support/relay.ts';
import { eventually } from '../support/waiting.ts';
import { aNamespace, useCluster } from './cluster.ts';

const TIMING = { leaseMs: 3000, renewMs: 200, retryMs: 100 };
/** No test lasts as long, so whoever leads did not wait for expiry. */
const LONG = { ...TIMING, leaseMs: 600_000 };

describe('election', () => {
  const home = useCluster();
  const candidates = [];
  after(() => Promise.all(candidates.map((candidate) => candidate.stop())));

  async function aRace(timing = TIMING) {
    const lease = { namespace: await aNamespace(home.client), name: 'leader' };
    const terms = [];
    function enter(identity, client = home.client) {
      const stop = new AbortController();
      const lead = async (signal) => {
        terms.push(`${identity} begins`);
        await whenAborted(signal);
        terms.push(`${identity} ends`);
      };
      const done = new Election({ client, lease, identity, timing, log: pino({ enabled: false }) }).run(
        lead,
        stop.signal,
      );
      candidates.push({ identity, stop: () => (stop.abort(), done) });
      return candidates.at(-1);
    }
    const expectTerms = (...expected) => eventually(() => expect(terms).to.deep.equal(expected));
    return { lease, terms, enter, expectTerms };
  }

  concurrently({
    'elects one of three, and keeps it past the length of its Lease': async () => {
      const { lease, terms, enter } = await aRace();
      for (const identity of ['a', 'b', 'c']) enter(identity);
      await eventually(async () => {
        const { renewTime, acquireTime } = (await home.client.get(Leases, lease))?.spec ?? expect.fail('no Lease');
        expect(Date.parse(renewTime) - Date.parse(acquireTime)).to.be.above(TIMING.leaseMs + 500);
      });
      expect(terms).to.have.length(1);
    },

    'hands over at once when the leader stops': async () => {
      const { enter, expectTerms } = await aRace(LONG);
      const first = enter('a');
      await expectTerms('a begins');
      enter('b');
      await first.stop();
      await expectTerms('a begins', 'a ends', 'b begins');
    },

    'ends the term of a leader that is cut off before the next begins': async () => {
      const { enter, expectTerms } = await aRace();
      const relay = await startRelay(home.access);
      const first = enter('a', new KubeClient(relay.access));
      await expectTerms('a begins');
      enter('b');
      relay.cut();
      await expectTerms('a begins', 'a ends', 'b begins').finally(() => relay.close());
      await first.stop();
    },

    'steps down when the Lease names another': async () => {
      const { lease, enter, expectTerms } = await aRace(LONG);
      enter('a');
      await expectTerms('a begins');
      await home.client.patch(Leases, lease, { spec: { holderIdentity: 'b' } });
      await expectTerms('a begins', 'a ends');
    },

    'lets a restarted process take up its own Lease': async () => {
      const { lease, enter, expectTerms } = await aRace(LONG);
      await home.client.create(Leases, { metadata: lease, spec: { holderIdentity: 'a', leaseDurationSeconds: 600 } });
      enter('b');
      enter('a');
      await expectTerms('a begins');
    },
  });
});
