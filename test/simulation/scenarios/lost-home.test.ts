import { expect } from 'chai';
import { HOME_LABEL, HOME_UID_ANNOTATION } from '../../../src/api/names.ts';
import { Claims, Leases, Namespaces, PersistentVolumes, StorageClasses } from '../../../src/kube/kinds.ts';
import { microTime } from '../../../src/kube/leases.ts';
import { LEFT_HOMES_ANNOTATION } from '../../../src/translation/heartbeats.ts';
import { START_AFRESH_ANNOTATION, TAKEN_OVER_ANNOTATION } from '../../../src/translation/unowned-claims.ts';
import { volumeFor } from '../../../src/translation/volumes.ts';
import { aClaim, aNode, aPod, NAMESPACE } from '../builders.ts';
import { homeIdOf, labelsOf, OTHER_HOME, workOfOtherHome } from '../lost-home.ts';
import { phaseOf, wordsOn } from '../observations.ts';
import { aWorld } from '../world.ts';

const policy = { podOffloadingStrategy: 'Remote' };

/** East has the other home's work before this home comes. West is free, and cheaper. */
async function besideOtherHome({ hasHeartbeat = true } = {}) {
  const { lease, ...work } = workOfOtherHome();
  const east = [aNode(), ...Object.values(work), ...(hasHeartbeat ? [lease] : [])];
  const world = await aWorld({ east, west: [aNode()] }, { policy, remotes: { east: { cost: 2 }, west: { cost: 1 } } });
  const beat = () => world.east.patch(lease, { spec: { renewTime: microTime(world.clock.nowMs) } });
  return { world, lease, beat, ...work };
}

/** What `remote add --take-over` does. */
async function takenOver() {
  const site = await besideOtherHome();
  const { world, claim, namespace, pod, lease } = site;
  const labels = labelsOf(homeIdOf(world), 'east');
  world.east.delete(pod, 0);
  world.east.patch(claim, { metadata: { labels, annotations: { [TAKEN_OVER_ANNOTATION]: OTHER_HOME } } });
  world.east.patch(namespace, { metadata: { labels } });
  world.east.delete(lease);
  await world.advance('10s');
  return site;
}

const startDatabase = (world, name = 'data') => ({
  claim: world.home.create(aClaim({ name })),
  pod: world.home.create(aPod({ name: `uses-${name}`, claim: name })),
});
const allClaims = (world) => world.remotes.flatMap((remote) => remote.list(Claims));
const runs = (world, pod) => world.until(() => phaseOf(world, pod) === 'Running', '1m');

describe('a home that comes to a remote without "remote add"', () => {
  it("holds back the namesakes of a silent home's claims and pods on every remote, and nothing else", async () => {
    const { world } = await besideOtherHome();
    const { claim, pod } = startDatabase(world);
    const namesake = world.home.create(aPod({ name: 'db-0' }));
    await runs(world, startDatabase(world, 'other').pod);
    await world.advance('3m');

    expect([pod, namesake].map((each) => phaseOf(world, each))).to.deep.equal(['Pending', 'Pending']);
    expect(allClaims(world)).to.have.length(2);
    for (const waiting of [claim, pod]) expect(wordsOn(world, waiting)).to.include(`east --take-over ${OTHER_HOME}`);
    expect(world.home.get(namesake).status.message).to.include(`east --take-over ${OTHER_HOME}`);
    expect([await world.metric('silent_homes'), await world.metric('unowned_claims')]).to.deep.equal([1, 1]);
  });

  const FREEDOMS = {
    'that home turns out to be alive': ({ beat }) => beat(),
    'an admin has chosen to leave it': ({ world }) =>
      world.home.patch(world.remoteCluster('east'), {
        metadata: { annotations: { [LEFT_HOMES_ANNOTATION]: OTHER_HOME } },
      }),
  };
  for (const [when, free] of Object.entries(FREEDOMS)) {
    it(`starts them once ${when}`, async () => {
      const site = await besideOtherHome();
      const { world } = site;
      const pods = [startDatabase(world).pod, world.home.create(aPod({ name: 'db-0' }))];
      await world.advance('20s');
      expect(pods.map((pod) => phaseOf(world, pod))).to.deep.equal(['Pending', 'Pending']);
      free(site);
      for (const pod of pods) await runs(world, pod);
      expect(world.east.get(site.pod).status.phase).to.equal('Running');
    });
  }

  it('starts a pod only after its namesake has ended', async () => {
    const { world, pod: old } = await besideOtherHome();
    const pod = world.home.create(aPod({ name: 'db-0' }));
    await world.advance('20s');
    expect(world.west.pods()).to.deep.equal([]);
    world.east.delete(old);
    await runs(world, pod);
    expect(world.east.get(old)).to.equal(undefined);
  });

  it('is not held up by a home that has no heartbeat, and so may run an earlier release', async () => {
    const { world } = await besideOtherHome({ hasHeartbeat: false });
    await runs(world, startDatabase(world).pod);
    await runs(world, world.home.create(aPod({ name: 'db-0' })));
  });

  it("keeps starting its pods in a neighbour's outage, and holds back only a new claim", async () => {
    const { world, beat } = await besideOtherHome();
    beat();
    await world.advance('3m');
    await runs(world, world.home.create(aPod({ name: 'db-0' })));
    const { pod } = startDatabase(world);
    await world.advance('20s');
    expect(phaseOf(world, pod)).to.equal('Pending');
    beat();
    await runs(world, pod);
  });
});

