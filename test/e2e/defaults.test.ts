import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { ConfigMaps, Namespaces, Nodes, Services } from '../../src/kube/kinds.ts';
import { aPolicy, selecting } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { expectEvent } from '../support/events.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, changeRemote, create, labWith, type Tenant } from '../support/offloading.ts';
import { onlyOn, preferablyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const requiring = (key: string, ...values: string[]) => ({
  nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: selecting(key, ...values) },
});
const tolerating = (key: string, effect: 'NoSchedule' | 'NoExecute') => ({ key, operator: 'Exists' as const, effect });

describe("pod defaults and a RemoteCluster's limits", () => {
  let lab: Lab;
  const PAID = tolerating('paid', 'NoSchedule');
  const SHARED = tolerating('shared', 'NoSchedule');

  before(async () => {
    lab = await labWith({ home: {}, east: { labels: { pool: 'private' } }, west: {} });
    const taints = [{ key: 'shared', effect: 'NoSchedule' }];
    await Promise.all(
      ['cluster', 'policy', 'pod'].map((pool) => lab.east.addNode(pool, { labels: { pool, lent: 'yes' }, taints })),
    );
    const podDefaults = { tolerations: [SHARED], affinity: requiring('pool', 'cluster') };
    await changeRemote(lab, 'east', { case: 'defaults' }, { nodeSelector: { lent: 'yes' }, podDefaults });
    const namespaceSelector = { matchExpressions: [{ key: 'banned', operator: 'DoesNotExist' }] };
    await changeRemote(
      lab,
      'west',
      { case: 'defaults' },
      { taints: [{ key: 'paid', effect: 'NoSchedule' }], namespaceSelector },
    );
  });

  async function nodeOf(tenant: Tenant, name: string) {
    await tenant.expectRunsIn(name, 'east');
    return (await tenant.copy(name)).spec.nodeName;
  }

  async function expectKeptOutOf(name: string, why: RegExp) {
    const before = await lab.east.client.get(Namespaces, { name });
    const tenant = await aTenant(lab);
    const { namespace } = tenant;
    await lab.home.client.create(ConfigMaps, { metadata: tenant.ref('intruder') });
    await lab.home.client.create(Services, {
      metadata: tenant.ref('intruder'),
      spec: { clusterIP: 'None', selector: { app: 'x' } },
    });
    await create(
      lab.home,
      aPolicy({ namespace, ...onlyOn('east'), namespaceMappingStrategy: 'SelectedName', remoteNamespaceName: name }),
    );
    await tenant.createPod('intruder', {
      labels: { app: 'x' },
      container: { envFrom: [{ configMapRef: { name: 'intruder' } }] },
    });
    await tenant.expectWaiting('intruder', why);
    await eventually(async () => {
      const ready = conditionOf(await tenant.policy(), 'Ready');
      expect(ready).to.include({ status: 'False', reason: 'NamespaceNotOwned' });
      expect(ready?.message).to.match(why);
    });
    await consistently(async () => {
      const { code, stdout } = await lab.east.kubectl([
        'get',
        'pods,configmaps,secrets,services',
        '-n',
        name,
        '-l',
        'spillway.dev/home',
        '-o',
        'name',
      ]);
      expect([code, stdout]).to.deep.equal([0, '']);
      expect(await lab.east.client.get(Namespaces, { name })).to.deep.equal(before);
    });
  }

  concurrently({
    'tolerations of cluster, policy and pod add up, also with one key and two effects': async () => {
      const [ofPolicy, ofPod] = [tolerating('shared', 'NoExecute'), tolerating('mine', 'NoSchedule')];
      const tenant = await aTenant(lab, { ...onlyOn('east'), podDefaults: { tolerations: [ofPolicy] } });
      await tenant.createPod('pod', { tolerations: [ofPod] });
      await tenant.expectRunsIn('pod', 'east');
      expect((await tenant.copy('pod')).spec.tolerations).to.deep.include.members([SHARED, ofPolicy, ofPod]);
    },

    "the pod's affinity replaces the policy's, which replaces the cluster's": async () => {
      const plain = await aTenant(lab, onlyOn('east'));
      const tenant = await aTenant(lab, { ...onlyOn('east'), podDefaults: { affinity: requiring('pool', 'policy') } });
      await plain.createPod('bare');
      await tenant.createPod('bare');
      await tenant.createPod('own', { affinity: requiring('pool', 'pod') });
      const nodes = [await nodeOf(plain, 'bare'), await nodeOf(tenant, 'bare'), await nodeOf(tenant, 'own')];
      expect(nodes).to.deep.equal(['cluster', 'policy', 'pod']);
    },

    "no pod escapes the cluster's nodeSelector": async () => {
      const tenant = await aTenant(lab, onlyOn('east'));
      await tenant.createPod('by-affinity', { affinity: requiring('pool', 'private') });
      await tenant.createPod('by-selector', { nodeSelector: { lent: 'no' } });
      await tenant.createPod('either', { affinity: requiring('pool', 'private', 'pod') });
      await tenant.expectWaiting('by-affinity', /east: 0\/\d nodes fit/);
      await tenant.expectWaiting('by-selector', /contradicts the RemoteCluster's nodeSelector lent=yes/);
      expect(await nodeOf(tenant, 'either')).to.equal('pod');
      expect((await tenant.copy('either')).spec.nodeSelector).to.deep.equal({ lent: 'yes' });
    },

    "a RemoteCluster's taint is on its virtual node, and admits only pods that tolerate it": async () => {
      const node = await lab.home.client.get(Nodes, { name: 'spillway-west' });
      expect(node?.spec?.taints).to.deep.include({ key: 'paid', effect: 'NoSchedule' });
      const tenant = await aTenant(lab, preferablyOn('west'));
      await tenant.createPod('plain');
      await tenant.createPod('forced', { runtimeClassName: 'spillway' });
      await tenant.createPod('paying', { tolerations: [PAID] });
      await tenant.expectRunsIn('plain', 'home');
      await tenant.expectRunsIn('paying', 'west');
      await expectEvent(tenant, 'forced', 'NotOffloaded', /west: the RemoteCluster has the untolerated taint paid/);
    },

    'a namespaceSelector binds forced pods too, until the namespace matches': async () => {
      const tenant = await aTenant(lab);
      const label = (banned: string | null) =>
        lab.home.client.patch(Namespaces, { name: tenant.namespace }, { metadata: { labels: { banned } } });
      await label('yes');
      await tenant.offload(onlyOn('west'));
      await tenant.createPod('pod', { runtimeClassName: 'spillway', tolerations: [PAID] });
      await tenant.expectWaiting('pod', /namespaceSelector does not admit/);
      await label(null);
      await tenant.expectRunsIn('pod', 'west');
    },

    'a pod that the scheduler refuses without asking gets the reason as an event': async () => {
      const tenant = await aTenant(lab, { ...onlyOn('east'), podOffloadingStrategy: 'LocalAndRemote' });
      await tenant.createPod('huge', { cpu: '100' });
      await expectEvent(tenant, 'huge', 'NotOffloaded', /east: .*less than 100 cpu/);
    },

    'a policy that names kube-system is not Ready, and writes nothing there': () =>
      expectKeptOutOf('kube-system', /kube-system belongs to someone else/),

    "a policy that names another team's namespace is not Ready, and writes nothing there": async () => {
      const owner = await aTenant(lab, onlyOn('east'));
      await expectKeptOutOf(await owner.remoteNamespace(), /belongs to another home namespace: choose another name/);
    },
  });
});
