// What the chart, `spillway remote add` and `spillway offload` create at home.
import * as names from '../../src/api/names.ts';
import { aSecret } from './builders.ts';
import { urlOf } from './replicas.ts';

export const CHART_OBJECTS = [
  { kind: 'Namespace', metadata: { name: names.DEFAULT_NAMESPACE } },
  { kind: 'RuntimeClass', metadata: { name: names.FORCING_CLASS }, handler: names.FORCING_CLASS },
  {
    kind: 'StorageClass',
    metadata: { name: 'spillway' },
    provisioner: names.PROVISIONER,
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
    reclaimPolicy: 'Delete',
    allowedTopologies: [{ matchLabelExpressions: [{ key: names.VIRTUAL_NODE, values: ['true'] }] }],
  },
];

export function objectsForRemote(name, spec, token = 'simulated') {
  const kubeconfig = JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server: urlOf(name) } }],
    users: [{ name, user: { token } }],
  });
  return [
    aSecret({ name, namespace: names.DEFAULT_NAMESPACE, data: { kubeconfig } }),
    { kind: 'RemoteCluster', metadata: { name }, spec: { kubeconfigSecretRef: { name }, ...spec } },
  ];
}

export const aPolicy = (namespace, spec = {}) => ({
  kind: 'NamespaceOffloading',
  metadata: { namespace, name: names.POLICY_NAME },
  spec,
});
