import { expect } from 'chai';
import { parse } from 'yaml';
import { pathOf, Policies, RemoteClusters } from '../../src/kube/kinds.ts';
import { failureOf } from '../support/failures.ts';
import { aNamespace, useCluster } from './cluster.ts';

const LIQO_MANIFEST = `
apiVersion: offloading.liqo.io/v1beta1
kind: NamespaceOffloading
metadata:
  name: offloading
spec:
  namespaceMappingStrategy: EnforceSameName
  podOffloadingStrategy: Remote
  remoteNamespaceName: ""
  clusterSelector:
    nodeSelectorTerms:
      - matchExpressions:
          - {key: topology.liqo.io/region, operator: In, values: [south]}
`;

describe('CRDs', () => {
  const home = useCluster();
  let namespace;
  before(async () => (namespace = await aNamespace(home.client)));

  /** What the API server would store. Unknown fields are errors, as they are with kubectl. */
  const admit = ({ apiVersion, kind, plural }, object) =>
    home.client.call({
      method: 'POST',
      path: pathOf({ apiVersion, kind, plural }, { namespace: object.metadata.namespace }),
      query: { dryRun: 'All', fieldValidation: 'Strict' },
      body: { ...object, apiVersion, kind },
    });
  const admitPolicy = (spec, name = 'offloading') => admit(Policies, { metadata: { name, namespace }, spec });
  const admitRemote = (spec, name = 'north') =>
    admit(RemoteClusters, { metadata: { name }, spec: { kubeconfigSecretRef: { name: 'north' }, ...spec } });
  const selecting = (requirement) => ({
    clusterSelector: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'region', ...requirement }] }] },
  });

  it('refuses a matchFields that Kubernetes would refuse in each pod', async () => {
    const naming = (...values) => ({
      clusterSelector: { nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values }] }] },
    });
    await admitPolicy(naming('spillway-east'));
    expect((await failureOf(admitPolicy(naming('spillway-east', 'spillway-west')))).message).to.include(
      'matchFields[0].values',
    );
  });

  it('gives a policy with no spec the defaults', async () => {
    expect((await admitPolicy(undefined)).spec).to.include({
      podOffloadingStrategy: 'LocalAndRemote',
      namespaceMappingStrategy: 'DefaultName',
      preference: 'LocalFirst',
    });
  });

  it('gives a RemoteCluster the defaults', async () => {
    expect((await admitRemote({})).spec).to.deep.include({
      kubeconfigSecretRef: { name: 'north', key: 'kubeconfig' },
      podSecurity: 'Baseline',
    });
  });

  it('takes a Liqo manifest with only its apiVersion changed', async () => {
    const manifest = parse(LIQO_MANIFEST);
    const stored = await admit(Policies, { ...manifest, metadata: { ...manifest.metadata, namespace } });
    expect(stored.spec).to.deep.include(manifest.spec);
  });

  const refusals = {
    'must be named "offloading"': () => admitPolicy({}, 'other'),
    'Unsupported value: "remote"': () => admitPolicy({ podOffloadingStrategy: 'remote' }),
    'unknown field "spec.strategy"': () => admitPolicy({ strategy: 'Remote' }),
    'SelectedName needs a remoteNamespaceName': () => admitPolicy({ namespaceMappingStrategy: 'SelectedName' }),
    'spec.remoteNamespaceName: Invalid value': () => admitPolicy({ remoteNamespaceName: 'Not.A.Label' }),
    'every other operator needs some': () => admitPolicy(selecting({ operator: 'In' })),
    'take no values': () => admitPolicy(selecting({ operator: 'Exists', values: ['eu'] })),
    'take one whole number': () => admitPolicy(selecting({ operator: 'Gt', values: ['many'] })),
    'spec.kubeconfigSecretRef: Required': () => admitRemote({ kubeconfigSecretRef: undefined }),
    'Unsupported value: "Restricted"': () => admitRemote({ podSecurity: 'Restricted' }),
    'at most 54 characters': () => admitRemote({}, 'a'.repeat(55)),
  };
  for (const [message, attempt] of Object.entries(refusals)) {
    it(`refuses with: ${message}`, async () => expect((await failureOf(attempt())).message).to.include(message));
  }

  it("fixes a policy's remote namespace, and nothing else", async () => {
    const metadata = { name: 'offloading', namespace: await aNamespace(home.client) };
    const edit = (spec) => home.client.patch(Policies, metadata, { spec });
    await home.client.create(Policies, { metadata, spec: { namespaceMappingStrategy: 'EnforceSameName' } });
    for (const spec of [null, { namespaceMappingStrategy: 'DefaultName' }, { remoteNamespaceName: 'other' }]) {
      expect((await failureOf(edit(spec))).message).to.include('is immutable');
    }
    const allowed = { podOffloadingStrategy: 'Local', remoteNamespaceName: '', ...selecting({ operator: 'Exists' }) };
    expect((await edit(allowed)).spec).to.deep.include(allowed);
  });
});
