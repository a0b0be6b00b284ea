// What one huge workload costs everybody else. The scheduler runs on the system's clock, with caches that are fed by
// hand, so the figures are those of the leader's own computing.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { systemClock } from '../../src/kube/clock.ts';
import { Inventory } from '../../src/placement/inventory/inventory.ts';
import { factsOf } from '../../src/placement/inventory/node-facts.ts';
import { podInfoOf } from '../../src/placement/inventory/pod-info.ts';
import { aPod } from '../support/builders.ts';
import { GangClusters, memberOf } from '../support/gangs.ts';
import { aNode } from '../support/objects.ts';
import { packNow } from '../support/packing.ts';
import { interleave, reportRatio, round } from './figures.ts';
import { holdLease } from './lease.ts';

const SMALL_PODS = 600;
const apart = (app) => ({
  podAntiAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } },
    ],
  },
});
const nodes = (count, cpu) => Array.from({ length: count }, () => ({ cpu }));

const cpuMs = () => Object.values(process.cpuUsage()).reduce((total, each) => total + each) / 1000;

/** Resolves once the condition holds, and the process has then been nearly idle for a second. */
async function whenSettled(isSettled) {
  for (let waited = 0; !isSettled(); await setTimeout(1000))
    if (++waited > 120) throw new Error('the scheduler has not decided about the workload');
  for (let busy = 1; busy > 0.2;) {
    const before = performance.eventLoopUtilization();
    await setTimeout(1000);
    busy = performance.eventLoopUtilization(before).utilization;
  }
}

function aLeader(given, spec = {}) {
  const clusters = new GangClusters({ ...systemClock, advance() {} });
  clusters.setRemote('east', given, spec);
  clusters.setPolicy({});
  clusters.setPolicy({}, 'other');
  clusters.elect();
  return clusters;
}

/** Takes small pods of another tenant from their creation to their end, and returns the CPU time for each. */
async function smallPodCostMs(clusters) {
  const startMs = cpuMs();
  for (let index = 0; index < SMALL_PODS; index++) {
    const name = `small-${index}`;
    const pod = clusters.create(name, { namespace: 'other', cpu: '10m', priority: 0 });
    await clusters.scheduler.filter({ pod, remotes: ['east'], hasRoomAtHome: false });
    for (const step of ['bind', 'send', 'delete']) {
      clusters[step](name);
      await setTimeout(2);
    }
  }
  return (cpuMs() - startMs) / SMALL_PODS;
}

/** `submit` adds the huge workload, and `isSettled` tells that the scheduler has done with it what it should. */
async function measure(clusters, submit, isSettled) {
  const delays = monitorEventLoopDelay({ resolution: 5 });
  delays.enable();
  const releaseLease = holdLease();
  await smallPodCostMs(clusters);
  const aloneMs = await smallPodCostMs(clusters);
  delays.reset();
  await submit();
  await whenSettled(isSettled);
  const besideMs = await smallPodCostMs(clusters);
  // A new leader has to take in the same workload all at once.
  clusters.elect();
  await whenSettled(isSettled);
  delays.disable();
  const leasesLost = await releaseLease();
  clusters.resign();
  if (clusters.faults.length > 0) throw clusters.faults[0].error;
  return { longestSliceMs: delays.max / 1e6, leasesLost, aloneMs, besideMs };
}

async function createAll(count, create) {
  for (let index = 0; index < count; index++) {
    create(index);
    if (index % 50 === 0) await setTimeout(1);
  }
}

/** The gang lacks one node, so every way to pack it is tried in vain. */
function waitingGang(cpuOf) {
  const size = 5000;
  const clusters = aLeader(nodes(size - 1, '8'));
  const options = (index) => ({
    cpu: cpuOf(index),
    labels: { app: 'gang', rank: String(index) },
    affinity: apart('gang'),
  });
  const submit = () =>
    createAll(size, (index) => clusters.create(`member-${index}`, memberOf('gang', size, options(index))));
  return measure(clusters, submit, () =>
    clusters.scheduler.queue
      .refusalsOf(clusters.scheduler.gangs.all()[0]?.key)
      ?.some(({ fitting }) => fitting === size - 1),
  );
}

/** 2,000 pods fill 250 nodes, but for a corner that small pods can use. The victims never stop. */
async function preemptors(optionsOf, expectedNominations) {
  const clusters = aLeader([...nodes(250, '8'), { cpu: '100m' }], { preemption: 'LowerPriority' });
  await createAll(2000, (index) => clusters.run(`victim-${index}`, { cpu: '1' }));
  const submit = () =>
    createAll(200, (index) => {
      clusters.create(`urgent-${index}`, { priority: 1000, labels: { shape: String(index) }, ...optionsOf(index) });
      clusters.markUnschedulable(`urgent-${index}`);
    });
  return measure(clusters, submit, () => {
    const { preemptions, queue } = clusters.scheduler;
    return [...preemptions.nominations.entries()].length === expectedNominations && queue.refusalsOf('urgent-199');
  });
}

const CASES = {
  'a waiting gang of 5,000 that differ by a label': () => waitingGang(() => '1'),
  'a waiting gang of 5,000 that differ in their requests too': () => waitingGang((index) => `${1000 + index}m`),
  '200 preemptors over 2,000 victims': () => preemptors(() => ({ cpu: '2' }), 200),
  '200 urgent shapes that match no node, beside 2,000 victims': () =>
    preemptors(() => ({ cpu: '2', nodeSelector: { pool: 'none' } }), 0),
};

export async function benchSlices(rounds: number): Promise<void> {
  const results = await interleave(rounds, CASES);
  for (const name of Object.keys(CASES)) {
    const own = results.map((result) => result[name]);
    console.log(
      `slices: ${name}: the longest slice took ${round(Math.max(...own.map(({ longestSliceMs }) => longestSliceMs)))} ms (target: at most 100)`,
    );
    console.log(
      `slices: ${name}: the Lease was lost ${own.reduce((total, { leasesLost }) => total + leasesLost, 0)} times (target: never)`,
    );
    reportRatio(
      `slices: ${name}: another tenant's pod`,
      'ms of CPU',
      'at most 2',
      own.map(({ besideMs, aloneMs }) => [besideMs, aloneMs]),
    );
  }
}

/** Each arm packs this many pods in all, so that both run for long enough to meet their share of garbage collection. */
const PACKED_PODS = 40_000;

/** The mean time to pack a gang whose members differ by a label, onto as many nodes. */
function packingMs(size) {
  const inventory = new Inventory();
  for (let index = 0; index < size; index++) inventory.setNode(factsOf(aNode(`n${index}`)));
  const podSets = Array.from({ length: size }, (_, index) => ({
    count: 1,
    info: podInfoOf(aPod({ cpu: '1', labels: { app: 'gang', rank: String(index) }, affinity: apart('gang') })),
  }));
  const [runs, startMs] = [PACKED_PODS / size, performance.now()];
  for (let run = 0; run < runs; run++)
    if (packNow(podSets, inventory).placed !== size) throw new Error('the gang did not fit');
  return Promise.resolve((performance.now() - startMs) / runs);
}

export async function benchGrowth(rounds: number): Promise<void> {
  for (const size of [500, 2000]) await packingMs(size);
  const results = await interleave(rounds, { large: () => packingMs(2000), small: () => packingMs(500) });
  reportRatio(
    'growth: packing a gang of 2,000 with anti-affinity, against one of 500',
    'ms',
    'at most 5',
    results.map(({ large, small }) => [large, small]),
  );
}
