const WATCH = ['list', 'watch'];
const MANAGE = ['get', 'list', 'watch', 'create', 'patch', 'delete'];

/** All that Spillway may do on a remote. */
export const REMOTE_RULES = [
  { apiGroups: [''], resources: ['nodes', 'resourcequotas', 'limitranges'], verbs: WATCH },
  { apiGroups: ['node.k8s.io'], resources: ['runtimeclasses'], verbs: WATCH },
  { apiGroups: [''], resources: ['namespaces', 'pods'], verbs: MANAGE },
  // A namespace that holds a claim is never deleted.
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['list'] },
];
