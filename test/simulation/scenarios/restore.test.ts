import { expect } from 'chai';
import { GANG_CONDITION, REQUIRED_TOPOLOGY_ANNOTATION } from '../../../src/api/names.ts';
import { Claims, PersistentVolumes, Pods, Secrets } from '../../../src/kube/kinds.ts';
import { aClaim, aJob, aNode, aPod, aSecret } from '../builders.ts';
import { conditionOn, phaseOf, recordStarts, runningPods, wordsOn } from '../observations.ts';
import { aWorld } from '../world.ts';

const REMOTE_ONLY = { podOffloadingStrategy: 'Remote' };
const noticed = (world) => world.log.filter(({ message }) => message.includes('gone backwards'));

/** Pods wait in the snapshot, since neither remote has a node. East then gets one. */
async function aSnapshotWithWaiting(objects, options = {}, node = aNode()) {
  const world = await aWorld({ east: [], west: [] }, options);
  const created = objects.map((object) => world.home.create(object));
  await world.advance('10s');
  const [snapshot, starts] = [world.home.server.snapshot(), recordStarts(world)];
  world.east.create(node);
  return { world, snapshot, starts, created, workload: created.at(-1) };
}

/** West has room by then, so a pod that is taken for a new one would go there. */
async function restore(world, snapshot, options = {}) {
  world.west.create(aNode({ cpu: '64', labels: { rack: 'other' } }));
  world.home.restore(snapshot, options);
  await world.advance('1m');
}

const aMemberOfSet = (options) => {
  const pod = aPod({ name: 'db-0', ...options });
  pod.metadata.ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db', uid: 'db', controller: true },
  ];
  return pod;
};

