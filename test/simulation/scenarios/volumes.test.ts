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

function loseRepliesToNewClaims({ link }) {
  const { onWrite } = link;
  link.onWrite = (process, request, target) => ({
    ...onWrite(process, request, target),
    losesReply: request.method === 'POST' && target.plural === Claims.plural && !target.query.dryRun,
  });
}

describe('a remote claim', () => {
  it('goes with its pod, and then its namespace too, although the reply to its creation was lost', async () => {
    const world = await aWorld({ east: [aNode()] });
    loseRepliesToNewClaims(world.east);
    const job = world.home.create(aJob({ parallelism: 3, scratch: '1Gi' }));
    await world.until(() => world.east.list(Claims).length > 0);
    world.home.delete(job);
    await world.advance('5s');
    await world.until(() => world.east.list(Claims).length === 0);

    await world.cleanUp();
    expect(world.east.list(Namespaces).filter(({ metadata }) => metadata.labels[HOME_LABEL])).to.deep.equal([]);
  });

  for (const leader of ['the same leader', 'a new leader']) {
    it(`counts against the budget under ${leader}, although its pod went before it was recorded`, async () => {
      const world = await aWorld({ east: [aNode()] }, { remotes: { east: { budget: { storage: '1Gi' } } } });
      loseRepliesToNewClaims(world.east);
      for (const name of ['first', 'second']) world.home.create(aClaim({ name, storage: '1Gi' }));
      const first = world.home.create(aPod({ claim: 'first' }));
      world.east.server.on(Claims, (_, previous) => {
        if (previous || !world.home.get(first)) return;
        if (leader === 'a new leader') world.crashLeader();
        world.home.delete(first);
        world.home.create(aPod({ name: 'later', claim: 'second' }));
      });
      await world.advance('1m');

      expect(world.east.list(Claims)).to.have.length(1);
      expect(wordsOn(world, world.home.pods().at(-1))).to.include(
        'the budget of the RemoteCluster east (1Gi storage) is spent',
      );
    });
  }

  it('counts against the budget if its pod goes while the claim is being read', async () => {
    const world = await aWorld({ east: [aNode()] }, { remotes: { east: { budget: { storage: '1Gi' } } } });
    const names = ['first', 'second'];
    for (const name of names) world.home.create(aClaim({ name, storage: '1Gi' }));
    const { link } = world.home;
    link.weather = { ...link.weather, latencyMs: 200, watchLagMs: 0 };
    const [first] = names.map((name) => world.home.create(aPod({ name, claim: name })));
    const isSelected = (claim) => claim?.metadata.annotations?.['volume.kubernetes.io/selected-node'];
    world.home.server.on(Claims, (claim, previous) => {
      if (claim?.metadata.name === 'first' && isSelected(claim) && !isSelected(previous))
        world.clock.after(20, () => world.home.delete(first));
    });
    await world.advance('1m');
    expect(world.east.list(Claims)).to.have.length(1);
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
