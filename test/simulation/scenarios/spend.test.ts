import { expect } from 'chai';
import { aNode, aPod, NAMESPACE } from '../builders.ts';
import { aWorld } from '../world.ts';

const PRICED = { policy: { podOffloadingStrategy: 'Remote' }, prices: { cpu: '1800', memory: '900' } };
/** At those prices, this pod costs 1.5 a second. */
const SIZE = { cpu: '2', memory: '2Gi' };

async function cpuSecondsBy(world, replica) {
  const sample = (await world.metrics(replica)).find(
    ({ name, labels }) =>
      name === 'resource_seconds_total' && labels.namespace === NAMESPACE && labels.resource === 'cpu',
  );
  return sample?.value ?? 0;
}

describe('the counters of spend', () => {
  it('are right within 2% for a pod of known size and run time', async () => {
    const world = await aWorld({ east: [aNode()] }, PRICED);
    const pod = await world.run(aPod({ ...SIZE, runsFor: '20s' }));
    await world.until(() => world.home.get(pod).status.phase === 'Succeeded', '50s');

    const cpuSeconds = await cpuSecondsBy(world, world.replicas.leader);
    expect(cpuSeconds).to.be.closeTo(40, 0.8);
    expect(await world.metric('spend_total', { namespace: NAMESPACE, remote: 'east' })).to.be.closeTo(30, 0.6);
    await world.advance('1m');
    expect(await cpuSecondsBy(world, world.replicas.leader)).to.equal(cpuSeconds);
  });

  it('count no second twice when a frozen leader is replaced, and then wakes', async () => {
    const world = await aWorld({ east: [aNode()] }, { ...PRICED, replicas: 2 });
    const [first, startMs] = [world.replicas.leader, world.clock.nowMs];
    const pod = await world.run(aPod(SIZE));
    expect(world.clusterOf(pod)).to.equal('east');

    first.freeze();
    await world.until(() => world.replicas.leader !== first, '20s');
    const second = world.replicas.leader;
    await world.advance('20s');
    expect(await cpuSecondsBy(world, second)).to.be.above(8);
    first.thaw();
    world.exit(pod);
    await world.until(() => world.home.get(pod).status.phase === 'Succeeded', '20s');

    const [byFirst, bySecond] = [await cpuSecondsBy(world, first), await cpuSecondsBy(world, second)];
    expect(byFirst).to.be.above(0);
    expect(byFirst + bySecond).to.be.at.most((2 * (world.clock.nowMs - startMs)) / 1000);
  });
});
