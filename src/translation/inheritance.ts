// Which ClusterOffloading a namespace falls under, and the policy that it then gets.
import { CLUSTER_POLICY_KIND, inheritedFrom, type ClusterPolicy } from '../api/cluster-policy.ts';
import { API_VERSION, POLICY_NAME } from '../api/names.ts';
import { uidOf, type KubeObject, type LabelSelector, type Metadata } from '../api/objects.ts';
import { namespaceLabelsFor, type Policy, type PolicySpec } from '../api/policy.ts';
import { labelKey } from '../api/schema-parts.ts';
import { matchesSelector, requirementsOf } from '../matching/selectors.ts';

/** The webhook prepares for a policy just before that is stored. What it has written this recently is no leftover. */
export const ADMISSION_MS = 5000;

/** A selector such as `team notin (a)` matches these too, and home cannot work without their pods. */
export const neverSelected = (ownNamespace: string): string[] => [
  ...new Set([ownNamespace, 'kube-system', 'kube-public', 'kube-node-lease']),
];

function isLabelKey(key: string): boolean {
  const prefix = key.slice(0, Math.max(0, key.indexOf('/')));
  const isDomain = prefix.length <= 253 && prefix.split('.').every((part) => !/^$|^-|-$/.test(part));
  return labelKey.safeParse(key).success && (!prefix || isDomain);
}

/** The selector goes into webhooks before the API server has validated it, and no webhook may have one that is invalid. */
export function whyUnusable({ matchLabels, matchExpressions = [] }: LabelSelector): string | undefined {
  for (const { key, operator, values } of [...requirementsOf(matchLabels), ...matchExpressions]) {
    if (!isLabelKey(key)) return `${JSON.stringify(key)} is not a label key`;
    if (Object.hasOwn(namespaceLabelsFor({}), key))
      return `Spillway itself sets ${key} on a namespace that has a policy, so the policy would change what is selected: use another label. A namespace's own policy wins in any case`;
    const takesValues = operator === 'In' || operator === 'NotIn';
    if (takesValues !== !!values?.length) return `${key} ${operator} ${takesValues ? 'needs some' : 'takes no'} values`;
  }
  return undefined;
}

/** The usual advice is to delete the policy and create it again, but an inherited one would be back at once. */
export function whyCannotRename(earlier: Policy | null | undefined, wanted: Partial<PolicySpec>): string | undefined {
  const from = inheritedFrom(earlier ?? undefined);
  const strategy = wanted.namespaceMappingStrategy;
  if (!earlier || !from || !strategy || strategy === earlier.spec.namespaceMappingStrategy) return undefined;
  return `the namespace has inherited the namespaceMappingStrategy ${earlier.spec.namespaceMappingStrategy} from the ClusterOffloading ${from.name}, and a policy cannot change that: take off the namespace's label that selects it, create its own policy once the inherited one is gone, and put the label back. No running pod is touched`;
}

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
