import { expect } from 'chai';
import { isFinished } from '../../../src/api/objects.ts';
import { aDeployment, aJob, aNode, aPod } from '../builders.ts';
import { aClusterOffloading, createNamespace } from '../teams.ts';
import { aWorld } from '../world.ts';

const REMOTE_ONLY = { podOffloadingStrategy: 'Remote' };
const nodes = (count, cpu = '8') => Array.from({ length: count }, () => aNode({ cpu }));
const policiesFor = (names, spec) => Object.fromEntries(names.map((name) => [name, spec]));

/** Its pods end at different times, and it always has many more waiting. */
function endlessQueue(world, namespace, options = {}) {
  return ['7s', '11s', '13s'].map((runsFor) =>
    world.home.create(aJob({ namespace, parallelism: 12, completions: 100_000, runsFor, ...options })),
  );
}

/** How many of the team's pods have room on that remote. A team's namespaces begin with its name. */
const podsOf = (world, team, remote = 'east') =>
  world.home
    .pods()
    .filter((pod) => pod.metadata.namespace.startsWith(team) && !isFinished(pod) && world.clusterOf(pod) === remote)
    .length;

/** Looks every second for half a minute. Room is free for an instant between two pods, so a look waits until it is taken. */
async function expectShares(world, expected, remote = 'east') {
  const counts = () => Object.fromEntries(Object.keys(expected).map((team) => [team, podsOf(world, team, remote)]));
  for (let look = 0; look < 30; look++) {
    await world.advance('1s');
    const isWithinOnePod = () =>
      Object.entries(counts()).every(([team, count]) => Math.abs(count - expected[team]) <= 1);
    await world.until(isWithinOnePod, '500ms').catch(() => expect(counts(), `at look ${look}`).to.deep.equal(expected));
  }
}

async function weightedTeams(world, weights, policy) {
  for (const [name, weight] of Object.entries(weights)) {
    world.home.create(aClusterOffloading(name, { weight, policy }));
    for (const index of [1, 2]) createNamespace(world, `${name}-${index}`, { team: name });
  }
  await world.advance('2s');
}

