import { expect } from 'chai';
import { ORIGINALS_ANNOTATION } from '../../../src/api/names.ts';
import { Claims, Namespaces, Policies } from '../../../src/kube/kinds.ts';
import { Refusal } from '../api-server/refusal.ts';
import { aDeployment, aNode, aPod, NAMESPACE } from '../builders.ts';
import { runningPods } from '../observations.ts';
import { aWorld } from '../world.ts';

describe('the leader', () => {
  it("drops a deleted namespace's spend series within two minutes", async () => {
    const world = await aWorld({ east: [aNode()] }, { prices: { cpu: '1' } });
    const series = async () => (await world.metrics()).filter(({ labels }) => labels.namespace === NAMESPACE);
    await world.run(aPod());
    await world.advance('1m');
    expect((await series()).map(({ name }) => name)).to.include('spend_total');

    world.home.deleteNamespace(NAMESPACE);
    await world.until(() => !world.home.server.get(Namespaces, { name: NAMESPACE }));
    await world.advance('2m');
    expect(await series()).to.deep.equal([]);
  });

  it('evicts nothing and keeps no room, if its Lease lapses in the middle of a return', async () => {
    const world = await aWorld({ east: [aNode()] }, { replicas: 2, policy: { returnAfter: '10s' } });
    const deployment = await world.run(aDeployment({ replicas: 2 }));
    const { leader } = world.replicas;
    world.home.create(aNode({ cpu: '1' }));
    await world.until(() => world.home.list(Policies)[0].status.returns?.length > 0);
    world.freezeLeader('30s');
    await world.advance('35s');
    expect(world.replicas.leader).not.to.equal(leader);

    await world.until(() => runningPods(world, deployment).some((pod) => world.clusterOf(pod) === 'home'));
    await world.advance('10s');
    const evictions = world.writes.all.filter(({ subresource, isDryRun }) => subresource === 'eviction' && !isDryRun);
    expect(evictions.filter(({ replica, atMs }) => replica === leader.name && atMs >= leader.thawedMs)).to.deep.equal(
      [],
    );
    expect(world.evictions).to.have.length(1);
    for (const process of world.replicas.processes)
      expect((await world.metrics(process)).filter(({ name, value }) => name === 'holds' && value > 0)).to.deep.equal(
        [],
      );
  });

  it('goes on when a reservation expires whose pod can no longer be parsed', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '1' })] }, { policy: { podOffloadingStrategy: 'Remote' } });
    const { leader } = world.replicas;
    // The pod stays unbound, with its room reserved, for as long as its claim cannot be made.
    world.east.server.admitters.push((kind) => {
      if (kind === Claims) throw new Refusal(500, 'InternalError', 'a webhook is down');
    });
    const damaged = world.home.create(aPod({ scratch: '1Gi' }));
    await world.advance('5s');
    expect(await world.metric('holds')).to.equal(1);

    world.home.patch(damaged, { metadata: { annotations: { [ORIGINALS_ANNOTATION]: '{' } } });
    await world.advance('2m');
    expect(world.clusterOf(await world.run(aPod()))).to.equal('east');
    expect(world.clusterOf(damaged)).to.equal(undefined);
    expect(world.replicas.leader).to.equal(leader);
  });
});
