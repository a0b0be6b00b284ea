import { expect } from 'chai';
import { gateController } from '../../../src/scheduler/gates.ts';
import { aScheduler } from '../../support/clusters.ts';
import { aContainer } from '../../support/objects.ts';

const GPU = 'example.com/gpu';
const reservedAmong = (lab, ...names) => names.filter((name) => lab.reservedOn(name));

function waiting(lab, pods) {
  for (const [name, options] of Object.entries(pods)) {
    lab.create(name, options);
    lab.filter(name);
  }
}

describe('the queue', () => {
  function full(policy?) {
    const lab = aScheduler({ east: [{ cpu: '4' }] }, policy);
    lab.run('blocker', { cpu: '4' });
    return lab;
  }

  it('gives freed room by priority and then age, across shapes', () => {
    const lab = full();
    const other = { cpu: '1', labels: { app: 'other' } };
    waiting(lab, {
      z: { cpu: '1' },
      y: other,
      x: { cpu: '1' },
      w: other,
      v: { cpu: '1' },
      urgent: { cpu: '1', priority: 9 },
    });
    lab.delete('blocker');
    expect(reservedAmong(lab, ...'zyxwv'.split(''), 'urgent')).to.deep.equal(['z', 'y', 'x', 'urgent']);
  });

  it('does not let a new pod take room that an earlier one can use, even in the instant after it was freed', () => {
    const lab = full();
    waiting(lab, { earlier: { cpu: '4' } });
    lab.create('new', { cpu: '4' });
    lab.delete('blocker');
    expect(lab.filter('new').ranked).to.deep.equal([]);
    expect(lab.reservedOn('earlier')).to.equal('east');
  });

  it('keeps no node empty for a pod that does not fit yet', () => {
    const lab = full();
    waiting(lab, { large: { cpu: '5' }, small: { cpu: '1' } });
    lab.delete('blocker');
    expect(reservedAmong(lab, 'large', 'small')).to.deep.equal(['small']);
  });

  describe('decides', () => {
    /** Counts the decisions from here on. */
    function counting(lab) {
      const { state } = lab.scheduler;
      const { infoOf } = state;
      const asked = [];
      lab.clock.advance();
      // Each decision looks at the remote's quotas once.
      state.infoOf = (remote) => ({ ...infoOf(remote), quotas: () => (asked.push(remote.name), []) });
      return () => (lab.clock.advance(), asked);
    }
    const indexed = (index) => ({
      cpu: '9',
      hostname: `job-${index}`,
      labels: { 'batch.kubernetes.io/job-completion-index': String(index) },
      container: { args: [String(index)] },
    });
    const stranger = {
      metadata: { namespace: 'other', name: 'stranger' },
      spec: { nodeName: 'east-0', containers: [] },
    };

    it('once for the pods of an Indexed Job, and only about the remote that changed', () => {
      const lab = aScheduler({ east: [{}], west: [{}] });
      waiting(lab, Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`pod-${index}`, indexed(index)])));
      const asked = counting(lab);
      lab.addNode('west', 'small');
      expect(asked()).to.deep.equal(['west']);
    });

    it('nothing when a pod arrives on a remote, unless a waiting pod needs a neighbour', () => {
      const lab = aScheduler({ east: [{}] });
      const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: {}, namespaces: ['other'] };
      const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
      waiting(lab, { large: { cpu: '9' }, follower: { affinity } });
      const asked = counting(lab);
      lab.put(lab.cache('east').pods, stranger);
      expect([asked(), lab.reservedOn('follower')]).to.deep.equal([['east'], 'east']);
    });

    it('separately for pods that a Service tells apart by a label of their own', () => {
      const lab = full({ podOffloadingStrategy: 'LocalAndRemote' });
      const labelsOf = (name) => ({ 'statefulset.kubernetes.io/pod-name': name });
      lab.put(lab.home.services, {
        metadata: { namespace: 'team', name: 'first' },
        spec: { selector: labelsOf('db-0') },
      });
      waiting(lab, { 'db-0': { cpu: '1', labels: labelsOf('db-0') }, 'db-1': { cpu: '1', labels: labelsOf('db-1') } });
      lab.delete('blocker');
      expect(reservedAmong(lab, 'db-0', 'db-1')).to.deep.equal(['db-1']);
    });
  });

  it('lets others go first for a while if a pod that was given room is never bound', () => {
    const lab = full();
    waiting(lab, { stuck: { cpu: '4' }, next: { cpu: '4' } });
    lab.delete('blocker');
    expect(reservedAmong(lab, 'stuck', 'next')).to.deep.equal(['stuck']);
    lab.clock.advance('31s');
    lab.bind('next');
    lab.delete('next');
    expect(lab.reservedOn('stuck')).to.equal(undefined);
    lab.clock.advance('2m');
    expect(lab.reservedOn('stuck')).to.equal('east');
  });

  it('passes only the reserved remote when kube-scheduler asks about a pod that the leader is binding', () => {
    const lab = full();
    waiting(lab, { pod: { cpu: '4' } });
    lab.delete('blocker');
    expect(lab.reservedOn('pod')).to.equal('east');
    lab.setRemote('west', [{ cpu: '64' }], { cost: 0 });
    expect(lab.filter('pod').ranked).to.deep.equal(['east']);
  });

  it('keeps the room of a pod of another scheduler for as long as that takes, also under a new leader', async () => {
    const lab = aScheduler({ east: [{ cpu: '4' }] });
    const { spec } = lab.create('pod', { cpu: '4', schedulerName: 'volcano' });
    expect([spec.schedulingGates, lab.reservedOn('pod')]).to.deep.equal([
      [{ name: 'spillway.dev/reservation' }],
      'east',
    ]);
    await gateController(lab.parts).reconcile('pod');
    waiting(lab, { urgent: { cpu: '4', priority: 9 } });
    lab.clock.advance('10m');
    lab.elect();
    expect(reservedAmong(lab, 'pod', 'urgent')).to.deep.equal(['pod']);
  });
});