describe('Fair sharing', () => {
  for (const [kind, policy] of Object.entries({ 'remote-only pods': REMOTE_ONLY, 'pods that spill': {} })) {
    for (const { limit, spec, east } of [
      { limit: 'room', spec: {}, east: nodes(3) },
      { limit: "the remote's budget", spec: { budget: { cpu: '24' } }, east: nodes(8) },
    ]) {
      it(`divides ${limit} by the weights among ${kind}, and lends an idle team's share`, async () => {
        const world = await aWorld({ east }, { sharing: 'Fair', ...spec, policies: { solo: policy } });
        await weightedTeams(world, { ci: 2, ml: 3 }, policy);
        const first = endlessQueue(world, 'solo');
        await world.until(() => podsOf(world, 'solo') === 24);
        for (const namespace of ['ci-1', 'ci-2']) endlessQueue(world, namespace);
        const last = endlessQueue(world, 'ml-1');
        await world.advance('30s');
        await expectShares(world, { solo: 4, ci: 8, ml: 12 });

        world.crashLeader();
        await world.advance('40s');
        await expectShares(world, { solo: 4, ci: 8, ml: 12 });

        for (const job of last) world.home.delete(job);
        await world.advance('20s');
        await expectShares(world, { solo: 8, ci: 16, ml: 0 });
        for (const job of first) world.home.delete(job);
        await world.advance('20s');
        await expectShares(world, { solo: 0, ci: 24, ml: 0 });
      });
    }
  }

  for (const { limit, spec, east } of [
    { limit: 'room', spec: {}, east: nodes(4) },
    { limit: 'the budget', spec: { budget: { cpu: '32' } }, east: nodes(8) },
  ]) {
    it(`gives a team of large pods its share of ${limit} beside a team of small ones`, async () => {
      const world = await aWorld({ east }, { sharing: 'Fair', ...spec, policies: policiesFor(['small', 'large'], {}) });
      for (const index of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10])
        world.home.create(
          aJob({ namespace: 'small', parallelism: 5, completions: 100_000, runsFor: `${6000 + index * 937}ms` }),
        );
      await world.advance('60s');
      expect(podsOf(world, 'small')).to.equal(32);
      endlessQueue(world, 'large', { cpu: '4' });
      await world.advance('90s');
      for (let look = 0; look < 30; look++) {
        await world.advance('1s');
        expect(podsOf(world, 'large')).to.be.within(3, 5);
        expect(podsOf(world, 'small')).to.be.within(12, 20);
      }
    });
  }

  it('goes by the dominant resource of each team', async () => {
    const east = [aNode({ cpu: '18', memory: '36Gi' })];
    const world = await aWorld({ east }, { sharing: 'Fair', policies: policiesFor(['memory', 'cpu'], REMOTE_ONLY) });
    endlessQueue(world, 'memory', { cpu: '1', memory: '4Gi' });
    await world.advance('10s');
    endlessQueue(world, 'cpu', { cpu: '3', memory: '1Gi' });
    await world.advance('60s');
    await expectShares(world, { memory: 6, cpu: 4 });
    const dominantOf = (namespace) => world.policyOf(namespace).status.shares[0];
    expect(dominantOf('memory')).to.include({ cluster: 'east', resource: 'memory', isWaiting: true });
    expect(dominantOf('cpu')).to.include({ resource: 'cpu' });
    expect(await world.metric('team_share', { team: 'Namespace/cpu' })).to.be.within(0.5, 0.84);
  });

  it('divides room that appears all at once, and leaves a FirstCome remote to the oldest pods', async () => {
    const remotes = { east: { sharing: 'Fair' }, west: { cost: 2 } };
    const world = await aWorld({ east: [], west: [] }, { remotes, policies: policiesFor(['old', 'new'], {}) });
    for (const namespace of ['old', 'new']) {
      world.home.create(aDeployment({ namespace, replicas: 30 }));
      await world.advance('5s');
    }
    for (const remote of world.remotes) remote.create(aNode({ cpu: '10' }));
    await world.advance('10s');
    expect([podsOf(world, 'old'), podsOf(world, 'new')]).to.deep.equal([5, 5]);
    expect([podsOf(world, 'old', 'west'), podsOf(world, 'new', 'west')]).to.deep.equal([10, 0]);
  });

  it('preempts nothing for fairness, lets priority go first, and says why a pod waits', async () => {
    const options = { sharing: 'Fair', preemption: 'LowerPriority', policies: policiesFor(['rich', 'poor'], {}) };
    const world = await aWorld({ east: nodes(1, '4') }, options);
    const running = [];
    for (let index = 0; index < 4; index++) running.push(await world.run(aPod({ namespace: 'rich' })));
    const [later, poor] = ['rich', 'poor'].map((namespace) => world.home.create(aPod({ namespace })));
    const urgent = world.home.create(aPod({ namespace: 'rich', priority: 10, spec: { preemptionPolicy: 'Never' } }));
    await world.advance('5m');
    expect(world.evictions).to.deep.equal([]);
    const said = world.home.events(later).filter(({ reason }) => reason === 'NotOffloaded');
    expect(said.map(({ message }) => message)).to.have.length(1);
    expect(said[0].message).to.include(
      'Under fair sharing, what is freed there goes first to the waiting team with the lowest share',
    );

    for (const next of [urgent, poor, later]) {
      world.home.delete(running.pop());
      await world.until(() => world.clusterOf(next), '10s');
    }
  });

  it('takes turns between teams whose shares are equal', async () => {
    const teams = ['a', 'b', 'c'];
    const world = await aWorld({ east: nodes(1, '1') }, { sharing: 'Fair', policies: policiesFor(teams, REMOTE_ONLY) });
    const jobs = [];
    for (const namespace of teams) {
      jobs.push(world.home.create(aJob({ namespace, parallelism: 20, runsFor: '5s' })));
      await world.advance('1s');
    }
    const done = () => jobs.map((job) => world.home.get(job).status.succeeded ?? 0);
    await world.until(() => done().reduce((total, count) => total + count) === 9);
    expect(done()).to.deep.equal([3, 3, 3]);
  });

  for (const budget of ['its own budget', 'a shared budget']) {
    it(`keeps no room for a pod that ${budget} would refuse`, async () => {
      const world = await aWorld({ east: nodes(2) }, { sharing: 'Fair', policies: { small: REMOTE_ONLY } });
      const limit = { cpu: '4' };
      const spec =
        budget === 'a shared budget'
          ? { policy: REMOTE_ONLY, sharedBudget: limit }
          : { policy: { ...REMOTE_ONLY, budget: limit } };
      world.home.create(aClusterOffloading('large', spec));
      createNamespace(world, 'large', { team: 'large' });
      await world.advance('2s');
      await world.run(aPod({ namespace: 'large', cpu: '4' }));
      const service = await world.run(aDeployment({ namespace: 'small', replicas: 11 }));
      world.home.create(aPod({ namespace: 'large', cpu: '4' }));
      await world.advance('10s');
      world.home.scale(service, 12);
      await world.advance('30s');
      expect(podsOf(world, 'small')).to.equal(12);
    });
  }

  it('keeps a node for a large pod no longer than pendingTimeout, if the pods on it never end', async () => {
    const options = { sharing: 'Fair', pendingTimeout: '2m', policies: policiesFor(['small', 'large'], {}) };
    const world = await aWorld({ east: nodes(1) }, options);
    const service = await world.run(aDeployment({ namespace: 'small', replicas: 6 }));
    world.home.create(aPod({ namespace: 'large', cpu: '4' }));
    await world.advance('10s');
    world.home.scale(service, 7);
    await world.advance('1m');
    expect(podsOf(world, 'small')).to.equal(6);
    await world.until(() => podsOf(world, 'small') === 7, '1m');
  });
});
