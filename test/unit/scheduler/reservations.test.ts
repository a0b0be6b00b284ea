import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { NO_LEADER } from '../../../src/scheduler/protocol.ts';
import { aScheduler } from '../../support/clusters.ts';

const FOUR = { cpu: '4' };

describe('a reservation', () => {
  it('keeps its room from the next pod, and is forgotten if the pod is never bound', () => {
    const clusters = aScheduler({ east: [FOUR] });
    for (const name of ['first', 'second']) clusters.create(name, FOUR);
    expect(clusters.filter('first').ranked).to.deep.equal(['east']);
    expect(clusters.filter('second').refusals[0][1]).to.include('less than 4 cpu');
    clusters.clock.advance('29s');
    expect(clusters.reservedOn('second')).to.equal(undefined);
    clusters.clock.advance('2s');
    expect([clusters.reservedOn('first'), clusters.reservedOn('second')]).to.deep.equal([undefined, 'east']);
  });

  it('does not expire once its pod is bound', () => {
    const clusters = aScheduler({ east: [FOUR] });
    clusters.create('pod', FOUR);
    clusters.filter('pod');
    clusters.bind('pod');
    clusters.clock.advance('10m');
    expect(clusters.scheduler.reservations.get('pod').phase).to.equal('confirmed');
  });

  it('does not stand in the way of its own pod when that is asked about again', () => {
    const clusters = aScheduler({ east: [FOUR] });
    clusters.create('pod', FOUR);
    expect([clusters.filter('pod').ranked, clusters.filter('pod').ranked]).to.deep.equal([['east'], ['east']]);
  });

  it('gives its room on the node up to the copy, and goes on counting against the budget', () => {
    const clusters = aScheduler({ east: [FOUR] });
    clusters.run('pod', { cpu: '3' });
    expect(clusters.cache('east').inventory.nodes.get('east-0').free.get('cpu')).to.equal(1000n);
    expect(clusters.scheduler.reservations.usedBy('team').get('cpu')).to.equal(3000n);
  });

  it('is forgotten when its pod is bound at home', () => {
    const clusters = aScheduler(
      { east: [FOUR] },
      { podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' },
    );
    clusters.create('pod', FOUR);
    clusters.filter('pod', true);
    expect(clusters.reservedOn('pod')).to.equal('east');
    clusters.edit('pod', { spec: { nodeName: 'home-1' } });
    expect(clusters.reservedOn('pod')).to.equal(undefined);
  });

  it('is made anew for a pod that was bound to another remote, which waits if that has no room', () => {
    const clusters = aScheduler({ east: [FOUR], west: [{ cpu: '1' }] });
    clusters.create('pod', FOUR);
    clusters.filter('pod');
    clusters.bind('pod', 'west');
    expect([clusters.reservedOn('pod'), clusters.send('pod')]).to.deep.equal([undefined, false]);
    expect(clusters.whyWaiting('pod')).to.match(/^west: .*less than 4 cpu/);
    clusters.addNode('west', 'big', FOUR);
    expect([clusters.reservedOn('pod'), clusters.send('pod')]).to.deep.equal(['west', true]);
  });

  it('gives no right to a copy once the policy has stopped selecting the remote', () => {
    const clusters = aScheduler({ east: [FOUR] });
    clusters.create('pod');
    clusters.filter('pod');
    clusters.bind('pod');
    clusters.setPolicy({ podOffloadingStrategy: 'Local' });
    expect([clusters.send('pod'), clusters.reservedOn('pod')]).to.deep.equal([false, undefined]);
  });

  it("counts the pods of a remote that is down against their namespace's budget", () => {
    const clusters = aScheduler({ east: [FOUR] }, { budget: { pods: '1' } });
    clusters.run('first');
    clusters.setRemote('west', [FOUR]);
    clusters.remotes.get('east').connection.setHealth({ unavailable: 'it is down' });
    clusters.elect();
    clusters.create('second');
    expect(clusters.whyWaiting('second')).to.match(/west: the budget .* is spent/);
  });

  describe('on a node that an autoscaler has yet to add', () => {
    function filled() {
      const clusters = aScheduler({});
      clusters.setRemote('east', [], {
        nodeTemplates: [{ labels: { pool: 'big' }, allocatable: { cpu: '8' }, maxNodes: 2 }],
      });
      for (const name of 'abcde') clusters.create(name, { cpu: '3' });
      return { clusters, answers: Array.from('abcde', (name) => clusters.filter(name)) };
    }

    it('packs such nodes up to maxNodes, and takes them away with it', () => {
      const { clusters, answers } = filled();
      expect(answers.map(({ ranked }) => ranked.length)).to.deep.equal([1, 1, 1, 1, 0]);
      expect(answers[4].refusals[0][1]).to.include('maxNodes (2)');
      for (const name of 'edcba') clusters.delete(name);
      expect(clusters.cache('east').inventory.nodes.size).to.equal(0);
    });

    it('moves to the real node when that joins, ahead of a waiting pod', () => {
      const { clusters } = filled();
      clusters.addNode('east', 'real', { cpu: '8', labels: { pool: 'big' } });
      expect(clusters.reservedOn('e')).to.equal(undefined);
      expect(clusters.cache('east').inventory.nodes.get('real').free.get('cpu')).to.equal(2000n);
    });
  });
});

describe('a pod outside the queue', () => {
  it('is retried if the replica that kube-scheduler asked could not reach the leader', () => {
    const clusters = aScheduler({ east: [FOUR] });
    const requests = () => clusters.scheduler.queue.retryRequests.get('east');
    clusters.create('pod');
    clusters.edit('pod', { status: { nominatedNodeName: 'home-1' } });
    const before = requests();
    clusters.markUnschedulable('pod', `east: ${NO_LEADER}`);
    expect(requests()).to.equal(before + 1);
  });
});

describe('a copy that is past its deletion deadline', () => {
  it('gives up its share of a budget, and keeps its node', () => {
    const clusters = aScheduler({ east: [{ cpu: '2' }] }, { budget: { pods: '1' } });
    clusters.run('stuck', { cpu: '1' });
    const { pod } = clusters.copyOf('stuck');
    const deletionTimestamp = timestamp(clusters.clock.nowMs() + 30_000);
    clusters.put(clusters.cache('east').pods, { ...pod, metadata: { ...pod.metadata, deletionTimestamp } });
    clusters.create('large', { cpu: '2' });
    clusters.create('small', { cpu: '1' });
    clusters.clock.advance('29s');
    expect(clusters.reservedOn('small')).to.equal(undefined);
    clusters.clock.advance('2s');
    expect([clusters.reservedOn('large'), clusters.reservedOn('small')]).to.deep.equal([undefined, 'east']);
  });
});
