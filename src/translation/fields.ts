/**
 * What becomes of each field of a pod's spec in the copy. A field that is not listed here travels too; the list
 * exists so that a field which Kubernetes adds gets a look.
 */
export const DROPPED_FIELDS = {
  nodeName: "Names home's virtual node.",
  schedulerName: "The remote's default scheduler places the copy.",
  serviceAccountName:
    "A tenant cannot choose a remote identity. The copy runs as the namespace's default account, with none of its tokens.",
  serviceAccount: 'The old name of `serviceAccountName`.',
  priority: 'The remote computes it.',
  preemptionPolicy: 'The remote takes it from the priority class.',
  overhead: 'The remote takes it from its own RuntimeClass.',
  readinessGates: 'They are evaluated at home, where their conditions are set.',
  schedulingGroup: 'Names a PodGroup of home. One with a gang policy makes the pod a member of a gang.',
  workloadRef: 'The same in Kubernetes 1.35, where it names a Workload.',
};

export const REWRITTEN_FIELDS = {
  affinity:
    "Requirements on cluster labels are settled at home. The home namespace's name becomes the remote one's. A preference for the reserved node is added. `podDefaults` apply if the pod has none.",
  automountServiceAccountToken: 'Always false.',
  containers:
    "The downward API gives home's namespace, UID and service account. With an API token, `KUBERNETES_SERVICE_HOST` and `_PORT` lead to home.",
  initContainers: 'As `containers`.',
  ephemeralContainers: 'As `containers`, and added once the copy exists.',
  nodeSelector: "Cluster labels are settled at home. The RemoteCluster's `nodeSelector` is added.",
  priorityClassName: "A tenant cannot choose a remote priority. It comes from the RemoteCluster's `podDefaults`.",
  resourceClaims: 'Each names the ResourceClaim that Spillway makes for it on the remote.',
  runtimeClassName: "A forcing class is removed. The RemoteCluster's `podDefaults` apply if the pod has no other.",
  schedulingGates: "Replaced by Spillway's own, until home has recorded the copy.",
  securityContext:
    "From one OpenShift project to another, the UID, group and SELinux level of home's project are left out.",
  tolerations: "Spillway's own are removed, and `podDefaults` are added.",
  topologySpreadConstraints: '`matchLabelKeys` are worked into the selector.',
  volumes:
    '`kube-api-access-*` is dropped without `apiAccess: Home`. Tokens come from home, through a Secret. Claims take their mapped or provisioned names, and an ephemeral volume becomes such a claim. A ConfigMap that every cluster publishes, such as `kube-root-ca.crt`, gets the prefix `spillway-home-`.',
};

export const COPIED_FIELDS = [
  'activeDeadlineSeconds',
  'dnsConfig',
  'dnsPolicy',
  'enableServiceLinks',
  'hostAliases',
  'hostIPC',
  'hostNetwork',
  'hostPID',
  'hostUsers',
  'hostname',
  'hostnameOverride',
  'imagePullSecrets',
  'os',
  'resources',
  'restartPolicy',
  'setHostnameAsFQDN',
  'shareProcessNamespace',
  'subdomain',
  'terminationGracePeriodSeconds',
];