describe("a restore of home's etcd", () => {
  for (const [what, options, how] of [
    ['a pod that may run at home', {}, {}],
    ['a remote-only pod', { policy: REMOTE_ONLY }, {}],
    ['a pod behind the budget gate', { policy: { ...REMOTE_ONLY, budget: { cpu: '1' } } }, {}],
    ['a pod, under two replicas', { replicas: 2 }, {}],
    ['a pod, when the restore bumps the revision', {}, { isBumped: true }],
    ['a remote-only pod, when the restore bumps the revision', { policy: REMOTE_ONLY }, { isBumped: true }],
    ['a pod, after a long outage', { replicas: 2 }, { downFor: '40s' }],
  ] as const) {
    it(`returns to its running copy ${what}`, async () => {
      const { world, snapshot, starts, workload } = await aSnapshotWithWaiting([aPod()], options);
      await world.until(() => phaseOf(world, workload) === 'Running');
      await restore(world, snapshot, how);
      expect([world.clusterOf(workload), phaseOf(world, workload)]).to.deep.equal(['east', 'Running']);
      expect(starts).to.have.length(1);
      await world.cleanUp();
    });
  }

  it('finds the copy although Spillway has been restarted, and that remote is the slower to answer', async () => {
    const { world, snapshot, starts, workload } = await aSnapshotWithWaiting([aPod()]);
    await world.until(() => phaseOf(world, workload) === 'Running');
    world.east.link.weather = { ...world.east.link.weather, latencyMs: 500 };
    world.crashLeader({ downFor: '4s', keepsIdentity: true });
    await restore(world, snapshot);
    expect([world.clusterOf(workload), phaseOf(world, workload)]).to.deep.equal(['east', 'Running']);
    expect(starts).to.have.length(1);
  });

  it('fails a pod that is bound to another remote before its copy is found, and never runs it there', async () => {
    const { world, snapshot, starts, workload } = await aSnapshotWithWaiting([aPod()]);
    await world.until(() => phaseOf(world, workload) === 'Running');
    world.east.link.weather = { ...world.east.link.weather, latencyMs: 4000 };
    world.crashLeader({ downFor: '4s', keepsIdentity: true });
    await restore(world, snapshot);
    expect([world.clusterOf(workload), phaseOf(world, workload)]).to.deep.equal(['west', 'Failed']);
    expect(wordsOn(world, workload)).to.include('had been sent to east before home was restored');
    expect(starts).to.have.length(1);
    expect(world.east.pods(workload)).to.deep.equal([]);
  });

  it('stops the copy of a pod that has been bound at home while Spillway was down', async () => {
    const { world, snapshot, workload } = await aSnapshotWithWaiting([aPod()]);
    await world.until(() => phaseOf(world, workload) === 'Running');
    world.crashLeader({ downFor: '10s' });
    world.home.restore(snapshot);
    await world.advance('4s');
    // The node has no kubelet, since the invariants would count a start there as the second run that it is.
    const pod = world.home.get(workload);
    world.home.server.commit(Pods, { ...pod, spec: { ...pod.spec, nodeName: 'physical' } });
    await world.until(() => world.east.pods(workload).length === 0, '1m');
    expect(world.clusterOf(workload)).to.equal('home');
  });

  it('keeps a gang whole and in its rack, and a later member joins it there', async () => {
    const job = aJob({ parallelism: 3, gangSize: 3, annotations: { [REQUIRED_TOPOLOGY_ANNOTATION]: 'rack' } });
    const { world, snapshot, starts, workload } = await aSnapshotWithWaiting(
      [job],
      {},
      aNode({ labels: { rack: 'a' } }),
    );
    await world.until(() => runningPods(world, workload).length === 3);
    await restore(world, snapshot);
    const members = runningPods(world, workload);
    expect(members).to.have.length(3);
    expect(starts).to.have.length(3);
    for (const pod of members) expect(conditionOn(world, pod, GANG_CONDITION).message).to.match(/^east\/.*rack=a$/);
    world.exit(members[0], 1);
    await world.until(() => starts.length === 4);
    expect(starts[3].cluster).to.equal('east');
  });

  for (const [outcome, exitCode] of [
    ['Succeeded', 0],
    ['Failed', 1],
  ] as const) {
    it(`does not run a pod again that has since ${outcome.toLowerCase()} and been deleted`, async () => {
      const { world, snapshot, starts, workload } = await aSnapshotWithWaiting([aPod({ runsFor: '5s', exitCode })]);
      await world.until(() => phaseOf(world, workload) === outcome);
      world.home.delete(workload);
      await world.until(() => world.east.pods(workload).length === 0);
      await restore(world, snapshot);
      expect(phaseOf(world, workload)).to.equal(outcome);
      expect(starts).to.have.length(1);
    });
  }

  it('gives a Job the results of the pods that have finished since, and removes the copies that home has forgotten', async () => {
    const world = await aWorld({ east: [aNode()], west: [] });
    const job = await world.run(aJob({ parallelism: 2, runsFor: '20s' }));
    const [snapshot, starts] = [world.home.server.snapshot(), recordStarts(world)];
    const forgotten = await world.run(aPod());
    await world.until(() => world.home.get(job).status.succeeded === 2);
    await restore(world, snapshot);
    expect(world.home.get(job).status.succeeded).to.equal(2);
    expect(world.east.pods(forgotten)).to.deep.equal([]);
    expect(starts).to.have.length(1);
  });

  it("keeps a StatefulSet's pod from being replaced until its forgotten successor has stopped", async () => {
    const world = await aWorld({ east: [aNode()], west: [] });
    const first = await world.run(aMemberOfSet());
    const snapshot = world.home.server.snapshot();
    world.home.delete(first);
    await world.until(() => !world.home.get(first));
    await world.run(aMemberOfSet({ stopsIn: '25s' }));
    world.home.restore(snapshot);
    await world.advance('20s');
    expect(world.east.pods(first)).to.have.length(1);
    expect(phaseOf(world, first)).to.equal('Running');
    expect(wordsOn(world, first)).to.include('another pod named db-0 is still stopping on east');
    await world.until(() => phaseOf(world, first) !== 'Running');
    expect(world.east.pods(first)).to.deep.equal([]);
  });

  it("does not start a StatefulSet's pod on one remote while its forgotten namesake runs on another", async () => {
    const world = await aWorld({ east: [aNode({ cpu: '1' })], west: [] });
    const snapshot = world.home.server.snapshot();
    const pod = await world.run(aMemberOfSet({ stopsIn: '25s' }));
    world.west.create(aNode());
    world.home.restore(snapshot);
    await world.advance('8s');
    world.home.create(aMemberOfSet({ cpu: '2' }));
    await world.until(() => world.west.pods(pod).length > 0);
    expect(world.east.pods(pod)).to.deep.equal([]);
  });

  it('records a volume again that was provisioned since, and keeps one whose claim it has forgotten', async () => {
    const objects = [aClaim({ name: 'known' }), aPod({ claim: 'known' })];
    const { world, snapshot, created, workload } = await aSnapshotWithWaiting(objects);
    world.home.create(aClaim({ name: 'forgotten' }));
    await world.run(aPod({ claim: 'forgotten' }));
    await world.until(() => phaseOf(world, workload) === 'Running');
    const uids = () => world.remotes.flatMap((remote) => remote.list(Claims)).map(({ metadata }) => metadata.uid);
    const before = uids();
    await restore(world, snapshot);
    await world.advance('10m');
    expect(uids()).to.deep.equal(before).and.to.have.length(2);
    expect(world.home.get(created[0]).status.phase).to.equal('Bound');
    expect(world.home.list(PersistentVolumes)).to.have.length(1);
  });

  it('sends a Secret again, even if its new content has the version that its forgotten content had', async () => {
    const world = await aWorld({ east: [aNode()] });
    const secret = world.home.create(aSecret({ name: 'password' }));
    await world.run(aPod({ secret: 'password' }));
    const { server } = world.home;
    const snapshot = server.snapshot();
    const sent = () => atob(world.east.list(Secrets).find(({ metadata }) => metadata.name === 'password').data.key);
    const { resourceVersion } = world.home.patch(secret, { data: { key: btoa('forgotten') } }).metadata;
    await world.advance('1m');
    expect(sent()).to.equal('forgotten');
    world.home.disconnect();
    server.restore(snapshot);
    server.version = Number(resourceVersion) - 1;
    world.home.patch(secret, { data: { key: btoa('new') } });
    world.home.reconnect();
    await world.until(() => sent() === 'new', '1m');
  });

  it('is noticed by every replica, and never gives two of them a scheduler', async () => {
    const world = await aWorld({ east: [aNode()] }, { replicas: 2 });
    const snapshot = world.home.server.snapshot();
    const frozen = world.replicas.leader;
    world.freezeLeader('20s');
    await world.advance('30s');
    const { leader, processes } = world.replicas;
    expect(leader).not.to.equal(frozen);
    world.home.restore(snapshot, { downFor: 100 });
    for (let looks = 0; looks < 300; looks++) {
      await world.advance(100);
      expect(frozen.replica.scheduler()).to.equal(undefined);
    }
    expect(new Set(noticed(world).map(({ replica }) => replica)).size).to.equal(processes.length);
    expect(leader.replica.scheduler()).not.to.equal(undefined);
  });

  it('is not reported when watches merely break', async () => {
    const world = await aWorld({ east: [aNode()] }, { replicas: 2 });
    for (const { link } of world.clusters) link.dropWatches();
    await world.run(aPod());
    await world.advance('15m');
    expect(noticed(world)).to.deep.equal([]);
  });
});

