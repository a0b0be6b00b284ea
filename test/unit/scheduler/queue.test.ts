import { expect } from 'chai';
import { gateController } from '../../../src/controllers/binding/gates.ts';
import { aScheduler } from '../../support/clusters.ts';
import { aContainer } from '../../support/objects.ts';

const GPU = 'example.com/gpu';
const reservedAmong = (clusters, ...names) => names.filter((name) => clusters.reservedOn(name));

function waiting(clusters, pods) {
  for (const [name, options] of Object.entries(pods)) {
    clusters.create(name, options);
    clusters.filter(name);
  }
}

describe('the queue', () => {
  function full(policy?) {
    const clusters = aScheduler({ east: [{ cpu: '4' }] }, policy);
    clusters.run('blocker', { cpu: '4' });
    return clusters;
  }

  it('gives freed room by priority and then age, across shapes', () => {
    const clusters = full();
    const other = { cpu: '1', labels: { app: 'other' } };
    waiting(clusters, {
      z: { cpu: '1' },
      y: other,
      x: { cpu: '1' },
      w: other,
      v: { cpu: '1' },
      urgent: { cpu: '1', priority: 9 },
    });
    clusters.delete('blocker');
    expect(reservedAmong(clusters, ...'zyxwv'.split(''), 'urgent')).to.deep.equal(['z', 'y', 'x', 'urgent']);
  });

  it('does not let a new pod take room that an earlier one can use, even in the instant after it was freed', () => {
    const clusters = full();
    waiting(clusters, { earlier: { cpu: '4' } });
    clusters.create('new', { cpu: '4' });
    clusters.delete('blocker');
    expect(clusters.filter('new').ranked).to.deep.equal([]);
    expect(clusters.reservedOn('earlier')).to.equal('east');
  });

  it('wakes every shape that a change concerns, of several that have slept with the same refusal', () => {
    const clusters = full();
    waiting(clusters, { large: { cpu: '3' }, middling: { cpu: '2' }, small: { cpu: '1' } });
    clusters.run('passing', { cpu: '0' });
    clusters.clock.advance();
    clusters.delete('blocker');
    expect(reservedAmong(clusters, 'large', 'middling', 'small')).to.deep.equal(['large', 'small']);
  });

  it('keeps no node empty for a pod that does not fit yet', () => {
    const clusters = full();
    waiting(clusters, { large: { cpu: '5' }, small: { cpu: '1' } });
    clusters.delete('blocker');
    expect(reservedAmong(clusters, 'large', 'small')).to.deep.equal(['small']);
  });

  describe('decides', () => {
    /** Counts the decisions from here on. */
    function counting(clusters) {
      const asked = [];
      clusters.clock.advance();
      // Each decision asks once whether the remote has refused the pod.
      for (const remote of clusters.remotes.values())
        Object.assign(clusters.scheduler.infoOf(remote), { refusalOf: () => void asked.push(remote.name) });
      return () => (clusters.clock.advance(), asked);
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
      const clusters = aScheduler({ east: [{}], west: [{}] });
      waiting(clusters, Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`pod-${index}`, indexed(index)])));
      const asked = counting(clusters);
      clusters.addNode('west', 'small');
      expect(asked()).to.deep.equal(['west']);
    });

    it('nothing when a pod arrives on a remote, unless a waiting pod needs a neighbour', () => {
      const clusters = aScheduler({ east: [{}] });
      const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: {}, namespaces: ['other'] };
      const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
      waiting(clusters, { large: { cpu: '9' }, follower: { affinity } });
      const asked = counting(clusters);
      clusters.put(clusters.cache('east').pods, stranger);
      expect([asked(), clusters.reservedOn('follower')]).to.deep.equal([['east'], 'east']);
    });

    it('separately for pods that a Service tells apart by a label of their own', () => {
      const clusters = full({ podOffloadingStrategy: 'LocalAndRemote' });
      const labelsOf = (name) => ({ 'statefulset.kubernetes.io/pod-name': name });
      clusters.put(clusters.home.services, {
        metadata: { namespace: 'team', name: 'first' },
        spec: { selector: labelsOf('db-0') },
      });
      waiting(clusters, {
        'db-0': { cpu: '1', labels: labelsOf('db-0') },
        'db-1': { cpu: '1', labels: labelsOf('db-1') },
      });
      clusters.delete('blocker');
      expect(reservedAmong(clusters, 'db-0', 'db-1')).to.deep.equal(['db-1']);
    });
  });

  it('lets others go first for a while if a pod that was given room is never bound', () => {
    const clusters = full();
    waiting(clusters, { stuck: { cpu: '4' }, next: { cpu: '4' } });
    clusters.delete('blocker');
    expect(reservedAmong(clusters, 'stuck', 'next')).to.deep.equal(['stuck']);
    clusters.clock.advance('31s');
    clusters.bind('next');
    clusters.delete('next');
    expect(clusters.reservedOn('stuck')).to.equal(undefined);
    clusters.clock.advance('2m');
    expect(clusters.reservedOn('stuck')).to.equal('east');
  });

  it('passes only the reserved remote when kube-scheduler asks about a pod that the leader is binding', () => {
    const clusters = full();
    waiting(clusters, { pod: { cpu: '4' } });
    clusters.delete('blocker');
    expect(clusters.reservedOn('pod')).to.equal('east');
    clusters.setRemote('west', [{ cpu: '64' }], { cost: 0 });
    expect(clusters.filter('pod').ranked).to.deep.equal(['east']);
  });

  it('keeps the room of a pod of another scheduler for as long as that takes, also under a new leader', async () => {
    const clusters = aScheduler({ east: [{ cpu: '4' }] });
    const { spec } = clusters.create('pod', { cpu: '4', schedulerName: 'volcano' });
    expect([spec.schedulingGates, clusters.reservedOn('pod')]).to.deep.equal([
      [{ name: 'spillway.dev/reservation' }],
      'east',
    ]);
    await gateController(clusters.parts).reconcile('pod');
    waiting(clusters, { urgent: { cpu: '4', priority: 9 } });
    clusters.clock.advance('10m');
    clusters.elect();
    expect(reservedAmong(clusters, 'pod', 'urgent')).to.deep.equal(['pod']);
  });
});

