import { expect } from 'chai';
import { Refusal } from '../api-server/refusal.ts';
import { NOMINATED_CONDITION } from '../../../src/api/names.ts';
import { aClaim, aDeployment, aDisruptionBudget, aJob, aNode, aPod, aSecret } from '../builders.ts';
import { conditionOn, evictedApps, phaseOf, recordDecisions, runningPods, wordsOn } from '../observations.ts';
import { isTrue } from '../pods.ts';
import { aWorld } from '../world.ts';

const PREEMPTS = { preemption: 'LowerPriority' };
const anUrgentPod = (options) => aPod({ cpu: '2', priority: 1000, ...options });
const awaitRunning = (world, pods, within = '2m') =>
  world.until(() => pods.every((pod) => phaseOf(world, pod) === 'Running'), within);

/** East has one node, which eight small pods fill. */
async function aFullWorld(options, podOptions) {
  const world = await aWorld({ east: [aNode({ cpu: '8' })] }, { ...PREEMPTS, ...options });
  await world.run(aDeployment({ name: 'low', replicas: 8, ...podOptions }));
  return world;
}

describe('the victims of a preemption', () => {
  it('are not sought again when a pod ends, for urgent pods that match no node', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '80' })] }, PREEMPTS);
    const decisions = recordDecisions(world);
    const low = await world.run(aJob({ parallelism: 80 }));
    const urgent = Array.from({ length: 70 }, (_, index) =>
      world.home.create(anUrgentPod({ labels: { app: 'urgent' }, nodeSelector: { pool: `pool-${index}` } })),
    );
    await world.advance('20s');
    expect(decisions.splice(0)).to.include('urgent');
    expect(wordsOn(world, urgent[0])).to.match(/selector/);

    for (const pod of world.home.pods(low).slice(0, 5)) {
      world.exit(pod);
      await world.advance('2s');
    }
    expect(world.home.get(low).status.succeeded).to.equal(5);
    expect(decisions).to.have.length(0);
    expect(world.evictions).to.deep.equal([]);
  });

  it('count against their disruption budget as soon as they are chosen', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '4' })] }, PREEMPTS);
    // These are the dearer victims, and their replacements do not preempt in turn.
    const dearer = { priority: 10, spec: { preemptionPolicy: 'Never' } };
    await world.run(aDeployment({ name: 'unprotected', replicas: 2, ...dearer }));
    await world.run(aDeployment({ name: 'protected', replicas: 2 }));
    world.home.create(aDisruptionBudget({ app: 'protected', minAvailable: 1 }));
    await world.advance('5s');

    const urgent = [1, 2].map(() => world.home.create(anUrgentPod({ cpu: '1' })));
    await awaitRunning(world, urgent);
    expect(evictedApps(world)).to.have.members(['protected', 'unprotected']);
  });

  it('include a pod that has room reserved, and names a scheduler that does not exist', async () => {
    const policy = { podOffloadingStrategy: 'Remote' };
    const world = await aWorld({ east: [aNode({ cpu: '2' })] }, { ...PREEMPTS, policy });
    const stuck = world.home.create(aPod({ name: 'stuck', cpu: '2', spec: { schedulerName: 'nobody' } }));
    await world.advance('5s');
    expect(world.clusterOf(stuck)).to.equal(undefined);
    expect(await world.metric('holds')).to.equal(1);

    await awaitRunning(world, [world.home.create(anUrgentPod())], '10s');
    expect(evictedApps(world)).to.deep.equal(['stuck']);
    expect(world.home.get(stuck)).to.equal(undefined);
  });
});

