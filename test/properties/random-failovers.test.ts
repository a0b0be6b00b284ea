import { expect } from 'chai';
import fc from 'fast-check';
import { nominationOf } from '../../src/translation/preemption.ts';
import { aFleet, gpuNodes, gpus } from '../support/gangs.ts';
import { SEEDED } from '../support/objects.ts';

const GPUS = 12;

const workload = fc.record({ members: fc.integer({ min: 1, max: 5 }), size: fc.constantFrom(1, 1, 2, 3) });

const step = fc.record({
  kind: fc.constantFrom('submit', 'write', 'write', 'elect'),
  workload,
  priority: fc.constantFrom(5, 7, 9),
  writes: fc.integer({ min: 1, max: 6 }),
});

function submit(fleet, name, { members, size }, priority) {
  const options = { ...gpus(size), priority };
  if (members > 2) fleet.submit(name, size > 1 ? 2 : members, options);
  else fleet.create(name, options);
  fleet.schedule();
}

/** A remote on which every GPU is taken, by those of the workloads that fit and by small pods. */
async function aFullRemote(workloads) {
  const fleet = aFleet({ east: { nodes: gpuNodes(4, 4, 4), preemption: 'LowerPriority' } });
  for (const [index, each] of workloads.entries()) submit(fleet, `low${index}`, each, 0);
  await fleet.settle();
  for (let index = 0; index < GPUS; index++) fleet.create(`small${index}`, gpus(1));
  await fleet.settle();
  for (const { metadata, spec } of fleet.pods) if (!spec.nodeName) fleet.delete(metadata.name);
  return fleet;
}

const workloadOf = (podName) => podName.split('-')[0];

const nomineesIn = (fleet) =>
  fleet.pods.filter((pod) => nominationOf(pod) && !pod.spec.nodeName).map(({ metadata }) => workloadOf(metadata.name));

describe('preemptors whose victims have not stopped when the leader changes', () => {
  it('all keep their room, at whichever write that happens', async () => {
    let sharedRemotes = 0;
    const scenario = [fc.array(workload, { maxLength: 6 }), fc.array(step, { minLength: 12, maxLength: 20 })];
    const property = fc.asyncProperty(...scenario, async (residents, steps) => {
      const fleet = await aFullRemote(residents);
      for (const [index, { kind, workload, priority, writes }] of steps.entries()) {
        if (kind === 'submit') submit(fleet, `urgent${index}`, workload, priority);
        if (kind === 'write') await fleet.reconcile(writes);
        if (kind !== 'elect') continue;
        if (new Set(nomineesIn(fleet)).size > 1) sharedRemotes++;
        fleet.elect();
      }
      await fleet.settle();
      const nominees = nomineesIn(fleet);
      expect(fleet.events.filter(({ reason }) => reason === 'PreemptionAbandoned')).to.deep.equal([]);

      for (const name of fleet.stopping) fleet.delete(name);
      await fleet.settle();
      // A preemptor that has got its room may be preempted in its turn.
      const preempted = fleet.events.filter(({ reason }) => reason === 'Preempted').map(({ pod }) => workloadOf(pod));
      const waiting = nomineesIn(fleet).filter((name) => nominees.includes(name) && !preempted.includes(name));
      expect([waiting, fleet.faults]).to.deep.equal([[], []]);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 150 });
    expect(sharedRemotes, 'changes of leader with several preemptors waiting').to.be.above(50);
  });
});
