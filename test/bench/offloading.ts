import { systemClock } from '../../src/kube/clock.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { Events, Namespaces, Pods, ServiceAccounts } from '../../src/kube/kinds.ts';
import { pause } from '../../src/kube/pause.ts';
import { aDeployment, aJob } from '../support/builders.ts';
import { privateLab, type Lab } from '../support/lab.ts';
import { aTenant, create } from '../support/offloading.ts';
import { inLab, isRunning, watchFor } from './clusters.ts';
import { interleave, median, reportRatio, round } from './figures.ts';
import { cpuSeconds, residentMb } from './processes.ts';

const PODS = 1000;
const IDLE_MS = 60_000;

const WORKLOADS = {
  Deployment: (namespace: string, count: number) => aDeployment({ namespace, cpu: '100m' }, { replicas: count }),
  Job: (namespace: string, count: number) =>
    aJob({ namespace, cpu: '100m' }, { parallelism: count, completions: count }),
};

async function directNamespace({ east: { client } }: Lab): Promise<string> {
  await client.create(Namespaces, { metadata: { name: 'direct' } });
  await client.create(ServiceAccounts, { metadata: { namespace: 'direct', name: 'default' } }).catch(ignoring(409));
  return 'direct';
}

function run(workload: keyof typeof WORKLOADS, route: 'direct' | 'offloaded', count: number) {
  return () =>
    inLab(count, async (lab) => {
      const cluster = route === 'direct' ? lab.east : lab.home;
      const namespace =
        route === 'direct'
          ? await directNamespace(lab)
          : (await aTenant(lab, { podOffloadingStrategy: 'Remote' })).namespace;
      const pid = lab.info().spillway!.pid!;
      const { times } = await watchFor(cluster, Pods, namespace, count, isRunning);
      const [startMs, startCpu] = [performance.now(), cpuSeconds(pid)];
      await create(cluster, WORKLOADS[workload](namespace, count));
      const seconds = ((await times).at(-1)! - startMs) / 1000;
      if (route === 'offloaded') {
        // Events wait for a lull, and the work of writing them belongs in the CPU figure.
        const events = await watchFor(
          cluster,
          Events,
          namespace,
          count,
          ({ source }) => source?.component === 'spillway',
        );
        await events.times;
      }
      return { seconds, cpuMsPerPod: ((cpuSeconds(pid) - startCpu) * 1000) / count, mb: residentMb(pid) };
    });
}

export async function benchOffloading(rounds: number): Promise<void> {
  for (const [workload, target] of [
    ['Deployment', 'at most 2.4'],
    ['Job', 'at most 3.3'],
  ] as const) {
    const results = await interleave(rounds, {
      direct: run(workload, 'direct', PODS),
      offloaded: run(workload, 'offloaded', PODS),
    });
    reportRatio(
      `${PODS} ${workload} pods until Running`,
      's',
      target,
      results.map(({ offloaded, direct }) => [offloaded.seconds, direct.seconds]),
    );
  }
}

export async function benchScale(rounds: number): Promise<void> {
  const results = await interleave(rounds, {
    small: run('Deployment', 'offloaded', PODS),
    large: run('Deployment', 'offloaded', PODS * 10),
  });
  reportRatio(
    `CPU per pod, ${PODS * 10} against ${PODS}`,
    'ms',
    'at most 1.2',
    results.map(({ large, small }) => [large.cpuMsPerPod, small.cpuMsPerPod]),
  );
  console.log(
    `Resident memory with ${PODS * 10} offloaded pods: ${round(median(results.map(({ large }) => large.mb)))} MB`,
  );
}

export async function benchIdle(): Promise<void> {
  const lab = await privateLab();
  await pause(systemClock, IDLE_MS);
  console.log(
    `Idle with two remotes, resident memory: ${round(residentMb(lab.info().spillway!.pid!))} MB (target: at most 150)`,
  );
  await lab.stop();
}
