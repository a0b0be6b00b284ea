// The admission of policies, and the policy that a new pod is admitted under.
import { inheritedFrom } from '../api/cluster-policy.ts';
import { isMap } from '../api/equality.ts';
import { POLICY_ADMITTED_ANNOTATION, POLICY_NAME } from '../api/names.ts';
import { hasNamespaceLabels, namespaceLabelsFor, type Policy, type PolicySpec } from '../api/policy.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { readWinner } from '../cache/teams.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespaces, Policies } from '../kube/kinds.ts';
import { inheritedPolicy, otherOwnersOf } from '../translation/inheritance.ts';

const LABEL_WAIT_MS = 2000;
const STRICTEST = { podOffloadingStrategy: 'Remote' } as const;
const LAST_APPLIED_ANNOTATION = 'kubectl.kubernetes.io/last-applied-configuration';

export interface PolicyParts {
  home: HomeCache;
  homeClient: KubeClient;
  clock: Clock;
}

/**
 * The namespace, its policy or its ClusterOffloading may have been created an instant ago, so the caches are not the last
 * word. An inherited policy is stored before the pod is, since the leader would otherwise send a gated pod to home.
 */
export async function policyForNewPod(
  { home, homeClient }: PolicyParts,
  namespace: string,
  isDryRun: boolean,
): Promise<Policy | undefined> {
  const read = () => homeClient.get(Policies, { namespace, name: POLICY_NAME });
  const existing = home.policyOf(namespace) ?? (await read());
  if (existing) return existing;
  const winner = await readWinner(homeClient, namespace, home.namespace);
  if (!winner) return undefined;
  const inherited = inheritedPolicy(winner, namespace);
  if (isDryRun) return inherited;
  const created = await homeClient.create(Policies, inherited).catch(ignoring(409));
  return created ? home.policies.assume(created) : read();
}

/** Labels the namespace before its policy is stored, so that no pod created after that can miss the webhook. */
export async function labelNamespace(
  { home, homeClient, clock }: PolicyParts,
  namespace: string,
  given: Partial<PolicySpec>,
): Promise<void> {
  // The write may yet fail and leave an earlier policy in force, so until it is seen every pod meets the webhook.
  const spec = home.policyOf(namespace) ? STRICTEST : given;
  const metadata = {
    labels: namespaceLabelsFor(spec),
    annotations: { [POLICY_ADMITTED_ANNOTATION]: new Date(clock.nowMs()).toISOString() },
  };
  const labelled = await homeClient.patch(Namespaces, { name: namespace }, { metadata }).catch(ignoring(404));
  // The API server matches webhooks against a cache of namespaces, which is about as fresh as our own.
  const isSeen = () => !labelled || hasNamespaceLabels(home.namespaces.get(namespace), spec);
  await home.namespaces.changes.untilOrAfter(isSeen, clock, LABEL_WAIT_MS);
}

/** The part of the value that a server-side apply has set, which `managedFields` lists under keys such as `f:budget`. */
function managedPartOf(value: unknown, fields: unknown): unknown {
  if (!isMap(value) || !isMap(fields) || Object.keys(fields).length === 0) return value;
  const managed = Object.entries(value).filter(([key]) => `f:${key}` in fields);
  return Object.fromEntries(managed.map(([key, item]) => [key, managedPartOf(item, fields[`f:${key}`])]));
}

/** The spec of the manifest that has been applied over the policy, on the client or on the server, if one has. */
function appliedSpecOf({ metadata, spec }: Policy): unknown {
  const lastApplied = metadata.annotations?.[LAST_APPLIED_ANNOTATION];
  if (lastApplied) return (JSON.parse(lastApplied) as Partial<Policy>).spec ?? {};
  const applied = metadata.managedFields?.find(({ operation, subresource }) => operation === 'Apply' && !subresource);
  if (!applied) return undefined;
  const fields = (applied.fieldsV1 as Record<string, object | undefined> | undefined)?.['f:spec'] ?? {};
  return Object.keys(fields).length > 0 ? managedPartOf(spec, fields) : {};
}

/**
 * A namespace's own policy wins whole. A manifest that is applied after the namespace has inherited a policy would be
 * merged into that one, so it is made to replace it. Any other edit is undone by the leader.
 */
export function admitChangeOfInherited(policy: Policy): { policy: Policy; warning?: string } {
  const from = inheritedFrom(policy);
  if (!from) return { policy };
  const spec = appliedSpecOf(policy) as PolicySpec | undefined;
  if (spec)
    return { policy: { ...policy, metadata: { ...policy.metadata, ownerReferences: otherOwnersOf(policy) }, spec } };
  const warning = `this policy comes from the ClusterOffloading ${from.name}, which undoes any change to its spec: change that, or give the namespace its own policy with "spillway offload ${policy.metadata.namespace}"`;
  return { policy, warning };
}
