import { expect } from 'chai';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../../support/gangs.ts';
import { add, filled, preempting, urgent } from './fleet-steps.ts';

const SIZE = 60;
const URGENT = { priority: 1000 };

/** From now on, each step of a turn seems to take that long, so that a gang's turn is paused. */
function slowDown(fleet, stepMs) {
  let readings = 0;
  fleet.clock.stopwatch = () => {
    const start = readings;
    return () => (++readings - start) * stepMs;
  };
}

const phasesOf = (fleet, prefix) =>
  [...fleet.scheduler.reservations.entries()].filter(([key]) => key.startsWith(prefix)).map(([, { phase }]) => phase);
const all = (phase) => Array.from({ length: SIZE }, () => phase);

/** Leaves the gang's turn paused, and far from its end. */
function beginLongTurn(fleet) {
  fleet.submit('gang', SIZE, URGENT, SIZE - 1);
  fleet.clock.advance('1s');
  slowDown(fleet, 20);
  fleet.create('gang-last', memberOf('gang', SIZE, { ...gpus(1), ...URGENT }));
  fleet.clock.advance();
}

describe('a turn that takes several slices', () => {
  it('keeps its place ahead of a pod of lower priority', async () => {
    const fleet = await filled(aFleet({ east: gpuNodes(SIZE) }), { big: [SIZE] });
    fleet.submit('gang', SIZE, URGENT);
    await add(fleet, 'small', gpus(1));
    slowDown(fleet, 1);
    fleet.delete('big');
    fleet.clock.advance('20s');
    expect(phasesOf(fleet, 'gang')).to.deep.equal(all('assumed'));
    expect(phasesOf(fleet, 'small')).to.deep.equal([]);
  });

  it('is taken again if a refusal is lifted between two of its slices', () => {
    const fleet = aFleet({ east: gpuNodes(SIZE), west: gpuNodes(SIZE - 1) });
    fleet.submit('gang', SIZE, URGENT, SIZE - 1);
    fleet.scheduler.setRefusal('east', 'gang-0', 'a webhook denies it');
    fleet.clock.advance('1s');
    slowDown(fleet, 1);
    fleet.create('gang-last', memberOf('gang', SIZE, { ...gpus(1), ...URGENT }));
    for (let slice = 0; slice < 2; slice++) fleet.scheduler.catchUp();
    expect(fleet.scheduler.queue.refusalsOf(fleet.scheduler.gangs.of('gang-0').key)).to.equal(undefined);
    fleet.scheduler.setRefusal('east', 'gang-0', undefined);
    fleet.clock.advance('10s');
    expect(phasesOf(fleet, 'gang')).to.deep.equal(all('assumed'));
  });

  it("takes a budget's freed share while another preemptor still waits for its victim", async () => {
    const fleet = aFleet({ east: preempting(gpuNodes(200, 200, 200)) }, { budget: { [GPU]: String(2 * SIZE) } });
    await filled(fleet, { one: [SIZE], other: [SIZE] });
    fleet.submit('first', SIZE, URGENT);
    await fleet.settle();
    const [victim] = fleet.stopping;
    fleet.submit('second', SIZE, URGENT);
    await fleet.settle();
    slowDown(fleet, 1);
    fleet.delete(victim);
    fleet.clock.advance('10s');
    expect(phasesOf(fleet, 'first')).to.deep.equal(all('assumed'));
    expect(phasesOf(fleet, 'second')).to.deep.equal(all('nominated'));
  });

  it("does not plan more nodes than a pool's limit, when a pod has taken one meanwhile", async () => {
    const pool = (maxNodes) => [{ allocatable: { cpu: '64', memory: '64Gi', [GPU]: '1' }, maxNodes }];
    // The pod arrives at each stage of the gang's turn, such as when it has been packed on east and is tried on west.
    for (let arrivalMs = 0; arrivalMs <= 6000; arrivalMs += 750) {
      const fleet = aFleet({
        east: { nodes: [], nodeTemplates: pool(SIZE) },
        west: { nodes: [], cost: 9, nodeTemplates: pool(SIZE - 1) },
      });
      beginLongTurn(fleet);
      fleet.clock.advance(`${arrivalMs}ms`);
      fleet.create('small', gpus(1));
      fleet.markUnschedulable('small');
      fleet.clock.advance('20s');
      expect(fleet.cache('east').inventory.nodes.size, `after ${arrivalMs} ms`).to.be.within(1, SIZE);
    }
  });
});

describe('no pod is evicted', () => {
  const CHANGES = {
    'preemption is turned off': (fleet) => fleet.setRemote('east', [], {}),
    'the policy becomes Local': (fleet) => fleet.setPolicy({ podOffloadingStrategy: 'Local' }),
    'the node is deleted': (fleet) => fleet.remove(fleet.cache('east').nodes, { metadata: { name: 'east-0' } }),
  };
  const aFullRemote = () => filled(aFleet({ east: preempting(gpuNodes(SIZE)) }), { low: [SIZE] });

  for (const [what, change] of Object.entries(CHANGES)) {
    it(`if ${what} while the nomination is being recorded`, async () => {
      const fleet = await aFullRemote();
      fleet.create('urgent', urgent(1));
      fleet.markUnschedulable('urgent');
      fleet.clock.advance();
      expect(phasesOf(fleet, 'urgent')).to.deep.equal(['nominated']);
      change(fleet);
      await fleet.settle();
      expect(fleet.stopping).to.deep.equal([]);
    });

    it(`if ${what} while the plan is being made`, async () => {
      const fleet = await aFullRemote();
      beginLongTurn(fleet);
      fleet.clock.advance('3s');
      expect(phasesOf(fleet, 'gang')).to.deep.equal([]);
      change(fleet);
      fleet.clock.advance('1m');
      expect(phasesOf(fleet, 'gang')).to.deep.equal([]);
    });
  }
});
