import { aScheduler } from '../support/clusters.ts';
import { interleave, median, reportRatio } from './figures.ts';

const REMOTES = 100;
const NODES = 10;
const HANDOVERS = 200;
const SHAPES = 20;

/** Full remotes and a queue of this depth, in memory. The function gives the median time from freed room to its promise. */
function fleetWithQueue(depth: number) {
  const nodes = Array.from({ length: NODES }, () => ({ cpu: '1' }));
  const clusters = aScheduler(Object.fromEntries(Array.from({ length: REMOTES }, (_, index) => [`r${index}`, nodes])));
  const [running, waiting]: string[][] = [[], []];
  let made = 0;
  const nextPod = () => [`pod-${made}`, { cpu: '1', labels: { app: `shape-${made++ % SHAPES}` } }] as const;
  const enqueue = () => {
    const [name, options] = nextPod();
    clusters.create(name, options);
    clusters.markUnschedulable(name);
    waiting.push(name);
  };
  while (running.length < REMOTES * NODES) {
    const [name, options] = nextPod();
    clusters.run(name, options);
    running.push(name);
  }
  while (waiting.length < depth) enqueue();

  return () => {
    const timesMs = Array.from({ length: HANDOVERS }, () => {
      clusters.clock.advance();
      const next = waiting.shift()!;
      const startMs = performance.now();
      clusters.delete(running.shift());
      const remote = clusters.reservedOn(next);
      const tookMs = performance.now() - startMs;
      if (!remote) throw new Error(`the freed room did not go to ${next}`);
      clusters.bind(next);
      clusters.send(next);
      running.push(next);
      enqueue();
      return tookMs;
    });
    return Promise.resolve(median(timesMs));
  };
}

export async function benchHandover(rounds: number): Promise<void> {
  const arms = { short: fleetWithQueue(100), long: fleetWithQueue(10_000) };
  for (const warmUp of Object.values(arms)) await warmUp();
  const results = await interleave(rounds, arms);
  reportRatio(
    'Handing over freed room, 10000 waiting against 100',
    'ms',
    'at most 2',
    results.map(({ long, short }) => [long, short]),
  );
}

const SLOTS = 1000;

/** One full remote with Fair sharing, and as many waiting pods whatever the number of teams that they belong to. */
function teamsWithQueues(teams: number, spec: object, cpuPerNode: number) {
  const clusters = aScheduler({});
  clusters.setRemote(
    'east',
    Array.from({ length: SLOTS / 10 }, () => ({ cpu: String(cpuPerNode) })),
    { sharing: 'Fair', ...spec },
  );
  for (let team = 0; team < teams; team++) clusters.setPolicy({}, `team-${team}`);
  const running: string[] = [];
  const granted: string[] = [];
  let made = 0;
  const enqueue = (namespace: string) => {
    const name = `pod-${made++}`;
    clusters.create(name, { namespace, cpu: '1' });
    if (!clusters.pod(name).spec.schedulingGates) clusters.markUnschedulable(name);
  };
  const start = (name: string) => {
    clusters.bind(name);
    clusters.send(name);
    running.push(name);
  };
  clusters.scheduler.reservations.changes.on((next, previous, name) => next && !previous && granted.push(name));
  for (let index = 0; index < 4 * SLOTS; index++) {
    enqueue(`team-${index % teams}`);
    clusters.clock.advance();
    for (const name of granted.splice(0)) start(name);
  }

  return () => {
    const timesMs = Array.from({ length: HANDOVERS }, () => {
      clusters.clock.advance();
      const ended = running.shift()!;
      const { namespace } = clusters.pod(ended).metadata;
      const startMs = performance.now();
      clusters.delete(ended);
      clusters.clock.advance();
      const tookMs = performance.now() - startMs;
      const [next, ...others] = granted.splice(0);
      if (others.length > 0 || clusters.pod(next)?.metadata.namespace !== namespace)
        throw new Error(`the freed room did not go to ${namespace}, whose share is the lowest`);
      start(next);
      enqueue(namespace);
      return tookMs;
    });
    return Promise.resolve(median(timesMs));
  };
}

export async function benchFairHandover(rounds: number): Promise<void> {
  for (const [what, spec, cpuPerNode] of [
    ['room', {}, 10],
    ['budget', { budget: { cpu: String(SLOTS) } }, 20],
  ] as const) {
    const arms = { few: teamsWithQueues(10, spec, cpuPerNode), many: teamsWithQueues(1000, spec, cpuPerNode) };
    for (const warmUp of Object.values(arms)) await warmUp();
    const results = await interleave(rounds, arms);
    reportRatio(
      `Handing over freed ${what} under Fair sharing, 1000 teams against 10`,
      'ms',
      'at most 2',
      results.map(({ many, few }) => [many, few]),
    );
  }
}
