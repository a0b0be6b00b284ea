import { expect } from 'chai';
import { placementGateController } from '../../../src/controllers/binding/gates.ts';
import { LeaderLink } from '../../../src/extender/forwarding.ts';
import { Verbs } from '../../../src/extender/verbs.ts';
import { requiredTermsOf } from '../../../src/matching/node-affinity.ts';
import { ONE_SCHEDULER } from '../../support/clusters.ts';
import { aFullHome, standingsOf } from '../../support/full-home.ts';
import { memberOf } from '../../support/gangs.ts';
import { aTerm, oneOf, ownedBy, requiring, stored } from '../../support/objects.ts';

const urgent = { cpu: '1', priority: 1000 };
const ofJob = { cpu: '1', subdomain: 'workers', metadata: ownedBy('Job') };
const REMOTE_FIRST = { preference: 'RemoteFirst' };

describe('the placement gate', () => {
  for (const [what, isGated, options, policy, install] of [
    ['an ordinary pod', false, {}],
    ['a pod that may preempt', true, urgent],
    ['an urgent pod that never preempts', false, { ...urgent, preemptionPolicy: 'Never' }],
    ['an urgent pod that cannot leave', false, { ...urgent, workloadRef: { name: 'group' } }],
    ['a pod under RemoteFirst', true, {}, REMOTE_FIRST],
    ["another scheduler's pod under RemoteFirst", false, { schedulerName: 'volcano' }, REMOTE_FIRST],
    ['a pod of a Job that sets subdomain', true, ofJob],
    ['such a pod that meets the extender', true, ofJob, {}, ONE_SCHEDULER],
    ['such a pod that cannot leave', true, { ...ofJob, workloadRef: { name: 'group' } }],
    ['a pod that meets the extender', false, urgent, REMOTE_FIRST, ONE_SCHEDULER],
    [
      'a pod whose selector keeps it from the extender',
      true,
      { nodeSelector: { a: 'b' } },
      REMOTE_FIRST,
      ONE_SCHEDULER,
    ],
  ] as const) {
    it(`is ${isGated ? '' : 'not '}put on ${what}`, () => {
      const { schedulingGates } = aFullHome({ policy, install }).create('pod', options).spec;
      expect(schedulingGates).to.deep.equal(isGated ? [{ name: 'spillway.dev/placement' }] : undefined);
    });
  }

  it('lets as many urgent pods go home as have free room there, and sends the others away', async () => {
    const fleet = aFullHome();
    fleet.removeFromHome('old-0');
    for (const name of ['a', 'b']) fleet.create(name, urgent);
    expect(await standingsOf(fleet, 'a', 'b')).to.deep.equal(['home', 'east']);
    expect(fleet.pod('a').spec.affinity).to.equal(undefined);
  });

  it("leaves an urgent pod to home's scheduler if no remote has room, and binds it if one does later", async () => {
    const fleet = aFullHome({ remotes: { east: [] } });
    fleet.create('pod', urgent);
    expect(await fleet.standingOf('pod')).to.equal('home');
    fleet.markUnschedulable('pod');
    fleet.addNode('east', 'east-0');
    expect(await fleet.standingOf('pod')).to.equal('east');
  });

  it('is lifted when there is no remote at all, or no policy any more', async () => {
    const [alone, unoffloaded] = [aFullHome({ remotes: {} }), aFullHome()];
    for (const fleet of [alone, unoffloaded]) fleet.create('pod', urgent);
    unoffloaded.remove(unoffloaded.home.policies, unoffloaded.home.policyOf('team'));
    for (const fleet of [alone, unoffloaded]) expect(await fleet.standingOf('pod')).to.equal('home');
  });

  it('fills the remotes first under RemoteFirst, although home has room', async () => {
    const fleet = aFullHome({ policy: REMOTE_FIRST, remotes: { east: [{ cpu: '1' }] } });
    for (const name of ['old-0', 'old-1']) fleet.removeFromHome(name);
    for (const name of ['a', 'b']) fleet.create(name, { cpu: '1' });
    expect(await standingsOf(fleet, 'a', 'b')).to.deep.equal(['east', 'home']);
  });

  it('narrows a pod that leaves, so that a new leader binds it, and its copy and replacement are not narrowed', async () => {
    const affinity = requiring(aTerm(oneOf('disk', 'ssd')));
    const fleet = aFullHome({ remotes: { east: [{ cpu: '1', labels: { disk: 'ssd' } }] } });
    fleet.create('pod', { ...urgent, affinity });
    fleet.clock.advance();
    await placementGateController(fleet.parts).reconcile('pod');
    expect(requiredTermsOf(fleet.pod('pod').spec.affinity)[0].matchFields).to.deep.equal([
      oneOf('metadata.name', 'spillway-east'),
    ]);
    fleet.resign();
    fleet.create('rival', { ...urgent, priority: 2000 });
    fleet.elect();
    expect(await standingsOf(fleet, 'pod', 'rival')).to.deep.equal(['east', 'home']);
    fleet.send('pod');
    const replacement = fleet.home.eligibilityOf(fleet.pod('pod'), { isUnbound: true });
    for (const { spec } of [fleet.copyOf('pod').pod, replacement.pod])
      expect(stored(spec.affinity)).to.deep.equal(affinity);
    expect(replacement.homeRefusalNow).to.equal(undefined);
  });

  for (const [priority, standing] of [
    [0, 'east'],
    [1000, 'home'],
  ]) {
    it(`sends an urgent pod to ${standing} at once under spillAfter, if the pods at home have the priority ${priority}`, async () => {
      const fleet = aFullHome({ policy: { spillAfter: '90s' } });
      for (const name of ['old-0', 'old-1']) fleet.runAtHome(name, { priority });
      fleet.create('pod', urgent);
      expect(await fleet.standingOf('pod')).to.equal(standing);
    });
  }
});

