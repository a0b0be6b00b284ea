import { pickKeys, unlessEmpty } from '../api/equality.ts';
import {
  BUDGET_GATE,
  DEFAULT_SCHEDULER,
  GANG_GATE,
  ORIGINALS_ANNOTATION,
  RESERVATION_GATE,
  VIRTUAL_NODE,
} from '../api/names.ts';
import { hasGate, type NodeSelectorTerm, type Pod, type PodSpec } from '../api/objects.ts';
import { requiredTermsOf, termForNode, withRequiredTerms } from '../matching/node-affinity.ts';
import { bothTerms, isEmptyTerm, requirementsOf } from '../matching/selectors.ts';
import { isTolerated } from '../matching/tolerations.ts';
import { spillDelayMs, type Eligibility } from '../placement/eligibility.ts';
import { isOwnGate, type HasExtender } from '../scheduler/standing.ts';
import { limitedTolerationsOf, withoutLimits } from '../translation/eviction-tolerations.ts';
import { managedFieldsToKeep } from '../translation/managed-fields.ts';
import type { Membership, Originals } from '../translation/originals.ts';
import type { JobFacts } from './jobs.ts';

export interface RewriteOptions {
  /** The scheduler that has the extender, if it is not the default one. */
  schedulerName: string | undefined;
  /** What an earlier invocation saved. */
  earlier: Originals | undefined;
  nowMs: number;
  /** The pod must wait its turn for a budget. */
  isBudgeted?: boolean;
  /** One of its claims does not exist yet, and may turn out to be one that Spillway provisions. */
  lacksClaim?: boolean;
  /** By default, every scheduler is taken to have it. */
  hasExtender?: HasExtender;
  job?: JobFacts;
}

const VIRTUAL_TAINT = { key: VIRTUAL_NODE, effect: 'NoSchedule' };
const PHYSICAL: NodeSelectorTerm = { matchExpressions: [{ key: VIRTUAL_NODE, operator: 'DoesNotExist' }] };
const VIRTUAL: NodeSelectorTerm = { matchExpressions: [{ key: VIRTUAL_NODE, operator: 'Exists' }] };

/** An empty term matches no node, and would match many once something was ANDed into it. */
const meaningful = (terms: NodeSelectorTerm[] | undefined) => terms?.filter((term) => !isEmptyTerm(term)) ?? [{}];

export function physicalTerms({
  affinity,
  nodeSelector,
}: Pick<PodSpec, 'affinity' | 'nodeSelector'>): NodeSelectorTerm[] {
  const selector = bothTerms({ matchExpressions: requirementsOf(nodeSelector) }, PHYSICAL);
  return meaningful(requiredTermsOf(affinity)).map((term) => bothTerms(term, selector));
}

function virtualTerms({ policy, pinnedTo }: Eligibility): NodeSelectorTerm[] {
  const pin = pinnedTo ? termForNode(pinnedTo) : {};
  const selected = meaningful(unlessEmpty(policy?.spec.clusterSelector?.nodeSelectorTerms));
  const terms = selected.map((term) => bothTerms(bothTerms(term, VIRTUAL), pin));
  return terms.length > 0 ? terms : [bothTerms(VIRTUAL, PHYSICAL)];
}

/** For a pod that must stay home, and tolerates the taint that keeps the others off virtual nodes. */
export function keptHome(pod: Pod): Pod {
  const { spec } = pod;
  if (spec.nodeName || !isTolerated(VIRTUAL_TAINT, spec.tolerations)) return pod;
  const isGuarded = (term: NodeSelectorTerm) =>
    isEmptyTerm(term) ||
    term.matchExpressions?.some(({ key, operator }) => key === VIRTUAL_NODE && operator === 'DoesNotExist');
  const terms = requiredTermsOf(spec.affinity)?.map((term) => (isGuarded(term) ? term : bothTerms(term, PHYSICAL))) ?? [
    PHYSICAL,
  ];
  return { ...pod, spec: { ...spec, affinity: withRequiredTerms(spec.affinity, terms) } };
}

