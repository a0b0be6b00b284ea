// Which pods must share a cluster, because they call each other's own addresses or use the same devices.
import { GROUP_LABEL } from '../api/names.ts';
import { controllerOf, namespaceOf, type Pod } from '../api/objects.ts';
import { labelOf } from '../matching/selectors.ts';
import { sharedClaimsOf } from './device-claims.ts';
import { gangOf } from './gang.ts';

/** The first of these labels that a pod has names its group. The chart's webhooks list the same keys. */
export const GROUP_LABELS: Record<string, string> = {
  [GROUP_LABEL]: 'group',
  'jobset.sigs.k8s.io/jobset-name': 'JobSet',
  'jobset.sigs.k8s.io/jobset-uid': 'JobSet',
  'leaderworkerset.sigs.k8s.io/group-key': 'LeaderWorkerSet group',
  'training.kubeflow.org/job-name': 'Kubeflow job',
  'ray.io/cluster': 'Ray cluster',
  'dask.org/cluster-name': 'Dask cluster',
  'gateway.dask.org/cluster': 'Dask cluster',
  'spark-app-selector': 'Spark application',
};
const GROUP_KEYS = Object.keys(GROUP_LABELS);
/** These tools give each worker the name of its head's Service with the namespace in it. */
const WITH_FULL_NAMES = new Set(['Ray cluster', 'Dask cluster', 'Spark application']);

export interface Group {
  /** It is unique at home. */
  key: string;
  /** Such as `the Ray cluster demo`. */
  name: string;
  /** The label that all of its pods share, if there is one. */
  label?: [key: string, value: string];
  /** The name of the pod that owns this one, and whose cluster it follows. */
  owner?: string;
  usesFullNames?: boolean;
  /** The pod names a ResourceClaim, which no network can carry to another cluster. */
  sharesDevices?: boolean;
}

/** The group of pods that call each other's own addresses. */
export function groupThatCalls(pod: Pod): Group | undefined {
  const { labels, ownerReferences } = pod.metadata;
  const labelKey = labels && GROUP_KEYS.find((key) => labelOf(labels, key) !== undefined);
  const value = labelKey && labelOf(labels, labelKey);
  // An empty value takes the pod out of any group.
  if (labelKey === GROUP_LABEL && !value) return undefined;
  const owner = ownerReferences?.find(({ kind }) => kind === 'Pod')?.name;
  const keyOf = (kind: string, id: string) => `${namespaceOf(pod)}/${kind}=${id}`;
  if (labelKey && value)
    return {
      key: keyOf(labelKey, value),
      name: `the ${GROUP_LABELS[labelKey]} ${value}`,
      label: [labelKey, value],
      usesFullNames: WITH_FULL_NAMES.has(GROUP_LABELS[labelKey] ?? ''),
      owner,
    };
  if (owner) return { key: keyOf('Pod', owner), name: `the group of the pod ${owner}`, owner };
  const job = pod.spec.subdomain ? controllerOf(pod) : undefined;
  // A gang stays together anyway.
  if (job?.kind !== 'Job' || gangOf(pod)) return undefined;
  return { key: keyOf('Job', `${job.name}/${job.uid}`), name: `the Job ${job.name}, which sets spec.subdomain` };
}

export const claimGroupKeyOf = (pod: Pod, claim: string): string => `${namespaceOf(pod)}/ResourceClaim=${claim}`;

export function groupOf(pod: Pod): Group | undefined {
  const group = groupThatCalls(pod);
  const [claim] = pod.spec.resourceClaims ? sharedClaimsOf(pod).sort() : [];
  if (claim === undefined) return group;
  const ofClaim = {
    key: claimGroupKeyOf(pod, claim),
    name: `the group of the ResourceClaim ${claim}`,
  };
  return { ...(group ?? ofClaim), sharesDevices: true };
}

export const groupKeyOf = (pod: Pod): string | undefined => groupOf(pod)?.key;
