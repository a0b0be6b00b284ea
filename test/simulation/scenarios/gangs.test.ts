import { expect } from 'chai';
import { GANG_CONDITION, HOSTNAME_LABEL, NOMINATED_CONDITION } from '../../../src/api/names.ts';
import { Claims } from '../../../src/kube/kinds.ts';
import { forbidden } from '../api-server/refusal.ts';
import { aDeployment, aJob, aNode, aPod } from '../builders.ts';
import { activePods, conditionOn, phaseOf, recordDecisions, runningPods, wordsOn } from '../observations.ts';
import { isTrue } from '../pods.ts';
import { aWorld } from '../world.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const isComplete = (world, job) => isTrue(world.home.get(job), 'Complete');

describe('a large gang that waits', () => {
  const SIZE = 70;

  it("is not packed again for another tenant's pods, when it lacks one node", async () => {
    const world = await aWorld({ east: times(SIZE - 1, () => aNode()) }, { policies: { team: {}, other: {} } });
    const decisions = recordDecisions(world);
    const aSmallPod = () => aPod({ namespace: 'other', cpu: '100m', runsFor: '2s' });
    await world.run(aSmallPod());
    const apart = [{ topologyKey: HOSTNAME_LABEL, labelSelector: { matchLabels: { app: 'large' } } }];
    const spec = { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } };
    const members = times(SIZE, (rank) =>
      world.home.create(aPod({ gang: 'large', gangSize: SIZE, labels: { app: 'large', rank: `${rank}` }, spec })),
    );
    await world.advance('30s');
    expect(wordsOn(world, members[0])).to.include(`east has room for ${SIZE - 1} of ${SIZE}`);
    expect(decisions.splice(0)).to.include('large');

    for (let round = 0; round < 3; round++) {
      const pod = await world.run(aSmallPod());
      await world.until(() => phaseOf(world, pod) === 'Succeeded');
    }
    await world.advance('15s');
    expect(decisions.filter((app) => app === 'large')).to.have.length(0);

    world.east.create(aNode());
    await world.until(() => members.every((member) => phaseOf(world, member) === 'Running'), '1m');
  });

  it('costs no writes when tiny pods end on the remote', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '8' })] });
    const tiny = times(3, () => world.east.create(aPod({ namespace: 'default', cpu: '100m' })));
    const job = world.home.create(aJob({ parallelism: SIZE, gangSize: SIZE }));
    await world.advance('1m');
    expect(wordsOn(world, world.home.pods(job)[0])).to.include(`east has room for 7 of ${SIZE}`);
    world.east.create(aPod({ namespace: 'default', cpu: '100m' }));
    await world.advance('1m');

    world.writes.clear();
    for (const pod of tiny) {
      world.east.kubelets.exit(world.east.get(pod), 0);
      await world.advance('20s');
    }
    expect(world.writes.all.filter(({ plural }) => ['pods', 'events'].includes(plural))).to.deep.equal([]);
  });
});

describe('a gang of a launcher Job and a worker Job', () => {
  const MEMBER = { gang: 'training', gangSize: 4 };

  async function afterWorkersFinished(workerOptions) {
    const world = await aWorld({ east: [aNode()] });
    const launcher = world.home.create(aJob({ ...MEMBER }));
    const workers = await world.run(aJob({ ...MEMBER, parallelism: 3, runsFor: '10s', ...workerOptions }));
    await world.until(() => isComplete(world, workers));
    await world.advance('10s');
    return { world, launcher, workers };
  }

  async function expectReplacementToRun(world, launcher) {
    const [evicted] = runningPods(world, launcher);
    expect(world.home.evict(evicted)).to.equal(true);
    const replacement = await world.until(() => runningPods(world, launcher)[0], '2m');
    expect(replacement.metadata.uid).not.to.equal(evicted.metadata.uid);
    world.exit(replacement);
    await world.until(() => isComplete(world, launcher));
  }

  it('runs the replacement of a launcher that is evicted after the workers have finished', async () => {
    const { world, launcher } = await afterWorkersFinished();
    await expectReplacementToRun(world, launcher);
  });

  it('runs that replacement also when the worker Job has been deleted by its TTL', async () => {
    const { world, launcher, workers } = await afterWorkersFinished({ ttlSeconds: 2 });
    expect(world.home.get(workers)).to.equal(undefined);
    expect(world.home.pods(workers)).to.deep.equal([]);
    await expectReplacementToRun(world, launcher);
  });

  it('runs that replacement under a leader that has never seen the worker Job', async () => {
    const { world, launcher } = await afterWorkersFinished({ ttlSeconds: 2 });
    world.crashLeader();
    await world.advance('1m');
    await expectReplacementToRun(world, launcher);
  });

  it("waits for all members of a new run, although the last run's finished Jobs are still there", async () => {
    const { world, launcher } = await afterWorkersFinished();
    world.exit(runningPods(world, launcher)[0]);
    await world.until(() => isComplete(world, launcher));
    await world.advance('5s');

    const next = world.home.create(aJob({ ...MEMBER }));
    await world.advance('3m');
    const [waiting] = world.home.pods(next);
    expect(conditionOn(world, waiting, GANG_CONDITION)).to.include({ reason: 'GangIncomplete' });
    expect(wordsOn(world, waiting)).to.include('the gang needs 4 members');
    expect(world.east.pods(next)).to.deep.equal([]);

    await world.run(aJob({ ...MEMBER, parallelism: 3 }));
    await world.until(() => phaseOf(world, waiting) === 'Running', '10s');
  });
});

