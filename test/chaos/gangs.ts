import { expect } from 'chai';
import { GANG_SIZE_ANNOTATION } from '../../src/api/names.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { Jobs, Pods } from '../../src/kube/kinds.ts';
import { messageOf } from '../../src/telemetry/logger.ts';
import { aJob } from '../support/builders.ts';
import { Dice } from '../support/dice.ts';
import { aTenant, create, type Tenant } from '../support/offloading.ts';
import { eventually } from '../support/waiting.ts';
import { killLeaderAt, type Writes } from './kill.ts';
import { GPU, GPUS_IN_ALL, PATIENCE, type Stage } from './stage.ts';
import { brokenGangPromises } from './verdict.ts';
import { Witness, type Life } from './witness.ts';

interface Workload {
  name: string;
  pods: number;
  gpus?: number;
  isGang?: boolean;
  isUrgent?: boolean;
  stopForMs?: number;
}

function submit(tenant: Tenant, { name, pods, gpus = 1, isGang, isUrgent, stopForMs = 0 }: Workload) {
  const pod = {
    ...tenant.ref(name),
    annotations: {
      'lab.spillway.dev/stop-for': `${stopForMs}ms`,
      ...(isGang && { [GANG_SIZE_ANNOTATION]: String(pods) }),
    },
    priorityClassName: isUrgent ? 'urgent' : undefined,
    container: { resources: { limits: { [GPU]: String(gpus) } } },
  };
  // A preempted pod is not replaced, so each Job is one gang with one decision.
  const spec = {
    completionMode: 'Indexed',
    backoffLimit: undefined,
    backoffLimitPerIndex: 0,
    completions: pods,
    parallelism: pods,
  };
  return eventually(() => create(tenant.lab.home, aJob(pod, spec)).catch(ignoring(409)), PATIENCE);
}

/** Kills the leader while gangs are being placed, and again while pods are being preempted. The seed fixes at which write. */
export async function runGangTrial(stage: Stage, seed: number) {
  const dice = new Dice(`gangs/${seed}`);
  const witness = new Witness();
  const watching = new AbortController();
  const problems: string[] = [];
  const [atPlacing, atPreempting] = [1 + dice.below(25), 1 + dice.below(6)];
  const slow = () => ({ stopForMs: dice.below(2500) });
  const gangs = [3, 3, 4].map((pods, index) => ({ name: `gang${index}`, pods, isGang: true, ...slow() }));
  const singles = { name: 'singles', pods: GPUS_IN_ALL - 10, ...slow() };
  const late = { name: 'late', pods: 7, isGang: true };
  const urgent = [
    { name: 'urgent-gang', pods: 3 + dice.below(3), isGang: true, isUrgent: true },
    { name: 'urgent-pod', pods: 1, gpus: 1 + dice.below(3), isUrgent: true },
  ];
  const expectRunning = (...workloads: Workload[]) =>
    eventually(() => {
      for (const { name, pods } of workloads) {
        const running = witness.homePods.filter(
          (pod) => pod.name.startsWith(name) && pod.phase === 'Running' && !pod.isDeleted,
        );
        expect(running.length, `running pods of ${name}`).to.equal(pods);
      }
    }, PATIENCE);
  const writesTo =
    (isBegun: (pod: Life) => boolean): Writes =>
    (count, signal) =>
      witness.writes.on((pod) => pod.cluster === 'home' && isBegun(pod) && count(), signal);

  let isClean = false;
  try {
    await witness.watch(stage.lab, watching.signal);
    const tenant = await aTenant(stage.lab, { podOffloadingStrategy: 'Remote' }, `gangs-${seed}`);
    const submitAll = (workloads: Workload[]) => () => Promise.all(workloads.map((each) => submit(tenant, each)));
    await killLeaderAt(
      stage,
      atPlacing,
      writesTo((pod) => pod.isPlaced),
      submitAll(gangs),
    );
    await expectRunning(...gangs);
    await submit(tenant, singles);
    await expectRunning(singles);
    await submit(tenant, late);
    await killLeaderAt(
      stage,
      atPreempting,
      writesTo((pod) => !!pod.nominatedOn || pod.isPreempted),
      submitAll(urgent),
    );
    await expectRunning(...urgent);
    await eventually(
      () => expect(witness.homePods.filter((pod) => pod.isPreempted && !pod.isGone).length, 'victims left').to.equal(0),
      PATIENCE,
    );
    problems.push(...brokenGangPromises(witness.homePods, witness.copies, [...gangs, late, urgent[0]!]));

    for (const { name } of [...gangs, singles, ...urgent]) await stage.lab.home.client.delete(Jobs, tenant.ref(name));
    await expectRunning(late);
    await stage.lab.home.removeAll(Jobs);
    await stage.lab.home.removeAll(Pods);
    await witness.whenNoPodIsLeft();
    isClean = true;
  } catch (error) {
    problems.push(messageOf(error));
  } finally {
    watching.abort();
  }
  const victims = witness.homePods.filter((pod) => pod.isPreempted).length;
  if (victims === 0) problems.push('the run proves too little: no pod was preempted');
  const summary = `${victims} preempted, leader killed at writes ${atPlacing} and ${atPreempting}`;
  return { problems: [...problems, ...witness.gaps], isClean, summary };
}
