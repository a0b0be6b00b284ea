import { expect } from 'chai';
import { HOME_UID_ANNOTATION, TOKENS_CONDITION } from '../../../src/api/names.ts';
import { conditionOf, isFinished } from '../../../src/api/objects.ts';
import { Informer } from '../../../src/kube/informer.ts';
import { Claims, Pods, Secrets } from '../../../src/kube/kinds.ts';
import { aPod } from '../../support/builders.ts';
import { addDiskClasses, createClaim, expectKept, remoteClaims } from '../../support/claims.ts';
import { silent } from '../../support/clusters.ts';
import { restoreEtcd, revisionOf, snapshotEtcd } from '../../support/etcd.ts';
import { memberOf } from '../../support/gangs.ts';
import { aTenant, changeRemote, create } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { finish } from '../../support/simulated-kubelet.ts';
import { mounting } from '../../support/volumes.ts';
import { eventually, fetchText } from '../../support/waiting.ts';
import { faultLab } from './lab.ts';

const NOTICED = /resourceVersions have gone backwards/g;
const TOKEN = {
  name: 'token',
  projected: { sources: [{ serviceAccountToken: { path: 'token', audience: 'vault' } }] },
};

/** Only the nodes that a test adds have the resource. */
const needing = (resource) => ({ container: { resources: { limits: { [resource]: '1' } } } });