describe("a restore of a remote's etcd", () => {
  it('fails the pod whose copy it lacks, and removes the copy that it brings back', async () => {
    const world = await aWorld({ east: [aNode()] });
    const deleted = await world.run(aPod());
    const snapshot = world.east.server.snapshot();
    world.home.delete(deleted);
    const later = await world.run(aPod());
    await world.advance('10s');
    world.east.restore(snapshot);
    await world.advance('20s');
    expect(noticed(world).map(({ remote }) => remote)).to.deep.equal(['east']);
    expect(world.home.get(later).status).to.include({ phase: 'Failed', reason: 'CopyLost' });
    expect(world.east.pods()).to.deep.equal([]);
  });

  it('is found although the remote has overtaken its old version by the time it can be reached', async () => {
    const world = await aWorld({ east: [aNode()] });
    const { server } = world.east;
    const snapshot = server.snapshot();
    const pod = await world.run(aPod());
    const { version } = server;
    world.east.disconnect();
    server.restore(snapshot);
    server.version = version + 100;
    await world.advance('2s');
    world.east.reconnect();
    await world.until(() => phaseOf(world, pod) === 'Failed', '30s');
    expect(noticed(world)).to.deep.equal([]);
  });

  it('does not let a copy through its gate a second time', async () => {
    const world = await aWorld({ east: [aNode()] });
    const starts = recordStarts(world);
    let snapshot;
    world.east.server.on(Pods, () => (snapshot ??= world.east.server.snapshot()));
    const pod = await world.run(aPod());
    world.east.restore(snapshot);
    await world.advance('1m');
    expect(world.home.get(pod).status).to.include({ phase: 'Failed', reason: 'CopyLost' });
    expect(starts).to.have.length(1);
  });
});