describe('a Job that sets subdomain, on a full home', () => {
  it("keeps an urgent pod from home's scheduler while its peers are on a full remote", async () => {
    const fleet = aFullHome({ remotes: { east: [{ cpu: '1' }] } });
    for (const name of ['first', 'second']) fleet.create(name, { ...ofJob, ...urgent });
    expect(await standingsOf(fleet, 'first', 'second')).to.deep.equal(['east', 'gated']);
    fleet.removeFromHome('old-0');
    expect(await fleet.standingOf('second')).to.equal('gated');
    fleet.addNode('east', 'east-1');
    expect(await fleet.standingOf('second')).to.equal('east');
  });

  it('lets a pod run at home that can no longer follow its peers, once none of them runs', async () => {
    const fleet = aFullHome({ remotes: { east: [{ cpu: '1' }] } });
    for (const name of ['first', 'second']) fleet.create(name, ofJob);
    expect(await standingsOf(fleet, 'first', 'second')).to.deep.equal(['east', 'gated']);
    fleet.send('first');
    fleet.remove(fleet.home.policies, fleet.home.policyOf('team'));
    expect(await fleet.standingOf('second')).to.equal('gated');
    fleet.edit('first', { status: { phase: 'Succeeded' } });
    expect(await fleet.standingOf('second')).to.equal('home');
  });

  it("lets such a pod preempt nothing where home's scheduler calls the extender", async () => {
    const fleet = aFullHome({ remotes: { east: [{ cpu: '1' }] }, install: ONE_SCHEDULER });
    const verbs = new Verbs(fleet.home, { rank: async (request) => fleet.scheduler.rank(request) });
    fleet.run('first', { ...ofJob, ...urgent });
    expect((await verbs.mayPreemptOn(fleet.create('second', { ...ofJob, ...urgent })))('home-0')).to.equal(false);
    expect((await verbs.mayPreemptOn(fleet.create('alone', urgent)))('home-0')).to.equal(true);
  });

  it('lets it preempt nothing either while the first pod has its room on a remote, and is not bound yet', async () => {
    const fleet = aFullHome({ remotes: { east: [{ cpu: '1' }] }, install: ONE_SCHEDULER });
    const verbs = new Verbs(fleet.home, new LeaderLink({ scheduler: () => fleet.scheduler }));
    const [first, second] = ['first', 'second'].map((name) => fleet.createUngated(name, { ...ofJob, ...urgent }));
    expect(fleet.filter(first.metadata.name).ranked).to.deep.equal(['east']);
    expect((await verbs.mayPreemptOn(second))('home-0')).to.equal(false);
    fleet.delete('first');
    fleet.run('filler', { cpu: '1' });
    expect((await verbs.mayPreemptOn(second))('home-0')).to.equal(true);
  });

  for (const cluster of ['home', 'east']) {
    it(`shows home's autoscaler one pod while no cluster has room, and the others follow it to ${cluster}`, async () => {
      const fleet = aFullHome({ remotes: { east: [] } });
      for (const name of ['a', 'b', 'c']) fleet.create(name, ofJob);
      expect(await standingsOf(fleet, 'a', 'b', 'c')).to.deep.equal(['home', 'gated', 'gated']);
      expect(fleet.whyWaiting('b')).to.include('waits until the first pod has found room');
      if (cluster === 'home') fleet.edit('a', { spec: { nodeName: 'home-0' } });
      else fleet.markUnschedulable('a');
      fleet.addNode('east', 'east-0');
      expect(await standingsOf(fleet, 'a', 'b', 'c')).to.deep.equal([cluster, cluster, cluster]);
    });
  }
});

describe('a gang that may run at home', () => {
  it("keeps home's scheduler, and is bound by the leader when it goes to a remote", async () => {
    const fleet = aFullHome();
    for (const name of ['a', 'b']) fleet.create(name, memberOf('gang', 2, { cpu: '1' }));
    expect(await standingsOf(fleet, 'a', 'b')).to.deep.equal(['east', 'east']);
    expect(fleet.pod('a').spec).to.not.have.any.keys('schedulerName', 'tolerations');
  });
});

describe('a pod that was admitted as remote-only', () => {
  it("is refused home's nodes even after the policy has come to allow them", async () => {
    const fleet = aFullHome({ policy: { podOffloadingStrategy: 'Remote' } });
    const pod = fleet.create('pod');
    fleet.setPolicy({ podOffloadingStrategy: 'LocalAndRemote' });
    const verbs = new Verbs(fleet.home, { filter: async (request) => fleet.scheduler.filter(request) });
    const refusals = await verbs.filter({ pod, names: ['home-0', 'spillway-east'] });
    expect([...refusals.keys()]).to.deep.equal(['home-0']);
  });
});