describe('data that was taken over', () => {
  it('keeps its namespace, which stands in for the default one', async () => {
    const { world, namespace } = await takenOver();
    const ours = world.east.list(Namespaces).filter(({ metadata }) => metadata.labels[HOME_LABEL]);
    expect(ours.map(({ metadata }) => metadata.name)).to.deep.equal([namespace.metadata.name]);
    expect(world.policyOf(NAMESPACE).status.clusters[0]).to.include({
      name: 'east',
      namespace: namespace.metadata.name,
    });
  });

  it('keeps its namesake from an empty disk elsewhere, even under a leader that cannot reach it', async () => {
    const { world } = await takenOver();
    world.east.disconnect();
    world.crashLeader();
    const { claim, pod } = startDatabase(world);
    await world.advance('3m');
    expect(world.west.list(Claims)).to.deep.equal([]);
    expect(wordsOn(world, pod)).to.include('spillway volume adopt data -n team');

    world.home.patch(claim, { metadata: { annotations: { [START_AFRESH_ANNOTATION]: 'true' } } });
    await runs(world, pod);
    expect(allClaims(world)).to.have.length(2);
  });

  it("is not deleted for a volume from the old home's backup, whose claim is gone", async () => {
    const { world, claim } = await takenOver();
    const storageClass = world.home.server.get(StorageClasses, { name: 'spillway' });
    const old = { ...aClaim(), metadata: { namespace: NAMESPACE, name: 'data', uid: 'earlier' } };
    const place = { remote: 'east', clusterId: world.remoteCluster('east').status.clusterId };
    world.home.server.create(PersistentVolumes, volumeFor(old, storageClass, world.east.get(claim), place));
    const { pod } = startDatabase(world);
    await world.advance('1m');
    expect(allClaims(world).map(({ metadata }) => metadata.annotations[HOME_UID_ANNOTATION])).to.deep.equal([
      'earlier',
    ]);
    expect(phaseOf(world, pod)).to.equal('Pending');
  });

  it('is neither mounted nor deleted by the old home, if that comes back with a credential that works', async () => {
    const world = await aWorld({ east: [aNode()] }, { policy });
    const { claim, pod } = startDatabase(world);
    await runs(world, pod);
    const [there] = world.east.list(Claims);
    world.home.delete(pod);
    world.east.patch(there, { metadata: { labels: { [HOME_LABEL]: OTHER_HOME } } });
    await world.advance('1m');
    const again = world.home.create(aPod({ claim: 'data' }));
    await world.advance('20s');
    expect(wordsOn(world, again)).to.include('belongs to another home');

    for (const object of [again, claim]) world.home.delete(object);
    await world.advance('1m');
    expect(world.east.get(there).metadata.deletionTimestamp).to.equal(undefined);
  });
});

describe("a home's heartbeat", () => {
  it('costs one write in ten seconds, goes on under a new leader, and goes with the RemoteCluster', async () => {
    const world = await aWorld({ east: [aNode()] }, { replicas: 2 });
    let beats = 0;
    world.east.server.on(Leases, () => beats++);
    await world.advance('100s');
    expect(beats).to.be.within(9, 10);

    world.crashLeader();
    await world.advance('100s');
    expect(beats).to.be.within(16, 22);

    world.home.delete(world.remoteCluster('east'));
    await world.advance('1m');
    expect(world.east.list(Leases)).to.deep.equal([]);
  });
});