describe("a budget's queue", () => {
  const under = (budget, policy = {}) => aScheduler({ east: [{ cpu: '32', [GPU]: '8' }] }, { budget, ...policy });

  it('is not held up by pods that can never fit the budget, or any node', () => {
    const lab = under({ cpu: '2' });
    lab.create('huge', { cpu: '3' });
    lab.create('picky', { cpu: '2', nodeSelector: { disk: 'tape' } });
    lab.create('small', { cpu: '2' });
    expect(lab.reservedOn('small')).to.equal('east');
    expect(lab.whyWaiting('huge')).to.include('needs 3 cpu, and the whole budget is 2');
    expect(lab.whyWaiting('picky')).to.include('east: 0/1 nodes fit');
    lab.setPolicy({ budget: { cpu: '5' } });
    expect(lab.reservedOn('huge')).to.equal('east');
  });

  it('lets a pod pass one that waits for a resource which it does not need', () => {
    const lab = under({ [GPU]: '1', pods: '10' });
    const container = { resources: { limits: { [GPU]: '1' } } };
    for (const name of ['first', 'second']) lab.create(name, { container });
    lab.create('plain');
    expect(reservedAmong(lab, 'first', 'second', 'plain')).to.deep.equal(['first', 'plain']);
    expect(lab.whyWaiting('second')).to.include(`1 ${GPU}`);
  });

  it('lets no small pod pass a large one, even without its gate, until the large one is deleted', () => {
    const lab = under({ cpu: '3' });
    lab.run('running', { cpu: '2' });
    lab.create('large', { cpu: '3' });
    lab.create('small', { cpu: '1' });
    lab.edit('small', { spec: { schedulingGates: undefined } });
    expect(lab.filter('small').refusals[0][1]).to.include('is spent');
    expect(lab.reservedOn('small')).to.equal(undefined);
    lab.delete('large');
    expect(lab.reservedOn('small')).to.equal('east');
  });

  it("keeps a pod's turn while Spillway is slow to lift its gate", () => {
    const lab = under({ cpu: '1' });
    for (const name of ['first', 'second']) lab.create(name, { cpu: '1' });
    lab.clock.advance('5m');
    expect(reservedAmong(lab, 'first', 'second')).to.deep.equal(['first']);
  });

  it('makes a pod that grows between its binding and its copy take its turn', () => {
    const lab = under({ cpu: '4' });
    lab.run('running', { cpu: '2' });
    lab.create('head', { cpu: '4', priority: 1000 });
    lab.create('sly');
    lab.bind('sly');
    lab.edit('sly', { spec: { containers: [aContainer({ cpu: '2' })] } });
    expect(lab.send('sly')).to.equal(false);
    lab.delete('running');
    expect(reservedAmong(lab, 'head', 'sly')).to.deep.equal(['head']);
  });

  it('decides again only about the first of many unlike pods that wait for one budget', () => {
    const lab = under({ cpu: '1' });
    lab.setPolicy({}, 'other');
    lab.run('running', { cpu: '1' });
    for (let index = 0; index < 20; index++) lab.create(`job-${index}`, { cpu: '1', labels: { job: `${index}` } });
    lab.run('passing', { namespace: 'other' });
    lab.clock.advance();
    const asked = [];
    const eligibilityOf = lab.home.eligibilityOf.bind(lab.home);
    lab.home.eligibilityOf = (pod, overrides) => asked.push(pod.metadata.name) && eligibilityOf(pod, overrides);
    lab.delete('passing');
    lab.clock.advance();
    expect(asked).to.deep.equal(['job-0']);
  });

  it('has no place for a pod that may run at home, which neither waits in it nor holds it up', () => {
    const lab = under({ cpu: '3' }, { podOffloadingStrategy: 'LocalAndRemote' });
    const forced = { runtimeClassName: 'spillway' };
    lab.run('running', { cpu: '1' });
    waiting(lab, { large: { cpu: '3' } });
    lab.create('forced', { cpu: '1', ...forced });
    lab.create('large-forced', { cpu: '3', ...forced });
    waiting(lab, { small: { cpu: '1' } });
    expect(reservedAmong(lab, 'large', 'forced', 'large-forced', 'small')).to.deep.equal(['forced', 'small']);
  });
});
