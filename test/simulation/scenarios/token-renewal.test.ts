import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../../src/api/names.ts';
import { RemoteClusters, RoleBindings, Secrets } from '../../../src/kube/kinds.ts';
import { aNode, aPod, aSecret } from '../builders.ts';
import { isTrue } from '../pods.ts';
import { aWorld } from '../world.ts';

async function withShortTokens(replicas = 1) {
  const policy = { podOffloadingStrategy: 'Remote' };
  const world = await aWorld({ east: [aNode()] }, { policy, replicas, rules: { east: { tokenLifetime: '10m' } } });
  world.home.server.on(RemoteClusters, (cluster) => isTrue(cluster, 'Ready') || world.count('not Ready'));
  return world;
}

const storedVersion = ({ home }) =>
  home.server.get(Secrets, { namespace: DEFAULT_NAMESPACE, name: 'east' }).metadata.resourceVersion;

describe("a remote's token that lasts ten minutes", () => {
  it('keeps the remote Ready for an hour, through changes of leader, without listing anything again', async () => {
    const world = await withShortTokens(2);
    const lists = [];
    const answer = world.east.rest.answer.bind(world.east.rest);
    world.east.rest.answer = (request, target) => (
      target.query.limit && !target.namespace && lists.push(request.path),
      answer(request, target)
    );
    await world.advance('30m');
    expect(lists).to.deep.equal([]);
    world.crashLeader();
    await world.advance('15m');
    world.handOver();
    await world.advance('15m');
    await world.run(aPod());
    expect(world.counts).not.to.have.property('not Ready');
    expect(world.east.account.issued).to.be.within(18, 20);
  });

  it('survives a leader that dies between issuing a token and storing it', async () => {
    const world = await withShortTokens();
    const before = storedVersion(world);
    await world.until(() => world.east.account.issued === 2);
    world.crashLeader({ downFor: '1m' });
    await world.advance('30s');
    expect(storedVersion(world)).to.equal(before);
    await world.advance('20m');
    await world.run(aPod());
    expect(world.counts).not.to.have.property('not Ready');
  });

  it('says so at once when it cannot be renewed, and is renewed when it can again', async () => {
    const world = await withShortTokens();
    const dueSeconds = await world.metric('credential_renewal_timestamp_seconds');
    expect((await world.metric('credential_expiry_timestamp_seconds')) - dueSeconds).to.equal(400);
    world.east.account.isFrozen = true;
    await world.advance('4m');
    const [event] = world.home.events(world.remoteCluster('east')).filter(({ reason }) => reason === 'RenewalFailed');
    expect(event.message).to.match(/cannot be renewed.*may have no token.*spillway remote add east/);
    expect(await world.metric('credential_renewal_timestamp_seconds')).to.equal(dueSeconds);
    world.east.account.isFrozen = false;
    await world.advance('20m');
    expect(world.counts).not.to.have.property('not Ready');
  });
});

describe('a confined account', () => {
  it('binds itself again when its binding is deleted', async () => {
    const world = await withShortTokens();
    const [binding] = world.east.list(RoleBindings);
    world.east.delete(binding);
    await world.run(aPod());
    expect(world.east.list(RoleBindings)).to.have.length(1);
  });

  it("watches a namespace's Secrets only while it has some there, and finds those that an earlier leader left", async () => {
    const world = await withShortTokens(2);
    const watchers = () => world.east.server.table(Secrets).watches.size;
    await world.run(aPod());
    expect(watchers()).to.equal(0);
    world.home.create(aSecret({ name: 'key' }));
    const pod = await world.run(aPod({ secret: 'key' }));
    await world.advance('5m');
    expect(watchers()).to.equal(1);

    world.crashLeader();
    world.home.delete(pod, 0);
    await world.advance('3m');
    expect(world.east.list(Secrets)).to.deep.equal([]);
    expect(watchers()).to.equal(0);
  });

  it('keeps home a privileged pod, if only the RemoteCluster allows that', async () => {
    const world = await withShortTokens();
    world.home.patch(world.remoteCluster('east'), { spec: { podSecurity: 'Privileged' } });
    await world.advance('3s');
    const pod = world.home.create(aPod({ spec: { hostPID: true } }));
    await world.run(aPod());
    await world.advance('5s');
    expect(world.remoteCluster('east').status.missingRights).to.deep.equal(['privileged pods']);
    expect(JSON.stringify(world.home.get(pod).status)).to.include('remote add east --pod-security Privileged');
  });
});