describe("a budget's queue", () => {
  const under = (budget, policy = {}) => aScheduler({ east: [{ cpu: '32', [GPU]: '8' }] }, { budget, ...policy });

  it('is not held up by pods that can never fit the budget, or any node', () => {
    const clusters = under({ cpu: '2' });
    clusters.create('huge', { cpu: '3' });
    clusters.create('picky', { cpu: '2', nodeSelector: { disk: 'tape' } });
    clusters.create('small', { cpu: '2' });
    expect(clusters.reservedOn('small')).to.equal('east');
    expect(clusters.whyWaiting('huge')).to.include('needs 3 cpu, and the whole budget is 2');
    expect(clusters.whyWaiting('picky')).to.include('east: 0/1 nodes fit');
    clusters.setPolicy({ budget: { cpu: '5' } });
    expect(clusters.reservedOn('huge')).to.equal('east');
  });

  it('lets a pod pass one that waits for a resource which it does not need', () => {
    const clusters = under({ [GPU]: '1', pods: '10' });
    const container = { resources: { limits: { [GPU]: '1' } } };
    for (const name of ['first', 'second']) clusters.create(name, { container });
    clusters.create('plain');
    expect(reservedAmong(clusters, 'first', 'second', 'plain')).to.deep.equal(['first', 'plain']);
    expect(clusters.whyWaiting('second')).to.include(`1 ${GPU}`);
  });

  it('lets no small pod pass a large one, even without its gate, until the large one is deleted', () => {
    const clusters = under({ cpu: '3' });
    clusters.run('running', { cpu: '2' });
    clusters.create('large', { cpu: '3' });
    clusters.create('small', { cpu: '1' });
    clusters.edit('small', { spec: { schedulingGates: undefined } });
    expect(clusters.filter('small').refusals[0][1]).to.include('is spent');
    expect(clusters.reservedOn('small')).to.equal(undefined);
    clusters.delete('large');
    expect(clusters.reservedOn('small')).to.equal('east');
  });

  it("keeps a pod's turn while Spillway is slow to lift its gate", () => {
    const clusters = under({ cpu: '1' });
    for (const name of ['first', 'second']) clusters.create(name, { cpu: '1' });
    clusters.clock.advance('5m');
    expect(reservedAmong(clusters, 'first', 'second')).to.deep.equal(['first']);
  });

  it('makes a pod that grows between its binding and its copy take its turn', () => {
    const clusters = under({ cpu: '4' });
    clusters.run('running', { cpu: '2' });
    clusters.create('head', { cpu: '4', priority: 1000 });
    clusters.create('sly');
    clusters.bind('sly');
    clusters.edit('sly', { spec: { containers: [aContainer({ cpu: '2' })] } });
    expect(clusters.send('sly')).to.equal(false);
    clusters.delete('running');
    expect(reservedAmong(clusters, 'head', 'sly')).to.deep.equal(['head']);
  });

  it('decides again only about the first of many unlike pods that wait for one budget', () => {
    const clusters = under({ cpu: '1' });
    clusters.setPolicy({}, 'other');
    clusters.run('running', { cpu: '1' });
    for (let index = 0; index < 20; index++) clusters.create(`job-${index}`, { cpu: '1', labels: { job: `${index}` } });
    clusters.run('passing', { namespace: 'other' });
    clusters.clock.advance();
    const asked = [];
    const eligibilityOf = clusters.home.eligibilityOf.bind(clusters.home);
    clusters.home.eligibilityOf = (pod, overrides) => asked.push(pod.metadata.name) && eligibilityOf(pod, overrides);
    clusters.delete('passing');
    clusters.clock.advance();
    expect(asked).to.deep.equal(['job-0']);
  });

  it('has no place for a pod that may run at home, which neither waits in it nor holds it up', () => {
    const clusters = under({ cpu: '3' }, { podOffloadingStrategy: 'LocalAndRemote' });
    const forced = { runtimeClassName: 'spillway' };
    clusters.run('running', { cpu: '1' });
    waiting(clusters, { large: { cpu: '3' } });
    clusters.create('forced', { cpu: '1', ...forced });
    clusters.create('large-forced', { cpu: '3', ...forced });
    waiting(clusters, { small: { cpu: '1' } });
    expect(reservedAmong(clusters, 'large', 'forced', 'large-forced', 'small')).to.deep.equal(['forced', 'small']);
  });
});
