import { expect } from 'chai';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

const tolerations = Array.from({ length: 200 }, (_, index) => ({ key: `k${index}`, operator: 'Exists' }));

describe('a pod past a limit', () => {
  it('keeps running under a new leader if it is offloaded already, and can be changed and deleted', async () => {
    const world = await aWorld({ east: [aNode()] }, { policy: { podOffloadingStrategy: 'Remote' } });
    const { home, remotes } = world;
    const pods = [await world.run(aPod({ name: 'ends' })), await world.run(aPod({ name: 'deleted' }))];
    for (const pod of pods)
      home.patch(pod, { spec: { tolerations: [...home.get(pod).spec.tolerations, ...tolerations] } });
    await world.advance('1s');
    world.crashLeader();
    await world.advance('2m');
    const [ends, deleted] = pods;
    home.patch(ends, { metadata: { labels: { changed: 'yes' } } });
    home.delete(deleted);
    await world.advance('2m');
    expect(home.get(ends).spec.tolerations).to.have.length.above(200);
    expect([home.get(ends).status.phase, home.get(deleted)]).to.deep.equal(['Running', undefined]);
    expect(remotes[0].list(Pods).map(({ metadata }) => metadata.labels.changed)).to.deep.equal(['yes']);
    world.exit(ends);
    await world.until(() => home.get(ends).status.phase === 'Succeeded');
  });

  it('runs at home although the policy prefers a remote', async () => {
    const policy = { podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' };
    const world = await aWorld({ home: [aNode()], east: [aNode()] }, { policy });
    const pod = aPod();
    await world.run({ ...pod, spec: { ...pod.spec, tolerations } });
    expect(world.remotes[0].list(Pods)).to.deep.equal([]);
  });
});
