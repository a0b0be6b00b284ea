import { expect } from 'chai';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

/** Another leader ends the home pod, while this one's watch of the remote is behind. */
async function copiesAfterHomeHasEnded(phase, beforehand) {
  const world = await aWorld({ east: [aNode()] }, { policy: { podOffloadingStrategy: 'Remote' } });
  const pod = await world.run(aPod({ runsFor: '1h' }));
  await world.advance('5s');
  world.east.link.weather = { ...world.east.link.weather, longLag: 1 };
  beforehand?.(world, pod);
  world.home.server.setStatus(Pods, world.home.get(pod), { phase });
  await world.advance('2m');
  return world.east.pods().map(({ status }) => status.phase);
}

describe("a finished pod's copy that the leader's cache shows as running", () => {
  it('is kept for its logs if it has in fact finished', async () => {
    expect(await copiesAfterHomeHasEnded('Succeeded', (world, pod) => world.exit(pod))).to.deep.equal(['Succeeded']);
  });

  it('is deleted if it does still run', async () => {
    expect(await copiesAfterHomeHasEnded('Failed')).to.deep.equal([]);
  });
});
