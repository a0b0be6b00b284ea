import { expect } from 'chai';
import { CLUSTER_LABEL } from '../../src/api/names.ts';
import { conditionOf } from '../../src/api/objects.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { Jobs, Pods, Secrets, type Kind } from '../../src/kube/kinds.ts';
import { messageOf } from '../../src/telemetry/logger.ts';
import { aJob } from '../support/builders.ts';
import { Dice } from '../support/dice.ts';
import { aTenant, create, type Tenant } from '../support/offloading.ts';
import { eventually } from '../support/waiting.ts';
import { Faults } from './faults.ts';
import { PATIENCE, REMOTES, type Stage } from './stage.ts';
import { brokenPromises, expiredWatches } from './verdict.ts';
import { hasEnded, Witness } from './witness.ts';

/** In each round: one Job for each remote, and two that may go to either. */
const PLACES = [...REMOTES, undefined, undefined];
export const LEAST_PODS = 60;

const share = (total: number, parts: number, index: number) => Math.floor((total + index) / parts);

async function submit(tenant: Tenant, name: string, pods: number, remote: string | undefined, runForMs: number) {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: tenant.ref(name), stringData: { key: name } };
  const pod = {
    ...tenant.ref(name),
    annotations: { 'lab.spillway.dev/run-for': `${runForMs}ms` },
    nodeSelector: remote ? { [CLUSTER_LABEL]: remote } : undefined,
    container: { envFrom: [{ secretRef: { name } }] },
  };
  // A lost pod is not replaced, which spares the Job controller's back-off of ten seconds and more.
  const spec = { completionMode: 'Indexed', backoffLimit: undefined, backoffLimitPerIndex: 0 };
  for (const object of [secret, aJob(pod, { ...spec, completions: pods, parallelism: pods })]) {
    await eventually(() => create(tenant.lab.home, object).catch(ignoring(409)), PATIENCE);
  }
}

/** Resolves on the creation of that many more copies, so that a fault meets the last of them half sent. */
async function whenSent(witness: Witness, prefix: string, count: number): Promise<void> {
  const isDue = () => witness.copies.filter(({ name }) => name.startsWith(prefix)).length >= count;
  const waiting = new AbortController();
  await new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`the pods ${prefix}* were not sent`)), PATIENCE.timeoutMs);
    waiting.signal.addEventListener('abort', () => clearTimeout(timer));
    witness.births.on(({ cluster }) => cluster !== 'home' && isDue() && resolve(), waiting.signal);
  }).finally(() => waiting.abort());
}

async function expectJobsToEnd({ lab, namespace }: Tenant, witness: Witness): Promise<void> {
  await eventually(async () => {
    const unfinished = witness.homePods.filter((pod) => !hasEnded(pod));
    expect(unfinished.length, `unfinished pods, such as ${JSON.stringify(unfinished[0])}`).to.equal(0);
    const jobs = await lab.home.client.list(Jobs, { namespace });
    const open = jobs.filter((job) => !['Complete', 'Failed'].some((end) => conditionOf(job, end)?.status === 'True'));
    expect(open.map(({ metadata }) => metadata.name).join(), 'Jobs that never end').to.equal('');
  }, PATIENCE);
}

async function expectNothingLeft({ lab }: Tenant, witness: Witness, namespace: string): Promise<void> {
  const expectNone = (kind: Kind) =>
    eventually(async () => {
      for (const remote of REMOTES) {
        const left = await lab.clusters[remote]!.client.list(kind, { namespace, metadataOnly: true });
        expect(left.map(({ metadata }) => metadata.name).join(), `${kind.plural} left on ${remote}`).to.equal('');
      }
    }, PATIENCE);
  // Secrets go when their pods finish, but a copy stays as long as its home pod does.
  await expectNone(Secrets);
  await lab.home.removeAll(Jobs);
  await lab.home.removeAll(Pods);
  await witness.whenNoPodIsLeft();
  await expectNone(Pods);
  await expectNone(Secrets);
}

/** Drives Job pods through every fault. The seed fixes the faults' order, targets and lengths, and the pods' run times. */
export async function runTrial(stage: Stage, seed: number, pods: number) {
  const dice = new Dice(`chaos/${seed}`);
  const witness = new Witness();
  const faults = new Faults(stage, witness);
  const watching = new AbortController();
  const logStarts = stage.logs().map((log) => log.length);
  const problems: string[] = [];
  const laps: string[] = [];
  const startedMs = Date.now();
  const lap = (name: string) => laps.push(`${name} ${Math.round((Date.now() - startedMs) / 1000)}`);
  let isClean = false;
  try {
    await witness.watch(stage.lab, watching.signal);
    const tenant = await aTenant(stage.lab, { podOffloadingStrategy: 'Remote' }, `seed-${seed}`);
    const remoteNamespace = await tenant.remoteNamespace();
    const rounds = faults.rounds(dice);
    for (const [index, { name, strike }] of rounds.entries()) {
      const wave = share(pods, rounds.length, index);
      await Promise.all([
        whenSent(witness, name, Math.ceil((wave * (15 + dice.below(35))) / 100)).then(strike),
        ...PLACES.map((remote, job) =>
          submit(tenant, `${name}-${job}`, share(wave, PLACES.length, job), remote, 1500 + dice.below(3000)),
        ),
      ]);
      await stage.whenReplicasServe();
      lap(name);
    }
    await expectJobsToEnd(tenant, witness);
    lap('ended');
    await expectNothingLeft(tenant, witness, remoteNamespace);
    lap('clean');
    isClean = true;
  } catch (error) {
    problems.push(messageOf(error));
  } finally {
    watching.abort();
  }

  const { homePods, copies } = witness;
  const expired = expiredWatches(
    stage
      .logs()
      .map((log, index) => log.slice(logStarts[index]))
      .join('\n'),
  );
  const interrupted = copies.filter((copy) => copy.hasStarted && copy.wasInterrupted).length;
  const proofs = {
    'fewer pods ran than were asked for': homePods.length >= pods,
    'no watch of home expired': expired.home > 0,
    'no watch of a remote expired': expired.remote > 0,
    'no deletion met a running copy': interrupted > 0,
    'no Secret travelled': witness.remoteSecretWrites > 0,
  };
  problems.push(
    ...witness.gaps,
    ...brokenPromises(homePods, copies, faults.disturbed),
    ...Object.entries(proofs).flatMap(([lack, holds]) => (holds ? [] : `the run proves too little: ${lack}`)),
  );
  const summary = [
    `${homePods.length} pods`,
    `${copies.filter((copy) => copy.hasStarted).length} copies started`,
    `${faults.disturbed.size} disturbed`,
    `${homePods.filter(({ phase }) => phase === 'Failed').length} failed`,
    `${expired.home}+${expired.remote} expired watches (home+remote)`,
  ].join(', ');
  return { problems, isClean, summary: `${summary}; seconds at: ${laps.join(', ')}` };
}
