export interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

export const RBAC = 'rbac.authorization.k8s.io';
const WATCH = ['list', 'watch'];
const MANAGE = ['get', 'list', 'watch', 'create', 'patch', 'delete'];
const WRITE = ['create', 'update', 'delete'];

const NAMESPACED: Rule[] = [
  { apiGroups: [''], resources: ['resourcequotas', 'limitranges', 'events'], verbs: WATCH },
  { apiGroups: [''], resources: ['pods'], verbs: MANAGE },
  { apiGroups: [''], resources: ['secrets', 'configmaps', 'services'], verbs: [...WATCH, ...WRITE] },
  { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: WATCH },
  { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] },
  { apiGroups: [''], resources: ['pods/exec', 'pods/attach', 'pods/portforward'], verbs: ['get', 'create'] },
];

/**
 * By the feature that needs each. A credential works without them: an earlier release may have made it, and a namespace's
 * admin cannot grant the first three.
 */
export const OPTIONAL_RULES: Record<string, Rule> = {
  'network: Routed': { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: WRITE },
  'resizing a running pod': { apiGroups: [''], resources: ['pods/resize'], verbs: ['patch'] },
  'kubectl debug': { apiGroups: [''], resources: ['pods/ephemeralcontainers'], verbs: ['patch'] },
  'honouring disruption budgets in its drains': {
    apiGroups: ['policy'],
    resources: ['poddisruptionbudgets'],
    verbs: [...WATCH, ...WRITE],
  },
  'draining its nodes without --force': { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
  'provisioning volumes': { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: MANAGE },
};

/** The optional rules that only a cluster-wide credential can have, by the feature that needs each. */
export const OPTIONAL_CLUSTER_RULES: Record<string, Rule> = {
  "placing pods by their volumes' nodes": { apiGroups: [''], resources: ['persistentvolumes'], verbs: WATCH },
  'placing pods by their StorageClasses': {
    apiGroups: ['storage.k8s.io'],
    resources: ['storageclasses'],
    verbs: WATCH,
  },
};

/** All that Spillway may do on a remote. */
export const REMOTE_RULES: Rule[] = [
  { apiGroups: [''], resources: ['nodes'], verbs: WATCH },
  { apiGroups: ['node.k8s.io'], resources: ['runtimeclasses'], verbs: WATCH },
  { apiGroups: [''], resources: ['namespaces'], verbs: MANAGE },
  // A namespace that holds a claim is never deleted.
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['list'] },
  ...NAMESPACED,
  ...Object.values(OPTIONAL_RULES),
  ...Object.values(OPTIONAL_CLUSTER_RULES),
];

/** All that Spillway may do with a credential for one namespace. The ConfigMap's UID identifies the remote. */
export const ONE_NAMESPACE_RULES: Rule[] = [
  { apiGroups: [''], resources: ['configmaps'], resourceNames: ['kube-root-ca.crt'], verbs: ['get'] },
  ...NAMESPACED,
  ...Object.values(OPTIONAL_RULES),
];

/** Only on request: this reaches every kubelet's API, which can also run commands in any pod. */
export const STATS_RULE = { apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] };
