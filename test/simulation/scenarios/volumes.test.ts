import { expect } from 'chai';
import { HOME_LABEL } from '../../../src/api/names.ts';
import { Claims, Namespaces } from '../../../src/kube/kinds.ts';
import { aClaim, aJob, aNode, aPod, NAMESPACE } from '../builders.ts';
import { wordsOn } from '../observations.ts';
import { aWorld } from '../world.ts';

async function aWorldWithBoundClaim() {
  const world = await aWorld({ east: [aNode()] });
  const claim = world.home.create(aClaim({ name: 'data', storage: '1Gi' }));
  await world.run(aPod({ claim: 'data' }));
  return { world, claim };
}

describe('a remote claim', () => {
  it('goes with its pod, and then its namespace too, although the reply to its creation was lost', async () => {
    const world = await aWorld({ east: [aNode()] });
    const { link } = world.east;
    const { onWrite } = link;
    link.onWrite = (process, request, target) => ({
      ...onWrite(process, request, target),
      losesReply: request.method === 'POST' && target.plural === Claims.plural && !target.query.dryRun,
    });
    const job = world.home.create(aJob({ parallelism: 3, scratch: '1Gi' }));
    await world.until(() => world.east.list(Claims).length > 0);
    world.home.delete(job);
    await world.advance('5s');
    await world.until(() => world.east.list(Claims).length === 0);

    await world.cleanUp();
    expect(world.east.list(Namespaces).filter(({ metadata }) => metadata.labels[HOME_LABEL])).to.deep.equal([]);
  });

  it('is requested and charged at the lowered size, after an expansion that failed', async () => {
    const { world, claim } = await aWorldWithBoundClaim();
    const request = (storage) => world.home.patch(claim, { spec: { resources: { requests: { storage } } } });
    const there = () => world.east.list(Claims)[0];
    request('100Ti');
    await world.until(() => there().status.allocatedResourceStatuses?.storage === 'ControllerResizeInfeasible');

    request('2Gi');
    await world.advance('1m');
    expect(there().spec.resources.requests.storage).to.equal('2Gi');
    expect(world.home.get(claim).status.capacity.storage).to.equal('2Gi');
    expect(world.policyOf(NAMESPACE).status.usage.storage).to.equal('2Gi');
  });

  it('refuses a VolumeAttributesClass aloud', async () => {
    const { world, claim } = await aWorldWithBoundClaim();
    world.home.patch(claim, { spec: { volumeAttributesClassName: 'fast' } });
    await world.advance('10s');
    expect(wordsOn(world, claim)).to.include('the VolumeAttributesClass fast is not applied');
    expect(world.home.get(claim).status.modifyVolumeStatus).to.include({ status: 'Infeasible' });
  });
});
