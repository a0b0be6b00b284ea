import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Jobs, pathOf, Pods, RemoteClusters } from '../../src/kube/kinds.ts';
import { aJob } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEventInNamespace } from '../support/events.ts';
import { memberOf } from '../support/gangs.ts';
import { expectRunning } from '../support/lives.ts';
import { aTenant, changeRemote, create, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const POOLS = ['single', 'several', 'gang'];
const inPool = (pool) => ({ cpu: '1', nodeSelector: { pool } });

describe('a Job whose pods outlast pendingTimeout', () => {
  let lab;
  before(async () => {
    lab = await labWith({ home: {}, east: {} });
    const nodeTemplates = POOLS.map((pool) => ({ labels: { pool }, allocatable: { cpu: '4' }, maxNodes: 1 }));
    await changeRemote(lab, 'east', { pools: 'slow' }, { pendingTimeout: '2s', nodeTemplates });
  });
  after(() =>
    lab.home.client.patch(RemoteClusters, { name: 'east' }, { status: { avoided: null } }, { subresource: 'status' }),
  );

  const addNode = (pool) => lab.east.addNode(`east-${pool}`, { cpu: 4, labels: { pool } });
  const jobOf = (tenant) => lab.home.client.get(Jobs, tenant.ref('job'));

  async function withJob(pod, spec = {}) {
    const tenant = await aTenant(lab, onlyOn('east'));
    await create(lab.home, aJob({ namespace: tenant.namespace, ...pod }, spec));
    return tenant;
  }

  /** So many pods wait with this reason and name their Job, which has counted so many failures and goes on. */
  async function expectKeptWaiting(tenant, { count = 1, reason = 'RemoteUnschedulable', failed = 0 } = {}) {
    const check = async () => {
      const kept = (await tenant.pods()).filter(({ status }) => status.message?.includes('would fail the Job job'));
      expect(kept.map(({ status }) => `${status.phase} ${status.reason}`)).to.deep.equal(
        Array(count).fill(`Pending ${reason}`),
      );
      const job = await jobOf(tenant);
      expect([job.status.failed ?? 0, conditionOf(job, 'Failed')]).to.deep.equal([failed, undefined]);
    };
    await eventually(check);
    await consistently(check);
  }

  concurrently({
    'goes on waiting under backoffLimit: 0, says why, and runs when the node comes': async () => {
      const tenant = await withJob(inPool('single'));
      await expectKeptWaiting(tenant);
      await expectEventInNamespace(tenant, 'JobWouldFail', /raise the Job's backoffLimit/);
      await addNode('single');
      const [{ status }] = await expectRunning(tenant, 1);
      expect(status).to.not.have.any.keys('reason', 'message');
    },

    'loses no more pods than it has retries, when several time out at once': async () => {
      const tenant = await withJob(inPool('several'), { parallelism: 3, completions: 3, backoffLimit: 1 });
      await expectKeptWaiting(tenant, { count: 2, failed: 1 });
    },

    'keeps its gang, if it has no retry for every member': async () => {
      const tenant = await withJob(memberOf('g', 2, inPool('gang')), {
        parallelism: 2,
        completions: 2,
        backoffLimit: 1,
      });
      await expectKeptWaiting(tenant, { count: 2 });
      await addNode('gang');
      await expectRunning(tenant, 2);
    },

    'keeps a pod that is bound and has no room, until its backoffLimit is raised': async () => {
      const tenant = await withJob(inPool('absent'));
      const { name } = await eventually(async () => {
        const [pod] = await tenant.pods();
        expect(conditionOf(pod, 'PodScheduled')?.reason).to.equal('Unschedulable');
        return pod.metadata;
      });
      const body = { metadata: { name }, target: { kind: 'Node', name: 'spillway-east' } };
      await lab.home.client.call({ method: 'POST', path: pathOf(Pods, tenant.ref(name), 'binding'), body });
      await expectKeptWaiting(tenant, { reason: 'NoRemoteRoom' });
      await lab.home.client.patch(Jobs, tenant.ref('job'), { spec: { backoffLimit: 1 } });
      expect((await tenant.expectPhase(name, 'Failed')).status.reason).to.equal('PendingTimeout');
    },
  });
});
