import { expect } from 'chai';

import { NetworkPolicies, Pods } from '../../../src/kube/kinds.ts';
import { RELAY_IMAGE } from '../../../src/lab/real-node/relay-image.ts';
import { residentMb } from '../../bench/processes.ts';
import { needsContainers } from '../../support/containers.ts';
import { succeeds } from '../../support/lab-process.ts';
import { expectNoCallLost } from '../../support/moving-service.ts';
import { aTenant } from '../../support/offloading.ts';
import { eventually } from '../../support/waiting.ts';
import * as tunnel from '../../tunnel/lab.ts';
import { traffic } from '../../tunnel/rig.ts';
import { tunnelLab } from './lab.ts';

const { expectAnswer, expose, exposeLocally, fetchFrom, logsOf, nodeContainer, on, PATIENCE, relaysOf, runPod, WEB } =
  tunnel;

describe('a tunnel under load and faults', function () {
  this.timeout(240_000);
  needsContainers();
  let lab, tenant, server;

  before(async () => {
    lab = await tunnelLab();
    tenant = await aTenant(lab, on('east'));
    await Promise.all([
      expose(tenant, 'near'),
      expose(tenant, 'far'),
      exposeLocally(tenant, 'traffic', traffic.serve()),
    ]);
    [server] = await Promise.all([
      tunnel.runTrafficServer(tenant, 'east'),
      runPod(tenant, 'near', 'home', { container: WEB }),
      runPod(tenant, 'far', 'east', { container: WEB }),
    ]);
    await expectAnswer(tenant, 'near', 'http://far', 'far');
  });

  const relayPids = () => tunnel.relayPidsOf(lab.east, tenant);

  /** Opens a connection in each direction. `outcomes` resolves with how each has ended. */
  async function holdConnections(name) {
    const script = `const socket = await traffic.open({ host: 'traffic', port: 80 }, { mode: 'echo' });
      console.log('open');
      process.on('SIGTERM', () => socket.end());
      console.log(await traffic.receive(socket, 0, 0));
      setInterval(() => {}, 1000);`;
    await runPod(tenant, name, 'east', { ...(await nodeContainer(tenant, script)), terminationGracePeriodSeconds: 20 });
    await eventually(async () => expect(await logsOf(tenant, name)).to.equal('open\n'));
    const socket = await traffic.open(server, { mode: 'echo' });
    const inbound = traffic.receive(socket, 0, 0);
    const outbound = () => eventually(async () => (await logsOf(tenant, name)).split('\n')[1] || false, PATIENCE);
    return { socket, outcomes: () => Promise.all([inbound, outbound()]) };
  }

  async function expectRecovery(what) {
    const backMs = Date.now();
    // The caller on the remote is reached through its own API server, since that may be the only one to know of it.
    const there = [
      '-n',
      await tenant.remoteNamespace(),
      'exec',
      'far',
      '--',
      'timeout',
      '2',
      'wget',
      '-qO-',
      'http://near',
    ];
    await eventually(async () => {
      const answers = await Promise.all([
        tunnel.inPod(tenant, 'near', 'timeout 2 wget -qO- http://far'),
        lab.east.kubectl(there),
      ]);
      expect(answers.map(({ stdout }) => stdout)).to.deep.equal(['far\n', 'near\n']);
    }, PATIENCE);
    console.log(`      calls worked both ways ${((Date.now() - backMs) / 1000).toFixed(1)} s after ${what} was back`);
  }

  /** Kills one of the lab's parts, and resolves once the lab has started it again. */
  async function kill(part) {
    const pid = lab.info().pids[part];
    process.kill(pid, 'SIGKILL');
    await eventually(() => expect(lab.info().pids[part]).to.not.equal(pid));
  }

  it('carries 1,000 seeded connections at once in each direction, in bounded memory', async () => {
    expect((await traffic.run(server, { seed: 3, count: 1000 })).faults).to.deep.equal([]);
    const script = `console.log(JSON.stringify((await traffic.run({ host: 'traffic', port: 80 }, { seed: 4, count: 1000 })).faults)); process.exit();`;
    await tenant.createPod('load', {
      runtimeClassName: 'spillway',
      restartPolicy: 'Never',
      ...(await nodeContainer(tenant, script)),
    });
    await eventually(async () => expect((await tenant.pod('load')).status.phase).to.be.oneOf(['Succeeded', 'Failed']), {
      timeoutMs: 120_000,
    });
    expect(await logsOf(tenant, 'load')).to.equal('[]\n');
    const peaks = [lab.info().pids.gateway, ...(await relayPids())].map((pid) => Math.round(residentMb(pid, 'VmHWM')));
    console.log(`      peak memory of the gateway and the relays: ${peaks.join(', ')} MB`);
    expect(Math.max(...peaks)).to.be.below(512);
  });

  it('breaks no connection when the leader changes, and makes new ones while there is none', async () => {
    const { socket, outcomes } = await holdConnections('steady');
    const pid = lab.info().pids.spillway;
    process.kill(pid, 'SIGSTOP');
    expect(await fetchFrom(tenant, 'near', 'http://far')).to.equal('far');
    await kill('spillway');
    await lab.recover();
    await runPod(tenant, 'next', 'east');
    expect(await fetchFrom(tenant, 'next', 'http://near')).to.equal('near');

    socket.end();
    await lab.home.client.delete(Pods, tenant.ref('steady'));
    expect(await outcomes()).to.deep.equal(['whole', 'whole']);
  });

  it('resets its connections when the gateway dies, and recovers', async () => {
    const { outcomes } = await holdConnections('gateway');
    await kill('gateway');
    await expectRecovery('the gateway');
    expect(await outcomes()).to.deep.equal(['reset', 'reset']);
  });

  it('resets its connections when both relays die, and recovers', async () => {
    const { outcomes } = await holdConnections('relays');
    const earlier = await relayPids();
    expect(earlier).to.have.length(2);
    for (const pid of earlier) process.kill(pid, 'SIGKILL');
    await eventually(
      async () => expect((await relayPids()).filter((pid) => !earlier.includes(pid))).to.not.have.length(0),
      PATIENCE,
    );
    await expectRecovery('a relay');
    expect(await outcomes()).to.deep.equal(['reset', 'reset']);
  });

  it("resets its connections when the remote's API server restarts, and recovers", async () => {
    const { outcomes } = await holdConnections('api-server');
    await kill('east.kube-apiserver');
    await eventually(() => succeeds(lab.east.kubectl(['get', '--raw', '/readyz'])), PATIENCE);
    await expectRecovery('the API server');
    expect(await outcomes()).to.deep.equal(['reset', 'reset']);
  });

  it('lets a relay that lies reach only what is open', async () => {
    const other = await aTenant(lab, on('east'));
    await Promise.all([expose(other, 'closed'), expose(other, 'copy'), expose(tenant, 'guarded')]);
    await lab.home.client.create(NetworkPolicies, {
      metadata: tenant.ref('guard'),
      spec: { podSelector: { matchLabels: { app: 'guarded' } } },
    });
    await Promise.all([
      runPod(other, 'closed', 'home', { container: WEB }),
      runPod(other, 'copy', 'east', { container: WEB }),
      runPod(tenant, 'guarded', 'home', { container: WEB }),
    ]);
    await expectAnswer(other, 'closed', 'http://copy', 'copy');
    const callers = [(await tenant.copy('far')).status.podIP, (await other.copy('copy')).status.podIP];
    const targets = [
      `near.${tenant.namespace}`,
      `guarded.${tenant.namespace}`,
      `closed.${other.namespace}`,
      `copy.${other.namespace}`,
      (await other.pod('closed')).status.podIP,
    ];
    const script = `const http2 = require('http2');
      http2.createServer((request, response) => request.resume().on('end', () => response.writeHead(204).end())).listen(7001, '127.0.0.1');
      require('net').createServer(async (socket) => {
        const session = http2.connect('http://tunnel', { createConnection: () => socket });
        const call = (caller, target) => new Promise((resolve) =>
          session.request({ ':method': 'CONNECT', ':authority': target + ':80', 'spillway-caller': caller }).on('response', (answer) => resolve(answer[':status'])));
        console.log((await Promise.all(${JSON.stringify(callers)}.flatMap((caller) => ${JSON.stringify(targets)}.map((target) => call(caller, target))))).join());
      }).listen(7002, '127.0.0.1');`;

    // The remote's admin starts it, and labels it as a relay once it runs. It outlasts Spillway's deleting it.
    const [{ metadata }] = await relaysOf(lab.east, tenant);
    const ref = { namespace: metadata.namespace, name: 'liar' };
    const container = { name: 'liar', image: RELAY_IMAGE, command: [process.execPath, '-e', script] };
    await lab.east.client.create(Pods, { metadata: ref, spec: { containers: [container] } });
    await eventually(async () => expect((await lab.east.client.get(Pods, ref)).status.phase).to.equal('Running'));
    await lab.east.client.patch(Pods, ref, { metadata: { labels: metadata.labels } });
    const log = await eventually(
      async () => (await lab.east.kubectl(['-n', ref.namespace, 'logs', 'liar'])).stdout || false,
    );
    await lab.east.client.delete(Pods, ref, 0);
    expect(log.trim().split(',').map(Number)).to.deep.equal([200, ...Array(9).fill(403)]);
  });

  it('loses no call while a Deployment spills, is drained from one remote to another, and returns home', async () => {
    await lab.home.removeAll(Pods);
    await eventually(
      async () => expect(await lab.east.client.list(Pods, { labelSelector: 'spillway.dev/home' })).to.deep.equal([]),
      PATIENCE,
    );
    // The whole node is drained, with its relays.
    await expectNoCallLost(lab, () => lab.east.kubectl(['drain', 'east-node', '--timeout=150s']));
    await succeeds(lab.east.kubectl(['uncordon', 'east-node']));
  });
});
