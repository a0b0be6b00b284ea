import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { MOST_CONNECTIONS } from '../../src/api/tunnel.ts';
import { eventually } from '../support/waiting.ts';
import { aRigWithServers, traffic } from './rig.ts';

const MIB = 2 ** 20;
const SEEDS = (process.env.TUNNEL_SEEDS ?? '1').split(',').map(Number);

describe("the tunnel's bytes", function () {
  this.timeout(120_000);
  let rig;
  beforeEach(async () => (rig = await aRigWithServers()));
  afterEach(() => rig.stop());

  const buffered = () => rig.pool.bytes + rig.relay.buffers.bytes;
  const expectNothingLeft = () =>
    eventually(() => expect([rig.calls.count, rig.relay.connections, buffered()]).to.deep.equal([0, 0, 0]));
  async function expectEcho(socket) {
    socket.write('ping');
    expect(String(await once(socket.resume(), 'data'))).to.equal('ping');
  }

  for (const way of ['to home', 'to a copy']) {
    for (const seed of SEEDS) {
      it(`${way} arrive whole, or are reset, on 1,000 connections at once (seed ${seed})`, async () => {
        const { faults, modes } = await traffic.run(rig.ways[way], { seed, count: 1000 });
        expect(faults).to.deep.equal([]);
        expect(Object.values(modes).filter((count) => count > 100)).to.have.length(5);
        await expectNothingLeft();
      });
    }

    it(`${way} take bounded memory behind 300 stalled readers, and go on flowing beside them`, async () => {
      const stalled = [];
      for (let index = 0; index < 300; index++) stalled.push(await traffic.open(rig.ways[way], { mode: 'flood' }));
      const rates = Object.values(rig.remote.rates);
      const bystander = await traffic.open(rig.ways[way], { mode: 'echo' });
      // The floods have filled all that they can once a round trip passes with no other byte.
      await eventually(
        async () => {
          const before = rates[0].bytes + rates[1].bytes;
          await expectEcho(bystander);
          expect(rates[0].bytes + rates[1].bytes - before).to.equal(8);
        },
        { timeoutMs: 90_000 },
      );
      // With windows that stayed wide, it would be 1,200 MiB.
      expect(buffered()).to.be.within(8 * MIB, 96 * MIB);
      const download = await traffic.open(rig.ways[way], { mode: 'flood', down: 8 * MIB });
      expect(await traffic.receive(download.end(), 0, 8 * MIB)).to.equal('whole');
      for (const socket of [...stalled, bystander]) socket.resetAndDestroy();
      await expectNothingLeft();
    });

    it(`${way} are reset when their carrier is cut, and new connections work again`, async () => {
      const [idle, busy] = [
        await traffic.open(rig.ways[way], { mode: 'echo' }),
        await traffic.open(rig.ways[way], { mode: 'flood' }),
      ];
      const outcomes = Promise.all([traffic.receive(idle, 0, 0), traffic.receive(busy, 0, Infinity)]);
      rig.cutForwards();
      expect(await outcomes).to.deep.equal(['reset', 'reset']);
      await expectNothingLeft();
      await expectEcho(await traffic.open(rig.ways[way], { mode: 'echo' }));
    });

    it(`${way} arrive whole under a rate limit`, async () => {
      rig.bytesPerSecond = 40 * MIB;
      expect((await traffic.run(rig.ways[way], { seed: 2, count: 60, stallMs: 100 })).faults).to.deep.equal([]);
      await expectNothingLeft();
    });
  }

  it("flow while a stranger of the remote's holds more connections than a namespace may have", async () => {
    const way = rig.ways['to home'];
    rig.addCopy('team', 'slow', undefined);
    const held = [];
    while (held.length < MOST_CONNECTIONS + 50) {
      held.push(connect({ ...way, localAddress: `${rig.network}.200` }).on('error', () => {}));
      await once(held.at(-1), 'connect').catch(() => {});
    }
    expect((await traffic.run(way, { seed: 1, count: 5 })).faults).to.deep.equal([]);
    for (const socket of held) socket.destroy();
  });

  it('wait for the address of a copy that has started before its kubelet reports that', async () => {
    const localAddress = `${rig.network}.201`;
    rig.addCopy('team', 'slow', undefined);
    const early = traffic.open({ ...rig.ways['to home'], localAddress }, { mode: 'echo' });
    // This is longer than an unknown caller is given while no copy lacks its address.
    expect(await Promise.race([early, sleep(6000, 'waiting')])).to.equal('waiting');
    rig.addCopy('team', 'slow', localAddress);
    (await early).destroy();
  });

  it("are refused past a namespace's limit of connections, until one ends", async () => {
    const open = () => traffic.open(rig.ways['to a copy'], { mode: 'echo' });
    const sockets = [];
    while (sockets.length < MOST_CONNECTIONS) sockets.push(...(await Promise.all(Array.from({ length: 128 }, open))));
    expect(await open().catch(() => 'refused')).to.equal('refused');
    expect(await rig.metrics.text()).to.include('direction="to_remote",result="TooMany"} 1');
    sockets.pop().resetAndDestroy();
    sockets.push(await eventually(open));
    for (const socket of sockets) socket.resetAndDestroy();
    await expectNothingLeft();
  });
});
