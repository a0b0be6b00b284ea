import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parseAllDocuments } from 'yaml';
import { MANAGEMENT_CORES } from '../../../src/api/names.ts';
import { KubeClient } from '../../../src/kube/client.ts';
import { DeviceClasses, Nodes, RuntimeClasses, Secrets, StorageClasses } from '../../../src/kube/kinds.ts';
import { GPU_CLASS } from '../../../src/lab/devices.ts';
import { simulatedNode } from '../../../src/lab/kubelet/nodes.ts';
import { namespaceAdmin } from '../../support/accounts.ts';
import { expectNoRemoteClaims } from '../../support/claims.ts';
import { concurrently } from '../../support/concurrently.ts';
import { expectEventInNamespace } from '../../support/events.ts';
import { ROOT, succeeds } from '../../support/lab-process.ts';
import { changeRemote, create, labWith, Tenant } from '../../support/offloading.ts';
import { expectRunsVia } from '../../support/remotes.ts';
import { WebService } from '../../support/services.ts';
import { finish } from '../../support/simulated-kubelet.ts';
import { apply, blocksIn, blocksOf, TUNNEL_PAGES } from '../../support/task-pages.ts';
import { expectVerdictHolds, verdictsOf } from '../../support/verdicts.ts';
import { DEFAULT_CLASS } from '../../support/volumes.ts';
import { consistently, eventually } from '../../support/waiting.ts';

const hasWorkload = (block) => /^kind: /m.test(block) && block.includes('containers:');

