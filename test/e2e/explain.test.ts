import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Namespaces, Nodes, ResourceQuotas, ServiceAccounts } from '../../src/kube/kinds.ts';
import { kubeconfigOf, readKubeconfigs } from '../../src/kube/kubeconfig.ts';
import { grant } from '../support/accounts.ts';
import { aDaemonSet, aDeployment, aJob, aPod, aPolicy } from '../support/builders.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('explain', () => {
  let lab, tenant, namespace;

  async function succeed(args, input?) {
    const { stdout, stderr } = await succeeds(lab.cli(['explain', ...args], { input }));
    expect(stderr).to.not.include('MaxListenersExceededWarning');
    return stdout;
  }
  async function explainFile(...objects) {
    const input = objects.map((object) => JSON.stringify(object)).join('\n---\n');
    return JSON.parse(await succeed(['-f', '-', '-o', 'json'], input));
  }
  const explainPod = async (name) => JSON.parse(await succeed([name, '-n', namespace, '-o', 'json'])).pods[0];
  const ranking = ({ clusters }) => clusters.filter(({ fits }) => fits).map(({ name }) => name);
  const verdict = ({ clusters }, cluster) => clusters.find(({ name }) => name === cluster);

  before(async () => {
    lab = await labWith({ home: { cpu: 2 }, east: { cpu: 8 }, west: { cpu: 4 } });
    tenant = await aTenant(lab, {});
    namespace = tenant.namespace;
  });

  it('ranks home and the remotes for each workload, and creates nothing', async () => {
    const { pods } = await explainFile(
      aDeployment({ namespace, cpu: '1' }),
      aJob({ namespace, cpu: '6' }),
      aPod({ namespace, cpu: '9' }),
      aDaemonSet({ namespace }),
    );
    expect(pods.map(ranking)).to.deep.equal([['home', 'east', 'west'], ['east'], [], ['home']]);
    expect(pods.map(({ destination }) => destination)).to.deep.equal(['home', 'east', null, 'home']);
    expect(verdict(pods[1], 'west').message).to.equal('0/1 nodes fit: 1 has less than 6 cpu free (most: 4)');
    expect(verdict(pods[1], 'west').remedy).to.equal('Request less, or have larger nodes added');
    expect(pods[3].copy).to.equal(undefined);
    await consistently(async () => expect([await tenant.pods(), await tenant.copies()]).to.deep.equal([[], []]));
  });

  it("uses the file's policy, for a namespace that does not exist yet", async () => {
    const { pods, notes } = await explainFile(
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'unborn' } },
      aPod({ namespace: 'unborn', cpu: '1' }),
      aPolicy({ namespace: 'unborn', preference: 'RemoteFirst' }),
    );
    expect(ranking(pods[0])).to.deep.equal(['east', 'west', 'home']);
    expect(notes).to.have.length(1);
    expect(notes[0]).to.include('using this NamespaceOffloading for the namespace unborn');
    expect(await lab.home.client.get(Namespaces, { name: 'unborn' })).to.equal(undefined);
  });

  it("applies the file's RuntimeClass, LimitRange and service account to its pods", async () => {
    const metadata = { namespace, name: 'given' };
    const { pods } = await explainFile(
      { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'given' }, handler: 'spillway' },
      { apiVersion: 'v1', kind: 'LimitRange', metadata, spec: { limits: [{ type: 'Container', max: { cpu: 6 } }] } },
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata, imagePullSecrets: [{ name: 'given-registry' }] },
      aPod({ namespace, name: 'forced', cpu: '1', runtimeClassName: 'given' }),
      aPod({ namespace, name: 'defaulted', serviceAccountName: 'given', container: { resources: {} } }),
    );
    expect(pods.map(ranking)).to.deep.equal([['east', 'west'], ['east']]);
    expect(JSON.stringify(pods[1])).to.include('given-registry');
  });

  it('follows a forcing RuntimeClass and a nodeName', async () => {
    const { pods } = await explainFile(
      aPod({ namespace, cpu: '1', runtimeClassName: 'spillway' }),
      aPod({ namespace, nodeName: 'spillway-west' }),
      aPod({ namespace, nodeName: 'home-1' }),
      aPod({ namespace, nodeName: 'home-1', runtimeClassName: 'spillway' }),
    );
    expect(pods.map(ranking)).to.deep.equal([['east', 'west'], ['west'], ['home'], []]);
    expect(pods[3].summary).to.include('it would be refused');
  });

  it("shows the copy, its changes, and the Secrets that leave, the service account's among them", async () => {
    const account = { metadata: tenant.ref('puller'), imagePullSecrets: [{ name: 'registry' }] };
    await lab.home.client.create(ServiceAccounts, account);
    const container = { envFrom: [{ secretRef: { name: 'db' } }] };
    const job = aJob({ namespace, cpu: '6', serviceAccountName: 'puller', container });
    const text = await succeed(['-f', '-'], JSON.stringify(job));
    expect(text)
      .to.include('Verdict: it would go to east')
      .and.include(`namespace: ${await tenant.remoteNamespace()}`);
    expect(text).to.match(/dropped +spec.serviceAccountName +"puller"/);
    expect(/Secrets that would leave: (.*)/.exec(text)[1].split(', ')).to.have.members(['db', 'registry (optional)']);
  });

  it('refuses a remote whose virtual node is cordoned', async () => {
    const cordon = (unschedulable) =>
      lab.home.client.patch(Nodes, { name: 'spillway-west' }, { spec: { unschedulable } });
    await cordon(true);
    const { pods } = await explainFile(aPod({ namespace })).finally(() => cordon(null));
    expect(verdict(pods[0], 'west').message).to.equal('the virtual node spillway-west is cordoned');
  });

  it('says where a pod runs, and counts it against others but not against itself', async () => {
    const quota = { namespace: await tenant.remoteNamespace(), name: 'one' };
    const usedPods = (count) =>
      eventually(async () =>
        expect((await lab.east.client.get(ResourceQuotas, quota)).status?.used?.pods).to.equal(count),
      );
    await lab.east.client.create(ResourceQuotas, { metadata: quota, spec: { hard: { pods: '1' } } });
    await usedPods('0');
    await tenant.createPod('near', { cpu: '2' });
    await tenant.createPod('far', { cpu: '8' });
    await Promise.all([tenant.expectRunsIn('near', 'home'), tenant.expectRunsIn('far', 'east'), usedPods('1')]);

    const [near, far] = await Promise.all(['near', 'pod/far'].map(explainPod));
    expect(near.current).to.include({ phase: 'Running', cluster: 'home', node: 'home-1' });
    expect(far.current).to.include({ phase: 'Running', cluster: 'east', node: 'east-1' });
    expect([ranking(near), ranking(far)]).to.deep.equal([['home', 'west'], ['east']]);
    const sent = await tenant.copy('far');
    expect(far.copy.pod.spec.affinity).to.deep.equal(sent.spec.affinity);
    expect(far.copy.pod.metadata.labels).to.deep.equal(sent.metadata.labels);

    const { pods } = await explainFile(await tenant.pod('far'), aPod({ namespace, name: 'other', cpu: '8' }));
    expect(pods.map(ranking)).to.deep.equal([['east'], []]);
  });

  it("gives a waiting pod the leader's own reason", async () => {
    await tenant.createPod('huge', { cpu: '3', nodeSelector: { disk: 'ssd' } });
    const { message } = verdict(await explainPod('huge'), 'west');
    expect(message).to.include('disk');
    await eventually(async () => expect((await explainPod('huge')).current?.waiting).to.include(`west: ${message}`));
  });

  it('names the permissions that it lacks', async () => {
    const { client, kubeconfig } = lab.home;
    await client.create(ServiceAccounts, { metadata: tenant.ref('reader') });
    const token = (await lab.home.kubectl(['create', 'token', 'reader', '-n', namespace])).stdout.trim();
    const file = join(lab.dir, 'reader.kubeconfig');
    writeFileSync(file, JSON.stringify(kubeconfigOf({ ...readKubeconfigs([kubeconfig]), user: { token } }, 'home')));
    const attempt = () => lab.cli(['explain', '-f', '-', '--kubeconfig', file], { input: JSON.stringify(aPod()) });
    const { code, stderr } = await attempt();
    expect(code).to.equal(1);
    expect(stderr).to.include('home cluster').and.include('list nodes cluster-wide');
    expect(stderr).to.include('list remoteclusters.spillway.dev');

    const resources = [
      'namespaces',
      'nodes',
      'pods',
      'services',
      'runtimeclasses',
      'remoteclusters',
      'namespaceoffloadings',
    ];
    const rules = [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }];
    await grant(lab, namespace, rules, { kind: 'ServiceAccount', ...tenant.ref('reader') });
    await eventually(async () =>
      expect((await attempt()).stderr).to.include('permission to get secrets in the namespace spillway-system'),
    );
  });

  it('names a pod or a file that is missing', async () => {
    const [pod, file] = await Promise.all([lab.cli(['explain', 'nope']), lab.cli(['explain', '-f', 'nope.yaml'])]);
    expect([pod.code, file.code]).to.deep.equal([1, 1]);
    expect(pod.stderr).to.include('there is no pod nope in the namespace default');
    expect(file.stderr).to.include('cannot read nope.yaml');
  });
});
