import { expect } from 'chai';
import { aDeployment, aJob, aNode, aPod, aService } from '../builders.ts';
import { activePods, runningPods, wordsOn } from '../observations.ts';
import { JOBSET_LABEL, nominatedOn } from '../pods.ts';
import { ownerReferenceTo } from '../stand-ins/garbage-collector.ts';
import { aWorld } from '../world.ts';
import { CRASH_POINTS } from '../writes.ts';

const labels = { 'spillway.dev/group': 'demo' };
const FORCED = { runtimeClassName: 'spillway' };

/** Home fits only the smallest pod, and the remotes are alike, so each pod alone would choose differently. */
const aFleet = (options = {}) =>
  aWorld({ home: [aNode({ cpu: '1' })], east: [aNode({ cpu: '8' })], west: [aNode({ cpu: '8' })] }, options);

const clustersOf = (world, pods) => [...new Set(pods.flatMap((pod) => world.clusterOf(pod) ?? []))];
const permutationsOf = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item) => permutationsOf(items.filter((other) => other !== item)).map((rest) => [item, ...rest]));

function ownedBy(world, owner, options = {}) {
  const pod = aPod(options);
  return world.home.create({
    ...pod,
    metadata: { ...pod.metadata, ownerReferences: [ownerReferenceTo(world.home.get(owner))] },
  });
}

