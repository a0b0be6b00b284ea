import { z } from 'zod';
import { OFFLOADING_LABEL, PREFERENCE_LABEL } from './names.ts';
import type { KubeObject } from './objects.ts';
import { podDefaults } from './pod-defaults.ts';
import {
  budget,
  conditions,
  dnsLabel,
  dnsLabelOrEmpty,
  dnsName,
  duration,
  durationOrNever,
  immutable,
  nodeSelectorTerm,
  quantities,
  rules,
  usage,
} from './schema-parts.ts';

export const STRATEGIES = ['LocalAndRemote', 'Local', 'Remote'] as const;
export const MAPPINGS = ['DefaultName', 'EnforceSameName', 'SelectedName'] as const;
export const PREFERENCES = ['LocalFirst', 'RemoteFirst'] as const;

export const serviceEntries = z
  .array(
    z.object({
      namespace: dnsLabel.describe("The Service's namespace."),
      name: dnsLabel.optional().describe("The Service. Default: all of that namespace's."),
    }),
  )
  .max(256);

export const policySpec = z
  .object({
    podOffloadingStrategy: z
      .enum(STRATEGIES)
      .default('LocalAndRemote')
      .describe('Where ordinary pods may run. A pod with a forcing RuntimeClass always runs remotely.'),
    clusterSelector: z
      .object({
        nodeSelectorTerms: z.array(nodeSelectorTerm).max(64).default([]).describe('Terms, of which one must hold.'),
      })
      .optional()
      .describe('The remotes that this namespace may use, by their cluster labels. Empty selects all.'),
    namespaceMappingStrategy: z
      .enum(MAPPINGS)
      .default('DefaultName')
      .describe(
        "How the remote namespace is named: this name and home's ID, this name, or remoteNamespaceName. Immutable.",
      )
      .meta(rules({ rule: 'self == oldSelf', message: 'is immutable: delete the policy and create it again' })),
    remoteNamespaceName: dnsLabelOrEmpty.optional().describe('The remote namespace, with SelectedName. Immutable.'),
    preference: z
      .enum(PREFERENCES)
      .default('LocalFirst')
      .describe('Under LocalAndRemote, where a pod goes when it fits both at home and remotely.'),
    spillAfter: duration
      .optional()
      .describe(
        "Under LocalFirst, how long a pod stays unschedulable before it spills, so that home's autoscaler can add a node. Default: it spills at once.",
      ),
    returnAfter: durationOrNever
      .default('Never')
      .describe(
        'Under LocalFirst, how long a ReplicaSet pod runs remotely before it is evicted once home has room, or Never.',
      ),
    podDefaults: podDefaults.optional().describe("Shapes the copies of this namespace's pods."),
    budget: budget
      .optional()
      .describe('The most requests that this namespace runs remotely at once, such as cpu, memory, pods and storage.'),
    volumeClaims: z
      .array(
        z.object({
          name: dnsName.describe('The claim at home.'),
          remoteName: z
            .string()
            .max(253)
            .optional()
            .describe('The claim in the remote namespace. Default: the same name.'),
          cluster: z.string().max(253).optional().describe('The RemoteCluster that has it. Default: every remote.'),
        }),
      )
      .max(256)
      .optional()
      .describe(
        'Claims whose storage a remote reaches too. A pod with any other claim cannot travel, unless Spillway provisions it.',
      ),
    services: serviceEntries.optional().describe('Services of other namespaces that copies may call through a tunnel.'),
    apiAccess: z
      .enum(['None', 'Home'])
      .default('None')
      .describe("Home: a copy gets its home service account's API token, and talks to home."),
    tokenAudiences: z
      .array(z.string().min(1))
      .max(64)
      .optional()
      .describe("Other audiences that pods may project tokens for, such as a cloud's IAM."),
  })
  .meta(
    rules(
      {
        rule: "self.namespaceMappingStrategy != 'SelectedName' || (has(self.remoteNamespaceName) && self.remoteNamespaceName != '')",
        message: 'SelectedName needs a remoteNamespaceName',
      },
      immutable('remoteNamespaceName', 'remoteNamespaceName is immutable: delete the policy and create it again'),
    ),
  );

