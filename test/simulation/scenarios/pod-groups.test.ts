import { expect } from 'chai';
import { Pods } from '../../../src/kube/kinds.ts';
import { forbidden } from '../api-server/refusal.ts';
import { refusing } from '../api-server/rest.ts';
import { aJob, aNode, aPod, NAMESPACE } from '../builders.ts';
import { phaseOf, runningPods, wordsOn } from '../observations.ts';
import { aPodGroup, inGroup } from '../pod-groups.ts';
import { isTrue } from '../pods.ts';
import { aWorld } from '../world.ts';

const withPolicy = (spec) => ({ policies: { [NAMESPACE]: spec } });
const REMOTE_ONLY = withPolicy({ podOffloadingStrategy: 'Remote' });
const SPILLING = withPolicy({ podOffloadingStrategy: 'LocalAndRemote', preference: 'LocalFirst' });

function createJobIn(world, group, options) {
  return world.home.create(
    aJob({ ...options, spec: inGroup(world.home.create(aPodGroup({ name: 'group', ...group }))) }),
  );
}

for (const [name, options] of Object.entries({ 'remote-only': REMOTE_ONLY, spilling: SPILLING })) {
  describe(`a PodGroup in a ${name} namespace`, () => {
    it('lets its pods leave one by one under the basic policy, and does not reach their copies', async () => {
      const world = await aWorld({ east: [aNode({ cpu: '2' })] }, options);
      const job = createJobIn(world, {}, { parallelism: 3 });
      await world.until(() => runningPods(world, job).length === 2, '1m');
      expect(world.east.pods(job).map(({ spec }) => 'schedulingGroup' in spec)).to.deep.equal([false, false]);
    });

    it('starts all of its pods or none under a gang policy', async () => {
      const world = await aWorld({ east: [aNode({ cpu: '2' })] }, options);
      const job = createJobIn(world, { minCount: 3 }, { parallelism: 3 });
      await world.advance('1m');
      expect(world.east.pods(job)).to.deep.equal([]);
      expect(wordsOn(world, world.home.pods(job)[0])).to.include('east has room for 2 of 3');
      world.east.create(aNode({ cpu: '1' }));
      await world.until(() => runningPods(world, job).length === 3, '1m');
      expect(world.east.pods(job).filter(({ spec }) => 'schedulingGroup' in spec)).to.deep.equal([]);
    });

    it('holds its pod back until it exists', async () => {
      const world = await aWorld({ east: [aNode()] }, options);
      const group = aPodGroup({ name: 'late' });
      const pod = world.home.create(aPod({ spec: inGroup(group) }));
      await world.advance('1m');
      expect(world.east.pods(pod)).to.deep.equal([]);
      if (options === REMOTE_ONLY) expect(wordsOn(world, pod)).to.include('its PodGroup late does not exist');
      world.home.create(group);
      await world.until(() => phaseOf(world, pod) === 'Running', '10s');
    });
  });
}