describe('the task pages', () => {
  const [remote, cluster, home, task] = blocksOf('nextflow', 4);
  let lab, hpcKubeconfig;
  before(async () => (lab = await labWith({ home: { [MANAGEMENT_CORES]: 4000 }, east: { cpu: 32, memory: '64Gi' } })));
  // First, since a claim that just misses its volume is bound only 15 seconds later.
  before(async () => {
    const volume = parseAllDocuments(home)
      .map((each) => each.toJS())
      .find(({ kind }) => kind === 'PersistentVolume');
    await Promise.all([create(lab.east, volume), create(lab.home, volume)]);
    hpcKubeconfig = await namespaceAdmin(lab, lab.east, 'genomics');
    await Promise.all([apply(lab.east, remote), apply(lab.home, home)]);
  });
  after(() => lab.home.client.delete(RuntimeClasses, { name: 'liqo' }));
  const add = (name, kubeconfig, ...flags) =>
    succeeds(lab.cli(['remote', 'add', name, '--remote-kubeconfig', kubeconfig, ...flags]));

  const explained = new Set();
  /** Applies a block at home, and checks that its workloads go where `explain -f` has just said. */
  async function applyAsExplained(block, text = block) {
    const verdicts = hasWorkload(block) ? await verdictsOf(lab, '-', text) : [];
    await apply(lab.home, text);
    for (const verdict of verdicts) await expectVerdictHolds(lab, verdict);
    if (verdicts.length > 0) explained.add(block);
  }

  concurrently({
    "the README's gang": async () => {
      await apply(lab.home, JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team' } }));
      await new Tenant(lab, 'team').offload({ podOffloadingStrategy: 'Remote' });
      for (const block of blocksIn('README.md')) await applyAsExplained(block);
    },

    'a client beside its server': async () => {
      for (const block of blocksIn('docs/needs.md')) await applyAsExplained(block);
      await new Tenant(lab, 'lab').expectRunsIn('client', 'east');
    },

    'capping a CI team': async () => {
      for (const block of blocksOf('ci-budget', 2)) await applyAsExplained(block);
      const tenant = new Tenant(lab, 'ci');
      async function expectStates(...states) {
        const check = async () => {
          const found = (await tenant.pods()).map(({ spec, status }) =>
            spec.schedulingGates ? 'Gated' : status.phase,
          );
          expect(found).to.have.members(states);
        };
        await eventually(async () => {
          await check();
          expect((await tenant.policy()).status?.usage?.cpu).to.equal('6');
        });
        await consistently(check);
      }
      await expectStates('Running', 'Running', 'Running', 'Gated', 'Gated');
      await finish(lab, (await tenant.copies())[0]);
      await expectStates('Succeeded', 'Running', 'Running', 'Running', 'Gated');
    },

    'running a task of Airflow': async () => {
      await apply(lab.home, blocksOf('airflow', 1)[0]);
      const tenant = new Tenant(lab, 'airflow-tasks');
      await eventually(() => tenant.createPod('transform', { cpu: '2', exitCode: 0 }));
      expect((await tenant.expectPhase('transform', 'Succeeded')).spec.nodeName).to.match(/^spillway-/);
    },

    'running a step of Argo Workflows': async () => {
      await apply(lab.home, blocksOf('argo', 1)[0]);
      const tenant = new Tenant(lab, 'workflows');
      await tenant.createPod('step', { serviceAccountName: 'executor' });
      await tenant.expectPhase('step', 'Running');
      const { cluster, metadata } = await tenant.copy('step');
      const secrets = await lab.clusters[cluster].client.list(Secrets, { namespace: metadata.namespace });
      const token = secrets
        .flatMap(({ data }) => Object.values(data).map(atob))
        .find((value) => value.startsWith('eyJ'));
      const executor = new KubeClient({ cluster: lab.home.client.transport.access.cluster, user: { token } });
      const may = async (group, resource) => {
        const spec = { resourceAttributes: { namespace: 'workflows', verb: 'create', group, resource } };
        const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
        return (await executor.call({ method: 'POST', path, body: { spec } })).status.allowed;
      };
      expect([await may('argoproj.io', 'workflowtaskresults'), await may('', 'pods')]).to.deep.equal([true, false]);
    },

    'moving from Liqo': async () => {
      await changeRemote(lab, 'east', { 'topology.liqo.io/region': 'south' });
      for (const block of blocksOf('from-liqo', 2)) await applyAsExplained(block);
      const tenant = new Tenant(lab, 'shop');
      await tenant.expectRunsIn('report', 'east');
      const copy = await tenant.copy('report');
      expect(copy.metadata.namespace).to.equal('shop');
      expect(copy.spec).to.not.have.property('runtimeClassName');
    },

    OpenShift: async () => {
      await applyAsExplained(blocksOf('openshift', 1)[0]);
      const tenant = new Tenant(lab, 'platform');
      await tenant.expectRunsIn('agent', 'home');
      await tenant.expectRunsIn('batch', 'east');
      const { status } = await lab.home.client.get(Nodes, { name: 'spillway-east' });
      expect(status.allocatable[MANAGEMENT_CORES]).to.equal('0');
    },
  });

  it('Nextflow on shared storage', async () => {
    await add('hpc', hpcKubeconfig, '--namespace', 'genomics');
    for (const block of [cluster, task]) await applyAsExplained(block);
    const tenant = new Tenant(lab, 'pipelines');
    await expectRunsVia(tenant, 'task', 'hpc', 'east');
    const { metadata, spec } = await tenant.copy('task');
    expect(metadata.namespace).to.equal('genomics');
    expect(spec.volumes).to.deep.equal([{ name: 'work', persistentVolumeClaim: { claimName: 'scratch' } }]);
    await tenant.createPod('head');
    await tenant.expectRunsIn('head', 'home');
  });

  it('training on many pods', async () => {
    const [train, pretrain, urgent, tune] = blocksOf('training', 4);
    for (const name of ['gpu-a', 'gpu-b']) await lab.east.addNode(name, { 'nvidia.com/gpu': 4 });
    const tenant = new Tenant(lab, 'ml');
    const expectRunning = (...names) =>
      eventually(async () => {
        const copies = (await tenant.copies()).map(({ cluster, metadata, status }) => [
          cluster,
          metadata.labels['job-name'],
          status.phase,
        ]);
        expect(copies).to.deep.equal(names.map((name) => ['east', name, 'Running']));
      });
    await applyAsExplained(train);
    await expectRunning('train', 'train', 'train', 'train');
    await changeRemote(lab, 'east', { preempts: 'yes' }, { preemption: 'LowerPriority' });
    for (const block of [urgent, tune]) await applyAsExplained(block);
    await expectRunning('tune-launcher', 'tune-workers', 'tune-workers');
    await succeeds(lab.home.kubectl(['-n', 'ml', 'delete', 'jobs', '--all']));
    const racks = { 'rack-a-0': 'a', 'rack-b-0': 'b', 'rack-b-1': 'b' };
    for (const [name, rack] of Object.entries(racks))
      await lab.east.addNode(name, { devices: 2, labels: { 'example.com/rack': rack } });
    await applyAsExplained(pretrain);
    await expectRunning('pretrain', 'pretrain');
    expect((await tenant.copies()).map(({ spec }) => spec.nodeName)).to.have.members(['rack-b-0', 'rack-b-1']);
    await succeeds(lab.home.kubectl(['-n', 'ml', 'delete', 'jobs', '--all']));
    for (const name of ['gpu-a', 'gpu-b', ...Object.keys(racks)]) await lab.east.client.delete(Nodes, { name });
  });

  it('bursting a web service', async () => {
    await changeRemote(lab, 'east', { routed: 'yes' }, { network: 'Routed' });
    for (const block of blocksOf('burst-service', 2))
      await applyAsExplained(block, block.replaceAll(/\bshop\b/g, 'burst'));
    const web = new WebService(new Tenant(lab, 'burst'), {});
    // The HPA raises the Deployment to its minReplicas without any metric.
    await expectEventInNamespace(web.tenant, 'WaitingToSpill', /90s/);
    await succeeds(lab.cli(['offload', 'burst', '--spill-after', '1s']));
    await web.expectReady({ home: 2, east: 1 });
    await web.expectMirror(lab.east, { currentHealthy: 1 });
  });

  it('scratch disks and StatefulSets', async () => {
    const setDefault = (annotations) =>
      lab.east.client.patch(StorageClasses, { name: 'host-path' }, { metadata: { annotations } });
    await setDefault(DEFAULT_CLASS);
    try {
      for (const block of blocksOf('volumes', 3)) await applyAsExplained(block);
      const tenant = new Tenant(lab, 'data');
      await eventually(async () => {
        expect((await tenant.pods()).map(({ status }) => status.phase)).to.deep.equal(Array(3).fill('Running'));
        expect((await tenant.policy()).status.usage.storage).to.equal('140Gi');
      });
      await succeeds(lab.home.kubectl(['-n', 'data', 'delete', 'jobs,statefulsets,pvc', '--all']));
      await expectNoRemoteClaims(tenant);
    } finally {
      await setDefault(null);
    }
  });

  it('bursting GPU Jobs', async () => {
    await add('cloud', lab.west.kubeconfig);
    const [pool, train, poolOfDevices, finetune] = blocksOf('gpu-burst', 4);
    for (const block of [pool, train]) await applyAsExplained(block);
    const tenant = new Tenant(lab, 'training');
    const copy = await eventually(async () => (await tenant.copies())[0] ?? expect.fail('no copy'));
    expect([copy.cluster, copy.status.phase]).to.deep.equal(['west', 'Pending']);
    const taints = [{ key: 'nvidia.com/gpu', effect: 'NoSchedule' }];
    const room = { cpu: '15', memory: '56Gi', 'nvidia.com/gpu': '4' };
    await lab.west.client.create(Nodes, { ...simulatedNode('gpu-1', room, { pool: 'gpu' }), spec: { taints } });
    await expectRunsVia(tenant, copy.metadata.name, 'cloud', 'west');

    await lab.west.client.create(DeviceClasses, GPU_CLASS);
    for (const block of [poolOfDevices, finetune]) await applyAsExplained(block);
    const claiming = await eventually(
      async () => (await tenant.copies()).find(({ spec }) => spec.resourceClaims) ?? expect.fail('no copy'),
    );
    expect([claiming.cluster, claiming.status.phase]).to.deep.equal(['west', 'Pending']);
    await lab.west.addNode('a100-1', { devices: 4, labels: { pool: 'a100' } });
    await expectRunsVia(tenant, claiming.metadata.name, 'cloud', 'west');
  });

  it('has had every workload of the docs explained before it was applied', () => {
    const pages = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).filter(
      (name) => name.endsWith('.md') && !TUNNEL_PAGES.includes(name),
    );
    const blocks = ['README.md', ...pages.map((name) => join('docs', name))].flatMap(blocksIn);
    expect([...explained]).to.have.members(blocks.filter(hasWorkload));
  });
});
