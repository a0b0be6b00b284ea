import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { nominationOf } from '../../../src/translation/preemption.ts';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { add, filled, on, preempting, stopVictims, urgent, victimsOf } from './fleet-steps.ts';

function protect(fleet, app, disruptionsAllowed) {
  const budget = { metadata: { namespace: 'team', name: app }, spec: { selector: { matchLabels: { app } } } };
  fleet.put(fleet.home.disruptionBudgets, { ...budget, status: { disruptionsAllowed } });
}

describe('preemption', () => {
  it('counts free room together with freed room, marks the victims, and then runs the preemptor', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(4, 4)) });
    await filled(fleet, {
      a: [1, on('east-0')],
      b: [1, on('east-0')],
      c: [1, on('east-1')],
      d: [1, on('east-1')],
      e: [2, on('east-1')],
    });
    expect(await victimsOf(fleet, urgent(4))).to.deep.equal(['a', 'b']);
    expect(conditionOf(fleet.pod('a'), 'DisruptionTarget')).to.include({
      status: 'True',
      reason: 'PreemptionBySpillway',
    });
    expect(fleet.events.map(({ pod, reason }) => [pod, reason].join(' '))).to.deep.equal([
      'urgent Preempting',
      'a Preempted',
      'b Preempted',
    ]);
    expect(fleet.running('urgent')).to.deep.equal([]);
    await stopVictims(fleet);
    expect(fleet.running('')).to.have.length(4);
  });

  const exemptions = {
    'on a remote that does not allow it': [{ nodes: gpuNodes(1) }, urgent(1)],
    'for a pod of the same priority': [preempting(gpuNodes(1)), gpus(1)],
    'for a pod whose preemptionPolicy is Never': [preempting(gpuNodes(1)), urgent(1, { preemptionPolicy: 'Never' })],
    'for a pod that would not fit afterwards': [preempting(gpuNodes(1)), urgent(2)],
  };
  for (const [name, [east, options]] of Object.entries(exemptions)) {
    it(`does nothing ${name}`, async () => {
      expect(await victimsOf(await filled(aFleet({ east }), { low: [1] }), options)).to.deep.equal([]);
    });
  }

  it('does nothing for a pod that kube-scheduler has nominated for a node at home', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(1)) }, { podOffloadingStrategy: 'LocalAndRemote' }), {
      low: [1],
    });
    fleet.create('urgent', urgent(1));
    fleet.edit('urgent', { status: { nominatedNodeName: 'home-1' } });
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal([]);
  });

  it("never touches the remote's own pods", async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2)) });
    const containers = [{ name: 'main', ...gpus(1).container }];
    fleet.put(fleet.cache('east').pods, {
      metadata: { namespace: 'own', name: 'own' },
      spec: { nodeName: 'east-0', containers },
    });
    expect(await victimsOf(await filled(fleet, { low: [1] }), urgent(2))).to.deep.equal([]);
  });

  it('takes the lowest priority before the fewest pods', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(2, 2)) }), {
      whole: [2, { priority: 5 }],
      a: [1],
      b: [1],
    });
    expect(await victimsOf(fleet, urgent(2))).to.deep.equal(['a', 'b']);
  });

  it('takes the fewest pods of one priority', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(4)) }), { a: [1], large: [2], b: [1] });
    expect(await victimsOf(fleet, urgent(2))).to.deep.equal(['large']);
  });

  it('breaks a disruption budget only if nothing else helps', async () => {
    const guarded = { labels: { app: 'web' } };
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(2, 2)) }), {
      a: [1, guarded],
      b: [1, guarded],
      dear: [2, { priority: 50 }],
    });
    protect(fleet, 'web', 1);
    expect(await victimsOf(fleet, urgent(2))).to.deep.equal(['dear']);
    fleet.create('second', urgent(2));
    await fleet.settle();
    expect(fleet.stopping).to.have.members(['dear', 'a', 'b']);
  });

  it('evicts on one remote only, and the preemptor keeps to it although another gains room', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(1)), west: preempting(gpuNodes(1), { cost: 2 }) });
    await filled(fleet, { inEast: [1, { priority: 5 }], inWest: [1] });
    expect(await victimsOf(fleet, urgent(1))).to.deep.equal(['inWest']);
    fleet.finish('inEast');
    await fleet.settle();
    fleet.elect();
    await fleet.settle();
    expect(fleet.running('urgent')).to.deep.equal([]);
    await stopVictims(fleet);
    expect(fleet.running('urgent')).to.deep.equal(['west']);
  });

  for (const [name, [east, policy]] of Object.entries({
    'on the node': [preempting(gpuNodes(4)), {}],
    'in a budget': [preempting(gpuNodes(16)), { budget: { [GPU]: '4' } }],
  })) {
    it(`keeps the room ${name} from small pods while the victims stop one by one, also across a change of leader`, async () => {
      const fleet = await filled(aFleet({ east }, policy), { a: [1], b: [1], c: [1] });
      expect(await victimsOf(fleet, urgent(4))).to.have.length(3);
      for (const victim of ['a', 'b', 'c']) {
        fleet.create(`small-${victim}`, gpus(1));
        fleet.clock.advance('20s');
        if (victim === 'b') fleet.elect();
        fleet.delete(victim);
        await fleet.settle();
      }
      expect([fleet.running('urgent'), fleet.running('small'), fleet.stopping]).to.deep.equal([['east'], [], []]);
    });
  }

  it("preempts only in its own namespace if it lacks only that namespace's budget", async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(8)) }, { budget: { [GPU]: '2' } });
    fleet.setPolicy({}, 'other');
    await filled(fleet, {
      stranger: [2, { namespace: 'other', priority: -5 }],
      older: [1],
      younger: [1, { priority: -1 }],
    });
    expect(await victimsOf(fleet, urgent(1))).to.deep.equal(['younger']);
  });

  it("makes room in a quota, and seeks no second victim while the quota's status lags", async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(8)) }), { a: [1, { priority: 1 }], b: [1] });
    const [namespace] = fleet.cache('east').namespaces.keys();
    const setUsed = (pods) =>
      fleet.put(fleet.cache('east').quotas, {
        metadata: { namespace, name: 'q' },
        spec: { hard: { pods: '2' } },
        status: { used: { pods } },
      });
    setUsed('2');
    expect(await victimsOf(fleet, urgent(1))).to.deep.equal(['b']);
    await stopVictims(fleet);
    setUsed('1');
    await fleet.settle();
    expect([fleet.running('urgent'), fleet.stopping]).to.deep.equal([['east'], []]);
  });

  it('gives two preemptors victims of their own, or one large victim between them', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(2, 1)) }), {
      large: [2],
      small: [1, { priority: 5 }],
    });
    for (const name of ['first', 'second']) fleet.create(name, urgent(1));
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal(['large']);
    fleet.create('third', urgent(1));
    await fleet.settle();
    await stopVictims(fleet);
    expect(fleet.pods.map(({ metadata, status }) => `${metadata.name} ${status.phase}`)).to.deep.equal(
      ['first', 'second', 'third'].map((name) => `${name} Running`),
    );
  });

  it('takes a gang whole or not at all', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2, 2)) });
    fleet.submit('gang', 3);
    await fleet.settle();
    await filled(fleet, { single: [1] });
    expect(await victimsOf(fleet, urgent(1))).to.deep.equal(['single']);
    fleet.create('second', urgent(1));
    await fleet.settle();
    expect(fleet.stopping).to.have.members(['single', 'gang-0', 'gang-1', 'gang-2']);
  });

  it('makes room for a whole gang, with no more victims than it needs', async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(2, 2, 2)) });
    await filled(fleet, { a: [2], b: [1], c: [1], d: [1, { priority: 7 }] });
    fleet.submit('gang', 4, { priority: 100 });
    await fleet.settleAndExplain();
    expect(fleet.stopping).to.have.length(2).and.include('a').and.not.include('d');
    expect(fleet.reasonOn('gang-3')).to.include({ reason: 'Preempting' });
    await stopVictims(fleet);
    expect(fleet.running('gang')).to.have.length(4);
  });

  it("keeps its share of a budget from a gang's replacement of lower priority", async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(16)) }, { budget: { [GPU]: '6' } });
    fleet.submit('gang', 2, { priority: 50 });
    await filled(fleet, { low: [4] });
    expect(await victimsOf(fleet, urgent(4))).to.deep.equal(['low']);
    fleet.finish('gang-1', 'Failed');
    await fleet.settle();
    await add(fleet, 'gang-2', memberOf('gang', 2, { ...gpus(2), priority: 50 }));
    await stopVictims(fleet);
    expect([fleet.running('urgent'), fleet.stopping]).to.deep.equal([['east'], []]);
  });

  it('spares the victims of a preemptor that goes before its nomination is recorded', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(1)) }), { low: [1] });
    fleet.create('urgent', urgent(1));
    fleet.filter('urgent');
    expect(fleet.reservedOn('urgent')).to.equal('east');
    fleet.delete('urgent');
    await fleet.settle();
    expect(fleet.stopping).to.deep.equal([]);
  });

  it('lets the preemptor go elsewhere if its victim never stops', async () => {
    const fleet = await filled(aFleet({ east: preempting(gpuNodes(1)), west: [] }), { stuck: [1] });
    await victimsOf(fleet, urgent(1));
    fleet.addNode('west', 'west-0', gpuNodes(1)[0]);
    fleet.clock.advance('15m2s');
    await fleet.settle();
    expect([fleet.running('urgent'), nominationOf(fleet.pod('urgent'))]).to.deep.equal([['west'], undefined]);
  });
});
