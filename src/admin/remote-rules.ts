const WATCH = ['list', 'watch'];
const MANAGE = ['get', 'list', 'watch', 'create', 'patch', 'delete'];

/** All that Spillway may do on a remote. */
export const REMOTE_RULES = [
  { apiGroups: [''], resources: ['nodes', 'resourcequotas', 'limitranges', 'events'], verbs: WATCH },
  { apiGroups: ['node.k8s.io'], resources: ['runtimeclasses'], verbs: WATCH },
  { apiGroups: [''], resources: ['namespaces', 'pods'], verbs: MANAGE },
  {
    apiGroups: [''],
    resources: ['secrets', 'configmaps', 'services'],
    verbs: [...WATCH, 'create', 'update', 'delete'],
  },
  { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: [...WATCH, 'create', 'update', 'delete'] },
  { apiGroups: [''], resources: ['pods/resize', 'pods/ephemeralcontainers'], verbs: ['patch'] },
  { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] },
  { apiGroups: [''], resources: ['pods/exec', 'pods/attach', 'pods/portforward'], verbs: ['get', 'create'] },
  // A namespace that holds a claim is never deleted.
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['list'] },
];

/** Only on request: this reaches every kubelet's API, which can also run commands in any pod. */
export const STATS_RULE = { apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] };
