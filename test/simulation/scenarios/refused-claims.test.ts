import { expect } from 'chai';
import { Claims, PersistentVolumes } from '../../../src/kube/kinds.ts';
import { forbidden } from '../api-server/refusal.ts';
import { aClaim, aNode, aPod } from '../builders.ts';
import { homeUidOf } from '../pods.ts';
import { aWorld } from '../world.ts';

describe('a leader that is killed between two steps of provisioning', () => {
  it('leaves one remote claim for each claim, also for one that went elsewhere after a refusal', async () => {
    const world = await aWorld({ east: [aNode()], west: [aNode()] }, { remotes: { west: { cost: 5 } } });
    const { home } = world;
    let isRefusing = true;
    const refuseCreating = ({ server }, refusedKind, matches) =>
      server.admitters.push((kind, object, old) => {
        if (isRefusing && kind === refusedKind && !old && matches(object))
          throw forbidden(kind.plural, object.metadata.name, 'held up');
      });
    refuseCreating(world.east, Claims, ({ metadata }) => metadata.name.startsWith('refused'));
    // This holds the other claim between its remote claim and its volume at home.
    refuseCreating(home, PersistentVolumes, ({ spec }) => spec.claimRef.name === 'made');
    const remoteClaims = () =>
      world.remotes.flatMap((remote) =>
        remote.list(Claims).map((claim) => [remote.name, homeUidOf(claim), claim.metadata.name]),
      );

    const [made, refused] = ['made', 'refused'].map((name) => ({
      claim: home.create(aClaim({ name })),
      pod: home.create(aPod({ name, claim: name })),
    }));
    const isRunning = ({ pod }) => home.get(pod)?.status.phase === 'Running';
    await world.until(() => isRunning(refused) && remoteClaims().length === 2, '1m');
    expect(world.clusterOf(refused.pod)).to.equal('west');
    const failures = home.events(refused.claim).filter(({ reason }) => reason === 'ProvisioningFailed');
    expect(failures.map(({ message }) => message).join('\n')).to.match(/east: .*held up/);

    world.crashLeader({ keepsIdentity: true });
    home.patch(world.remoteCluster('west'), { spec: { cost: 0 } });
    isRefusing = false;
    await world.until(() => [made, refused].every(isRunning), '1m');

    const expectedOn = (remote, { claim, pod }) => [
      remote.name,
      home.get(claim).metadata.uid,
      remote.pods(pod)[0].spec.volumes[0].persistentVolumeClaim.claimName,
    ];
    expect(remoteClaims()).to.deep.equal([expectedOn(world.east, made), expectedOn(world.west, refused)]);
    expect(await world.metric('volumes', { remote: 'east' })).to.equal(1);
  });
});
