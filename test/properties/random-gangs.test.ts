import { expect } from 'chai';
import fc from 'fast-check';
import { isWanted } from '../../src/scheduler/standing.ts';
import { gangOf, gangRecordOf } from '../../src/translation/gang.ts';
import { nominationOf } from '../../src/translation/preemption.ts';
import { aFleet, GPU, gpuNodes, gpus, memberOf } from '../support/gangs.ts';
import { SEEDED } from '../support/objects.ts';

const NODE_GPUS = 4;
const BUDGET = 12;
const REMOTES = ['east', 'west'];
const gpusOf = ({ spec }) => Number(spec.containers[0].resources.limits[GPU]);
const sum = (pods) => pods.reduce((total, pod) => total + gpusOf(pod), 0);

const event = fc.record({
  kind: fc.constantFrom(
    ...'gang gang pod pod write write write write schedule schedule schedule stop finish fail elect'.split(' '),
  ),
  sizes: fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 2, maxLength: 4 }),
  priority: fc.constantFrom(0, 0, 5, 9),
  pick: fc.nat(100),
});

async function play(fleet, { kind, sizes, priority, pick }, name) {
  const pickFrom = (pods) => pods[pick % pods.length]?.metadata.name;
  const running = pickFrom(fleet.pods.filter((pod) => isWanted(pod) && pod.status.phase === 'Running'));
  if (kind === 'gang')
    sizes.forEach((size, index) =>
      fleet.create(`${name}-${index}`, memberOf(name, sizes.length, { ...gpus(size), priority })),
    );
  if (kind === 'pod') fleet.create(name, { ...gpus(sizes[0]), priority });
  if (kind === 'write') await fleet.reconcile();
  if (kind === 'schedule') fleet.schedule();
  if (kind === 'stop' && fleet.stopping.length > 0) fleet.delete(fleet.stopping[pick % fleet.stopping.length]);
  if (kind === 'finish' && running) fleet.finish(running);
  if (kind === 'fail' && running) fleet.finish(running, 'Failed');
  if (kind === 'elect') fleet.elect();
}

function membersByGang(fleet) {
  const gangs = new Map();
  for (const pod of fleet.pods.filter(gangOf))
    gangs.set(gangOf(pod).name, [...(gangs.get(gangOf(pod).name) ?? []), pod]);
  return [...gangs.values()];
}

function expectPromisesKept(fleet) {
  const copies = REMOTES.flatMap((remote) =>
    fleet
      .cache(remote)
      .copies.all()
      .map(({ pod }) => pod),
  );
  const live = copies.filter(({ status }) => status.phase === 'Running');
  for (const { spec } of live)
    expect(sum(live.filter((other) => other.spec.nodeName === spec.nodeName)), spec.nodeName).to.be.at.most(NODE_GPUS);
  expect(sum(live), 'GPUs in use').to.be.at.most(BUDGET);
  for (const members of membersByGang(fleet))
    expect(new Set(members.flatMap(({ spec }) => spec.nodeName ?? [])).size, 'the clusters of one gang').to.be.at.most(
      1,
    );
  for (const pod of fleet.pods.filter((each) => each.spec.nodeName && nominationOf(each)))
    expect(pod.spec.nodeName).to.equal(`spillway-${nominationOf(pod).remote}`);
  expect(fleet.faults).to.deep.equal([]);
}

describe('gangs and preemption, driven by random events and changes of leader,', () => {
  it('never overfill a node or budget, split a gang or leave one half started, and leak nothing', async () => {
    const seen = { gangs: 0, victims: 0 };
    const property = fc.asyncProperty(fc.array(event, { maxLength: 60, size: 'max' }), async (events) => {
      const remote = { nodes: gpuNodes(NODE_GPUS, NODE_GPUS), preemption: 'LowerPriority' };
      const fleet = aFleet({ east: remote, west: remote }, { budget: { [GPU]: String(BUDGET) } });
      for (const [index, each] of events.entries()) {
        await play(fleet, each, `p${index}`);
        expectPromisesKept(fleet);
      }
      do {
        for (const name of fleet.stopping) fleet.delete(name);
        await fleet.settleAndExplain();
        expectPromisesKept(fleet);
      } while (fleet.stopping.length > 0);

      for (const members of membersByGang(fleet).filter((all) => all.some(gangRecordOf))) {
        const waiting = members.filter(({ status }) => status.phase === 'Pending').map(({ metadata }) => metadata.name);
        expect(waiting, 'members of a placed gang that never start').to.deep.equal([]);
        seen.gangs++;
      }
      seen.victims += fleet.events.filter(({ reason }) => reason === 'Preempted').length;

      for (const { metadata } of fleet.pods) fleet.delete(metadata.name);
      await fleet.settle();
      const { reservations, queue, gangs, preemptions } = fleet.scheduler;
      const stores = [reservations, gangs.settled, gangs.vacancies, preemptions.nominations, preemptions.doomed];
      expect([queue.size(), ...stores.flatMap((store) => [...store.entries()])]).to.deep.equal([0]);
      const nodes = REMOTES.flatMap((name) => [...fleet.cache(name).inventory.nodes.values()]);
      expect(nodes.map(({ free }) => Number(free.get(GPU)))).to.deep.equal(Array(4).fill(NODE_GPUS));
    });
    await fc.assert(property, { ...SEEDED, numRuns: 40 });
    expect(Math.min(seen.gangs, seen.victims), 'gangs that ran, and pods that were preempted').to.be.above(20);
  });
});
