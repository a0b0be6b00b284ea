import { z } from 'zod';
import { API_VERSION } from './names.ts';
import { controllerOf, type KubeObject } from './objects.ts';
import { policySpec, shares } from './policy.ts';
import { budget, conditions, labelSelector, rules, usage } from './schema-parts.ts';

export const CLUSTER_POLICY_KIND = 'ClusterOffloading';
/** The name becomes part of the names of webhooks. */
export const MAX_CLUSTER_POLICY_NAME = 63;

export const clusterPolicySpec = z
  .object({
    namespaceSelector: labelSelector.describe(
      "The namespaces that get the policy. Empty selects all. Spillway's own, kube-system, kube-public and kube-node-lease are never selected.",
    ),
    policy: policySpec
      .default(policySpec.parse({}))
      .describe("A NamespaceOffloading's spec, which each selected namespace gets."),
    sharedBudget: budget
      .optional()
      .describe('The most requests that all the selected namespaces together run remotely at once.'),
    weight: z
      .int()
      .min(1)
      .max(10_000)
      .default(1)
      .describe('On a remote with Fair sharing, a team of weight 2 gets twice as much as a team of weight 1.'),
  })
  .meta(
    rules({
      rule: "self.policy.namespaceMappingStrategy != 'SelectedName'",
      message: 'SelectedName would give every namespace the same remote namespace: use DefaultName or EnforceSameName',
    }),
  );

export const clusterPolicyStatus = z.object({
  namespaces: z.int().optional().describe('How many namespaces have its policy.'),
  usage: usage.describe("The requests of those namespaces' unfinished pods that are on a remote, or on their way."),
  shares: shares.optional().describe('Its share of each remote with Fair sharing that it uses or waits for.'),
  conditions: conditions
    .optional()
    .describe(
      'Ready: each namespace has been given the policy. Overridden names the selected namespaces in which another policy wins.',
    ),
});

export type ClusterPolicySpec = z.infer<typeof clusterPolicySpec>;
export type ClusterPolicyStatus = z.infer<typeof clusterPolicyStatus>;

/** `ClusterOffloading/NAME` or `Namespace/NAME`. */
export type Team = string;

export const clusterPolicyTeam = (name: string): Team => `${CLUSTER_POLICY_KIND}/${name}`;
export const namespaceTeam = (name: string): Team => `Namespace/${name}`;

/** A ClusterOffloading. */
export interface ClusterPolicy extends KubeObject {
  spec: ClusterPolicySpec;
  status?: ClusterPolicyStatus;
}

/** The reference to the ClusterOffloading that a namespace's policy comes from, unless the policy is the namespace's own. */
export function inheritedFrom(policy: KubeObject | undefined) {
  const owner = policy && controllerOf(policy);
  return owner?.kind === CLUSTER_POLICY_KIND && owner.apiVersion === API_VERSION ? owner : undefined;
}
