import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { expect } from 'chai';
import dns from 'dns-packet';

import { serveDns } from '../../src/tunnel/relay/dns-transport.ts';
import { eventually } from '../support/waiting.ts';
import { Rig } from './rig.ts';

const SUFFIX = '.svc.cluster.local';

describe("a relay's resolver", () => {
  let rig, relay, resolver, asked;

  /** The remote's own resolver has an answer for every name, so that one which should not get there shows. */
  async function serveUpstream() {
    const port = await serveDns(
      { host: '127.0.0.1', port: 0 },
      async (message) => {
        const { id, questions } = dns.decode(message);
        const [{ name }] = questions;
        asked.push(name);
        const answers = [{ type: 'A', name, data: '192.0.2.1' }];
        return dns.encode({
          type: 'response',
          id,
          questions,
          ...(name.startsWith('failing') ? { flags: 2 } : { answers }),
        });
      },
      () => true,
      rig.signal,
    );
    return { host: '127.0.0.1', port };
  }

  function resolverAt(localAddress) {
    const made = new Resolver({ tries: 1, timeout: 10_000 });
    made.setServers([`${relay.address}:${relay.resolverPort}`]);
    made.setLocalAddress(localAddress);
    return made;
  }
  const addressesOf = (name, from = resolver) => from.resolve4(name).catch(({ code }) => code);

  before(async () => {
    rig = await Rig.start();
    rig.offload('team', { services: [{ namespace: 'db', name: 'pg' }] });
    rig.addCopy('team', 'client', `${rig.network}.101`);
    rig.copyService('team', { service: rig.addService('team', 'web', [], 80) }, '10.96.0.5');
    rig.copyService('team', { service: rig.addService('db', 'pg', [], 80) }, '10.96.0.6');
    rig.addService('db', 'vault', [], 80);
    relay = await rig.addRelay('team', [await serveUpstream()]);
    resolver = resolverAt(`${rig.network}.101`);
  });
  beforeEach(() => (asked = []));
  after(() => rig.stop());

  it("gives an open Service's address on the remote, in any case of letters, and no IPv6 one", async () => {
    expect(await Promise.all([`web.team${SUFFIX}`, `PG.Db${SUFFIX}`].map((name) => addressesOf(name)))).to.deep.equal([
      ['10.96.0.5'],
      ['10.96.0.6'],
    ]);
    expect(await resolver.resolve6(`web.team${SUFFIX}`).catch(({ code }) => code)).to.equal('ENODATA');
    expect(await resolver.resolveSrv(`_web._tcp.pg.db${SUFFIX}`)).to.deep.include({
      name: `pg.db${SUFFIX}`,
      port: 80,
      priority: 0,
      weight: 1,
    });
    expect(asked).to.deep.equal([]);
  });

  it("does not let a Service that is not open resolve to the remote's namesake, and tells the pod", async () => {
    expect(await addressesOf(`vault.db${SUFFIX}`)).to.equal('ENOTFOUND');
    expect(asked).to.deep.equal([]);
    await eventually(() =>
      expect(rig.events.map(({ pod, reason }) => [pod, reason])).to.deep.equal([['client', 'ServiceNotOpen']]),
    );
  });

  it("passes other names to the remote's resolver, but none in the pod's own namespace", async () => {
    for (const name of ['example.test', `minio.storage${SUFFIX}`])
      expect(await addressesOf(name)).to.deep.equal(['192.0.2.1']);
    for (const name of ['absent.team', 'example.test.team', 'team'])
      expect(await addressesOf(name + SUFFIX)).to.equal('ENOTFOUND');
    expect(asked).to.deep.equal(['example.test', `minio.storage${SUFFIX}`]);
  });

  it("lets a search go on when the remote's resolver fails on one of its steps", async () => {
    expect([await addressesOf(`failing.test${SUFFIX}`), await addressesOf('failing.test')]).to.deep.equal([
      'ENOTFOUND',
      'ESERVFAIL',
    ]);
  });

  it('follows an ExternalName Service, to another Service or to the outside, and ends a loop', async () => {
    const aliases = { inner: `pg.db${SUFFIX}.`, outer: 'db.example.test', loop: `loop.team${SUFFIX}` };
    for (const [name, externalName] of Object.entries(aliases))
      rig.addService('team', name, [], 80, { type: 'ExternalName', externalName });
    expect(await addressesOf(`inner.team${SUFFIX}`)).to.deep.equal(['10.96.0.6']);
    expect(await addressesOf(`outer.team${SUFFIX}`)).to.deep.equal(['192.0.2.1']);
    expect(await resolver.resolveCname(`loop.team${SUFFIX}`)).to.deep.equal([`loop.team${SUFFIX}`]);
    expect(await addressesOf(`loop.team${SUFFIX}`)).to.not.include('192.0.2.1');
  });

  it("gives a headless Service's members at home an address each, and its copies their own, over TCP if they are many", async () => {
    const endpoints = [
      { addresses: ['10.1.0.1'], hostname: 'set-0' },
      { addresses: ['10.1.0.2'], hostname: 'set-1', conditions: { ready: false } },
    ];
    const service = rig.addService('team', 'set', endpoints, 80, { clusterIP: 'None', selector: { app: 'set' } });
    for (const index of [0, 1]) rig.copyService('team', { service, member: `set-${index}` }, `10.96.1.${index}`);
    for (let index = 2; index < 100; index++)
      rig.addCopy('team', `set-${index}`, `10.2.0.${index}`, {
        labels: { app: 'set' },
        hostname: `set-${index}`,
        subdomain: 'set',
      });
    await eventually(async () => expect(await addressesOf(`set.team${SUFFIX}`)).to.have.length(99));
    const members = await Promise.all([0, 1, 2].map((index) => addressesOf(`set-${index}.set.team${SUFFIX}`)));
    expect(members).to.deep.equal([['10.96.1.0'], 'ENOTFOUND', ['10.2.0.2']]);
  });

  it('answers a new copy once its address is reported, and tells a stranger of no Service', async () => {
    const [early, stranger] = [102, 103].map((last) =>
      addressesOf(`web.team${SUFFIX}`, resolverAt(`${rig.network}.${last}`)),
    );
    expect(await addressesOf('example.test', resolverAt(`${rig.network}.103`))).to.deep.equal(['192.0.2.1']);
    rig.addCopy('team', 'late', `${rig.network}.102`);
    expect([await early, await stranger]).to.deep.equal([['10.96.0.5'], 'ESERVFAIL']);
  });

  it('answers a copy whose address is slow to be reported', async () => {
    rig.addCopy('team', 'slow', undefined);
    expect(await addressesOf(`web.team${SUFFIX}`, resolverAt(`${rig.network}.104`))).to.deep.equal(['10.96.0.5']);
    rig.addCopy('team', 'slow', `${rig.network}.104`);
  });

  it("goes on answering copies while a stranger's questions wait", async () => {
    const stranger = resolverAt(`${rig.network}.105`);
    for (let burst = 0; burst < 30; burst++) {
      for (let count = 0; count < 50; count++) void addressesOf(`web.team${SUFFIX}`, stranger);
      expect(await addressesOf(`web.team${SUFFIX}`)).to.deep.equal(['10.96.0.5']);
    }
    stranger.cancel();
  });

  it('goes on after messages that are no queries, and with no carrier', async () => {
    const socket = createSocket('udp4');
    const junk = [
      Buffer.alloc(0),
      Buffer.of(1),
      Buffer.alloc(600, 0xc0),
      dns.encode({ type: 'query', id: 1 }),
      dns.encode({ type: 'response', id: 2, questions: [{ type: 'A', name: 'a' }] }),
    ];
    for (const message of junk)
      await new Promise((resolve) => socket.send(message, relay.resolverPort, relay.address, resolve));
    await once(socket.close(), 'close');
    rig.cutForwards();
    expect([await addressesOf(`web.team${SUFFIX}`), await addressesOf('example.test')]).to.deep.equal([
      ['10.96.0.5'],
      ['192.0.2.1'],
    ]);
  });
});
