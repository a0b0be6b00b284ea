import http from 'node:http';
import { text } from 'node:stream/consumers';
import { asRemoteOnly } from '../../src/webhook/rewrite.ts';
import { REMOTE_PROFILE } from '../../src/api/names.ts';
import { eligibilityFor } from '../../src/placement/eligibility.ts';
import { aPolicy } from '../support/builders.ts';
import { interleave, median, quantile, reportRatio, round } from './figures.ts';
import { candidatePod, NAMESPACE, remoteNames, SHAPES } from './fleet-objects.js';
import { residentMb, startServer } from './processes.ts';

/** Asking about a pod again moves its reservation, so this many have one at any time. */
const PODS = SHAPES * 3;
const PASSES = 5;
const agent = new http.Agent({ keepAlive: true });

function post(port: number, path: string, body: Buffer): Promise<string> {
  return new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json', 'content-length': body.length };
    const request = http.request({ host: '127.0.0.1', port, path, method: 'POST', agent, headers }, (response) => {
      text(response).then(
        (answer) => (response.statusCode === 200 ? resolve(answer) : reject(new Error(answer))),
        reject,
      );
    });
    request.on('error', reject).end(body);
  });
}

function requestFor(index: number, NodeNames: string[]): Buffer {
  const policy = aPolicy({ namespace: NAMESPACE, podOffloadingStrategy: 'Remote' });
  const eligibility = eligibilityFor({ pod: candidatePod(index), policy, namespace: undefined, forced: false });
  const Pod = asRemoteOnly(eligibility, {
    schedulerName: REMOTE_PROFILE,
    hasExtender: () => true,
    earlier: undefined,
    nowMs: index,
  });
  return Buffer.from(JSON.stringify({ Pod, Nodes: null, NodeNames }));
}

/** As the scheduler would send them: prioritize gets the nodes that filter passed, and only if there are several. */
async function recordRequests(port: number, remotes: number) {
  const requests: { filter: Buffer; prioritize?: Buffer }[] = [];
  for (let index = 0; index < PODS; index++) {
    const filter = requestFor(
      index,
      remoteNames(remotes).map((remote) => `spillway-${remote}`),
    );
    const passed = JSON.parse(await post(port, '/filter', filter)).NodeNames;
    requests.push({ filter, prioritize: passed.length > 1 ? requestFor(index, passed) : undefined });
  }
  console.error(`  ${requests.filter(({ prioritize }) => !prioritize).length} of ${PODS} pods fit nowhere`);
  return requests;
}

type Server = Awaited<ReturnType<typeof startServer>>;

/** A warmed-up arm for each server, which times the first server's requests while the others are paused. */
async function armsFor<Name extends string>(servers: Record<Name, Server>, passes: number, remotes = 10) {
  const all = Object.values<Server>(servers);
  const requests = await recordRequests(all[0]!.port, remotes);
  const measure = (server: Server) => async () => {
    for (const other of all) other.child.kill(other === server ? 'SIGCONT' : 'SIGSTOP');
    const timesMs: number[] = [];
    for (let pass = 0; pass < passes; pass++) {
      for (const { filter, prioritize } of requests) {
        const startMs = performance.now();
        await post(server.port, '/filter', filter);
        if (prioritize) await post(server.port, '/prioritize', prioritize);
        timesMs.push(performance.now() - startMs);
      }
    }
    return { p50: quantile(timesMs, 0.5), p99: quantile(timesMs, 0.99), longest: Math.max(...timesMs) };
  };
  for (const server of all) await measure(server)();
  const arms = Object.entries<Server>(servers).map(([name, server]) => [name, measure(server)]);
  return Object.fromEntries(arms) as Record<Name, ReturnType<typeof measure>>;
}

export async function benchLatency(rounds: number): Promise<void> {
  const servers = {
    full: await startServer('fleet-extender.js', '10', '500'),
    tenth: await startServer('fleet-extender.js', '10', '50'),
    idle: await startServer('idle-extender.js'),
  };
  try {
    const results = await interleave(rounds, await armsFor(servers, PASSES));
    reportRatio(
      'Large fleet, p50',
      'ms',
      'at most 2',
      results.map(({ full, idle }) => [full.p50, idle.p50]),
    );
    reportRatio(
      'Large fleet, p99',
      'ms',
      'at most 5',
      results.map(({ full, idle }) => [full.p99, idle.p99]),
    );
    reportRatio(
      'Large fleet against a tenth, p50',
      'ms',
      'at most 3',
      results.map(({ full, tenth }) => [full.p50, tenth.p50]),
    );
    console.log(
      `Large fleet, peak resident memory: ${round(residentMb(servers.full.child.pid!, 'VmHWM'))} MB (target: at most 250)`,
    );
  } finally {
    agent.destroy();
    await Promise.all(Object.values(servers).map((server) => server.stop()));
  }
}

export async function benchFleet(rounds: number): Promise<void> {
  const server = await startServer('fleet-extender.js', '100', '500');
  try {
    const results = await interleave(rounds, await armsFor({ fleet: server }, 1, 100));
    const [p50, p99] = (['p50', 'p99'] as const).map((figure) =>
      round(median(results.map(({ fleet }) => fleet[figure]))),
    );
    const mb = round(residentMb(server.child.pid!, 'VmHWM'));
    console.log(`100 remotes and 50,000 nodes: p50 ${p50} ms, p99 ${p99} ms, peak resident memory ${mb} MB`);
  } finally {
    agent.destroy();
    await server.stop();
  }
}

export async function benchRelist(rounds: number): Promise<void> {
  const lists = await startServer('fleet-lists.js', '500');
  const servers = {
    quiet: await startServer('fleet-extender.js', '10', '500'),
    relisting: await startServer('fleet-extender.js', '10', '500', String(lists.port)),
  };
  try {
    const results = await interleave(rounds, await armsFor(servers, 1));
    for (const figure of ['p50', 'p99', 'longest'] as const) {
      reportRatio(
        `During a relist, ${figure}`,
        'ms',
        figure === 'p99' ? 'at most 2' : 'none',
        results.map(({ relisting, quiet }) => [relisting[figure], quiet[figure]]),
      );
    }
    const count = await (await fetch(`http://127.0.0.1:${lists.port}/count`)).text();
    console.log(
      `Peak resident memory over ${count} relists: ${round(residentMb(servers.relisting.child.pid!, 'VmHWM'))} MB`,
    );
  } finally {
    agent.destroy();
    await Promise.all(Object.values(servers).map((server) => server.stop()));
    await lists.stop();
  }
}