describe('a group', () => {
  const INSTALLS = {
    'two schedulers': {},
    'one scheduler': { oneScheduler: true },
    RemoteFirst: { policy: { preference: 'RemoteFirst' } },
    'a Remote policy': { policy: { podOffloadingStrategy: 'Remote' } },
  };
  for (const [install, options] of Object.entries(INSTALLS)) {
    it(`is in one cluster whatever the order of its pods, under ${install}`, async () => {
      for (const [seed, order] of permutationsOf(['1', '2', '3']).entries()) {
        const world = await aFleet({ ...options, seed });
        const pods = order.map((cpu) => world.home.create(aPod({ cpu, labels })));
        await world.settle();
        const [cluster, ...others] = clustersOf(world, pods);
        expect(others).to.deep.equal([]);
        const waiting = pods.filter((pod) => !world.clusterOf(pod));
        expect(waiting).to.have.length(cluster === 'home' ? 2 : 0);
        for (const pod of waiting)
          expect(wordsOn(world, pod)).to.match(
            /its other pods are at home.*runtimeClassName: spillway on its first pod/,
          );
      }
    });

    it(`is in one cluster at whichever write the leader crashes, under ${install}`, async () => {
      for (const point of CRASH_POINTS) {
        for (let nth = 1; nth <= 5; nth++) {
          const world = await aFleet({ ...options, seed: nth, replicas: 2 });
          // The next leader's cache is then behind what the last one has done.
          world.home.link.weather = { ...world.home.link.weather, watchLagMs: 1500 };
          world.writes.crashLeaderAt(nth, point, { downFor: 0, keepsIdentity: nth % 2 === 0 });
          const jobs = ['2', '3'].map((cpu) => world.home.create(aJob({ cpu, labels, parallelism: 4 - cpu })));
          await world.until(() => jobs.flatMap((job) => runningPods(world, job)).length === 3);
          expect(world.writes.isCrashDue).to.equal(false);
          expect(clustersOf(world, world.home.pods())).to.have.length(1);
        }
      }
    });
  }

  it('may span clusters whose networks are routed', async () => {
    const world = await aFleet({ network: 'Routed' });
    const job = await world.run(aJob({ labels: { 'ray.io/cluster': 'demo' }, parallelism: 10 }));
    expect(clustersOf(world, world.home.pods(job))).to.have.members(['home', 'east', 'west']);
  });

  it('does not leave without a waiting pod that cannot follow, and leaves whole once its first pod is forced to', async () => {
    const world = await aFleet();
    world.home.create(aService({ app: 'head' }));
    const head = world.home.create(aPod({ name: 'head', cpu: '2', labels }));
    await world.advance('1s');
    const workers = world.home.create(aDeployment({ cpu: '2', replicas: 2, labels }));
    await world.advance('1m');
    expect(clustersOf(world, world.home.pods())).to.deep.equal([]);
    expect(wordsOn(world, head)).to.include('the Service head selects the pod');
    world.home.delete(head);
    world.home.delete(workers);
    await world.until(() => world.home.pods().length === 0);
    await world.run(aPod({ name: 'head', cpu: '2', labels, spec: FORCED }));
    await world.run(aDeployment({ cpu: '1', replicas: 2, labels, env: { HEAD: 'head:80' } }));
    expect(clustersOf(world, world.home.pods())).to.have.length(1);
  });

  for (const [namespaceMappingStrategy, cluster] of [
    ['DefaultName', undefined],
    ['EnforceSameName', 'east'],
  ]) {
    it(`of Ray ${cluster ? 'leaves' : 'stays home'} under ${namespaceMappingStrategy}, although only its head exists at first`, async () => {
      const world = await aWorld(
        { home: [aNode({ cpu: '500m' })], east: [aNode()] },
        { policy: { namespaceMappingStrategy } },
      );
      const ofRay = { 'ray.io/cluster': 'demo' };
      world.home.create(aService({ app: 'head', clusterIP: 'None' }));
      const head = world.home.create(aDeployment({ name: 'head', labels: ofRay }));
      await world.advance('10s');
      const worker = world.home.create(
        aDeployment({ labels: ofRay, env: { FQ_RAY_IP: 'head.team.svc.cluster.local' } }),
      );
      await world.advance('1m');
      const [first, second] = [head, worker].map((each) => world.home.pods(each)[0]);
      if (!cluster) {
        expect(wordsOn(world, first)).to.match(/the Ray cluster demo are to call it.*EnforceSameName/);
        expect(wordsOn(world, second)).to.include(`That is the pod ${first.metadata.name}`);
      }
      world.home.create(aNode());
      await world.until(() => [head, worker].every((each) => runningPods(world, each).length === 1));
      expect(clustersOf(world, world.home.pods())).to.deep.equal([cluster ?? 'home']);
    });
  }

  it('keeps a gang and a pod outside it together', async () => {
    const world = await aFleet();
    const launcher = await world.run(
      aPod({ cpu: '2', labels, spec: { ...FORCED, nodeSelector: { 'spillway.dev/cluster': 'west' } } }),
    );
    const gang = await world.run(aJob({ cpu: '250m', parallelism: 3, gangSize: 3, labels }));
    expect(clustersOf(world, [launcher, ...world.home.pods(gang)])).to.deep.equal(['west']);
  });

  for (const podOffloadingStrategy of ['Remote', 'LocalAndRemote']) {
    it(`starts two pods that preempt, although the pod that they followed ends meanwhile, under ${podOffloadingStrategy}`, async () => {
      const clusters = { home: [aNode({ cpu: '500m' })], east: [aNode({ cpu: '5' })] };
      const world = await aWorld(clusters, { preemption: 'LowerPriority', policy: { podOffloadingStrategy } });
      const head = await world.run(aPod({ labels, priority: 1000 }));
      await world.run(aDeployment({ cpu: '2', replicas: 2, stopsIn: '20s' }));
      const workers = world.home.create(aJob({ cpu: '2', parallelism: 2, labels, priority: 1000 }));
      await world.until(() => world.home.pods(workers).filter(nominatedOn).length === 2);
      world.home.delete(head);
      await world.until(() => runningPods(world, workers).length === 2, '1m');
    });
  }

  it('fails over whole', async () => {
    const world = await aFleet({ failoverAfter: '20s' });
    const deployment = await world.run(aDeployment({ cpu: '2', replicas: 3, labels }));
    const [first] = clustersOf(world, world.home.pods(deployment));
    world[first].disconnect();
    await world.advance('3m');
    expect(runningPods(world, deployment)).to.have.length(3);
    expect(clustersOf(world, activePods(world, deployment))).to.deep.equal([first === 'east' ? 'west' : 'east']);
  });

  it("spills whole although a tool's pods were all created while Spillway was down", async () => {
    const world = await aFleet();
    world.crashLeader({ downFor: '20s' });
    const job = await world.run(aJob({ cpu: '2', parallelism: 3, labels: { [JOBSET_LABEL]: 'demo' } }));
    expect(clustersOf(world, world.home.pods(job))).to.have.length(1);
  });

  it("gets back a pod that home's scheduler took while Spillway was down", async () => {
    const world = await aFleet();
    const ofTool = { [JOBSET_LABEL]: 'demo' };
    const head = await world.run(aPod({ cpu: '2', labels: ofTool }));
    world.crashLeader({ downFor: '20s' });
    const worker = await world.run(aDeployment({ labels: ofTool }));
    expect(clustersOf(world, world.home.pods(worker))).to.deep.equal(['home']);
    await world.advance('2m');
    expect(clustersOf(world, runningPods(world, worker))).to.deep.equal([world.clusterOf(head)]);
    expect(await world.metric('misplaced_pods_total', { reason: 'GroupSplit' })).to.equal(1);
  });

  it('leaves such a pod running if its replacement could not join the others', async () => {
    const world = await aFleet();
    const ofTool = { [JOBSET_LABEL]: 'demo' };
    await world.run(aPod({ cpu: '2', labels: ofTool }));
    world.crashLeader({ downFor: '20s' });
    const worker = await world.run(aDeployment({ labels: ofTool, spec: { automountServiceAccountToken: true } }));
    await world.advance('5m');
    expect(world.evictions).to.deep.equal([]);
    expect(wordsOn(world, world.home.pods(worker)[0])).to.match(/could not join them.*apiAccess/);
  });
});

describe('a pod that another pod owns', () => {
  it('waits for room beside its owner at home', async () => {
    const world = await aWorld({ home: [aNode({ cpu: '2' })], east: [aNode()] });
    const [driver, filler] = [await world.run(aPod({ name: 'driver' })), await world.run(aPod())];
    const executor = ownedBy(world, driver);
    await world.advance('1m');
    expect(wordsOn(world, executor)).to.include('the group of the pod driver, and its other pods are at home');
    world.home.delete(filler);
    expect(await world.until(() => world.clusterOf(executor))).to.equal('home');
  });

  it('waits for its owner to be scheduled, and follows it although home has room', async () => {
    const world = await aWorld({ home: [aNode({ cpu: '1' })], east: [] });
    const driver = world.home.create(aPod({ name: 'driver', cpu: '2' }));
    await world.advance('1s');
    const executor = ownedBy(world, driver);
    await world.advance('1m');
    expect(wordsOn(world, executor)).to.include('it waits for its owner, the pod driver');
    world.east.create(aNode());
    expect(await world.until(() => world.clusterOf(executor))).to.equal('east');
  });
});
