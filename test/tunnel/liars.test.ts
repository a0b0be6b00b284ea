import { once } from 'node:events';
import http2 from 'node:http2';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { CALLER_HEADER } from '../../src/api/tunnel.ts';
import { eventually } from '../support/waiting.ts';
import { Rig, traffic } from './rig.ts';

const MIB = 2 ** 20;
const [DATA, HEADERS, SETTINGS, PING] = [0, 1, 4, 6];
const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';

function frame(type, flags, stream, payload = Buffer.alloc(0)) {
  const header = Buffer.of(0, 0, 0, type, flags, 0, 0, 0, 0);
  header.writeUIntBE(payload.length, 0, 3);
  header.writeUInt32BE(stream, 5);
  return Buffer.concat([header, payload]);
}

const literals = (headers) =>
  Buffer.concat(
    Object.entries(headers).flatMap((pair) => [
      Buffer.of(0),
      ...pair.flatMap((text) => [Buffer.of(text.length), Buffer.from(text)]),
    ]),
  );

describe('a relay that lies', function () {
  this.timeout(120_000);
  let rig, own, reached, webPort;

  beforeEach(async () => {
    rig = await Rig.start();
    own = `${rig.network}.101`;
    reached = [];
    webPort = 0;
    // Every server has the same port, and notes that it was reached.
    for (const [index, name] of ['web', 'pg', 'vault', 'guarded', 'other-copy'].entries()) {
      const server = createServer((socket) => reached.push(name) && socket.on('error', () => {}).write(name));
      webPort = await rig.listen(server, `${rig.network}.${110 + index}`, webPort);
    }
    for (const name of ['db', 'other']) rig.offload(name);
    rig.offload('team', {
      services: [
        { namespace: 'db', name: 'pg' },
        { namespace: 'db', name: 'guarded' },
      ],
    });
    rig.addCopy('team', 'own', own);
    for (const [index, key] of ['team/web', 'db/pg', 'db/vault', 'db/guarded'].entries()) {
      const [namespace, name] = key.split('/');
      rig.addHomePod(namespace, name, `${rig.network}.${110 + index}`);
      rig.addService(namespace, name, [`${rig.network}.${110 + index}`], webPort);
    }
    const [port] = rig.addCopy('other', 'other-copy', `${rig.network}.114`, { ports: [webPort] });
    const endpoint = { addresses: [rig.gatewayAddress], targetRef: { kind: 'Pod', name: 'other-copy' } };
    rig.addService('other', 'web', [endpoint], port, {
      sliceLabels: { 'endpointslice.kubernetes.io/managed-by': 'spillway.dev' },
    });
    rig.put(rig.home.networkPolicies, {
      metadata: { namespace: 'db', name: 'guard' },
      spec: {
        podSelector: { matchLabels: { app: 'guarded' } },
        ingress: [{ from: [{ namespaceSelector: { matchLabels: { name: 'other' } } }] }],
      },
    });
    await rig.addRelay('other');
  });
  afterEach(() => rig.stop());

  /** Takes the place of the namespace's relay, and resolves with the socket over which it may call home. */
  async function impersonate() {
    const tables = [];
    const toRemote = http2.createServer().on('stream', (stream) => {
      stream
        .on('error', () => {})
        .on('data', (chunk) => tables.push(chunk))
        .on('end', () => stream.respond({ ':status': 204 }, { endStream: true }));
    });
    const toHome = createServer();
    rig.link('team', [await rig.listen(toRemote, '127.0.0.1'), await rig.listen(toHome, '127.0.0.1')]);
    const [socket] = await once(toHome, 'connection');
    return { socket: socket.on('error', () => {}), tables };
  }

  async function aCaller() {
    const { socket, tables } = await impersonate();
    const session = http2.connect('http://tunnel', { createConnection: () => socket }).on('error', () => {});
    async function call(authority, caller = own) {
      const stream = session.request({ ':method': 'CONNECT', ':authority': authority, [CALLER_HEADER]: caller });
      const [{ ':status': status }] = await once(stream, 'response').catch(() => [{}]);
      return status === 200
        ? String(
            await once(
              stream.on('error', () => {}),
              'data',
            ),
          )
        : 'refused';
    }
    return { call, tables, session };
  }

  it('reaches what its policy opens, and nothing else by any name, address or caller', async () => {
    const { call, tables } = await aCaller();
    expect([await call('web.team:80'), await call('pg.db:80')]).to.deep.equal(['web', 'pg']);
    const attempts = [
      ['vault.db:80'],
      ['guarded.db:80'],
      ['web.other:80'],
      ['kubernetes.default:443'],
      [`pg.db:${webPort}`],
      [`${rig.network}.112:${webPort}`],
      [`${rig.network}.112`.replaceAll('.', '-') + `.pg.db:${webPort}`],
      ['vault.db.pg.db:80'],
      ['PG.DB:80'],
      // The other namespace's copy may call these.
      ['guarded.db:80', `${rig.network}.114`],
      ['web.other:80', `${rig.network}.114`],
      ['pg.db:80', `${rig.network}.110`],
      ['pg.db:80', 'undefined'],
    ];
    expect(await Promise.all(attempts.map((each) => call(...each)))).to.deep.equal(attempts.map(() => 'refused'));
    expect(reached).to.deep.equal(['web', 'pg']);
    expect(Buffer.concat(tables).toString()).to.not.match(/vault|other/);
  });

  it("gains nothing by a copy that its remote has forged, in the name of another namespace's pod", async () => {
    const { call } = await aCaller();
    const forged = { namespace: 'team-there', labels: { 'spillway.dev/home': 'home', 'spillway.dev/cluster': 'east' } };
    const annotations = { 'spillway.dev/home-namespace': 'other', 'spillway.dev/home-uid': 'other-copy' };
    rig.put(rig.view.copies, {
      metadata: { ...forged, name: 'other-copy', annotations },
      spec: {},
      status: { podIPs: [{ ip: '10.0.0.9' }] },
    });
    expect(await call('guarded.db:80', '10.0.0.9')).to.equal('refused');
  });

  it("reaches another namespace's copy once that Service is open, and loses it when the Service is closed again", async () => {
    const { call } = await aCaller();
    rig.offload('team', { services: [{ namespace: 'other' }] });
    expect(await call('web.other:80')).to.equal('other-copy');
    rig.offload('team');
    expect(await call('web.other:80')).to.equal('refused');
  });

  it("keeps, once its policy is deleted, only what the RemoteCluster's status says was open", async () => {
    const { call } = await aCaller();
    const opened = [{ namespace: 'team', services: [{ namespace: 'db', name: 'vault' }] }];
    rig.remote.cluster = { ...rig.remote.cluster, status: { tunnel: { opened } } };
    expect(await call('vault.db:80')).to.equal('refused');
    rig.home.policies.receive({ type: 'DELETED', object: rig.home.policyOf('team') });
    expect([await call('vault.db:80'), await call('pg.db:80')]).to.deep.equal(['vault', 'refused']);
  });

  it("does not get around a NetworkPolicy by an endpoint of its tenant's that names the guarded pod", async () => {
    const { call } = await aCaller();
    rig.addService(
      'team',
      'trick',
      [{ addresses: [`${rig.network}.113`], targetRef: { kind: 'Pod', name: 'web' } }],
      webPort,
    );
    expect(await call('trick.team:80')).to.equal('refused');
  });

  it("does not reach a closed Service by an endpoint of its tenant's that holds that Service's address", async () => {
    const { call } = await aCaller();
    const address = `${rig.network}.112`;
    rig.addService('team', 'trick', [address], webPort);
    expect(await call('trick.team:80')).to.equal('vault');
    for (const spec of [{ clusterIP: address }, { externalIPs: [address] }]) {
      rig.addService('db', 'closed', [], webPort, spec);
      expect(await call('trick.team:80')).to.equal('refused');
    }
  });

  it('causes one event a second at most, whatever it looks up', async () => {
    const { session } = await aCaller();
    const lookUp = async (path) =>
      (await once(session.request({ ':path': path, [CALLER_HEADER]: own }).resume(), 'response'))[0][':status'];
    const paths = ['/services/vault.db', '/services/web.other', '/services/pg.db', '/services/absent.db', '/table'];
    expect(await Promise.all(paths.map(lookUp))).to.deep.equal([403, 403, 200, 404, 404]);
    await eventually(() => expect(rig.events).to.have.length(1));
    expect(rig.events[0].message).to.include('spillway offload team --service db/vault');
  });

  describe("cannot exhaust the gateway's memory", () => {
    /** Sends what the generator yields until the gateway hangs up, and resolves with the most that it held meanwhile. */
    async function flood(frames, { reads = true } = {}) {
      rig.addService(
        'team',
        'deaf',
        [`${rig.network}.120`],
        await rig.listen(createServer({ pauseOnConnect: true }), `${rig.network}.120`),
      );
      const { socket } = await impersonate();
      if (reads) socket.resume();
      let [most, sent] = [0, 0];
      socket.write(Buffer.concat([Buffer.from(PREFACE), frame(SETTINGS, 0, 0), frame(SETTINGS, 1, 0)]));
      for (const chunk of frames) {
        if (await new Promise((resolve) => socket.write(chunk, (error) => setImmediate(resolve, error)))) break;
        most = Math.max(most, rig.pool.bytes);
        expect((sent += chunk.length), 'the bytes that the gateway has taken').to.be.below(2000 * MIB);
      }
      await eventually(() => expect(rig.pool.bytes).to.equal(0));
      const bystander = await rig.tunnels.get('other').pickCarrier().call(`${rig.network}.114:${webPort}`);
      expect(String(await once(bystander.duplex.resume(), 'data'))).to.equal('other-copy');
      return most;
    }
    const opening = (stream) =>
      frame(HEADERS, 4, stream, literals({ ':method': 'CONNECT', ':authority': 'deaf.team:80', [CALLER_HEADER]: own }));

    /** It fills each stream's first window, and never acknowledges a narrower one. */
    function* ignoringSettings(bytesInFrame, frames, streams = Infinity) {
      for (let stream = 1; stream < 2 * streams; stream += 2) {
        yield opening(stream);
        const burst = Buffer.concat(Array(64).fill(frame(DATA, 0, stream, Buffer.alloc(bytesInFrame))));
        for (let count = 0; count < frames; count += 64) yield burst;
      }
    }

    it('by ignoring the narrowing of its windows', async () => {
      expect(await flood(ignoringSettings(16_384, 256))).to.be.within(128 * MIB, 193 * MIB);
    });

    it('by frames of one byte, on streams that wait for their caller to be known', async () => {
      own = '10.0.0.9';
      // Kept one by one, these million frames would take over 500 MiB.
      expect(await flood(ignoringSettings(1, 65_536, 16))).to.be.within(1, 32 * MIB);
    });

    it('by asking without reading', async () => {
      const pings = Buffer.concat(Array(4096).fill(frame(PING, 0, 0, Buffer.alloc(8))));
      function* endless() {
        for (;;) yield pings;
      }
      expect(await flood(endless(), { reads: false })).to.be.below(33 * MIB);
    });

    it('by saying GOAWAY and keeping its carrier', async () => {
      const { session, call } = await aCaller();
      expect(await call('web.team:80')).to.equal('web');
      const [carrier] = await eventually(
        () => rig.tunnels.get('team').carriers.length > 0 && rig.tunnels.get('team').carriers,
      );
      session.goaway();
      await eventually(() => expect(carrier.failure?.message).to.equal('the relay has closed it'));
    });

    it('by opening streams without end', async () => {
      own = '10.0.0.9';
      let mostCalls = 0;
      await flood(
        (function* () {
          for (let stream = 1; stream < 100_000; stream += 200) {
            mostCalls = Math.max(mostCalls, rig.calls.count);
            yield Buffer.concat(Array.from({ length: 100 }, (_, index) => opening(stream + 2 * index)));
          }
        })(),
      );
      expect(mostCalls).to.be.within(1000, 4096);
    });
  });

  it('is not believed by an honest relay either, which dials only its copies and serves only those', async () => {
    const service = rig.home.services.get('team/web');
    const port = rig.copyService('team', { service });
    const { link, address } = await rig.addRelay('team');
    const stranger = traffic
      .open({ host: address, port, localAddress: `${rig.network}.114` }, {})
      .catch(() => 'refused');
    const outward = link.carrier.call(`${rig.network}.114:${webPort}`).duplex;
    expect((await once(outward, 'response'))[0][':status']).to.equal(403);
    expect(await stranger).to.equal('refused');
    expect(reached).to.deep.equal([]);
  });
});
