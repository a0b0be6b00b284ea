// The tunnel against `kubectl port-forward`, both from this machine to one server on a real node of the remote.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { RemoteClusters, Secrets } from '../../src/kube/kinds.ts';
import { DEFAULT_NAMESPACE } from '../../src/api/names.ts';
import { encodeCredential } from '../../src/cache/credential.ts';
import { freePort } from '../../src/lab/ports.ts';
import { start, succeeds } from '../support/lab-process.ts';
import { privateLab } from '../support/lab.ts';
import { aTenant } from '../support/offloading.ts';
import { startRelay } from '../support/relay.ts';
import { storedClient } from '../support/remotes.ts';
import { eventually } from '../support/waiting.ts';
import { addTunnel, labFlags, relayPidsOf, runTrafficServer } from '../tunnel/lab.ts';
import { traffic } from '../tunnel/rig.ts';
import { interleave, median, reportRatio, round } from './figures.ts';
import { residentMb } from './processes.ts';

const STREAM_BYTES = 400e6;
const DISTANT_STREAM_BYTES = 200e6;
const TRIPS = 2000;
const ROUND_TRIP_MS = 50;

async function megabytesPerSecond(address, bytes = STREAM_BYTES) {
  const startMs = performance.now();
  const socket = await traffic.open(address, { mode: 'flood', down: bytes });
  let count = 0;
  await new Promise((resolve, reject) =>
    socket
      .on('data', ({ length }) => (count += length) >= bytes && resolve(count))
      .on('error', reject)
      .resume(),
  );
  socket.destroy();
  return count / 1000 / (performance.now() - startMs);
}

async function roundTripMs(address) {
  const socket = (await traffic.open(address, { mode: 'echo' })).resume();
  const times = [];
  for (let trip = 0; trip < TRIPS; trip++) {
    const startMs = performance.now();
    socket.write('x');
    await once(socket, 'data');
    times.push(performance.now() - startMs);
  }
  socket.end();
  return median(times);
}

const measure = async (address) => ({ speed: await megabytesPerSecond(address), tripMs: await roundTripMs(address) });

async function besideStalledReader(address) {
  const stalled = await traffic.open(address, { mode: 'flood' });
  await sleep(1000);
  return measure(address).finally(() => stalled.resetAndDestroy());
}

export async function benchTunnel(rounds) {
  const lab = await privateLab({ remotes: ['east'], labArgs: labFlags('east') });
  try {
    await succeeds(addTunnel(lab, 'east'));
    await lab.home.client.patch(RemoteClusters, { name: 'east' }, { spec: { tunnel: { bytesPerSecond: 0 } } });
    const tenant = await aTenant(lab, {});
    const gateway = await runTrafficServer(tenant, 'east');
    const relayPids = () => relayPidsOf(lab.east, tenant);
    await sleep(10_000);
    const idleMb = Math.max(...(await relayPids()).map((pid) => residentMb(pid)));

    const forwarded = { host: '127.0.0.1', port: await freePort() };
    const args = [
      '--kubeconfig',
      lab.east.kubeconfig,
      '-n',
      await tenant.remoteNamespace(),
      'port-forward',
      '--address=127.0.0.1',
      'server',
      `${forwarded.port}:9000`,
    ];
    const kubectl = start(lab.info().kubectl, args);
    await eventually(() => kubectl.output.stdout.includes('Forwarding'));
    const arms = {
      tunnel: () => measure(gateway),
      kubectl: () => measure(forwarded),
      stalled: () => besideStalledReader(gateway),
    };
    await interleave(1, arms);
    const results = await interleave(rounds, arms);
    kubectl.child.kill();
    const pairs = (ours, baseline, figure) => results.map((each) => [each[ours][figure], each[baseline][figure]]);
    reportRatio(
      'one stream, against kubectl port-forward',
      'MB/s',
      'at least 0.5',
      pairs('tunnel', 'kubectl', 'speed'),
    );
    reportRatio('a round trip, against kubectl port-forward', 'ms', 'at most 3', pairs('tunnel', 'kubectl', 'tripMs'));
    reportRatio(
      'one stream beside a stalled reader, against alone',
      'MB/s',
      'about 1',
      pairs('stalled', 'tunnel', 'speed'),
    );
    reportRatio(
      'a round trip beside a stalled reader, against alone',
      'ms',
      'about 1',
      pairs('stalled', 'tunnel', 'tripMs'),
    );

    // The stored credential is pointed at a proxy that delays every byte, and the gateway is started again.
    const distance = await startRelay((await storedClient(lab, 'east')).transport.access, {
      roundTripMs: ROUND_TRIP_MS,
    });
    await lab.home.client.patch(
      Secrets,
      { namespace: DEFAULT_NAMESPACE, name: 'east' },
      { data: { kubeconfig: encodeCredential(distance.access, 'east') } },
    );
    process.kill(lab.info().pids.gateway, 'SIGKILL');
    await eventually(
      async () => JSON.parse((await lab.cli(['status', '-o', 'json'])).stdout).tunnels[0].roundTripMs >= ROUND_TRIP_MS,
      { timeoutMs: 60_000 },
    );
    const distant = await interleave(rounds, { speed: () => megabytesPerSecond(gateway, DISTANT_STREAM_BYTES) });
    console.log(
      `one stream at a round trip of ${ROUND_TRIP_MS} ms: ${round(median(distant.map(({ speed }) => speed)))} MB/s (target: at least 20)`,
    );
    await sleep(30_000);
    const afterMb = Math.max(...(await relayPids()).map((pid) => residentMb(pid)));
    console.log(
      `an idle relay: ${round(idleMb)} MB (target: at most 60), and ${round(afterMb)} MB 30 s after all this traffic`,
    );
    distance.close();
  } finally {
    await lab.stop();
  }
}
