// Manifests as a user would write them, which an API server accepts. For the stored objects that pure functions take,
// with a UID and a status, see objects.ts.
import { API_VERSION, POLICY_NAME } from '../../src/api/names.ts';
import type { Container, Labels, Metadata, NodeSelectorTerm, Pod, PodSpec } from '../../src/api/objects.ts';
import { policySpec, type Policy, type PolicySpec } from '../../src/api/policy.ts';
import { remoteClusterSpec, type RemoteCluster, type RemoteClusterSpec } from '../../src/api/remote-cluster.ts';

/** Any other key is a field of the pod's spec. */
export interface PodOptions extends Partial<PodSpec> {
  name?: string;
  namespace?: string;
  labels?: Labels;
  annotations?: Labels;
  metadata?: Partial<Metadata>;
  /** The request of its one container. */
  cpu?: string;
  container?: Partial<Container>;
  /** The lab's kubelet ends the pod at once, with this code. */
  exitCode?: number;
}

export function aPod(options: PodOptions = {}): Pod {
  const { name = 'pod', namespace = 'default', labels, annotations, metadata, ...rest } = options;
  const { cpu, container, exitCode, ...spec } = rest;
  const exits = exitCode !== undefined;
  const ending = exits && { 'lab.spillway.dev/run-for': '100ms', 'lab.spillway.dev/exit-code': String(exitCode) };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels,
      annotations: ending ? { ...ending, ...annotations } : annotations,
      ...metadata,
    },
    spec: {
      containers: [
        { name: 'main', image: 'lab.test/busybox:1', ...(cpu && { resources: { requests: { cpu } } }), ...container },
      ],
      ...(exits && { restartPolicy: 'Never' }),
      ...spec,
    },
  };
}

function aWorkload(apiVersion: string, kind: string, options: PodOptions, specOf: (selector: object) => object) {
  const { name = kind.toLowerCase(), namespace = 'default' } = options;
  const { metadata, spec } = aPod({ ...options, labels: { app: name, ...options.labels } });
  const template = { metadata: { labels: metadata.labels, annotations: metadata.annotations }, spec };
  return {
    apiVersion,
    kind,
    metadata: { name, namespace },
    spec: { ...specOf({ matchLabels: { app: name } }), template },
  };
}

export const aJob = (pod: PodOptions = {}, spec: object = {}) =>
  aWorkload('batch/v1', 'Job', { restartPolicy: 'Never', ...pod }, () => ({ backoffLimit: 0, ...spec }));

export const aDeployment = (pod: PodOptions = {}, spec: object = {}) =>
  aWorkload('apps/v1', 'Deployment', pod, (selector) => ({ replicas: 1, selector, ...spec }));

export const aDaemonSet = (pod: PodOptions = {}) =>
  aWorkload('apps/v1', 'DaemonSet', pod, (selector) => ({ selector }));

/** A Secret that Kubernetes fills with a token of the namespace's default ServiceAccount. */
export const anAccountToken = (ref: { namespace: string; name: string }) => ({
  metadata: { ...ref, annotations: { 'kubernetes.io/service-account.name': 'default' } },
  type: 'kubernetes.io/service-account-token',
});

/** With the defaults that the API server would fill in. */
export function aPolicy({ namespace = 'default', ...spec }: Partial<PolicySpec> & { namespace?: string } = {}): Policy {
  return {
    apiVersion: API_VERSION,
    kind: 'NamespaceOffloading',
    metadata: { name: POLICY_NAME, namespace },
    spec: policySpec.parse(spec),
  };
}

/** With the defaults that the API server would fill in. */
export function aRemoteCluster(
  options: Partial<RemoteClusterSpec> & { name?: string; labels?: Labels } = {},
): RemoteCluster {
  const { name = 'east', labels, ...spec } = options;
  return {
    apiVersion: API_VERSION,
    kind: 'RemoteCluster',
    metadata: { name, labels },
    spec: remoteClusterSpec.parse({ kubeconfigSecretRef: { name }, ...spec }),
  };
}

/** A node or cluster selector that wants the label to have one of the values. */
export const selecting = (key: string, ...values: string[]) =>
  ({ nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values }] }] }) satisfies {
    nodeSelectorTerms: NodeSelectorTerm[];
  };