describe('a restore of etcd', function () {
  this.timeout(120_000);
  let lab, pid, witness, copiesByPod, overlaps;
  const timesNoticed = () => lab.log('spillway').match(NOTICED)?.length ?? 0;

  before(async () => {
    lab = await faultLab();
    await Promise.all([addDiskClasses(lab), changeRemote(lab, 'east', { price: 'high' }, { cost: 5 })]);
    ({ pid } = lab.info().spillway);
    [witness, copiesByPod, overlaps] = [new AbortController(), new Map(), []];
    const informers = [lab.east, lab.west].map(() => new Informer(Pods, { log: silent }));
    for (const [index, { client }] of [lab.east, lab.west].entries()) {
      informers[index].changes.on((copy, _, key) => {
        const uid = copy?.spec.nodeName && copy.metadata.annotations?.[HOME_UID_ANNOTATION];
        if (uid) copiesByPod.set(uid, (copiesByPod.get(uid) ?? new Set()).add(copy.metadata.uid));
        if (informers.every((each) => each.get(key) && !isFinished(each.get(key)))) overlaps.push(key);
      });
      void informers[index].run(client, witness.signal);
    }
  });
  after(() => witness.abort());

  afterEach('Spillway has not been restarted, is ready, and has run nothing twice', async () => {
    expect(lab.info().spillway.pid).to.equal(pid);
    await eventually(async () => (await fetchText(new URL('/readyz', lab.info().spillway.metricsUrl))).status === 200);
    expect([...copiesByPod].filter(([, copies]) => copies.size > 1)).to.deep.equal([]);
    expect(overlaps).to.deep.equal([]);
  });

  it('at home converges, with pods that have since started, ended or been replaced, and loses no volume', async () => {
    const slot = 'example.com/first';
    const tenant = await aTenant(lab, { tokenAudiences: ['vault'] });
    const { client } = lab.home;
    await client.create(Secrets, { metadata: tenant.ref('password'), stringData: { key: 'old' } });
    await createClaim(tenant, 'known');
    const secret = { name: 'password', secret: { secretName: 'password' } };
    await tenant.createPod('started', { ...needing(slot), volumes: [TOKEN, secret] });
    await tenant.createPod('ended', { ...needing(slot), restartPolicy: 'Never' });
    await tenant.createPod('stateful', { ...needing(slot), volumes: mounting('known').volumes });
    for (const name of ['member-1', 'member-2']) await tenant.createPod(name, memberOf('pair', 2, needing(slot)));
    const database = await aTenant(lab, onlyOn('east', 'west'));
    const { metadata, spec } = aPod({ labels: { app: 'db' }, restartPolicy: 'Always' });
    await create(lab.home, {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: database.ref('db'),
      spec: { selector: { matchLabels: { app: 'db' } }, template: { metadata: { labels: metadata.labels }, spec } },
    });
    const first = await database.expectRunsIn('db-0', 'west');
    await tenant.expectWaiting('started', /Insufficient/);
    const snapshot = await snapshotEtcd(lab);

    await lab.east.addNode('east-first', { [slot]: 8 });
    const survivors = ['started', 'stateful', 'member-1', 'member-2'];
    for (const name of [...survivors, 'ended']) await tenant.expectRunsIn(name, 'east');
    await finish(lab, await tenant.copy('ended'));
    await tenant.expectPhase('ended', 'Succeeded');
    await client.delete(Pods, tenant.ref('ended'));
    await tenant.expectGone('ended');
    await createClaim(tenant, 'forgotten');
    await tenant.createPod('forgotten', { ...needing(slot), volumes: mounting('forgotten').volumes });
    await tenant.expectRunsIn('forgotten', 'east');
    const claims = await remoteClaims(tenant);
    const namespace = await tenant.remoteNamespace();
    const expectPassword = (text) =>
      eventually(
        async () => (await lab.east.client.get(Secrets, { namespace, name: 'password' })).data.key === btoa(text),
      );
    await client.patch(Secrets, tenant.ref('password'), { stringData: { key: 'new' } });
    await expectPassword('new');
    // The second db-0 runs on east, and the third would go to west.
    await lab.home.kubectl(['cordon', 'spillway-west']);
    await client.delete(Pods, first.metadata);
    const second = await eventually(() => database.expectRunsIn('db-0', 'east'));
    // West is cheaper, so any pod that was taken for a new one would go there.
    await lab.west.addNode('west-first', { [slot]: 8 });

    await restoreEtcd(lab, snapshot);
    for (const name of survivors) await tenant.expectRunsIn(name, 'east');
    await tenant.expectPhase('ended', 'Succeeded');
    await tenant.expectGone('forgotten');
    await expectPassword('old');
    expect(conditionOf(await tenant.pod('started'), TOKENS_CONDITION)?.message).to.equal('token.0');
    await eventually(async () => {
      const third = await database.pod('db-0');
      const earlier = [undefined, first.metadata.uid, second.metadata.uid];
      expect(third?.metadata.uid, JSON.stringify(third?.status)).not.to.be.oneOf(earlier);
    });
    await database.expectRunsIn('db-0', 'west');
    await eventually(async () => (await client.get(Claims, tenant.ref('known'))).status.phase === 'Bound');
    expect(claims).to.have.length(2);
    await expectKept(tenant, claims);
    await tenant.createPod('later', needing(slot));
    await tenant.expectRunsIn('later', 'west');
    expect(timesNoticed()).to.be.above(0);
  });

  for (const [how, slot, isCompacted] of [
    ['has overtaken its old revision at once', 'example.com/second', false],
    ['is given a bumped revision', 'example.com/third', true],
  ] as const) {
    it(`at home converges when etcd ${how}`, async () => {
      const tenant = await aTenant(lab, {});
      await tenant.createPod('started', needing(slot));
      const snapshot = await snapshotEtcd(lab);
      await lab.east.addNode(`east-${slot.split('/')[1]}`, { [slot]: 2 });
      await tenant.createPod('forgotten', needing(slot));
      for (const name of ['started', 'forgotten']) await tenant.expectRunsIn(name, 'east');
      await lab.west.addNode(`west-${slot.split('/')[1]}`, { [slot]: 2 });
      await restoreEtcd(lab, snapshot, { revision: (await revisionOf(lab)) + 200, isCompacted });
      await tenant.expectRunsIn('started', 'east');
      await tenant.expectGone('forgotten');
    });
  }

  it('on a remote fails the pod whose copy is missing, and removes the copy that has come back', async () => {
    const tenant = await aTenant(lab, onlyOn('east'));
    for (const name of ['kept', 'deleted']) await tenant.createPod(name);
    for (const name of ['kept', 'deleted']) await tenant.expectRunsIn(name, 'east');
    const [snapshot, noticed] = [await snapshotEtcd(lab, 'east'), timesNoticed()];
    await lab.home.client.delete(Pods, tenant.ref('deleted'));
    await tenant.createPod('missing');
    await tenant.expectGone('deleted');
    await tenant.expectRunsIn('missing', 'east');
    // An API server makes some writes as it starts, which must not overtake the old version here.
    for (let write = 0; write < 100; write++)
      await lab.east.client.patch(Pods, (await tenant.copy('kept')).metadata, {
        metadata: { annotations: { write: `${write}` } },
      });

    await restoreEtcd(lab, snapshot, { cluster: 'east' });
    expect((await tenant.expectPhase('missing', 'Failed')).status.reason).to.equal('CopyLost');
    await tenant.expectGone('deleted');
    await tenant.expectKeepsRunningIn('kept', 'east');
    expect(timesNoticed()).to.be.above(noticed);
  });
});
