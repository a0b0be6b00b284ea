import { expect } from 'chai';
import { ResourceClaims } from '../../../src/kube/kinds.ts';
import { aClaimTemplate, aResourceClaim, claiming, withMemoryOf } from '../../support/resource-claims.ts';
import { aDeployment, aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

const namespace = 'tenant';
const running = (cluster) => cluster.pods().filter(({ status }) => status.phase === 'Running');
const allocated = (cluster) =>
  cluster
    .list(ResourceClaims)
    .flatMap(({ status }) => status.allocation?.devices.results.map(({ device }) => device) ?? []);

describe("a simulated cluster's own devices", () => {
  it('go to one selecting pod at a time, whose generated claim goes when it ends', async () => {
    const world = await aWorld({ east: [aNode({ devices: ['24Gi', '80Gi'] })] });
    const { east } = world;
    const spec = claiming(east.create(aClaimTemplate({ name: 'large', namespace, selectors: [withMemoryOf('40Gi')] })));
    for (const name of ['one', 'other']) east.create(aPod({ name, namespace, spec, runsFor: '10s' }));
    for (const claims of [2, 1]) {
      await world.until(() => east.list(ResourceClaims).length === claims && running(east).length > 0);
      await world.advance('5s');
      expect([running(east).length, allocated(east)]).to.deep.equal([1, ['gpu-1']]);
    }
    await world.until(() => east.list(ResourceClaims).length === 0);
  });

  it('keep a shared claim on one node, and from going while it has a pod', async () => {
    const world = await aWorld({ east: [aNode({ devices: ['80Gi'] }), aNode({ devices: ['80Gi'] })] });
    const { east } = world;
    const claim = east.create(aResourceClaim({ name: 'shared', namespace }));
    const deployment = east.create(aDeployment({ namespace, replicas: 3, spec: claiming(claim) }));
    await world.until(() => running(east).length === 3);
    expect(new Set(running(east).map(({ spec }) => spec.nodeName)).size).to.equal(1);
    east.delete(claim);
    await world.advance('10s');
    expect(allocated(east)).to.have.length(1);
    east.delete(deployment);
    await world.until(() => !east.get(claim));
  });

  it('are not always given out in order', async () => {
    const world = await aWorld({ east: [aNode({ devices: Array(4).fill('80Gi') })] });
    const spec = claiming(world.east.create(aClaimTemplate({ name: 'any', namespace })));
    const given = new Set();
    for (let round = 0; round < 20; round++) {
      world.east.create(aPod({ namespace, spec, runsFor: '1s' }));
      given.add(await world.until(() => allocated(world.east)[0]));
      await world.until(() => allocated(world.east).length === 0);
    }
    expect(given.size).to.be.above(1);
  });
});
