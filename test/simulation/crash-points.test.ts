import { expect } from 'chai';
import { HOME_LABEL } from '../../src/api/names.ts';
import { Claims, PersistentVolumes, ResourceClaims } from '../../src/kube/kinds.ts';
import { aClaimTemplate, aResourceClaim, claiming } from '../support/resource-claims.ts';
import { aClaim, aDeployment, aJob, aNode, aPod } from './builders.ts';
import { domainOf } from './invariants/topology.ts';
import { evictedApps, phaseOf, recordStarts, runningPods } from './observations.ts';
import { isTrue, RACK_LABEL, REQUIRED_TOPOLOGY } from './pods.ts';
import { aWorld } from './world.ts';
import { CRASH_POINTS } from './writes.ts';

/** A list that grows by each object of that kind that the cluster comes to have. */
function recordCreations({ server }, kind) {
  const created = [];
  server.on(kind, (next, previous) => !previous && created.push(next));
  return created;
}

async function deleteAndAwait(world, workload) {
  world.home.delete(workload);
  await world.until(() => world.clusters.every((cluster) => cluster.pods(workload).length === 0));
}

async function lifeOfPod(world) {
  const starts = recordStarts(world);
  const pod = world.home.create(aPod({ runsFor: '5s' }));
  await world.until(() => ['Succeeded', 'Failed'].includes(phaseOf(world, pod)));
  expect(phaseOf(world, pod)).to.equal('Succeeded');
  await deleteAndAwait(world, pod);
  expect(starts).to.have.length(1);
}

async function lifeOfGang(world) {
  const starts = recordStarts(world);
  const job = world.home.create(aJob({ parallelism: 3, gangSize: 3 }));
  await world.until(() => runningPods(world, job).length === 3);
  for (const member of world.home.pods(job)) world.exit(member);
  await world.until(() => isTrue(world.home.get(job), 'Complete'));
  expect(world.home.pods(job).map(({ status }) => status.phase)).to.deep.equal(Array(3).fill('Succeeded'));
  await deleteAndAwait(world, job);
  expect(starts.map(({ cluster }) => cluster)).to.deep.equal(Array(3).fill(starts[0].cluster));
}

async function lifeOfPreemption(world, { spared, victims }) {
  const starts = recordStarts(world);
  const urgent = world.home.create(aPod({ name: 'urgent', cpu: '2', priority: 1000, runsFor: '5s' }));
  await world.until(() => ['Succeeded', 'Failed'].includes(phaseOf(world, urgent)));
  expect(phaseOf(world, urgent)).to.equal('Succeeded');
  await deleteAndAwait(world, urgent);
  await world.until(() => victims.every((victim) => !world.home.get(victim)));
  expect(evictedApps(world)).to.have.members(['low-1', 'low-2']);
  expect(runningPods(world, spared)).to.have.length(1);
  expect(starts.map(({ app }) => app)).to.deep.equal(['urgent']);
}

async function lifeOfVolume(world) {
  const starts = recordStarts(world);
  const remoteClaims = world.remotes.map((remote) => recordCreations(remote, Claims));
  const disks = world.remotes.map((remote) => recordCreations(remote, PersistentVolumes));
  const volumes = recordCreations(world.home, PersistentVolumes);
  const claim = world.home.create(aClaim({ name: 'data' }));
  const pod = world.home.create(aPod({ claim: 'data', runsFor: '5s' }));
  await world.until(() => ['Succeeded', 'Failed'].includes(phaseOf(world, pod)));
  expect(phaseOf(world, pod)).to.equal('Succeeded');
  expect(world.home.get(claim).spec.volumeName).to.equal(volumes[0].metadata.name);
  expect(world[world.clusterOf(pod)].list(Claims)[0].metadata.labels).to.have.property(HOME_LABEL);

  await deleteAndAwait(world, pod);
  world.home.delete(claim);
  const isEmpty = (cluster) => cluster.list(Claims).length + cluster.list(PersistentVolumes).length === 0;
  await world.until(() => world.clusters.every(isEmpty));
  expect(starts, 'starts').to.have.length(1);
  expect(remoteClaims.flat(), 'remote claims').to.have.length(1);
  expect(disks.flat(), 'remote volumes').to.have.length(1);
  expect(volumes, 'volumes at home').to.have.length(1);
}