describe('a gang that is one Job', () => {
  const MOMENTS = {
    'has been chosen as a victim': (world, urgent) => isTrue(world.home.get(urgent) ?? urgent, NOMINATED_CONDITION),
    'is being stopped': (world) => world.evictions.length > 0,
  };

  for (const [when, isTime] of Object.entries(MOMENTS)) {
    it(`runs its other members again, if one succeeds just as the gang ${when}`, async () => {
      const world = await aWorld({ east: [aNode({ cpu: '4' })] }, { preemption: 'LowerPriority' });
      const job = await world.run(aJob({ parallelism: 4, gangSize: 4, stopsIn: '2s' }));
      const urgent = world.home.create(aPod({ cpu: '4', priority: 1000, runsFor: '10s' }));
      await world.until(() => isTime(world, urgent));
      world.exit(world.home.pods(job).at(-1));
      await world.until(() => phaseOf(world, urgent) === 'Succeeded');

      await world.until(() => runningPods(world, job).length >= 3, '2m');
      expect(runningPods(world, job)).to.have.length(4 - world.home.get(job).status.succeeded);
      for (const member of runningPods(world, job)) world.exit(member);
      await world.until(() => isComplete(world, job), '1m');
    });
  }

  for (const [when, cpu] of [
    ['with room to spare', '8'],
    ['with room for just one wave', '4'],
  ]) {
    it(`ends although its last wave is smaller than the gang, ${when}`, async () => {
      const world = await aWorld({ east: [aNode({ cpu })] });
      const job = await world.run(aJob({ completions: 6, parallelism: 4, gangSize: 4, runsFor: '10s' }));
      await world.until(() => isComplete(world, job), '2m');
      expect(world.home.get(job).status).to.include({ succeeded: 6, failed: 0 });
    });
  }
});

describe('a gang that is a Deployment', () => {
  it('frees its room at once when it is scaled down', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '4' })] });
    const deployment = await world.run(aDeployment({ replicas: 4, gangSize: 4 }));
    const pod = world.home.create(aPod({ cpu: '2' }));
    await world.advance('10s');
    expect(phaseOf(world, pod)).to.equal('Pending');

    world.home.scale(deployment, 2);
    await world.until(() => phaseOf(world, pod) === 'Running', '15s');
    expect(runningPods(world, deployment)).to.have.length(2);
  });
});

describe('a gang with scratch volumes', () => {
  const COSTS = { east: { cost: 1 }, west: { cost: 2 } };

  async function expectToRunOnWest(world) {
    const job = await world.run(aJob({ parallelism: 2, gangSize: 2, scratch: '10Gi' }));
    expect(runningPods(world, job).map((pod) => world.clusterOf(pod))).to.deep.equal(['west', 'west']);
    expect(world.home.get(job).status.failed).to.equal(0);
    expect(world.east.list(Claims)).to.deep.equal([]);
  }

  it("goes to the dearer remote if the cheaper one's LimitRange forbids its claims", async () => {
    const options = { remotes: COSTS, rules: { east: { largestClaim: '5Gi' } } };
    await expectToRunOnWest(await aWorld({ east: [aNode()], west: [aNode()] }, options));
  });

  it('goes to the dearer remote if the cheaper one refuses its claims by a rule that cannot be read', async () => {
    const world = await aWorld({ east: [aNode()], west: [aNode()] }, { remotes: COSTS });
    world.east.server.admitters.push((kind, { metadata }) => {
      if (kind === Claims) throw forbidden(kind.plural, metadata.name, 'no new claims are allowed');
    });
    await expectToRunOnWest(world);
  });

  it('keeps its healthy member while a failed one holds the storage budget, and says so', async () => {
    const world = await aWorld({ east: [aNode()] }, { policy: { budget: { storage: '2Gi' } }, pendingTimeout: '1m' });
    const job = await world.run(aJob({ parallelism: 2, gangSize: 2, scratch: '1Gi' }));
    const [failed, healthy] = world.home.pods(job);
    world.exit(failed, 1);
    await world.advance('5m');
    expect(phaseOf(world, healthy)).to.equal('Running');
    const replacement = activePods(world, job).find(({ status }) => status.phase === 'Pending');
    expect(wordsOn(world, replacement))
      .to.include('failed or succeeded pods still hold storage')
      .and.include('Delete those pods');

    world.home.delete(failed);
    await world.until(() => phaseOf(world, replacement) === 'Running', '1m');
    expect(phaseOf(world, healthy)).to.equal('Running');
  });
});