export const MOST_BACK_OFFS = 256;

const returnBackOff = z.object({
  replicaSet: z.string().describe("The ReplicaSet's name."),
  uid: z.string().describe("The ReplicaSet's UID."),
  attempts: z.int().describe('How many returns in a row have not been seen to end at home.'),
  notBefore: z.string().describe('When another of its pods may be moved.'),
});

const holding = z.object({
  cluster: z.string().describe('The RemoteCluster.'),
  kind: z
    .string()
    .describe('Pod, Secret, Token, ConfigMap, Service, PersistentVolumeClaim, PodDisruptionBudget or NetworkPolicy.'),
  count: z.int().describe('How many of them are there.'),
  names: z.array(z.string()).describe('Their names over there, as many as fit in 8,000 characters.'),
});

export const shares = z.array(
  z.object({
    cluster: z.string().describe('The RemoteCluster.'),
    resource: z.string().optional().describe('The dominant resource: that of which the team uses the largest part.'),
    percent: z.number().describe('That part, before it is divided by the weight.'),
    isWaiting: z.boolean().optional().describe('Some of its pods wait for room or for the budget there.'),
  }),
);

export const policyStatus = z.object({
  remoteNamespaceName: z.string().optional().describe('The namespace that holds the copies.'),
  clusters: z
    .array(
      z.object({
        name: z.string().describe('The RemoteCluster.'),
        namespace: z
          .string()
          .describe('The namespace over there. It is empty if another home namespace has the remote to itself.'),
        prices: quantities.optional().describe("The RemoteCluster's prices, which a tenant cannot read there."),
        problem: z
          .string()
          .optional()
          .describe('Why it takes no new pods just now: Cordoned, or the reason for which it is not Ready.'),
      }),
    )
    .optional()
    .describe('The selected remotes.'),
  usage: usage.describe("The requests of the namespace's unfinished pods that are on a remote, or on their way."),
  shares: shares
    .optional()
    .describe(
      'Its share of each remote with Fair sharing that it uses or waits for, unless a ClusterOffloading is its team.',
    ),
  holdings: z
    .array(holding)
    .optional()
    .describe(
      'What Spillway has put on each remote for this namespace. For a remote that is down, it is as last seen.',
    ),
  returns: z
    .array(returnBackOff)
    .optional()
    .describe('The ReplicaSets whose last return is under way, or whose replacement did not get home.'),
  conditions: conditions.optional().describe('Ready: the namespace exists on every selected, reachable remote.'),
});

export type Holding = z.infer<typeof holding>;
export type Shares = z.infer<typeof shares>;
export type ReturnBackOff = z.infer<typeof returnBackOff>;
export type PolicySpec = z.infer<typeof policySpec>;
export type PolicyStatus = z.infer<typeof policyStatus>;

/** A NamespaceOffloading. */
export interface Policy extends KubeObject {
  spec: PolicySpec;
  status?: PolicyStatus;
}

/** The labels by which the webhooks select a namespace with this policy, or with none, in the form of a merge patch. */
export function namespaceLabelsFor(spec: Partial<PolicySpec> | undefined): Record<string, string | null> {
  const prefersRemote = spec?.podOffloadingStrategy !== 'Local' && spec?.preference === 'RemoteFirst';
  const mayRunAtHome = spec && spec.podOffloadingStrategy !== 'Remote';
  return {
    [OFFLOADING_LABEL]: spec ? 'true' : null,
    [PREFERENCE_LABEL]: mayRunAtHome ? (prefersRemote ? 'RemoteFirst' : 'LocalFirst') : null,
  };
}

export function hasNamespaceLabels(namespace: KubeObject | undefined, spec: Partial<PolicySpec> | undefined): boolean {
  const labels = namespace?.metadata.labels ?? {};
  return Object.entries(namespaceLabelsFor(spec)).every(([key, value]) => (labels[key] ?? null) === value);
}
