import { expect } from 'chai';
import { REPLICA_HOST } from '../../../src/api/names.ts';
import { addLeaderRoutes, LeaderLink } from '../../../src/extender/forwarding.ts';
import { Verbs } from '../../../src/extender/verbs.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { HttpTransport } from '../../../src/kube/http-transport.ts';
import { createAuthority, issueCertificate } from '../../../src/serving/certificates.ts';
import { httpsServer, listen } from '../../../src/serving/listen.ts';
import { createApp } from '../../../src/serving/requests.ts';
import { Metrics } from '../../../src/telemetry/metrics.ts';
import { aScheduler, silent } from '../../support/clusters.ts';

describe('a replica that does not lead', () => {
  const life = new AbortController();
  let clusters, credential, leader, requests;

  before(async () => {
    const authority = await createAuthority('replicas');
    credential = { ca: authority.cert, token: 'shared' };
    const app = createApp(silent, (routes) =>
      addLeaderRoutes(routes, { scheduler: () => clusters.scheduler, credential: () => credential }),
    );
    const server = httpsServer(app, await issueCertificate(authority, { commonName: 'leader', hosts: [REPLICA_HOST] }));
    server.on('request', () => requests++);
    leader = {
      url: `https://127.0.0.1:${await listen('the leader', server, { host: '127.0.0.1', port: 0 }, life.signal)}`,
      renewal: '1',
    };
  });
  beforeEach(() => {
    clusters = aScheduler({ east: [{ cpu: '4' }], west: [{ cpu: '1' }] }, { podOffloadingStrategy: 'LocalAndRemote' });
    requests = 0;
  });
  after(() => life.abort());

  function aFollower(parts = {}) {
    const defaults = { scheduler: () => undefined, leader: () => leader, credential: () => credential };
    return new Verbs(
      clusters.home,
      new LeaderLink({
        ...defaults,
        clock: systemClock,
        connect: (access) => new HttpTransport(access),
        metrics: new Metrics(),
        log: silent,
        ...parts,
      }),
    );
  }
  const refusalsOf = async (follower, name, names = ['spillway-east']) =>
    Object.fromEntries(
      await follower.filter({ pod: clusters.pod(name) ?? clusters.create(name, { cpu: '4' }), names }),
    );

  it("gets the leader's answers, so that two followers cannot promise the same room", async () => {
    expect(await refusalsOf(aFollower(), 'first')).to.deep.equal({});
    expect((await refusalsOf(aFollower(), 'second'))['spillway-east']).to.include('less than 4 cpu');
  });

  it('scores the remote that another replica has had reserved the highest', async () => {
    const candidates = { pod: clusters.create('pod', { cpu: '1' }), names: ['spillway-west'] };
    await aFollower().filter(candidates);
    expect(await aFollower().prioritize({ ...candidates, names: ['spillway-east', 'spillway-west'] })).to.deep.equal([
      { Host: 'spillway-east', Score: 9 },
      { Host: 'spillway-west', Score: 10 },
    ]);
  });

  it('answers by itself for a pod that fits at home', async () => {
    expect(await refusalsOf(aFollower(), 'pod', ['home-1', 'spillway-east'])).to.have.keys('spillway-east');
    expect(requests).to.equal(0);
  });

  it("refuses the remotes with that reason while there is no leader, and still passes home's nodes", async () => {
    clusters.setPolicy({ podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' });
    const refusals = await refusalsOf(aFollower({ leader: () => undefined }), 'pod', ['home-1', 'spillway-east']);
    expect(refusals).to.have.keys('spillway-east');
    expect(refusals['spillway-east']).to.include('no leader');
  });

  it('gets nothing reserved with the wrong token, and tries again only after the Lease has been renewed', async () => {
    let [token, renewal] = ['stolen', '1'];
    const follower = aFollower({
      credential: () => ({ ...credential, token }),
      leader: () => ({ ...leader, renewal }),
    });
    expect((await refusalsOf(follower, 'pod'))['spillway-east']).to.include('no leader');
    token = credential.token;
    await refusalsOf(follower, 'pod');
    expect([requests, clusters.reservedOn('pod')]).to.deep.equal([1, undefined]);
    renewal = '2';
    expect(await refusalsOf(follower, 'pod')).to.deep.equal({});
  });

  it("sends nothing to a server that lacks a certificate of the replicas' authority", async () => {
    const { cert } = await createAuthority('other');
    const refusals = await refusalsOf(aFollower({ credential: () => ({ ...credential, ca: cert }) }), 'pod');
    expect(refusals['spillway-east']).to.include('no leader');
    expect(requests).to.equal(0);
  });
});
