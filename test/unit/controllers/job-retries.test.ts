import { expect } from 'chai';
import { gangController } from '../../../src/controllers/gangs/gangs.ts';
import { JobRetries } from '../../../src/controllers/pods/job-retries.ts';
import { whyKeptWaiting } from '../../../src/controllers/pods/timeouts.ts';
import { gangRecordOf } from '../../../src/translation/gang.ts';
import { aFleet, gpuNodes } from '../../support/gangs.ts';

const metadata = {
  ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'train', uid: 'job', controller: true }],
  finalizers: ['batch.kubernetes.io/job-tracking'],
};
const onDisruption = (action) => ({ action, onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] });
const onExit = (action, operator, values, containerName?) => ({
  action,
  onExitCodes: { operator, values, containerName },
});
const withRules = (backoffLimit, ...rules) => ({ backoffLimit, podFailurePolicy: { rules } });

/** The API server has this Job, which a test may change. */
function withJob(spec, status = {}) {
  const fleet = aFleet({ east: gpuNodes(3) });
  const server = { job: { metadata: { name: 'train', uid: 'job' }, spec, status }, reads: 0 };
  const get = async () => {
    server.reads++;
    return server.job;
  };
  const jobRetries = new JobRetries({ home: fleet.home, homeClient: { get }, clock: fleet.clock });
  const parts = { ...fleet.parts, jobRetries };
  const create = (name, annotations?) => fleet.create(name, { metadata, annotations });
  return { fleet, server, parts, create, timeOut: (name) => whyKeptWaiting(parts, fleet.pod(name)) };
}

describe("a Job's pod that outlasts its pendingTimeout", () => {
  const perIndex = { backoffLimit: 2 ** 31 - 1, backoffLimitPerIndex: 1 };
  const indexFailures = (count) => ({ 'batch.kubernetes.io/job-index-failure-count': String(count) });
  const FEW = /too few retries left.*raise the Job's backoffLimit/;
  const POLICY = /by its podFailurePolicy/;
  for (const [name, spec, refusal, status, annotations] of [
    ['backoffLimit is 0', { backoffLimit: 0 }, FEW],
    ['one retry is left', { backoffLimit: 2 }, undefined, { failed: 1 }],
    ['every retry is spent', { backoffLimit: 2 }, FEW, { failed: 2 }],
    [
      'the last failure is still being counted',
      { backoffLimit: 1 },
      FEW,
      { uncountedTerminatedPods: { failed: ['a'] } },
    ],
    [
      'the Job has failed already',
      { backoffLimit: 0 },
      undefined,
      { conditions: [{ type: 'Failed', status: 'True' }] },
    ],
    ['its index has a retry left', perIndex, undefined, { failed: 9 }, indexFailures(0)],
    ['its index has no retry left', perIndex, /backoffLimitPerIndex/, {}, indexFailures(1)],
    ['disruptions are ignored', withRules(0, onDisruption('Ignore')), undefined],
    ['disruptions are counted', withRules(0, onDisruption('Count'), onDisruption('Ignore')), FEW],
    ['a disruption fails the Job', withRules(6, onDisruption('FailJob')), POLICY],
    ['a disruption fails the index', { ...perIndex, ...withRules(6, onDisruption('FailIndex')) }, POLICY],
    [
      'an earlier rule fails on its exit code',
      withRules(6, onExit('FailJob', 'NotIn', [1]), onDisruption('Ignore')),
      POLICY,
    ],
    ['its exit code is ignored', withRules(0, onExit('Ignore', 'In', [137], 'main')), undefined],
    ['only another exit code fails the Job', withRules(6, onExit('FailJob', 'In', [42])), undefined],
    ['only another container fails the Job', withRules(6, onExit('FailJob', 'In', [137], 'other')), undefined],
  ] as const) {
    it(`${refusal ? 'goes on waiting' : 'fails'} if ${name}`, async () => {
      const { fleet, create, timeOut } = withJob(spec, status);
      create('pod', annotations);
      const said = await timeOut('pod');
      if (refusal) expect(said).to.match(refusal).and.include('the Job train');
      else expect(said).to.equal(undefined);
      expect(fleet.events.map(({ reason }) => reason)).to.deep.equal(refusal ? ['JobWouldFail'] : []);
    });
  }

  it('fails if its Job has gone, or another has its name', async () => {
    for (const job of [undefined, { metadata: { uid: 'other' }, spec: { backoffLimit: 0 } }]) {
      const { server, create, timeOut } = withJob({});
      server.job = job;
      create('pod');
      expect(await timeOut('pod')).to.equal(undefined);
    }
  });

  it('shares the retries with the pods that time out at the same moment', async () => {
    const { create, timeOut } = withJob({ backoffLimit: 2 });
    const names = ['a', 'b', 'c', 'd'];
    for (const name of names) create(name);
    const refusals = await Promise.all(names.map(timeOut));
    expect(refusals.map(Boolean)).to.deep.equal([false, false, true, true]);
  });

  it('counts a failed pod that the Job has yet to see, and counts it once', async () => {
    for (const [backoffLimit, status, finalizers, isKept] of [
      [1, {}, metadata.finalizers, true],
      [2, { uncountedTerminatedPods: { failed: ['failed'] } }, metadata.finalizers, false],
      [2, { failed: 1 }, undefined, false],
    ]) {
      const { fleet, create, timeOut } = withJob({ backoffLimit }, status);
      for (const name of ['failed', 'pod']) create(name);
      fleet.edit('failed', { metadata: { finalizers }, status: { phase: 'Failed' } });
      expect(!!(await timeOut('pod')), JSON.stringify(status)).to.equal(isKept);
    }
  });

  it('has its Job read once for all that wait, and fails once backoffLimit has been raised', async () => {
    const { fleet, server, create, timeOut } = withJob({ backoffLimit: 0 });
    for (const name of ['a', 'b']) create(name);
    expect(await timeOut('a')).to.equal(await timeOut('b'));
    expect(server.reads).to.equal(1);
    server.job = { ...server.job, spec: { backoffLimit: 1 } };
    fleet.clock.advance('5s');
    expect(await timeOut('a')).to.equal(undefined);
  });

  it('needs a retry for every member of its gang', async () => {
    for (const [backoffLimit, isKept] of [
      [2, true],
      [3, false],
    ]) {
      const { fleet, timeOut } = withJob({ backoffLimit });
      fleet.submit('g', 3, { metadata });
      await fleet.settle();
      expect(!!(await timeOut('g-0')), `backoffLimit ${backoffLimit}`).to.equal(isKept);
    }
  });
});

describe("a Job's gang whose member has no place in time", () => {
  it('is withdrawn only once the Job has a retry for every member', async () => {
    const { fleet, server, parts } = withJob({ backoffLimit: 2 });
    fleet.submit('g', 3, { metadata });
    while (await fleet.reconcile());
    const controller = gangController(parts);
    const [{ key }] = fleet.scheduler.gangs.all();
    const endingsAfter = async (time) => {
      fleet.clock.advance(time);
      await controller.reconcile(key);
      await controller.reconcile(key);
      return fleet.pods.map((pod) => gangRecordOf(pod).ending?.reason);
    };
    expect(await endingsAfter('16m')).to.deep.equal([undefined, undefined, undefined]);
    expect(fleet.events.at(-1).message).to.match(/gang is not withdrawn.*would fail the Job train/);
    server.job = { ...server.job, spec: { backoffLimit: 3 } };
    expect(await endingsAfter('5s')).to.deep.equal(['GangWithdrawn', 'GangWithdrawn', 'GangWithdrawn']);
  });
});
