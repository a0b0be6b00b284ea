import { expect } from 'chai';
import { BUDGET_GATE } from '../../../src/api/names.ts';
import { conditionOf, isFinished } from '../../../src/api/objects.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

const BUDGET_PODS = 5;

/** Notes the most copies that are ever unfinished at once, and which had finished when each was made. */
function watchCopies(world) {
  const seen = { most: 0, finished: new Set(), starts: [] as { name: string; after: Set<unknown> }[] };
  const unfinished = new Set();
  for (const { server } of world.remotes) {
    server.on(Pods, (copy, previous) => {
      const { name, uid } = (copy ?? previous).metadata;
      if (!previous) seen.starts.push({ name, after: new Set(seen.finished) });
      if (copy && !isFinished(copy)) unfinished.add(uid);
      else if (unfinished.delete(uid)) seen.finished.add(name);
      seen.most = Math.max(seen.most, unfinished.size);
    });
  }
  return seen;
}

const nameOf = ({ metadata }) => metadata.name;

describe('a budget queue across a restart of Spillway', () => {
  it('runs 50 pods five at a time, by priority and then age, whoever removes a gate', async () => {
    const policy = { podOffloadingStrategy: 'Remote', budget: { pods: String(BUDGET_PODS) } };
    const world = await aWorld({ east: [aNode()], west: [aNode()] }, { policy });
    const { home } = world;
    const seen = watchCopies(world);
    const blockers = [];
    for (let index = 0; index < BUDGET_PODS; index++) blockers.push(await world.run(aPod()));

    // The names count down, so that their alphabetical order is the wrong one.
    const queued = Array.from({ length: 50 }, (_, index) =>
      aPod({ name: `pod-${99 - index}`, runsFor: '1s', priority: index % 5 === 3 ? 100 : undefined }),
    );
    for (const pod of queued) {
      home.create(pod);
      const { spec } = await world.until(() => home.get(pod));
      expect(spec.schedulingGates).to.deep.equal([{ name: BUDGET_GATE }]);
    }
    const last = queued.at(-1);
    home.patch(last, { spec: { schedulingGates: null } });
    await world.advance('20s');
    expect(conditionOf(home.get(last), 'PodScheduled')?.message).to.match(
      /budget of the namespace .* \(5 pods\) is spent/,
    );
    expect(world.clusterOf(last)).to.equal(undefined);
    expect(seen.starts).to.have.length(BUDGET_PODS);

    for (const pod of blockers) home.delete(pod);
    await world.until(() => seen.finished.size >= 20, '20s');
    world.crashLeader({ keepsIdentity: true });
    expect(seen.finished.size, 'finished before the restart').to.be.below(45);
    await world.until(() => queued.every((pod) => home.get(pod).status.phase === 'Succeeded'), '90s');

    expect(seen.finished.size).to.equal(55);
    expect(seen.most).to.equal(BUDGET_PODS);
    const urgent = queued.filter(({ spec }) => spec.priority);
    const line = [...blockers, ...urgent, ...queued.filter((pod) => !urgent.includes(pod))].map(nameOf);
    expect(seen.starts.map(({ name }) => name)).to.have.members(line);
    // Five have their turn together, so at most four of those ahead of a pod are unfinished when it starts.
    for (const { name, after } of seen.starts) {
      const ahead = line.slice(0, line.indexOf(name)).filter((other) => !after.has(other));
      expect(ahead, `${name} started before ${ahead.join()} had finished`).to.have.length.below(BUDGET_PODS);
    }
  });
});
