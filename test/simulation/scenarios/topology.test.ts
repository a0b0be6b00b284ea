import { expect } from 'chai';
import { aClaimTemplate, claiming } from '../../support/resource-claims.ts';
import { aDeployment, aJob, aNode, aPod } from '../builders.ts';
import { domainOf } from '../invariants/topology.ts';
import { runningPods, wordsOn } from '../observations.ts';
import { PREFERRED_TOPOLOGY, RACK_LABEL, REQUIRED_TOPOLOGY } from '../pods.ts';
import { aWorld } from '../world.ts';

const REQUIRED = { [REQUIRED_TOPOLOGY]: RACK_LABEL };

const aNodeIn = (rack, options) => aNode({ cpu: '1', labels: { [RACK_LABEL]: rack }, ...options });
/** That many nodes of one CPU in each rack. */
const racks = (counts) => Object.entries(counts).flatMap(([rack, count]) => Array(count).fill(aNodeIn(rack)));
const aGang = (size, options) => aJob({ parallelism: size, gangSize: size, annotations: REQUIRED, ...options });
const racksOf = (world, gang) => runningPods(world, gang).map((pod) => domainOf(world, pod, RACK_LABEL));

describe('a gang that requires one rack', () => {
  it('takes the tightest that holds it', async () => {
    const world = await aWorld({ east: racks({ small: 2, large: 5, snug: 3 }) });
    expect(racksOf(world, await world.run(aGang(3)))).to.deep.equal(['snug', 'snug', 'snug']);
  });

  it('waits and names the label while only two racks together would hold it', async () => {
    const world = await aWorld({ east: racks({ a: 2, b: 2 }) });
    const gang = world.home.create(aGang(3));
    await world.advance('10s');
    await world.settle();
    expect(world.east.pods()).to.deep.equal([]);
    expect(wordsOn(world, world.home.pods(gang)[0])).to.include(RACK_LABEL);

    world.east.create(aNodeIn('b'));
    await world.until(() => racksOf(world, gang).length === 3, '1m');
    expect(racksOf(world, gang)).to.deep.equal(['b', 'b', 'b']);
  });

  it('takes the one that has devices for all of it', async () => {
    const withDevice = aNodeIn('b', { devices: ['80Gi'] });
    const east = [aNodeIn('a', { devices: ['80Gi'] }), aNodeIn('a'), withDevice, withDevice, aNodeIn('b')];
    const world = await aWorld({ east });
    const spec = claiming(world.home.create(aClaimTemplate({ name: 'gpu' })));
    expect(racksOf(world, await world.run(aGang(2, { spec })))).to.deep.equal(['b', 'b']);
  });

  for (const isLeaderNew of [false, true]) {
    it(`has a replacement wait for room in its own rack${isLeaderNew ? ', under a new leader' : ''}`, async () => {
      const world = await aWorld({ east: racks({ own: 2, other: 4 }) });
      const gang = await world.run(aDeployment({ replicas: 2, gang: 'pair', gangSize: 2, annotations: REQUIRED }));
      expect(racksOf(world, gang)).to.deep.equal(['own', 'own']);
      if (isLeaderNew) world.crashLeader();
      await world.advance('1m');

      const [lost] = world.east.pods(gang);
      world.east.patch({ kind: 'Node', metadata: { name: lost.spec.nodeName } }, { spec: { unschedulable: true } });
      await world.advance('1s');
      world.home.delete(world.home.pods(gang).find(({ metadata }) => metadata.name === lost.metadata.name));
      await world.advance('1m');
      expect(racksOf(world, gang)).to.deep.equal(['own']);
      expect(world.clusterOf(await world.run(aPod())), 'another pod').to.equal('east');

      world.east.create(aNodeIn('own'));
      await world.until(() => racksOf(world, gang).length === 2, '1m');
      expect(racksOf(world, gang)).to.deep.equal(['own', 'own']);
    });
  }
});

describe('a gang that prefers one rack', () => {
  it('takes the fewest that hold it', async () => {
    const world = await aWorld({ east: racks({ a: 1, b: 3, c: 1, d: 2 }) });
    const gang = await world.run(aGang(5, { annotations: { [PREFERRED_TOPOLOGY]: RACK_LABEL } }));
    expect(racksOf(world, gang).sort()).to.deep.equal(['b', 'b', 'b', 'd', 'd']);
  });
});
