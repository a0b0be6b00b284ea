import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import { Namespaces, Pods, Policies } from '../../src/kube/kinds.ts';
import { aPod, aPolicy } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, changeRemote, create, labWith, Tenant } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const ON_EAST = onlyOn('east');
const PRIVILEGED = { container: { securityContext: { privileged: true } } };

const liqoManifest = (namespace: string) => `
apiVersion: offloading.liqo.io/v1beta1
kind: NamespaceOffloading
metadata:
  name: offloading
  namespace: ${namespace}
spec:
  namespaceMappingStrategy: EnforceSameName
  podOffloadingStrategy: Remote
  clusterSelector:
    nodeSelectorTerms:
      - matchExpressions:
          - key: topology.liqo.io/region
            operator: In
            values:
              - south
`;

describe('remote namespaces', () => {
  let lab: Lab;
  before(async () => {
    lab = await labWith({ home: {}, east: {}, west: {} });
    await changeRemote(lab, 'west', { 'topology.liqo.io/region': 'south' }, { podSecurity: 'Privileged' });
  });

  const apply = (input: string) => succeeds(lab.home.kubectl(['apply', '-f', '-'], { input }));

  /** The name of the remote namespace in which a pod then runs. */
  async function mapped(tenant: Tenant, spec: Partial<PolicySpec>) {
    const { status } = await tenant.offload({ ...ON_EAST, ...spec });
    await tenant.createPod('pod');
    await tenant.expectRunsIn('pod', 'east');
    const name = (await tenant.copy('pod')).metadata.namespace!;
    expect(status).to.deep.include({ remoteNamespaceName: name, clusters: [{ name: 'east', namespace: name }] });
    await consistently(async () => expect(await lab.west.client.get(Namespaces, { name })).to.equal(undefined));
    return name;
  }

  concurrently({
    "DefaultName adds home's ID to the name": async () => {
      const tenant = await aTenant(lab);
      expect(await mapped(tenant, {})).to.match(new RegExp(`^${tenant.namespace}-[0-9a-f]{8}$`));
    },

    'DefaultName works for a namespace of the longest name': async () => {
      expect(await mapped(await aTenant(lab, undefined, 'n'.repeat(56)), {})).to.have.length(63);
    },

    'EnforceSameName keeps the name': async () => {
      const tenant = await aTenant(lab);
      expect(await mapped(tenant, { namespaceMappingStrategy: 'EnforceSameName' })).to.equal(tenant.namespace);
    },

    'SelectedName takes the given name, for one home namespace only': async () => {
      const [tenant, rival] = await Promise.all([aTenant(lab), aTenant(lab)]);
      const spec = {
        namespaceMappingStrategy: 'SelectedName',
        remoteNamespaceName: `for-${tenant.namespace}`,
      } as const;
      expect(await mapped(tenant, spec)).to.equal(spec.remoteNamespaceName);
      await create(lab.home, aPolicy({ namespace: rival.namespace, ...ON_EAST, ...spec }));
      await rival.createPod('pod');
      await rival.expectWaiting('pod', /belongs to another home namespace: choose another name/);
    },

    "someone else's namespace is not used until its admin labels it as told": async () => {
      const tenant = await aTenant(lab);
      const { namespace } = tenant;
      await lab.east.client.create(Namespaces, { metadata: { name: namespace } });
      await create(lab.home, aPolicy({ namespace, ...ON_EAST, namespaceMappingStrategy: 'EnforceSameName' }));
      await tenant.createPod('pod');
      await tenant.expectWaiting('pod', /belongs to someone else/);
      const labels = await eventually(async () => {
        const ready = conditionOf(await tenant.policy(), 'Ready');
        expect(ready).to.include({ status: 'False', reason: 'NamespaceNotOwned' });
        return ready!.message!.split('label it ')[1]!.split(' ');
      });
      await lab.east.kubectl(['label', 'namespace', namespace, ...labels]);
      await tenant.expectRunsIn('pod', 'east');
    },

    'a Liqo manifest works with only its apiVersion changed': async () => {
      const tenant = await aTenant(lab);
      await apply(liqoManifest(tenant.namespace).replace('offloading.liqo.io/v1beta1', 'spillway.dev/v1alpha1'));
      await tenant.createPod('pod');
      await tenant.expectRunsIn('pod', 'west');
      expect((await tenant.copy('pod')).metadata.namespace).to.equal(tenant.namespace);
    },

    'a namespace, its policy and a pod work in one apply': async () => {
      const namespace = `together-${Date.now()}`;
      const objects = [
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
        aPolicy({ namespace, ...ON_EAST }),
        aPod({ namespace }),
      ];
      await apply(objects.map((object) => JSON.stringify(object, null, 1)).join('\n'));
      await new Tenant(lab, namespace).expectRunsIn('pod', 'east');
    },

    "a namespace's Pod Security label follows podSecurity": async () => {
      const name = await (await aTenant(lab, {})).remoteNamespace();
      const level = async (cluster: 'east' | 'west') =>
        (await lab[cluster].client.get(Namespaces, { name }))?.metadata.labels?.['pod-security.kubernetes.io/enforce'];
      expect([await level('east'), await level('west')]).to.deep.equal(['baseline', 'privileged']);
    },

    'a privileged pod goes to the remote that allows it': async () => {
      const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
      await tenant.createPod('pod', PRIVILEGED);
      await tenant.expectRunsIn('pod', 'west');
    },

    'a privileged pod with only a Baseline remote stays home, or waits with the field named': async () => {
      const tenant = await aTenant(lab, {
        ...ON_EAST,
        podOffloadingStrategy: 'LocalAndRemote',
        preference: 'RemoteFirst',
      });
      await tenant.createPod('ordinary', PRIVILEGED);
      await tenant.createPod('forced', { ...PRIVILEGED, runtimeClassName: 'spillway' });
      await tenant.expectRunsIn('ordinary', 'home');
      await tenant.expectWaiting('forced', /privileged.*podSecurity/);
    },

    'deleting a policy leaves its pod running, and the namespace goes after the pod': async () => {
      const tenant = await aTenant(lab);
      const name = await mapped(tenant, {});
      await lab.home.client.delete(Policies, tenant.ref('offloading'));
      await eventually(async () => {
        const { metadata } = (await lab.home.client.get(Namespaces, { name: tenant.namespace }))!;
        expect(metadata.labels).not.to.have.property('spillway.dev/offloading');
      });
      await tenant.expectKeepsRunningIn('pod', 'east');
      await lab.home.client.delete(Pods, tenant.ref('pod'));
      await eventually(async () =>
        expect((await lab.east.client.get(Namespaces, { name }))?.status?.phase).not.to.equal('Active'),
      );
    },
  });
});
