import { expect } from 'chai';
import { HOME_LABEL } from '../../../src/api/names.ts';
import { Namespaces, Secrets } from '../../../src/kube/kinds.ts';
import { aNode, aPod, aSecret } from '../builders.ts';
import { aWorld } from '../world.ts';

const aRemoteOnlyWorld = () => aWorld({ east: [aNode({ cpu: '8' })] }, { policy: { podOffloadingStrategy: 'Remote' } });

describe('the record of what has left home', () => {
  const transfersIn = ({ log }) =>
    log
      .filter(({ action }) => action)
      .map(({ action, kind, namespace, name, remote }) => `${action} ${kind} ${namespace}/${name} ${remote}`);
  const holdingsOf = (world) =>
    world.policyOf('team').status.holdings?.map(({ cluster, kind, names }) => `${cluster} ${kind} ${names}`);

  it('has a line for each pod and Secret that is sent or removed, and the status lists them meanwhile', async () => {
    const world = await aRemoteOnlyWorld();
    const secret = world.home.create(aSecret({ name: 'key', data: { key: 'hunter2' } }));
    const pod = await world.run(aPod({ name: 'worker', secret: 'key' }));
    world.crashLeader();
    await world.advance('30s');
    expect(holdingsOf(world)).to.deep.equal(['east Pod worker', 'east Secret key']);
    world.home.patch(secret, { data: { key: btoa('hunter3') } });
    await world.advance('5s');
    world.home.delete(pod);
    await world.advance('10s');

    expect(transfersIn(world)).to.have.members([
      'sent Secret team/key east',
      'sent Pod team/worker east',
      'sent Secret team/key east',
      'removed Pod team/worker east',
      'removed Secret team/key east',
    ]);
    expect(holdingsOf(world)).to.equal(undefined);
    expect(JSON.stringify(world.log)).not.to.match(new RegExp(`hunter|${btoa('hunter')}`));
  });

  it('goes on listing what a remote had while it is down, although the pod has gone at home', async () => {
    const world = await aRemoteOnlyWorld();
    world.home.create(aSecret({ name: 'key' }));
    const pod = await world.run(aPod({ name: 'worker', secret: 'key' }));
    await world.advance('5s');
    world.east.disconnect();
    world.home.delete(pod, 0);
    world.crashLeader();
    await world.advance('2m');
    expect(world.east.list(Secrets)).to.have.length(1);
    expect(holdingsOf(world)).to.deep.equal(['east Pod worker', 'east Secret key']);
  });
});

describe('a namespace that its owner takes back', () => {
  it('still has the removal of its copies on record', async () => {
    const world = await aRemoteOnlyWorld();
    await world.run(aPod({ name: 'work' }));
    const [copy] = world.east.pods();
    const namespace = world.east.server.get(Namespaces, { name: copy.metadata.namespace });
    world.east.patch(namespace, { metadata: { labels: { [HOME_LABEL]: null } } });
    await world.advance('1s');
    world.east.delete(copy);
    await world.advance('1m');
    const lines = world.log.filter(({ kind, name }) => kind === 'Pod' && name === 'work');
    expect(lines.map(({ action }) => action)).to.deep.equal(['sent', 'removed']);
  });
});
