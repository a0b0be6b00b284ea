import { expect } from 'chai';
import { isFinished } from '../../../src/api/objects.ts';
import { aDeployment, aJob, aNode } from '../builders.ts';
import { aWorld } from '../world.ts';

const nodes = (count) => Array.from({ length: count }, () => aNode({ cpu: '8' }));
const podsOf = (world, namespace) =>
  world.home
    .pods()
    .filter((pod) => pod.metadata.namespace === namespace && !isFinished(pod) && world.clusterOf(pod) === 'east')
    .length;

/** Pods of one CPU fill the remote, and end one at a time. */
async function aBusyRemote(nodeCount, policy) {
  const policies = { small: policy, medium: policy, large: policy };
  const world = await aWorld({ east: nodes(nodeCount) }, { sharing: 'Fair', policies });
  for (let index = 1; index <= 10; index++) {
    const runsFor = `${6000 + index * 937}ms`;
    world.home.create(aJob({ namespace: 'small', parallelism: nodeCount, completions: 100_000, runsFor }));
  }
  await world.advance('20s');
  expect(podsOf(world, 'small')).to.equal(8 * nodeCount);
  return world;
}

describe('Saving up room under Fair sharing', () => {
  for (const [kind, policy] of Object.entries({
    'may run at home': {},
    'are remote-only': { podOffloadingStrategy: 'Remote' },
  })) {
    it(`gives its share to a team of gangs that ${kind}`, async () => {
      const world = await aBusyRemote(3, policy);
      for (let index = 0; index < 3; index++)
        world.home.create(aJob({ namespace: 'large', cpu: '3', parallelism: 4, gangSize: 4, runsFor: '1h' }));
      await world.advance('40s');
      expect([podsOf(world, 'large'), podsOf(world, 'small')]).to.deep.equal([4, 12]);
    });
  }

  it('saves up on no node whose room another team with a low share would take back', async () => {
    const world = await aBusyRemote(6, {});
    for (const [namespace, cpu] of Object.entries({ medium: '3', large: '8' }))
      for (const runsFor of ['7s', '11s'])
        world.home.create(aJob({ namespace, cpu, parallelism: 4, completions: 100_000, runsFor }));
    await world.advance('90s');
    for (let look = 0; look < 10; look++) {
      await world.advance('1100ms');
      expect(podsOf(world, 'medium')).to.be.within(4, 6);
      expect(podsOf(world, 'large')).to.equal(2);
    }
  });

  it("keeps a gang's nodes no longer than pendingTimeout, if the pods on them never end", async () => {
    const options = { sharing: 'Fair', pendingTimeout: '2m', policies: { small: {}, large: {} } };
    const world = await aWorld({ east: nodes(2) }, options);
    const service = await world.run(aDeployment({ namespace: 'small', replicas: 12 }));
    world.home.create(aJob({ namespace: 'large', cpu: '6', parallelism: 2, gangSize: 2 }));
    await world.advance('10s');
    world.home.scale(service, 13);
    await world.advance('1m');
    expect(podsOf(world, 'small')).to.equal(12);
    await world.until(() => podsOf(world, 'small') === 13, '1m');
  });
});
