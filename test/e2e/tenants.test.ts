import { expect } from 'chai';
import { pickKeys } from '../../src/api/equality.ts';
import { ORIGINALS_ANNOTATION } from '../../src/api/names.ts';
import { conditionOf } from '../../src/api/objects.ts';
import { Events, Namespaces, Pods, Policies, Secrets, ServiceAccounts } from '../../src/kube/kinds.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { readKubeconfigs } from '../../src/kube/kubeconfig.ts';
import { namespaceAdmin } from '../support/accounts.ts';
import { aDaemonSet, aPod } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import { reportResources } from '../support/simulated-kubelet.ts';
import { eventually } from '../support/waiting.ts';
import { CAN_RESIZE } from '../support/lab-process.ts';
import { aTenant, create, labWith, Tenant } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';

describe('what one tenant can write', () => {
  let lab;
  let tenants = 0;
  before(async () => (lab = await labWith({ home: {}, east: { cpu: 100 } })));

  /** A namespace with a policy, and a client that has only the built-in admin role there. */
  async function aRestrictedTenant(policy) {
    const tenant = new Tenant(lab, `restricted-${Date.now()}-${tenants++}`);
    const client = new KubeClient(readKubeconfigs([await namespaceAdmin(lab, lab.home, tenant.namespace)]));
    await tenant.offload(policy);
    return { tenant, client };
  }

  async function forgedCopyLeaksNothing(labelNamespace) {
    const tenant = await aTenant(lab, onlyOn('east'));
    await lab.home.client.create(Secrets, { metadata: tenant.ref('key'), stringData: { key: 'first' } });
    await tenant.createPod('pod', { container: { envFrom: [{ secretRef: { name: 'key' } }] } });
    await tenant.expectRunsIn('pod', 'east');
    const { metadata } = await tenant.copy('pod');

    const { client } = lab.east;
    const namespace = `unrelated-${tenant.namespace}`;
    const { labels } = (await client.get(Namespaces, { name: metadata.namespace })).metadata;
    const claimed = pickKeys(labels, (key) => labelNamespace && key.startsWith('spillway.dev/home'));
    await client.create(Namespaces, { metadata: { name: namespace, labels: claimed } });
    await eventually(async () => expect(await client.get(ServiceAccounts, { namespace, name: 'default' })).to.exist);
    const forged = { labels: metadata.labels, annotations: metadata.annotations, finalizers: ['lab.test/stay'] };
    await client.create(Pods, aPod({ namespace, metadata: forged, nodeSelector: { no: 'where' } }));
    const involvedObject = { apiVersion: 'v1', kind: 'Pod', name: 'pod', namespace: metadata.namespace };
    await client.create(Events, {
      metadata: { namespace, name: 'forged' },
      involvedObject: { ...involvedObject, uid: metadata.uid },
      type: 'Warning',
      reason: 'Forged',
      action: 'Forge',
      reportingComponent: 'lab.test/x',
      reportingInstance: 'x',
      eventTime: new Date().toISOString().replace('Z', '000Z'),
    });
    await client.create(Events, {
      metadata: { namespace: metadata.namespace, name: 'real' },
      involvedObject: { ...involvedObject, uid: metadata.uid },
      type: 'Warning',
      reason: 'Real',
      message: 'it follows the forged one',
    });

    // The real copy changes, and then the Secret does. Only the real copy's Secret may follow.
    await lab.home.client.patch(Pods, tenant.ref('pod'), { metadata: { labels: { edited: 'yes' } } });
    await eventually(async () => expect((await client.get(Pods, metadata)).metadata.labels.edited).to.equal('yes'));
    await lab.home.client.patch(Secrets, tenant.ref('key'), { stringData: { key: 'second' } });
    await eventually(async () => {
      expect(await client.list(Secrets, { namespace })).to.deep.equal([]);
      const secret = await client.get(Secrets, { namespace: metadata.namespace, name: 'key' });
      expect(secret?.data.key).to.equal(btoa('second'));
    });
    await expectEvent(tenant, 'pod', 'Real', /follows/);
    const events = await lab.home.client.list(Events, { namespace: tenant.namespace });
    expect(events.map(({ reason }) => reason)).not.to.include('Forged');
    expect((await client.get(Pods, { namespace, name: 'pod' })).metadata.deletionTimestamp).to.equal(undefined);
  }

  const resize = (tenant, name, cpu) =>
    lab.home.client.patch(
      Pods,
      tenant.ref(name),
      { spec: { containers: [{ name: 'main', resources: { requests: { cpu } } }] } },
      { type: 'strategic', subresource: 'resize' },
    );
  const cpuOfCopy = async (tenant, name) => (await tenant.copy(name)).spec.containers[0].resources.requests.cpu;
  const expectResizePending = (tenant, name, reason, message) =>
    eventually(async () => {
      const condition = conditionOf(await tenant.pod(name), 'PodResizePending');
      expect(condition?.reason).to.equal(reason);
      if (message) expect(condition.message).to.match(message);
    });

  const resizing = {
    'a resize waits for the budget, and says why': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), budget: { cpu: '1' } });
      await tenant.createPod('pod', { cpu: '100m' });
      await tenant.createPod('other', { cpu: '500m' });
      for (const name of ['pod', 'other']) await tenant.expectRunsIn(name, 'east');
      await reportResources(tenant, 'pod', { requests: { cpu: '100m' } });

      await resize(tenant, 'pod', '60');
      await expectResizePending(tenant, 'pod', 'Infeasible', /needs 60 cpu, and the whole budget is 1/);
      await resize(tenant, 'pod', '800m');
      await expectResizePending(tenant, 'pod', 'Deferred', /budget of the namespace .* is spent/);
      await expectEvent(tenant, 'pod', 'ResizeDeferred', /is spent/);
      expect(await cpuOfCopy(tenant, 'pod')).to.equal('100m');

      await lab.home.client.delete(Pods, tenant.ref('other'));
      await eventually(async () => expect(await cpuOfCopy(tenant, 'pod')).to.equal('800m'));
      await expectResizePending(tenant, 'pod', undefined);
      await tenant.createPod('late', { cpu: '500m' });
      await expectEvent(tenant, 'late', 'WaitingForBudget', /is spent/);
    },

    'a pod that is resized before it has a copy is judged at its new size': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), budget: { cpu: '1' } });
      await tenant.createPod('pod', { cpu: '100m', container: { envFrom: [{ secretRef: { name: 'late' } }] } });
      await eventually(async () => expect((await tenant.pod('pod')).status.reason).to.equal('MissingDependency'));
      await resize(tenant, 'pod', '60');
      await lab.home.client.create(Secrets, { metadata: tenant.ref('late') });
      await eventually(async () => expect((await tenant.pod('pod')).status.message).to.match(/whole budget is 1/));
      expect(await tenant.copies()).to.deep.equal([]);
      await lab.home.client.patch(Policies, tenant.ref('offloading'), { spec: { budget: { cpu: '60' } } });
      await tenant.expectRunsIn('pod', 'east');
    },
  };

  concurrently({
    'a forged copy in an unrelated remote namespace gets no Secret, and its events are not shown': () =>
      forgedCopyLeaksNothing(false),
    "nor does it when that namespace carries the real one's labels": () => forgedCopyLeaksNothing(true),

    ...(CAN_RESIZE && resizing),

    'citing a real DaemonSet as its owner does not keep a pod at home': async () => {
      const { tenant, client } = await aRestrictedTenant(onlyOn('east'));
      const { metadata } = await create(lab.home, aDaemonSet(tenant.ref('agent')));
      await eventually(async () =>
        expect((await tenant.pods()).map(({ spec }) => spec.nodeName)).to.deep.equal(['home-1']),
      );
      const owner = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: metadata.uid, controller: true };
      const created = await client.create(Pods, aPod({ ...tenant.ref('pod'), metadata: { ownerReferences: [owner] } }));
      expect(created.metadata.annotations ?? {}).to.have.property(ORIGINALS_ANNOTATION);
      await tenant.expectRunsIn('pod', 'east');
    },

    'the mirror-pod annotation does not keep a pod at home': async () => {
      const { tenant, client } = await aRestrictedTenant(onlyOn('east'));
      const annotations = { 'kubernetes.io/config.mirror': 'forged' };
      const pod = aPod({ ...tenant.ref('pod'), annotations, nodeName: 'home-1' });
      expect(await client.create(Pods, pod).then(() => 'created', String)).to.include('name a virtual node');
    },

    'a forged time of admission is replaced, and the saved constraints cannot be changed afterwards': async () => {
      const { tenant, client } = await aRestrictedTenant({ ...onlyOn('east'), budget: { pods: '0' } });
      const forged = { [ORIGINALS_ANNOTATION]: '{"admittedMs":1}' };
      const startMs = Date.now();
      const { metadata } = await client.create(Pods, aPod({ ...tenant.ref('pod'), annotations: forged }));
      expect(JSON.parse(metadata.annotations[ORIGINALS_ANNOTATION]).admittedMs).to.be.at.least(startMs);
      const edit = client.patch(Pods, metadata, { metadata: { annotations: forged } });
      expect(await edit.then(() => 'changed', String)).to.include('cannot be changed');
    },

    'a token that leaves home expires in an hour, whatever the pod asks for': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), apiAccess: 'Home', tokenAudiences: ['cloud'] });
      const serviceAccountToken = { audience: 'cloud', path: 'token', expirationSeconds: 86_400 * 365 };
      await tenant.createPod('pod', {
        volumes: [{ name: 'cloud', projected: { sources: [{ serviceAccountToken }] } }],
      });
      const [{ data }] = await lab.east.client.list(Secrets, (await tenant.copy('pod')).metadata);
      const lifetimes = Object.values(data).map((token) => {
        const { exp, iat } = JSON.parse(Buffer.from(atob(token).split('.')[1], 'base64url').toString());
        return exp - iat;
      });
      expect(lifetimes).to.deep.equal([3600, 3600]);
    },
  });

  it('a field smuggled into the saved constraints stops neither Spillway nor the pod', async () => {
    const { pid } = lab.info().spillway;
    const tenant = await aTenant(lab, { ...onlyOn('east'), budget: { pods: '5' } });
    const constraint = { maxSkew: 1, topologyKey: 'z', whenUnsatisfiable: 'ScheduleAnyway' };
    const topologySpreadConstraints = [{ ...constraint, namespaces: { length: 1 } }];
    const wrote = [{ matchExpressions: [{ key: 'spillway.dev/virtual-node', operator: 'Exists' }] }];
    // Saved constraints that name no terms as written by the webhook are not believed at all.
    const cases = { plain: [undefined, undefined], credible: [wrote, [constraint]] };
    for (const [name, [claimed, expected]] of Object.entries(cases)) {
      const smuggled = JSON.stringify({ topologySpreadConstraints, wrote: claimed });
      await tenant.createPod(name, { annotations: { [ORIGINALS_ANNOTATION]: smuggled } });
      await tenant.expectRunsIn(name, 'east');
      expect((await tenant.copy(name)).spec.topologySpreadConstraints).to.deep.equal(expected);
    }
    expect(lab.info().spillway.pid).to.equal(pid);
  });
});
