import type { LabelSelector, PodAffinityTerm, Requirement, SpreadConstraint, Taint } from '../../api/objects.ts';
import { formatUnits } from '../../api/quantity.ts';
import { describeRequirement, describeSelector } from '../../matching/selectors.ts';
import { describeTaint } from '../../matching/tolerations.ts';
import { describeShortages, type DeviceShortage } from '../devices/shortage.ts';
import type { HostPort } from '../inventory/pod-info.ts';

export interface Shortage {
  resource: string;
  wanted: bigint;
  free: bigint;
}

/** Why one node cannot take a pod. */
export type Refusal =
  | { rule: 'cordon' }
  | { rule: 'taint'; taint: Taint }
  | { rule: 'nodeAffinity'; unmet: Requirement | undefined }
  | { rule: 'hostPort'; port: HostPort }
  | { rule: 'resources'; short: Shortage[]; isTooSmall: boolean }
  | { rule: 'volumeNode' | 'allowedTopologies' | 'claimInUse'; claim: string }
  | { rule: 'devices'; shortage: DeviceShortage }
  | { rule: 'deviceClaimNode' | 'deviceClaimUsers' | 'deviceClaimAwaited'; claim: string }
  /** One node's problem with the pod's ResourceClaims rules out every node, as it does for kube-scheduler. */
  | { rule: 'deviceClaim' | 'deviceClass' | 'deviceSelector' | 'devicePool'; problem: string }
  | { rule: 'nodeFeature'; feature: string }
  | { rule: 'topologyKey'; key: string }
  | { rule: 'spread'; constraint: SpreadConstraint }
  | { rule: 'podAffinity' | 'podAntiAffinity'; term: PodAffinityTerm }
  /** It has no term if the pod that holds it is of another namespace, whose labels are not this tenant's to see. */
  | { rule: 'repelled'; term?: PodAffinityTerm };

const MOST_CAUSES = 6;
export const PLURALS = new Map(Object.entries({ is: 'are', has: 'have', does: 'do', lacks: 'lack' }));

const near = ({ topologyKey, labelSelector }: { topologyKey: string; labelSelector?: LabelSelector }) =>
  `${describeSelector(labelSelector)} in the same ${topologyKey}`;

function phraseOf(refusal: Exclude<Refusal, { rule: 'resources' }>): string {
  switch (refusal.rule) {
    case 'cordon':
      return 'is cordoned';
    case 'taint':
      return `has the untolerated taint ${describeTaint(refusal.taint)}`;
    case 'nodeAffinity':
      return `does not match the node selector or affinity${refusal.unmet ? ` ${describeRequirement(refusal.unmet)}` : ''}`;
    case 'hostPort':
      return `has host port ${refusal.port.port}/${refusal.port.protocol} in use`;
    case 'volumeNode':
      return `is out of reach of the volume of the claim ${refusal.claim}`;
    case 'allowedTopologies':
      return `is outside the allowedTopologies of the StorageClass for the claim ${refusal.claim}`;
    case 'claimInUse':
      return `is of no use while another pod has the ReadWriteOncePod claim ${refusal.claim}`;
    case 'devices':
      return 'lacks the devices that its claims ask for';
    case 'deviceClaimNode':
      return `is out of reach of the devices that other pods use through the ResourceClaim ${refusal.claim}`;
    case 'deviceClaimAwaited':
      return `is of no use while the devices of the ResourceClaim ${refusal.claim} are changing hands`;
    case 'deviceClaimUsers':
      return `is of no use while the ResourceClaim ${refusal.claim} has as many pods as Kubernetes allows`;
    case 'deviceClaim':
    case 'deviceClass':
    case 'deviceSelector':
    case 'devicePool':
      return `is of no use, because ${refusal.problem}`;
    case 'nodeFeature':
      return `does not declare the feature ${refusal.feature}`;
    case 'topologyKey':
      return `lacks the topology label ${refusal.key}`;
    case 'spread':
      return `would exceed maxSkew ${refusal.constraint.maxSkew} of the topology spread over ${refusal.constraint.topologyKey}`;
    case 'podAffinity':
      return `has no pod with ${near(refusal.term)} (pod affinity)`;
    case 'podAntiAffinity':
      return `has a pod with ${near(refusal.term)} (pod anti-affinity)`;
    case 'repelled':
      return refusal.term
        ? `has a pod whose own anti-affinity keeps away ${near(refusal.term)}`
        : 'has a pod of another namespace whose own anti-affinity keeps away this pod';
  }
}

function shortagePhrase({ resource, wanted, free }: Shortage): string {
  if (resource === 'pods') return 'is at the pod limit';
  const most = formatUnits(resource, free > 0n ? free : 0n);
  return `has less than ${formatUnits(resource, wanted)} ${resource} free (most: ${most})`;
}

/** What is wrong with one node, to follow its name. */
export function describeRefusal(refusal: Refusal): string {
  if (refusal.rule === 'devices') return `has ${describeShortages([refusal.shortage])}`;
  return refusal.rule === 'resources' ? refusal.short.map(shortagePhrase).sort().join(', ') : phraseOf(refusal);
}

interface Cause {
  rule: Refusal['rule'];
  phrase: string;
  nodes: number;
}

/** The most common cause comes first. */
function countCauses(refusals: Refusal[]): Cause[] {
  const repeats = new Map<Exclude<Refusal, { rule: 'resources' }>, number>();
  const shortages = new Map<string, Shortage & { nodes: number }>();
  for (const refusal of refusals) {
    if (refusal.rule !== 'resources') {
      repeats.set(refusal, (repeats.get(refusal) ?? 0) + 1);
      continue;
    }
    for (const shortage of refusal.short) {
      const total = shortages.get(shortage.resource) ?? { ...shortage, nodes: 0 };
      total.nodes++;
      if (shortage.free > total.free) total.free = shortage.free;
      shortages.set(shortage.resource, total);
    }
  }
  const causes = new Map<string, Cause>();
  const count = (rule: Refusal['rule'], phrase: string, nodes: number) =>
    causes.set(phrase, { rule, phrase, nodes: (causes.get(phrase)?.nodes ?? 0) + nodes });
  for (const [refusal, nodes] of repeats) count(refusal.rule, phraseOf(refusal), nodes);
  for (const shortage of shortages.values()) count('resources', shortagePhrase(shortage), shortage.nodes);
  return [...causes.values()].sort(
    (first, second) => second.nodes - first.nodes || (first.phrase < second.phrase ? -1 : 1),
  );
}

/**
 * Every rule keeps its most common cause, and other causes fill the list up. Otherwise the taints of many node pools would
 * hide what is wrong with the one node that the pod was meant for.
 */
function worthShowing(causes: Cause[]): Cause[] {
  const leading = new Map(causes.toReversed().map((cause) => [cause.rule, cause]));
  const shown = new Set(leading.values());
  for (const cause of causes) if (shown.size < MOST_CAUSES) shown.add(cause);
  return causes.filter((cause) => shown.has(cause));
}

/** Counts the nodes per cause, as kube-scheduler does, the most common first. */
export function summarize(refusals: Refusal[]): string {
  const causes = countCauses(refusals);
  const shown = worthShowing(causes).map(
    ({ phrase, nodes }) =>
      `${nodes} ${nodes === 1 ? phrase : phrase.replace(/^\w+/, (verb) => PLURALS.get(verb) ?? verb)}`,
  );
  const more = causes.length - shown.length;
  return [...shown, ...(more > 0 ? [`and ${more} more`] : [])].join(', ');
}
