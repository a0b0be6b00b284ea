import { expect } from 'chai';
import { conditionOf, isFinished } from '../../../src/api/objects.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode, aPod } from '../builders.ts';
import { aClusterOffloading, clusterOffloadingOf, createNamespace, watchSharedBudgets } from '../teams.ts';
import { aWorld } from '../world.ts';

const REMOTE_ONLY = { podOffloadingStrategy: 'Remote' };
const CI = { team: 'ci' };
const roomy = () => [aNode({ cpu: '1000', pods: '1000' })];

async function aCompany(spec, options = {}) {
  const world = await aWorld({ home: roomy(), east: roomy(), west: roomy() }, { policies: {}, ...options });
  watchSharedBudgets(world);
  const ci = world.home.create(aClusterOffloading('ci', spec));
  await world.until(() => world.home.get(ci)?.status);
  return { world, ci };
}

const sourceOf = (world, namespace) => clusterOffloadingOf(world, namespace)?.metadata.name;
const runningCopies = (world) => world.remotes.flatMap((remote) => remote.pods()).filter((pod) => !isFinished(pod));

describe('a ClusterOffloading', () => {
  it('sends the first pod of each of 200 new namespaces to a remote, within the shared budget', async () => {
    const { world, ci } = await aCompany(
      { policy: REMOTE_ONLY, sharedBudget: { cpu: '40' } },
      { replicas: 2, isTraced: false },
    );
    let most = 0;
    for (const { server } of world.remotes) server.on(Pods, () => (most = Math.max(most, runningCopies(world).length)));
    const pods = Array.from({ length: 200 }, (_, index) => {
      createNamespace(world, `ci-${index}`, CI);
      return world.home.create(aPod({ namespace: `ci-${index}`, runsFor: '20s' }));
    });
    await world.advance('15s');
    expect(world.home.get(ci).status).to.deep.include({
      namespaces: 200,
      usage: { cpu: '40', memory: '0', pods: '40' },
    });
    expect(await world.metric('budget_used', { scope: 'shared', name: 'ci' })).to.equal(40);
    const waiting = pods.findLast((pod) => !world.clusterOf(pod));
    expect(world.home.events(waiting).at(-1).message).to.match(
      /the shared budget of the ClusterOffloading ci \(40 cpu\) is spent.* raise spec\.sharedBudget/,
    );

    world.crashLeader();
    await world.until(() => pods.every((pod) => isFinished(world.home.get(pod))));
    expect(pods.filter((pod) => world.clusterOf(pod) === 'home')).to.deep.equal([]);
    expect(most).to.equal(40);
  });

  it('prefers a remote for the first pod of a new namespace, under RemoteFirst', async () => {
    const { world } = await aCompany({ policy: { preference: 'RemoteFirst' } }, { replicas: 2 });
    for (let index = 0; index < 20; index++) {
      createNamespace(world, `ci-${index}`, CI);
      const pod = await world.run(aPod({ namespace: `ci-${index}` }));
      expect(world.clusterOf(pod)).not.to.equal('home');
    }
  });

  it('touches no running pod when a label or the ClusterOffloading is removed', async () => {
    const { world, ci } = await aCompany({ policy: REMOTE_ONLY, sharedBudget: { pods: '2' } });
    const [first] = ['a', 'b', 'c'].map((name) => createNamespace(world, name, CI));
    const running = [await world.run(aPod({ namespace: 'a' })), await world.run(aPod({ namespace: 'b' }))];
    const third = world.home.create(aPod({ namespace: 'c' }));
    await world.advance('10s');
    expect(world.clusterOf(third)).to.equal(undefined);
    const copies = runningCopies(world);

    world.home.patch(first, { metadata: { labels: { team: null } } });
    await world.until(() => !world.policyOf('a') && world.clusterOf(third), '10s');
    world.home.delete(ci);
    await world.advance('10m');
    expect(['a', 'b', 'c'].map((name) => world.policyOf(name))).to.deep.equal([undefined, undefined, undefined]);
    expect(runningCopies(world)).to.include.deep.members(copies);
    for (const pod of running) expect(world.home.get(pod).status.phase).to.equal('Running');
    expect(world.clusterOf(await world.run(aPod({ namespace: 'b' })))).to.equal('home');
  });

  it('sends none of the pods that wait for the shared budget when the ClusterOffloading is deleted', async () => {
    const { world, ci } = await aCompany({ policy: REMOTE_ONLY, sharedBudget: { pods: '2' } });
    for (let index = 0; index < 30; index++) {
      createNamespace(world, `ci-${index}`, CI);
      world.home.create(aPod({ namespace: `ci-${index}` }));
    }
    await world.advance('10s');
    expect(runningCopies(world).length).to.equal(2);
    world.home.delete(ci);
    await world.advance('1m');
    expect(runningCopies(world).length).to.equal(2);

    world.home.create(aClusterOffloading('ci', { policy: REMOTE_ONLY, sharedBudget: { pods: '5' } }));
    await world.advance('1m');
    expect(runningCopies(world).length).to.equal(5);
  });

  it('counts the pods of a namespace that is being deleted until they have stopped', async () => {
    const { world } = await aCompany({ policy: REMOTE_ONLY, sharedBudget: { pods: '1' } });
    for (const name of ['a', 'b']) createNamespace(world, name, CI);
    await world.run(aPod({ namespace: 'a', stopsIn: '20s' }));
    const next = world.home.create(aPod({ namespace: 'b' }));
    world.home.deleteNamespace('a');
    await world.advance('15s');
    expect([world.policyOf('a'), world.clusterOf(next)]).to.deep.equal([undefined, undefined]);
    await world.until(() => world.clusterOf(next), '20s');
  });

  it("yields to a namespace's own policy and to an older ClusterOffloading, and says so", async () => {
    const { world, ci } = await aCompany({ policy: REMOTE_ONLY });
    world.offload('own', { spillAfter: '1m' });
    await world.until(() => world.policyOf('own'));
    world.home.patch({ kind: 'Namespace', metadata: { name: 'own' } }, { metadata: { labels: CI } });
    await world.advance('2s');
    const policy = { namespaceMappingStrategy: 'EnforceSameName' };
    const all = world.home.create(aClusterOffloading('all', { namespaceSelector: {}, policy }));
    createNamespace(world, 'both', CI);
    createNamespace(world, 'kube-public');
    await world.advance('5s');
    expect(world.policyOf('own').spec).to.include({ spillAfter: '1m', podOffloadingStrategy: 'LocalAndRemote' });
    expect(['both', 'kube-public', 'spillway-system'].map((name) => sourceOf(world, name))).to.deep.equal([
      'ci',
      undefined,
      undefined,
    ]);
    expect(conditionOf(world.home.get(all), 'Overridden').message).to.equal(
      "the older ClusterOffloading ci wins in both; the namespace's own policy wins in own",
    );

    world.home.delete(ci);
    await world.until(() => sourceOf(world, 'both') === 'all', '10s');
    expect(world.policyOf('both').spec).to.include(policy);
  });

  it('passes on a change of its policy, and undoes an edit or a deletion of an inherited one', async () => {
    const { world, ci } = await aCompany({});
    createNamespace(world, 'a', CI);
    await world.until(() => world.policyOf('a'));
    world.home.patch(ci, { spec: { policy: REMOTE_ONLY } });
    const isRemoteOnly = () => world.policyOf('a')?.spec.podOffloadingStrategy === 'Remote';
    await world.until(isRemoteOnly, '5s');
    world.home.patch(world.policyOf('a'), { spec: { podOffloadingStrategy: 'Local' } });
    await world.until(isRemoteOnly, '5s');
    world.home.delete(world.policyOf('a'));
    await world.until(isRemoteOnly, '5s');
    expect(world.clusterOf(await world.run(aPod({ namespace: 'a' })))).not.to.equal('home');
  });
});