const movesScheduler = ({ spec }: Pod, { schedulerName }: RewriteOptions): boolean =>
  !!schedulerName && (spec.schedulerName || DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER;

/** Whether the scheduler that will place the pod asks Spillway first. Another, such as Volcano, does not. */
export const meetsExtender = (pod: Pod, options: RewriteOptions): boolean =>
  movesScheduler(pod, options) || (options.hasExtender?.(pod) ?? true);

/** A pod has at most one of Spillway's gates, since each is lifted only once the pod has all the room that it needs. */
function gatesFor(pod: Pod, options: RewriteOptions, isMember: boolean): PodSpec['schedulingGates'] {
  const alone = meetsExtender(pod, options) ? options.isBudgeted && BUDGET_GATE : RESERVATION_GATE;
  const name = isMember ? GANG_GATE : alone;
  const kept = pod.spec.schedulingGates?.filter((gate) => gate.name === name || !isOwnGate(gate));
  return name && !hasGate(pod, name) ? [...(kept ?? []), { name }] : unlessEmpty(kept);
}

/**
 * For a pod that may or must leave. The scheduler would test the pod's own constraints against the virtual node, and
 * never ask the extender, so they are saved for the copy and made to bind physical nodes only.
 */
export function offloadable(eligibility: Eligibility, options: RewriteOptions, gang?: Membership): Pod {
  const { schedulerName, earlier, nowMs } = options;
  const { pod, forced, homeRefusal, pinnedTo } = eligibility;
  const { spec } = pod;
  const physical = homeRefusal ? [] : physicalTerms(spec);
  // Home's autoscaler asks no extender, and adds no node for a pod that seems to fit a virtual one. The leader binds such a pod.
  const waitsForHome = !gang && physical.length > 0 && spillDelayMs(eligibility) > 0;
  const wrote = waitsForHome ? physical : [...physical, ...virtualTerms(eligibility)];
  const moves = movesScheduler(pod, options);
  const { podAffinity, podAntiAffinity, ...nodeAffinityOnly } = spec.affinity ?? {};
  // A forcing class's own selector stays, since RuntimeClass admission would put it back.
  const staysInPlace = (key: string) => forced && key === VIRTUAL_NODE;
  // A pod that may run at home keeps its limits until it has been sent, which then costs a write.
  const limitedTolerations = homeRefusal ? limitedTolerationsOf(pod) : undefined;
  const originals: Originals = {
    nodeSelector: unlessEmpty(pickKeys(spec.nodeSelector, (key) => !staysInPlace(key))),
    nodeSelectorTerms: requiredTermsOf(spec.affinity),
    ...(homeRefusal && { podAffinity, podAntiAffinity, topologySpreadConstraints: spec.topologySpreadConstraints }),
    limitedTolerations,
    nodeName: pinnedTo,
    schedulerName: moves ? DEFAULT_SCHEDULER : earlier?.schedulerName,
    wrote,
    // An earlier time may have been forged to jump the queue.
    admittedMs: nowMs,
    gang,
    parallelism: options.job?.parallelism,
  };
  const toleration =
    waitsForHome || isTolerated(VIRTUAL_TAINT, spec.tolerations) ? [] : [{ ...VIRTUAL_TAINT, operator: 'Exists' }];
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      annotations: { ...pod.metadata.annotations, [ORIGINALS_ANNOTATION]: JSON.stringify(originals) },
      managedFields: homeRefusal ? managedFieldsToKeep(pod) : pod.metadata.managedFields,
    },
    spec: {
      ...spec,
      nodeName: undefined,
      schedulerName: moves ? schedulerName : spec.schedulerName,
      nodeSelector: unlessEmpty(pickKeys(spec.nodeSelector, staysInPlace)),
      affinity: withRequiredTerms(homeRefusal ? nodeAffinityOnly : spec.affinity, wrote),
      topologySpreadConstraints: homeRefusal ? undefined : spec.topologySpreadConstraints,
      schedulingGates: gatesFor(pod, options, !!gang),
      tolerations: [...withoutLimits(spec.tolerations, limitedTolerations), ...toleration],
    },
  };
}
