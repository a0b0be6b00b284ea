import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { aJob, aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

describe('a node pool that does not scale up', () => {
  it('has its copy withdrawn at pendingTimeout, and the replacement goes elsewhere', async () => {
    const labels = { pool: 'new' };
    const nodeTemplates = [{ labels, allocatable: { cpu: '4' }, maxNodes: 1 }];
    // Both need a scale-up, so the cheaper west would win again were it not avoided.
    const remotes = { east: { cost: 2 }, west: { pendingTimeout: '4s' } };
    const world = await aWorld(
      { east: [aNode()], west: [aNode()] },
      { policy: { podOffloadingStrategy: 'Remote' }, nodeTemplates, remotes },
    );
    const { home, east } = world;
    const job = home.create(aJob({ nodeSelector: labels, ignoresDisruptions: true }));
    const clustersWithCopies = () => world.remotes.flatMap((remote) => remote.pods(job).map(() => remote.name)).join();

    await world.until(() => clustersWithCopies() === 'west', '40s');
    const [first] = home.pods(job);
    await world.until(() => home.get(first).status.phase === 'Failed', '20s');
    expect(conditionOf(home.get(first), 'DisruptionTarget')?.message).to.include('pendingTimeout (4s)');

    await world.until(() => clustersWithCopies() === 'east', '40s');
    east.create(aNode({ cpu: '4', labels }));
    const replacement = await world.until(() => home.pods(job).find(({ status }) => status.phase === 'Running'), '20s');
    expect(world.clusterOf(replacement)).to.equal('east');
    expect(clustersWithCopies()).to.equal('east');
    expect(east.copies.first(replacement.metadata.uid).status.phase).to.equal('Running');
    expect(home.get(job).status.failed).to.equal(0);
  });
});

describe('a pod that has been narrowed to a remote, and loses its room before it is bound', () => {
  it('fails at pendingTimeout, so that its replacement can run at home', async () => {
    const world = await aWorld(
      { home: [aNode()], east: [aNode({ cpu: '1' })] },
      { policy: { preference: 'RemoteFirst' }, remotes: { east: { pendingTimeout: '1m' } } },
    );
    const { home, east } = world;
    world.writes.crashLeaderAt(1, 'before-reply');
    const job = home.create(aJob({ ignoresDisruptions: true }));
    const first = await world.until(() => home.pods(job).find(({ spec }) => spec.affinity && !spec.schedulingGates));
    east.create(aPod({ namespace: 'default' }));

    const running = await world.until(() => home.pods(job).find(({ status }) => status.phase === 'Running'), '3m');
    expect(world.clusterOf(running)).to.equal('home');
    expect(home.get(first).status.reason).to.equal('PendingTimeout');
  });
});
