// Which ClusterOffloading a namespace falls under, and the policy that it then gets.
import { CLUSTER_POLICY_KIND, inheritedFrom, type ClusterPolicy } from '../api/cluster-policy.ts';
import { API_VERSION, POLICY_NAME } from '../api/names.ts';
import { uidOf, type KubeObject, type Metadata } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import { matchesSelector } from '../matching/selectors.ts';

/** The webhook prepares for a policy just before that is stored. What it has written this recently is no leftover. */
export const ADMISSION_MS = 5000;

/** A selector such as `team notin (a)` matches these too, and home cannot work without their pods. */
export const neverSelected = (ownNamespace: string): string[] => [
  ...new Set([ownNamespace, 'kube-system', 'kube-public', 'kube-node-lease']),
];

/** Creation times are whole seconds, so the name decides between two of the same second. */
const ageKeyOf = ({ metadata }: ClusterPolicy): string => `${metadata.creationTimestamp} ${metadata.name}`;

/** The ClusterOffloadings that select the namespace. The oldest comes first, and wins. */
export function selecting(
  { metadata: { name, labels } }: KubeObject,
  candidates: Iterable<ClusterPolicy>,
  ownNamespace: string,
): ClusterPolicy[] {
  const matching = [...candidates].filter(
    ({ metadata, spec }) => !metadata.deletionTimestamp && matchesSelector(labels, spec.namespaceSelector),
  );
  if (matching.length === 0 || neverSelected(ownNamespace).includes(name)) return [];
  return matching.sort((first, second) => (ageKeyOf(first) < ageKeyOf(second) ? -1 : 1));
}

export function inheritedPolicy(from: ClusterPolicy, namespace: string): Policy {
  const owner = { apiVersion: API_VERSION, kind: CLUSTER_POLICY_KIND, name: from.metadata.name, uid: uidOf(from) };
  return {
    metadata: { name: POLICY_NAME, namespace, ownerReferences: [{ ...owner, controller: true }] },
    spec: from.spec.policy,
  };
}

/** The policy's owners without its ClusterOffloading, which makes it the namespace's own. */
export const otherOwnersOf = (policy: KubeObject): Metadata['ownerReferences'] =>
  policy.metadata.ownerReferences?.filter((owner) => owner !== inheritedFrom(policy));
