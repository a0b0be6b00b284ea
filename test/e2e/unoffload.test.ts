import { expect } from 'chai';
import { Claims, DisruptionBudgets, Namespaces, Pods, Policies, Secrets } from '../../src/kube/kinds.ts';
import { aDeployment, selecting } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, create, labWith } from '../support/offloading.ts';
import { expectNamespaceRetired, namespacePhase } from '../support/remotes.ts';
import { finish } from '../support/simulated-kubelet.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('taking a namespace out of offloading', () => {
  let lab;
  before(async () => (lab = await labWith({ home: {}, east: { cpu: 16 } })));

  async function running() {
    const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    await lab.home.client.create(Secrets, { metadata: tenant.ref('key'), data: { key: 'a2V5' } });
    const container = { envFrom: [{ secretRef: { name: 'key' } }] };
    await tenant.createPod('work', { restartPolicy: 'Never', labels: { app: 'work' }, container });
    await tenant.expectRunsIn('work', 'east');
    return { tenant, namespace: await tenant.remoteNamespace() };
  }

  async function expectUndisturbed(tenant, namespace) {
    await tenant.expectKeepsRunningIn('work', 'east');
    expect(await namespacePhase(lab.east, namespace)).to.equal('Active');
    expect(await lab.east.client.get(Secrets, { namespace, name: 'key' })).to.not.equal(undefined);
    await finish(lab, await tenant.copy('work'));
    await tenant.expectPhase('work', 'Succeeded');
  }

  /** The kubelet API reads a pod's logs from its copy. */
  async function expectLogsKeptUntilDeletion(tenant, namespace) {
    await consistently(async () => {
      const copies = (await tenant.copies()).map(({ metadata, status }) => [status.phase, metadata.deletionTimestamp]);
      expect(copies).to.deep.equal([['Succeeded', undefined]]);
      expect(await namespacePhase(lab.east, namespace)).to.equal('Active');
    });
    await lab.home.client.delete(Pods, tenant.ref('work'));
    await tenant.expectGone('work');
    await expectNamespaceRetired(lab.east, namespace);
  }

  concurrently({
    'lets running pods finish, keeps their logs, and removes what it made once they are deleted': async () => {
      const { tenant, namespace } = await running();
      await succeeds(lab.cli(['unoffload', tenant.namespace]));
      await expectNamespaceRetired(lab.west, namespace);
      await expectUndisturbed(tenant, namespace);
      await expectLogsKeptUntilDeletion(tenant, namespace);
    },

    'keeps the logs of a pod that had finished before': async () => {
      const { tenant, namespace } = await running();
      await finish(lab, await tenant.copy('work'));
      await tenant.expectPhase('work', 'Succeeded');
      await succeeds(lab.cli(['unoffload', tenant.namespace]));
      await expectNamespaceRetired(lab.west, namespace);
      await expectLogsKeptUntilDeletion(tenant, namespace);
    },

    'does the same on a remote that the clusterSelector no longer selects': async () => {
      const { tenant, namespace } = await running();
      const spec = { clusterSelector: selecting('spillway.dev/cluster', 'west') };
      await lab.home.client.patch(Policies, tenant.ref('offloading'), { spec });
      await eventually(async () =>
        expect((await tenant.policy()).status.clusters).to.deep.equal([{ name: 'west', namespace }]),
      );
      await expectUndisturbed(tenant, namespace);
      await expectLogsKeptUntilDeletion(tenant, namespace);
      await consistently(async () => expect(await namespacePhase(lab.west, namespace)).to.equal('Active'));
    },

    'never deletes a claim, or its namespace': async () => {
      const { tenant, namespace } = await running();
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      await lab.east.client.create(Claims, { metadata: { namespace, name: 'data' }, spec });
      await succeeds(lab.cli(['unoffload', tenant.namespace, '--drain']));
      await tenant.expectGone('work');
      await eventually(async () => {
        expect(await lab.east.client.list(Secrets, { namespace })).to.deep.equal([]);
        expect(lab.log('spillway')).to.match(new RegExp(`${namespace}.*holds claims`));
      });
      await consistently(async () => {
        expect(await namespacePhase(lab.east, namespace)).to.equal('Active');
        expect((await lab.east.client.get(Claims, { namespace, name: 'data' })).metadata).to.not.have.property(
          'deletionTimestamp',
        );
      });
    },

    'with --drain, brings a Deployment home and leaves pods at home alone': async () => {
      const tenant = await aTenant(lab);
      await tenant.createPod('local');
      const local = await tenant.expectRunsIn('local', 'home');
      await tenant.offload({ podOffloadingStrategy: 'Remote' });
      await create(lab.home, aDeployment(tenant.ref('web'), { replicas: 2 }));
      const expectNodes = (...nodes) =>
        eventually(async () => expect((await tenant.pods()).map(({ spec }) => spec.nodeName)).to.have.members(nodes));
      await expectNodes('home-1', 'spillway-east', 'spillway-east');
      const { stdout, stderr } = await succeeds(lab.cli(['unoffload', tenant.namespace, '--drain']));
      expect(stdout).to.include('(2 evicted)');
      expect(stderr).to.include(`evicting pod ${tenant.namespace}/web-`);
      await expectNodes('home-1', 'home-1', 'home-1');
      await tenant.expectKeepsRunningIn('local', 'home');
      expect((await tenant.pod('local')).metadata.uid).to.equal(local.metadata.uid);
      expect(await tenant.copies()).to.deep.equal([]);
    },

    'with --drain, replaces a remote-only pod that still waits, unless it is bare or forced': async () => {
      const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote', budget: { cpu: '1m' } });
      await create(lab.home, aDeployment({ ...tenant.ref('web'), cpu: '10m' }));
      await create(lab.home, aDeployment({ ...tenant.ref('forced'), cpu: '10m', runtimeClassName: 'spillway' }));
      await tenant.createPod('bare', { cpu: '10m', labels: { app: 'bare' } });
      const expectPods = (...expected) =>
        eventually(async () => {
          const pods = (await tenant.pods()).map(
            ({ metadata, spec }) => `${metadata.labels.app} ${spec.nodeName ?? 'waits'}`,
          );
          expect(pods).to.have.members(expected);
        });
      await expectPods('web waits', 'forced waits', 'bare waits');
      expect((await succeeds(lab.cli(['unoffload', tenant.namespace, '--drain']))).stdout).to.include('(1 evicted)');
      await expectPods('web home-1', 'forced waits', 'bare waits');
    },

    'with --drain, honours a disruption budget, and can be run again': async () => {
      const { tenant } = await running();
      const spec = { minAvailable: 1, selector: { matchLabels: { app: 'work' } } };
      await lab.home.client.create(DisruptionBudgets, { metadata: tenant.ref('keep'), spec });
      await succeeds(lab.cli(['unoffload', tenant.namespace]));
      await eventually(async () =>
        expect(
          (await lab.home.client.get(Namespaces, { name: tenant.namespace })).metadata.labels,
        ).to.not.have.property('spillway.dev/offloading'),
      );
      const { code, stderr } = await lab.cli(['unoffload', tenant.namespace, '--drain', '--timeout=2s']);
      expect(stderr).to.match(/error: gave up .*1 unfinished pod .*disruption budget/);
      expect(code).to.equal(1);
      await tenant.expectKeepsRunningIn('work', 'east');
      await lab.home.client.delete(DisruptionBudgets, tenant.ref('keep'));
      await succeeds(lab.cli(['unoffload', tenant.namespace, '--drain']));
      await tenant.expectGone('work');
    },
  });
});