describe('nothing is evicted for an urgent pod', () => {
  async function expectToWait(world, pod, words) {
    await world.advance('3m');
    expect(evictedApps(world)).to.deep.equal([]);
    expect(phaseOf(world, pod)).to.equal('Pending');
    expect(wordsOn(world, pod)).to.match(words);
  }

  async function expectToPreempt(world, pod) {
    await awaitRunning(world, [pod], '6m');
    expect(evictedApps(world)).to.deep.equal(['low', 'low']);
  }

  it("while the remote's own Pending pods would take the room", async () => {
    const world = await aFullWorld();
    const own = world.east.create(aDeployment({ namespace: 'default', replicas: 10 }));
    await world.advance('5s');
    const urgent = world.home.create(anUrgentPod());
    await expectToWait(world, urgent, /the remote's own Pending pods would take their room first/);
    world.east.delete(own);
    await expectToPreempt(world, urgent);
  });

  it("whose claim is larger than the remote's LimitRange allows", async () => {
    const world = await aFullWorld({ rules: { east: { largestClaim: '5Gi' } } });
    world.home.create(aClaim({ name: 'data', storage: '10Gi' }));
    await expectToWait(world, world.home.create(anUrgentPod({ claim: 'data' })), /5Gi/);
  });

  it('until its Secret exists', async () => {
    const world = await aFullWorld();
    const urgent = world.home.create(anUrgentPod({ secret: 'password' }));
    await expectToWait(world, urgent, /Secret.*password/i);
    world.home.create(aSecret({ name: 'password' }));
    await expectToPreempt(world, urgent);
  });

  it("until the Secret of its gang's other member exists", async () => {
    const world = await aFullWorld();
    const member = { gang: 'pair', gangSize: 2 };
    world.home.create(anUrgentPod(member));
    await world.advance('1s');
    const second = world.home.create(anUrgentPod({ ...member, secret: 'password' }));
    await expectToWait(world, second, /Secret.*password/i);
  });

  it('until its Secret has the key that it names', async () => {
    const world = await aFullWorld();
    const secret = world.home.create(aSecret({ name: 'login' }));
    const volumes = [{ name: 'login', secret: { secretName: 'login', items: [{ key: 'user', path: 'user' }] } }];
    const urgent = world.home.create(anUrgentPod({ spec: { volumes } }));
    await expectToWait(world, urgent, /the Secret login has no key user/);
    world.home.delete(secret);
    world.home.create(aSecret({ name: 'login', data: { user: 'me' } }));
    await expectToPreempt(world, urgent);
  });

  it('while its dry run keeps failing', async () => {
    const answer = () => {
      throw new Refusal(504, 'Timeout', 'the request took too long');
    };
    const east = { refuses: (pod) => pod.metadata.labels.app === 'urgent' && answer() };
    const world = await aFullWorld({ rules: { east } });
    const urgent = world.home.create(anUrgentPod({ name: 'urgent' }));
    await expectToWait(world, urgent, /dry run of the pod keeps failing/);
    east.refuses = undefined;
    await expectToPreempt(world, urgent);
  });

  it('until the remote accepts its copy', async () => {
    const east = { refuses: (pod) => pod.metadata.labels.app === 'urgent' };
    const world = await aFullWorld({ rules: { east } });
    const urgent = world.home.create(anUrgentPod({ name: 'urgent' }));
    await expectToWait(world, urgent, /house-rules/);
    east.refuses = undefined;
    await expectToPreempt(world, urgent);
  });
});

describe('a preemptor keeps its room, and evicts no more, when the leader changes', () => {
  const QUICKLY = { keepsIdentity: true };
  /** Such pods have their turn before the preemptor, so only its reservation keeps them out of its room. */
  const AHEAD = { priority: 2000, spec: { preemptionPolicy: 'Never' } };

  /** Runs the test once for each of the leader's next writes, at which it crashes. */
  async function atEachWrite(count, test) {
    for (let nth = 1; nth <= count; nth++) {
      const crash = (world) => world.writes.crashLeaderAt(nth, 'before-reply', QUICKLY);
      const world = await test(crash).catch((error) => {
        error.message = `after a crash at write ${nth}: ${error.message}`;
        throw error;
      });
      expect(world.counts['fault: crash'], `crashes at write ${nth}`).to.equal(1);
    }
  }

  it('while other pods are being given room', () =>
    atEachWrite(8, async (crash) => {
      const world = await aWorld({ east: [aNode({ cpu: '8' })] }, PREEMPTS);
      await world.run(aDeployment({ name: 'low', replicas: 3, cpu: '2', stopsIn: '20s' }));
      const urgent = world.home.create(anUrgentPod({ cpu: '4' }));
      await world.until(() => world.evictions.length === 1);
      await world.advance('2s');
      world.east.create(aNode({ name: 'small', cpu: '1500m' }));
      await world.advance('1s');

      crash(world);
      world.home.create(aDeployment({ name: 'other', replicas: 6, cpu: '500m', ...AHEAD }));
      await awaitRunning(world, [urgent], '40s');
      expect(evictedApps(world)).to.deep.equal(['low']);
      return world;
    }));

  it("after it has counted on another preemptor's victim", () =>
    atEachWrite(8, async (crash) => {
      const world = await aWorld({ east: [aNode({ cpu: '8' })] }, PREEMPTS);
      await world.run(aPod({ name: 'large', cpu: '4', stopsIn: '10s' }));
      await world.run(aDeployment({ name: 'small', replicas: 4, priority: 10 }));

      crash(world);
      const urgent = [1, 2].map(() => world.home.create(anUrgentPod()));
      await world.until(() => urgent.every((pod) => isTrue(world.home.get(pod) ?? pod, NOMINATED_CONDITION)));
      world.home.create(aPod({ cpu: '2', ...AHEAD }));
      await awaitRunning(world, urgent, '1m');
      expect(evictedApps(world)).to.deep.equal(['large']);
      return world;
    }));

  it('beside a gang that has been placed on a node template', () =>
    atEachWrite(8, async (crash) => {
      const nodeTemplates = [{ labels: { pool: 'spare' }, allocatable: { cpu: '2', memory: '8Gi' }, maxNodes: 1 }];
      const world = await aWorld({ east: [aNode({ cpu: '8' })] }, { ...PREEMPTS, nodeTemplates });
      await world.run(aPod({ name: 'low', cpu: '4', stopsIn: '25s' }));
      await world.run(aPod({ name: 'spared', cpu: '4', priority: 10 }));
      const urgent = world.home.create(anUrgentPod({ cpu: '4' }));
      await world.until(() => world.evictions.length === 1);
      await world.advance('2s');

      crash(world);
      const gang = world.home.create(aJob({ parallelism: 2, gangSize: 2, ...AHEAD }));
      await world.until(() => world.east.pods(gang).length === 2, '15s');
      await world.advance('3s');
      world.east.create(aNode({ cpu: '2', labels: { pool: 'spare' } }));
      await awaitRunning(world, [urgent], '40s');
      expect(evictedApps(world)).to.deep.equal(['low']);
      expect(runningPods(world, gang)).to.have.length(2);
      return world;
    }));
});

describe('a preemptor that loses its room after the evictions', () => {
  const LOSSES = {
    'a new pod of the remote takes it': (world) => {
      world.east.create(aPod({ namespace: 'default' }));
      world.exit(world.evictions[0], 143);
    },
    'its node goes': (world, nodeName) => world.east.delete(aNode({ name: nodeName })),
  };

  for (const [cause, lose] of Object.entries(LOSSES)) {
    for (const isLeaderLost of [false, true]) {
      it(`gets no second round and says so, when ${cause}${isLeaderLost ? ' between two leaders' : ''}`, async () => {
        const world = await aWorld({ east: [aNode({ cpu: '4' }), aNode({ cpu: '4' })] }, PREEMPTS);
        await world.run(aDeployment({ replicas: 8, stopsIn: '5s' }));
        const urgent = world.home.create(anUrgentPod());
        await world.until(() => world.evictions.length === 2);
        await world.advance('1s');

        if (isLeaderLost) world.crashLeader();
        lose(world, conditionOn(world, urgent, NOMINATED_CONDITION).message.split('/')[1]);
        await world.advance('3m');
        expect(world.evictions).to.have.length(2);
        expect(conditionOn(world, urgent, NOMINATED_CONDITION)).to.include({
          status: 'False',
          reason: 'PreemptedInVain',
        });
        expect(wordsOn(world, urgent)).to.include('create it again to let it preempt');

        world.crashLeader();
        await world.advance('2m');
        expect(world.evictions).to.have.length(2);
        world.east.create(aNode({ cpu: '8' }));
        await awaitRunning(world, [urgent]);
      });
    }
  }
});

describe('a nominated gang that loses a member', () => {
  it('keeps its nomination for a replacement, however long it has waited', async () => {
    const world = await aFullWorld({}, { stopsIn: 100_000, spec: { terminationGracePeriodSeconds: 200 } });
    const job = world.home.create(aJob({ priority: 1000, parallelism: 4, gangSize: 4, backoffLimit: 10 }));
    await world.advance('70s');
    world.home.delete(world.home.pods(job).at(-1));
    await world.advance('10s');
    expect(world.home.pods(job).filter((pod) => isTrue(pod, NOMINATED_CONDITION))).to.have.length.above(2);
    await world.until(() => runningPods(world, job).length === 4, '2m');
  });

  it('is no longer nominated once it has lacked that member for a minute', async () => {
    const world = await aFullWorld({}, { stopsIn: 20_000 });
    const gang = world.home.create(
      aDeployment({ name: 'urgent', priority: 1000, replicas: 4, gang: 'urgent', gangSize: 4 }),
    );
    const nominees = () => world.home.pods(gang).filter((pod) => isTrue(pod, NOMINATED_CONDITION));
    await world.until(() => nominees().length === 4);
    world.home.scale(gang, 2);
    await world.advance('50s');
    expect(nominees()).to.have.length(2);

    await world.advance('20s');
    expect(nominees()).to.deep.equal([]);
    expect(wordsOn(world, world.home.pods(gang)[0])).to.include('the gang was no longer whole');
  });
});