/** There is one device for each claim, so a new leader that forgets a promise sends two pods to the same one. */
const lifeOfDevices = (anObject) => async (world) => {
  const starts = recordStarts(world);
  const spec = claiming(world.home.create(anObject({ name: 'gpu' })));
  const job = world.home.create(aJob({ parallelism: 2, spec }));
  await world.until(() => runningPods(world, job).length === 2);
  for (const pod of world.home.pods(job)) world.exit(pod);
  await world.until(() => isTrue(world.home.get(job), 'Complete'));
  await deleteAndAwait(world, job);
  await world.until(() => world.remotes.every((remote) => remote.list(ResourceClaims).length === 0));
  expect(starts).to.have.length(2);
};

async function lifeInRack(world) {
  const annotations = { [REQUIRED_TOPOLOGY]: RACK_LABEL };
  const gang = world.home.create(aDeployment({ replicas: 2, gang: 'pair', gangSize: 2, annotations }));
  const racks = () => runningPods(world, gang).map((pod) => domainOf(world, pod));
  await world.until(() => racks().length === 2);
  const [rack] = racks();
  world.home.delete(runningPods(world, gang)[0]);
  await world.until(() => racks().length === 2);
  expect(racks()).to.deep.equal([rack, rack]);
  await deleteAndAwait(world, gang);
}

/** Where there are two remotes, they are alike, so that a new leader is free to choose the other. */
const twins = (cpu, devices) => aWorld({ east: [aNode({ cpu, devices })], west: [aNode({ cpu, devices })] });

const LIVES = [
  { title: 'a pod runs once, and succeeds', start: () => twins('1'), live: lifeOfPod, fewestWrites: 10 },
  { title: 'a gang runs once, whole in one cluster', start: () => twins('3'), live: lifeOfGang, fewestWrites: 25 },
  {
    title: 'a preemptor runs once, and only the victims that it needs are evicted',
    start: () => aWorld({ east: [aNode({ cpu: '3' })] }, { preemption: 'LowerPriority' }),
    prepare: async (world) => ({
      victims: [await world.run(aPod({ name: 'low-1' })), await world.run(aPod({ name: 'low-2' }))],
      spared: await world.run(aDeployment({ priority: 10 })),
    }),
    live: lifeOfPreemption,
    fewestWrites: 25,
  },
  {
    title: 'a claim gets one volume, which goes with it',
    start: () => twins('1'),
    live: lifeOfVolume,
    fewestWrites: 14,
  },
  {
    title: 'two pods get a device each, and leave no claim',
    start: () => twins('2', ['80Gi']),
    live: lifeOfDevices(aClaimTemplate),
    fewestWrites: 20,
  },
  {
    title: 'two pods share a device, and leave no claim',
    start: () => twins('2', ['80Gi']),
    live: lifeOfDevices(aResourceClaim),
    fewestWrites: 20,
  },
  {
    title: 'a gang and its replacement keep to one rack',
    start: () =>
      aWorld({ east: ['a', 'b', 'a', 'b'].map((rack) => aNode({ cpu: '1', labels: { [RACK_LABEL]: rack } })) }),
    live: lifeInRack,
    fewestWrites: 25,
  },
];

/** Returns whether the leader made as many as `nth` writes, and so crashed. */
async function crashesAt(nth, point, { start, prepare, live }) {
  const world = await start();
  const prepared = await prepare?.(world);
  world.writes.clear();
  world.writes.crashLeaderAt(nth, point);
  try {
    await live(world, prepared);
    // Cleaning up takes as long as the rest, so after a crash it follows only the point that leaves the most in doubt.
    if (world.writes.isCrashDue || point === 'before-reply') await world.cleanUp();
  } catch (error) {
    const { method, plural, name = '', subresource = '', cluster } = world.writes.counted[nth - 1] ?? {};
    error.message = `after a crash at write ${nth} (${method} ${plural}/${name}/${subresource} to ${cluster}): ${error.message}`;
    throw error;
  }
  return !world.writes.isCrashDue;
}

describe('at whichever write the leader crashes', () => {
  for (const life of LIVES) {
    for (const point of CRASH_POINTS) {
      it(`${life.title} (${point})`, async () => {
        let crashes = 0;
        while (await crashesAt(crashes + 1, point, life)) crashes++;
        expect(crashes).to.be.within(life.fewestWrites, life.fewestWrites * 2);
      });
    }
  }
});
