import { unlessEmpty } from '../api/equality.ts';
import { COPY_GATE, isOwnKey } from '../api/names.ts';
import { controllerOf, namespaceOf, type Pod, type PodSpec } from '../api/objects.ts';
import type { PolicySpec } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { settle } from './cluster-labels.ts';
import { copyAnnotations, copyLabels } from './copy-metadata.ts';
import { podAffinityForCopy, spreadForCopy } from './pod-affinity.ts';
import { withoutApiAccess } from './volumes.ts';

export interface Destination {
  homeId: string;
  cluster: RemoteCluster;
  namespace: string;
  policy: PolicySpec;
  /** The pod's RuntimeClass is a forcing one, which means nothing over there. */
  forced: boolean;
}

/** A ReplicaSet replaces its pods at will, so running one a second time breaks no promise. */
export const isReplaceable = (pod: Pod): boolean => controllerOf(pod)?.kind === 'ReplicaSet';

/** The copy of a pod whose originals are restored. It shares structure with the pod: change neither. */
export function copyOf(pod: Pod, { homeId, cluster, namespace, forced }: Destination): Pod {
  const { labels, name } = pod.metadata;
  const settled = settle(pod.spec.nodeSelector, pod.spec.affinity, cluster);
  const spec: PodSpec = {
    ...withoutApiAccess(pod.spec),
    nodeName: undefined,
    schedulerName: undefined,
    serviceAccount: undefined,
    serviceAccountName: undefined,
    priority: undefined,
    priorityClassName: undefined,
    preemptionPolicy: undefined,
    overhead: undefined,
    ephemeralContainers: undefined,
    readinessGates: undefined,
    automountServiceAccountToken: false,
    runtimeClassName: forced ? undefined : pod.spec.runtimeClassName,
    schedulingGates: isReplaceable(pod) ? undefined : [{ name: COPY_GATE }],
    nodeSelector: settled.nodeSelector,
    affinity: podAffinityForCopy(settled.affinity, labels, { home: namespaceOf(pod), remote: namespace }),
    tolerations: unlessEmpty(pod.spec.tolerations?.filter((toleration) => !isOwnKey(toleration.key ?? ''))),
    topologySpreadConstraints: pod.spec.topologySpreadConstraints?.map((constraint) =>
      spreadForCopy(constraint, labels),
    ),
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace,
      labels: copyLabels(pod, homeId, cluster.metadata.name),
      annotations: copyAnnotations(pod),
    },
    spec,
  };
}

/** Asks the remote's scheduler for the node on which room is held, since it may pack otherwise. */
export function preferringNode(copy: Pod, nodeName: string): Pod {
  const nodeAffinity = copy.spec.affinity?.nodeAffinity;
  const preferred = [
    ...(nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []),
    { weight: 100, preference: { matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] } },
  ];
  const affinity = {
    ...copy.spec.affinity,
    nodeAffinity: { ...nodeAffinity, preferredDuringSchedulingIgnoredDuringExecution: preferred },
  };
  return { ...copy, spec: { ...copy.spec, affinity } };
}
