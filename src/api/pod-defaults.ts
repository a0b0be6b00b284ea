import { z } from 'zod';
import { dnsLabel, labelKey, labelSelector, labelValue, nodeSelectorTerm } from './schema-parts.ts';

// Few enough that the API server finds the nested validation rules cheap.
const MOST_TERMS = 16;

const toleration = z.object({
  key: z.string().max(317).optional().describe("The taint's key. Empty, with Exists, matches every taint."),
  operator: z.enum(['Equal', 'Exists']).optional().describe('Equal, the default, also compares the value.'),
  value: labelValue.optional().describe("The taint's value."),
  effect: z
    .enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute'])
    .optional()
    .describe('Empty matches every effect.'),
  tolerationSeconds: z.int().optional().describe('For how long a NoExecute taint is tolerated.'),
});

const weight = z.int().min(1).max(100).describe('How much this preference counts.');
const terms = <T extends z.ZodType>(term: T, description: string) =>
  z.array(term).max(MOST_TERMS).optional().describe(description);

const podTerm = z.object({
  topologyKey: labelKey.describe('The node label whose values are the domains.'),
  labelSelector: labelSelector.optional().describe('The other pods.'),
  namespaces: z.array(dnsLabel).optional().describe("Their namespaces. Default: the copy's own."),
  namespaceSelector: labelSelector.optional().describe('Their namespaces, by label.'),
  matchLabelKeys: z.array(labelKey).optional().describe('Labels whose values they must share with the pod.'),
  mismatchLabelKeys: z.array(labelKey).optional().describe('Labels whose values they must not share with the pod.'),
});

const podRules = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: terms(podTerm, 'Terms that must all hold.'),
  preferredDuringSchedulingIgnoredDuringExecution: terms(
    z.object({ weight, podAffinityTerm: podTerm.describe('The term.') }),
    'Preferences.',
  ),
});

const nodeRules = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .object({
      nodeSelectorTerms: z.array(nodeSelectorTerm).min(1).max(MOST_TERMS).describe('Terms, of which one must hold.'),
    })
    .optional()
    .describe('What the node must meet.'),
  preferredDuringSchedulingIgnoredDuringExecution: terms(
    z.object({ weight, preference: nodeSelectorTerm.describe('The term.') }),
    'Preferences.',
  ),
});

export const podDefaults = z.object({
  tolerations: z.array(toleration).max(64).optional().describe("Added to the copy's tolerations."),
  affinity: z
    .object({
      nodeAffinity: nodeRules.optional().describe('As in a pod.'),
      podAffinity: podRules.optional().describe('As in a pod.'),
      podAntiAffinity: podRules.optional().describe('As in a pod.'),
    })
    .optional()
    .describe("The copy's affinity. A pod's own replaces the policy's, which replaces the RemoteCluster's."),
});
