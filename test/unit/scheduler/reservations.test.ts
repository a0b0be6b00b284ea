import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { NO_LEADER } from '../../../src/scheduler/protocol.ts';
import { aScheduler } from '../../support/clusters.ts';

const FOUR = { cpu: '4' };

describe('a reservation', () => {
  it('keeps its room from the next pod, and is forgotten if the pod is never bound', () => {
    const lab = aScheduler({ east: [FOUR] });
    for (const name of ['first', 'second']) lab.create(name, FOUR);
    expect(lab.filter('first').ranked).to.deep.equal(['east']);
    expect(lab.filter('second').refusals[0][1]).to.include('less than 4 cpu');
    lab.clock.advance('29s');
    expect(lab.reservedOn('second')).to.equal(undefined);
    lab.clock.advance('2s');
    expect([lab.reservedOn('first'), lab.reservedOn('second')]).to.deep.equal([undefined, 'east']);
  });

  it('does not expire once its pod is bound', () => {
    const lab = aScheduler({ east: [FOUR] });
    lab.create('pod', FOUR);
    lab.filter('pod');
    lab.bind('pod');
    lab.clock.advance('10m');
    expect(lab.scheduler.state.reservations.get('pod').state).to.equal('confirmed');
  });

  it('does not stand in the way of its own pod when that is asked about again', () => {
    const lab = aScheduler({ east: [FOUR] });
    lab.create('pod', FOUR);
    expect([lab.filter('pod').ranked, lab.filter('pod').ranked]).to.deep.equal([['east'], ['east']]);
  });

  it('gives its room on the node up to the copy, and goes on counting against the budget', () => {
    const lab = aScheduler({ east: [FOUR] });
    lab.run('pod', { cpu: '3' });
    expect(lab.cache('east').inventory.nodes.get('east-0').free.get('cpu')).to.equal(1000n);
    expect(lab.scheduler.state.reservations.usedBy('team').get('cpu')).to.equal(3000n);
  });

  it('is forgotten when its pod is bound at home', () => {
    const lab = aScheduler({ east: [FOUR] }, { podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' });
    lab.create('pod', FOUR);
    lab.filter('pod', true);
    expect(lab.reservedOn('pod')).to.equal('east');
    lab.edit('pod', { spec: { nodeName: 'home-1' } });
    expect(lab.reservedOn('pod')).to.equal(undefined);
  });

  it('is made anew for a pod that was bound to another remote, which waits if that has no room', () => {
    const lab = aScheduler({ east: [FOUR], west: [{ cpu: '1' }] });
    lab.create('pod', FOUR);
    lab.filter('pod');
    lab.bind('pod', 'west');
    expect([lab.reservedOn('pod'), lab.send('pod')]).to.deep.equal([undefined, false]);
    expect(lab.whyWaiting('pod')).to.match(/^west: .*less than 4 cpu/);
    lab.addNode('west', 'big', FOUR);
    expect([lab.reservedOn('pod'), lab.send('pod')]).to.deep.equal(['west', true]);
  });

  it('gives no right to a copy once the policy has stopped selecting the remote', () => {
    const lab = aScheduler({ east: [FOUR] });
    lab.create('pod');
    lab.filter('pod');
    lab.bind('pod');
    lab.setPolicy({ podOffloadingStrategy: 'Local' });
    expect([lab.send('pod'), lab.reservedOn('pod')]).to.deep.equal([false, undefined]);
  });

  it("counts the pods of a remote that is down against their namespace's budget", () => {
    const lab = aScheduler({ east: [FOUR] }, { budget: { pods: '1' } });
    lab.run('first');
    lab.setRemote('west', [FOUR]);
    lab.remotes.get('east').connection.setHealth({ unavailable: 'it is down' });
    lab.elect();
    lab.create('second');
    expect(lab.whyWaiting('second')).to.match(/west: the budget .* is spent/);
  });

  describe('on a node that an autoscaler has yet to add', () => {
    function filled() {
      const lab = aScheduler({});
      lab.setRemote('east', [], {
        nodeTemplates: [{ labels: { pool: 'big' }, allocatable: { cpu: '8' }, maxNodes: 2 }],
      });
      for (const name of 'abcde') lab.create(name, { cpu: '3' });
      return { lab, answers: Array.from('abcde', (name) => lab.filter(name)) };
    }

    it('packs such nodes up to maxNodes, and takes them away with it', () => {
      const { lab, answers } = filled();
      expect(answers.map(({ ranked }) => ranked.length)).to.deep.equal([1, 1, 1, 1, 0]);
      expect(answers[4].refusals[0][1]).to.include('maxNodes (2)');
      for (const name of 'edcba') lab.delete(name);
      expect(lab.cache('east').inventory.nodes.size).to.equal(0);
    });

    it('moves to the real node when that joins, ahead of a waiting pod', () => {
      const { lab } = filled();
      lab.addNode('east', 'real', { cpu: '8', labels: { pool: 'big' } });
      expect(lab.reservedOn('e')).to.equal(undefined);
      expect(lab.cache('east').inventory.nodes.get('real').free.get('cpu')).to.equal(2000n);
    });
  });
});

describe('a pod outside the queue', () => {
  it('is retried if the replica that kube-scheduler asked could not reach the leader', () => {
    const lab = aScheduler({ east: [FOUR] });
    const requests = () => lab.scheduler.state.retryRequests.get('east');
    lab.create('pod');
    lab.edit('pod', { status: { nominatedNodeName: 'home-1' } });
    const before = requests();
    lab.markUnschedulable('pod', `east: ${NO_LEADER}`);
    expect(requests()).to.equal(before + 1);
  });
});

describe('a copy that is past its deletion deadline', () => {
  it('gives up its share of a budget, and keeps its node', () => {
    const lab = aScheduler({ east: [{ cpu: '2' }] }, { budget: { pods: '1' } });
    lab.run('stuck', { cpu: '1' });
    const { pod } = lab.copyOf('stuck');
    const deletionTimestamp = timestamp(lab.clock.nowMs() + 30_000);
    lab.put(lab.cache('east').pods, { ...pod, metadata: { ...pod.metadata, deletionTimestamp } });
    lab.create('large', { cpu: '2' });
    lab.create('small', { cpu: '1' });
    lab.clock.advance('29s');
    expect(lab.reservedOn('small')).to.equal(undefined);
    lab.clock.advance('2s');
    expect([lab.reservedOn('large'), lab.reservedOn('small')]).to.deep.equal([undefined, 'east']);
  });
});
