import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { ConfigMaps, Namespaces, Nodes, Pods, RemoteClusters, ResourceQuotas, Secrets } from '../../src/kube/kinds.ts';
import { namespaceAdmin } from '../support/accounts.ts';
import { aJob, aPolicy } from '../support/builders.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, changeRemote, create, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { expectRunsVia, storedClient } from '../support/remotes.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('a credential for one namespace', () => {
  const namespace = 'lent';
  const spec = onlyOn('small');
  let lab, kubeconfig, added, tenant;
  const add = (name, ...flags) => lab.cli(['remote', 'add', name, '--remote-kubeconfig', kubeconfig, ...flags]);
  const accountObjects = async () => {
    const kinds = 'clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets';
    const { stdout } = await succeeds(lab.east.kubectl(['get', kinds, '-A', '-lspillway.dev/cluster=small', '-ojson']));
    return JSON.parse(stdout).items.map(({ kind, metadata }) => `${metadata.namespace}/${kind}`);
  };

  before(async () => {
    lab = await labWith({ east: { cpu: 32 } });
    kubeconfig = await namespaceAdmin(lab, lab.east, namespace);
    added = await succeeds(add('small', '--namespace', namespace));
    tenant = await aTenant(lab, spec);
  });

  it("is set up by the namespace's admin, and reaches nothing else", async () => {
    expect(added.stderr).to.include('this will not work: kubectl debug');
    expect(await accountObjects()).to.have.members([
      'lent/Role',
      'lent/RoleBinding',
      'lent/ServiceAccount',
      'lent/Secret',
    ]);
    const client = await storedClient(lab, 'small');
    for (const kind of [Nodes, Namespaces, Pods, Secrets]) {
      expect(await client.list(kind).catch((error) => error.code), kind.kind).to.equal(403);
    }
    const anchor = await client.get(ConfigMaps, { namespace, name: 'kube-root-ca.crt' });
    expect((await lab.home.client.get(RemoteClusters, { name: 'small' })).status.clusterId).to.equal(
      anchor.metadata.uid,
    );
  });

  it('runs a Job, with its Secret', async () => {
    await lab.home.client.create(Secrets, { metadata: tenant.ref('key'), data: { key: 'a2V5' } });
    const container = { envFrom: [{ secretRef: { name: 'key' } }] };
    await create(lab.home, aJob({ ...tenant.ref('job'), cpu: '1', exitCode: 0, container }));
    const { metadata } = await eventually(async () => (await tenant.pods())[0] ?? expect.fail('no pod'));
    const pod = await tenant.expectPhase(metadata.name, 'Succeeded');
    expect(pod.spec.nodeName).to.equal('spillway-small');
    await succeeds(lab.home.kubectl(['-n', tenant.namespace, 'wait', 'job/job', '--for=condition=Complete']));
  });

  it('judges by templates, budget and ResourceQuota', async () => {
    const nodeTemplates = [{ allocatable: { cpu: '4' }, maxNodes: 5 }];
    await changeRemote(lab, 'small', { step: 'templates' }, { nodeTemplates, budget: { pods: '2' } });
    await tenant.createPod('first', { cpu: '3' });
    await expectRunsVia(tenant, 'first', 'small', 'east');
    expect((await tenant.copy('first')).metadata.namespace).to.equal(namespace);
    const expectRefused = async (name, reason) => {
      await eventually(async () => {
        const { stdout } = await lab.home.kubectl(['-n', tenant.namespace, 'describe', 'pod', name]);
        expect(stdout).to.match(reason);
      });
      await tenant.expectNoCopies(name);
    };
    await tenant.createPod('wide', { cpu: '6' });
    await expectRefused('wide', /small: .*[tT]emplate/);

    await lab.east.client.create(ResourceQuotas, {
      metadata: { namespace, name: 'share' },
      spec: { hard: { 'requests.cpu': '5' } },
    });
    await eventually(
      async () =>
        expect((await lab.east.client.get(ResourceQuotas, { namespace, name: 'share' })).status.used).to.exist,
    );
    await tenant.createPod('greedy', { cpu: '3' });
    await expectRefused('greedy', /small: .*ResourceQuota share/);

    await tenant.createPod('second', { cpu: '1' });
    await expectRunsVia(tenant, 'second', 'small', 'east');
    await tenant.createPod('third', { cpu: '1' });
    await expectRefused('third', /budget of the RemoteCluster small/);
  });

  it('serves one home namespace only', async () => {
    const other = await aTenant(lab);
    await create(lab.home, aPolicy({ namespace: other.namespace, ...spec }));
    await eventually(async () => {
      const ready = conditionOf(await other.policy(), 'Ready');
      expect(ready).to.include({ status: 'False', reason: 'NamespaceNotOwned' });
      expect(ready.message).to.include('belongs to another home namespace').and.not.include(tenant.namespace);
    });
    await changeRemote(lab, 'small', { step: 'unbudgeted' }, { budget: null });
    await other.createPod('guest', { cpu: '100m' });
    await other.expectWaiting('guest', /belongs to another home namespace/);
    await lab.home.client.delete(Pods, other.ref('guest'));
  });

  it('rotates without being told the namespace again, and refuses another', async () => {
    await succeeds(add('small'));
    expect(await accountObjects()).to.have.length(4);
    expect((await add('small', '--namespace=other')).stderr).to.include('namespace is immutable');
    await expectRunsVia(tenant, 'first', 'small', 'east');
  });

  it('says what is wrong with the cluster or the namespace', async () => {
    expect((await add('wrong')).stderr).to.include('give --namespace');
    expect((await add('wrong', '--namespace=default')).stderr).to.include('an admin of the namespace default');
    const asAdmin = (cluster, name) =>
      lab.cli(['remote', 'add', 'wrong', '--remote-kubeconfig', cluster.kubeconfig, '--namespace', name]);
    expect((await asAdmin(lab.east, 'absent')).stderr).to.include('no namespace absent');
    expect((await asAdmin(lab.home, 'default')).stderr).to.include('home itself');
    expect(await lab.home.client.get(RemoteClusters, { name: 'wrong' })).to.equal(undefined);
  });

  it('is removed by its own credential, and the namespace stays', async () => {
    const { stdout } = await succeeds(lab.cli(['remote', 'remove', 'small', '--drain']));
    expect(stdout).to.equal('remotecluster.spillway.dev/small deleted\n');
    await eventually(async () => expect(await accountObjects()).to.deep.equal([]));
    await consistently(async () =>
      expect((await lab.east.client.get(Namespaces, { name: namespace })).status.phase).to.equal('Active'),
    );
  });
});
