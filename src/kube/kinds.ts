import { CLUSTER_POLICY_KIND, type ClusterPolicy } from '../api/cluster-policy.ts';
import * as devices from '../api/devices.ts';
import { API_VERSION, RBAC } from '../api/names.ts';
import type * as api from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';

export interface Kind<T extends api.KubeObject = api.KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set: it carries the type of the kind's objects. */
  type?: T;
}

/** Any kind, by the plural that nearly all of them form in the regular way. */
export function kindOf<T extends api.KubeObject>(apiVersion: string, kind: string): Kind<T> {
  const lower = kind.toLowerCase();
  const plural = lower.endsWith('s') ? `${lower}es` : `${lower.replace(/y$/, 'ie')}s`;
  return { apiVersion, kind, plural };
}

export const Pods = kindOf<api.Pod>('v1', 'Pod');
export const Nodes = kindOf<api.Node>('v1', 'Node');
export const Namespaces = kindOf<api.Namespace>('v1', 'Namespace');
export const Secrets = kindOf<api.Secret>('v1', 'Secret');
export const ConfigMaps = kindOf<api.ConfigMap>('v1', 'ConfigMap');
export const Services = kindOf<api.Service>('v1', 'Service');
export const ServiceAccounts = kindOf<api.ServiceAccount>('v1', 'ServiceAccount');
export const Events = kindOf<api.Event>('v1', 'Event');
export const Claims = kindOf<api.Claim>('v1', 'PersistentVolumeClaim');
export const PersistentVolumes = kindOf<api.PersistentVolume>('v1', 'PersistentVolume');
export const StorageClasses = kindOf<api.StorageClass>('storage.k8s.io/v1', 'StorageClass');
export const ResourceQuotas = kindOf<api.ResourceQuota>('v1', 'ResourceQuota');
export const LimitRanges = kindOf<api.LimitRange>('v1', 'LimitRange');
export const EndpointSlices = kindOf<api.EndpointSlice>('discovery.k8s.io/v1', 'EndpointSlice');
export const NetworkPolicies = kindOf<api.NetworkPolicy>('networking.k8s.io/v1', 'NetworkPolicy');
export const CsiDrivers = kindOf<api.CsiDriver>('storage.k8s.io/v1', 'CSIDriver');
export const Jobs = kindOf<api.Job>('batch/v1', 'Job');
export const ReplicaSets = kindOf<api.ReplicaSet>('apps/v1', 'ReplicaSet');
export const DisruptionBudgets = kindOf<api.DisruptionBudget>('policy/v1', 'PodDisruptionBudget');
export const Leases = kindOf<api.Lease>('coordination.k8s.io/v1', 'Lease');
export const RuntimeClasses = kindOf<api.RuntimeClass>('node.k8s.io/v1', 'RuntimeClass');
export const WebhookConfigurations = kindOf<api.WebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
);
export const CertificateRequests = kindOf<api.CertificateRequest>(
  'certificates.k8s.io/v1',
  'CertificateSigningRequest',
);
export const ClusterRoles = kindOf<api.Role>(`${RBAC}/v1`, 'ClusterRole');
export const RoleBindings = kindOf<api.RoleBinding>(`${RBAC}/v1`, 'RoleBinding');
export const ClusterRoleBindings = kindOf<api.RoleBinding>(`${RBAC}/v1`, 'ClusterRoleBinding');
export const AdmissionPolicies = kindOf('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy');
export const AdmissionPolicyBindings = kindOf('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding');
export const PriorityClasses = kindOf<api.KubeObject & { value: number; preemptionPolicy?: string }>(
  'scheduling.k8s.io/v1',
  'PriorityClass',
);
export const PodGroups = kindOf('scheduling.k8s.io/v1beta1', 'PodGroup');
/** Only Kubernetes 1.35 has pods name a Workload. */
export const Workloads = kindOf('scheduling.k8s.io/v1alpha1', 'Workload');
export const DeviceClasses = kindOf<devices.DeviceClass>(devices.DEVICES_API, 'DeviceClass');
export const ResourceSlices = kindOf<devices.ResourceSlice>(devices.DEVICES_API, 'ResourceSlice');
export const ResourceClaims = kindOf<devices.ResourceClaim>(devices.DEVICES_API, 'ResourceClaim');
export const ResourceClaimTemplates = kindOf<devices.ResourceClaimTemplate>(
  devices.DEVICES_API,
  'ResourceClaimTemplate',
);
export const RemoteClusters = kindOf<RemoteCluster>(API_VERSION, 'RemoteCluster');
export const Policies = kindOf<Policy>(API_VERSION, 'NamespaceOffloading');
export const ClusterPolicies = kindOf<ClusterPolicy>(API_VERSION, CLUSTER_POLICY_KIND);

function segment(name: string): string {
  // Escaping leaves dots alone, and a server would read these as a step up the path.
  if (/^\.{0,2}$/.test(name)) throw new RangeError(`${JSON.stringify(name)} is not a valid name`);
  return encodeURIComponent(name);
}

export function pathOf(kind: Kind, { namespace, name }: Partial<api.Ref> = {}, subresource?: string): string {
  const root = kind.apiVersion === 'v1' ? '/api/v1' : `/apis/${kind.apiVersion}`;
  const scope = namespace === undefined ? '' : `/namespaces/${segment(namespace)}`;
  const item = name === undefined ? '' : `/${segment(name)}`;
  return `${root}${scope}/${kind.plural}${item}${subresource ? `/${subresource}` : ''}`;
}
