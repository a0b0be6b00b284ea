import { expect } from 'chai';
import { BUDGET_GATE } from '../../src/api/names.ts';
import { Pods } from '../../src/kube/kinds.ts';
import { gatesOf, ungate, witness } from '../support/budgets.ts';
import { PriorityClasses } from '../support/kinds.ts';
import { aTenant, ownLabWith } from '../support/offloading.ts';
import { eventually } from '../support/waiting.ts';

describe('a budget queue across a restart of Spillway', () => {
  const watching = new AbortController();
  let lab;
  before(async () => {
    lab = await ownLabWith({ east: {}, west: {} });
    await lab.home.client.create(PriorityClasses, { metadata: { name: 'urgent' }, value: 100 });
  });
  after(() => {
    watching.abort();
    return lab?.stop();
  });

  it('runs 50 pods five at a time, by priority and then age, whoever removes a gate', async function () {
    this.timeout(120_000);
    const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote', budget: { pods: '5' } });
    const seen = await witness(tenant, watching.signal);
    const blockers = Array.from({ length: 5 }, (_, index) => `blocker-${index}`);
    await Promise.all(blockers.map((name) => tenant.createPod(name)));
    await Promise.all(blockers.map((name) => tenant.expectPhase(name, 'Running')));

    // The names count down, so that their alphabetical order is the wrong one.
    const names = Array.from({ length: 50 }, (_, index) => `pod-${99 - index}`);
    const urgent = names.filter((_, index) => index % 5 === 3);
    for (const name of names) {
      const pod = await tenant.createPod(name, {
        exitCode: 0,
        priorityClassName: urgent.includes(name) ? 'urgent' : undefined,
      });
      expect(gatesOf(pod)).to.deep.equal([BUDGET_GATE]);
    }
    await ungate(tenant, names.at(-1)!);
    await tenant.expectWaiting(names.at(-1)!, /budget of the namespace .* \(5 pods\) is spent/);

    await Promise.all(blockers.map((name) => lab.home.client.delete(Pods, tenant.ref(name))));
    await eventually(() => expect(seen.finished.size).to.be.at.least(20));
    process.kill(lab.info().spillway!.pid, 'SIGKILL');
    expect(seen.finished.size, 'finished before the restart').to.be.below(45);
    await eventually(() => expect(seen.finished.size).to.equal(55), { timeoutMs: 90_000 });
    await Promise.all(names.map((name) => tenant.expectPhase(name, 'Succeeded')));

    expect(seen.most).to.equal(5);
    const line = [...blockers, ...urgent, ...names.filter((name) => !urgent.includes(name))];
    expect(seen.starts.map(({ name }) => name)).to.have.members(line);
    // Five have their turn together, so at most four of those ahead of a pod are unfinished when it starts.
    for (const { name, after } of seen.starts) {
      const ahead = line.slice(0, line.indexOf(name)).filter((other) => !after.has(other));
      expect(ahead, `${name} started before ${ahead.join()} had finished`).to.have.length.below(5);
    }
  });
});