describe('a PodGroup', () => {
  const withEast = (cpu = '8') => aWorld({ east: [aNode({ cpu })] }, REMOTE_ONLY);

  it('does not let the pods that came before its gang policy leave one by one', async () => {
    const world = await withEast();
    const group = aPodGroup({ name: 'late', minCount: 2 });
    const pod = world.home.create(aPod({ spec: inGroup(group) }));
    await world.advance('5s');
    world.home.create(group);
    await world.advance('1m');
    expect(world.east.pods(pod)).to.deep.equal([]);
    expect(wordsOn(world, pod)).to.include('to offload the gang, create its pods again');
  });

  it('starts a waiting gang whose minCount is lowered', async () => {
    const world = await withEast('2');
    const job = createJobIn(world, { minCount: 3 }, { parallelism: 3 });
    await world.advance('1m');
    world.home.patch(aPodGroup({ name: 'group' }), { spec: { schedulingPolicy: { gang: { minCount: 2 } } } });
    await world.until(() => runningPods(world, job).length === 2, '10s');
  });

  it("does not hold up a Job's last pods, which are fewer than its minCount", async () => {
    const world = await withEast();
    const job = createJobIn(world, { minCount: 3 }, { parallelism: 3, completions: 4, runsFor: '5s' });
    await world.until(() => isTrue(world.home.get(job), 'Complete'), '2m');
  });

  it('may be deleted while its pods run, also across a change of leader', async () => {
    const world = await withEast();
    const job = createJobIn(world, {}, { parallelism: 2 });
    await world.until(() => runningPods(world, job).length === 2);
    const before = runningPods(world, job);
    world.home.delete(aPodGroup({ name: 'group' }));
    world.crashLeader();
    await world.advance('10m');
    expect(runningPods(world, job)).to.deep.equal(before);
  });

  it('holds its pod back while Spillway may not read it, and no longer', async () => {
    const world = await withEast();
    const group = world.home.create(aPodGroup({ name: 'group' }));
    await world.advance('5s');
    const { rest } = world.home;
    const answer = rest.answer.bind(rest);
    rest.answer = (request, target) =>
      target.plural === 'podgroups' ? refusing(forbidden('podgroups', '', 'no right')) : answer(request, target);
    await world.advance('11m');
    const pod = world.home.create(aPod({ spec: inGroup(group) }));
    await world.advance('1m');
    expect(wordsOn(world, pod)).to.include('its PodGroup group cannot be read');
    rest.answer = answer;
    await world.until(() => phaseOf(world, pod) === 'Running', '35s');
  });

  it('keeps its gang in one domain of its topology', async () => {
    const nodes = ['a', 'b', 'b'].map((rack) => aNode({ cpu: rack === 'a' ? '1500m' : '1', labels: { rack } }));
    const world = await aWorld({ east: nodes }, REMOTE_ONLY);
    const group = { minCount: 2, schedulingConstraints: { topology: [{ key: 'rack' }] } };
    const job = createJobIn(world, group, { parallelism: 2 });
    await world.until(() => runningPods(world, job).length === 2, '1m');
    const rackOf = ({ spec }) => world.east.get(aNode({ name: spec.nodeName })).metadata.labels.rack;
    expect(world.east.pods(job).map(rackOf)).to.deep.equal(['b', 'b']);
  });

  it("leaves a gang to home's scheduler under the Local strategy", async () => {
    const world = await aWorld({ home: [aNode()], east: [aNode()] }, withPolicy({ podOffloadingStrategy: 'Local' }));
    const gates = [];
    world.home.server.on(Pods, (pod) => gates.push(...(pod?.spec.schedulingGates ?? [])));
    const job = createJobIn(world, { minCount: 2 }, { parallelism: 2 });
    await world.until(() => runningPods(world, job).length === 2, '1m');
    expect(gates).to.deep.equal([]);
  });

  for (const [words, spec] of Object.entries({
    'belongs to a CompositePodGroup': { minCount: 1, parentCompositePodGroupName: 'root' },
    'has resourceClaims of its own': { resourceClaims: [{ name: 'shared' }] },
    'has a topology constraint and no gang policy': { schedulingConstraints: { topology: [{ key: 'rack' }] } },
    'has a minCount above 5000': { minCount: 5001 },
  })) {
    it(`keeps its pods at home if it ${words}`, async () => {
      const world = await withEast();
      const job = createJobIn(world, spec, {});
      await world.advance('1m');
      expect(world.east.pods(job)).to.deep.equal([]);
      expect(wordsOn(world, world.home.pods(job)[0])).to.include(words);
    });
  }
});

describe('a Workload of Kubernetes 1.35', () => {
  it('makes a gang of each replica of a group with a gang policy, and of no other group', async () => {
    const world = await aWorld({ east: [aNode()] }, REMOTE_ONLY);
    const podGroups = [
      { name: 'driver', policy: { basic: {} } },
      { name: 'workers', policy: { gang: { minCount: 2 } } },
    ];
    world.home.create({ kind: 'Workload', metadata: { name: 'train', namespace: NAMESPACE }, spec: { podGroups } });
    const create = (podGroup, podGroupReplicaKey) =>
      world.home.create(aPod({ spec: { workloadRef: { name: 'train', podGroup, podGroupReplicaKey } } }));
    const pods = [create('driver'), create('workers', '0'), create('workers', '0'), create('workers', '1')];
    await world.advance('1m');
    expect(pods.map((pod) => phaseOf(world, pod))).to.deep.equal(['Running', 'Running', 'Running', 'Pending']);
    expect(wordsOn(world, pods[3])).to.include("lower its group's minCount");
    expect(world.east.pods().filter(({ spec }) => 'workloadRef' in spec)).to.deep.equal([]);
  });
});
