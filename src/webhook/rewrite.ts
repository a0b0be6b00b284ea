// The changes that the webhook makes to a new pod. It only adds: no constraint is ever taken out of a pod.
import { unlessEmpty } from '../api/equality.ts';
import {
  BUDGET_GATE,
  DEFAULT_SCHEDULER,
  GANG_GATE,
  PLACEMENT_GATE,
  REMOTE_PROFILE,
  RESERVATION_GATE,
  SCHEDULER_NAME,
  VIRTUAL_NODE,
} from '../api/names.ts';
import { hasGate, type Affinity, type Pod, type PodSpec } from '../api/objects.ts';
import { alsoRequiring, NODE_KINDS, requiredTermsOf, termForNode } from '../matching/node-affinity.ts';
import { bothTerms, isEmptyTerm } from '../matching/selectors.ts';
import { spillDelayMs, type Eligibility } from '../placement/eligibility.ts';
import {
  isOwnGate,
  mayPreempt,
  mayRuleOutVirtualNodes,
  toleratesVirtualNodes,
  worksWithSpillway,
  type HasExtender,
} from '../scheduler/standing.ts';
import { limitedTolerationsOf, withoutLimits } from '../translation/eviction-tolerations.ts';
import { managedFieldsToKeep } from '../translation/managed-fields.ts';
import { annotationsWith, type Membership, type Originals } from '../translation/originals.ts';
import { hasRecentFields } from '../translation/recent-fields.ts';
import type { JobFacts } from './jobs.ts';

export interface RewriteOptions {
  /** The scheduler for remote-only pods, unless the default one has the extender. */
  schedulerName: string | undefined;
  hasExtender: HasExtender;
  /** What an earlier invocation saved. */
  earlier: Originals | undefined;
  nowMs: number;
  /** The pod must wait its turn for a budget. */
  isBudgeted?: boolean;
  job?: JobFacts;
}

const TOLERATION = { key: VIRTUAL_NODE, effect: 'NoSchedule', operator: 'Exists' };

const namesSecondScheduler = ({ spec }: Pod): boolean =>
  spec.schedulerName === SCHEDULER_NAME || spec.schedulerName === REMOTE_PROFILE;

function onScheduler(pod: Pod, schedulerName: string): Pod {
  return { ...pod, spec: { ...pod.spec, schedulerName } };
}

/** Only home's own scheduler may bind pods to home's nodes, but an exported pod may name the second one. */
const onHomeScheduler = (pod: Pod): Pod => (namesSecondScheduler(pod) ? onScheduler(pod, DEFAULT_SCHEDULER) : pod);

/** A pod has at most one of Spillway's gates, since each is lifted only once the pod has all the room that it needs. */
export function gatesWith(pod: Pod, name: string | undefined): PodSpec['schedulingGates'] {
  const kept = pod.spec.schedulingGates?.filter((gate) => gate.name === name || !isOwnGate(gate));
  return name && !hasGate(pod, name) ? [...(kept ?? []), { name }] : unlessEmpty(kept);
}

/** The affinity with a requirement for a physical node. It is the same object if every term has one already. */
export function keptOffVirtualNodes(affinity: Affinity | undefined): Affinity | undefined {
  const isGuarded = requiredTermsOf(affinity)?.every(
    (term) =>
      isEmptyTerm(term) ||
      term.matchExpressions?.some(({ key, operator }) => key === VIRTUAL_NODE && operator === 'DoesNotExist'),
  );
  return isGuarded ? affinity : alsoRequiring(affinity, NODE_KINDS.Physical);
}

function recording(pod: Pod, authored: Pod, changes: Originals, options: RewriteOptions): Pod {
  const { schedulerName = DEFAULT_SCHEDULER } = authored.spec;
  const isMoved = schedulerName !== (pod.spec.schedulerName ?? DEFAULT_SCHEDULER);
  const originals: Originals = {
    ...changes,
    schedulerName: isMoved ? schedulerName : options.earlier?.schedulerName,
    // An earlier time may have been forged to jump the queue.
    admittedMs: options.nowMs,
    parallelism: options.job?.parallelism,
  };
  return { ...pod, metadata: { ...pod.metadata, annotations: annotationsWith(pod, originals) } };
}

/** Opens the virtual nodes to a pod that must leave, and gives it to a scheduler that asks the extender. */
export function asRemoteOnly(
  { pod: authored, pinnedTo, group }: Eligibility,
  options: RewriteOptions,
  gang?: Membership,
): Pod {
  const isMovable =
    (authored.spec.schedulerName || DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER || namesSecondScheduler(authored);
  const pod = isMovable ? onScheduler(authored, options.schedulerName ?? DEFAULT_SCHEDULER) : authored;
  // Behind that gate, the leader alone chooses the remote, and the choice is on the pod before another is made.
  // It can also ask that remote first whether it would drop a recent field.
  const needsLastLook = !!group || hasRecentFields(pod.spec);
  const alone = options.hasExtender(pod) && !needsLastLook ? options.isBudgeted && BUDGET_GATE : RESERVATION_GATE;
  const limitedTolerations = limitedTolerationsOf(pod);
  const spec: PodSpec = {
    ...pod.spec,
    nodeName: undefined,
    affinity: alsoRequiring(pod.spec.affinity, bothTerms(NODE_KINDS.Virtual, pinnedTo ? termForNode(pinnedTo) : {})),
    schedulingGates: gatesWith(pod, gang ? GANG_GATE : alone || undefined),
    tolerations: [
      ...withoutLimits(pod.spec.tolerations, limitedTolerations),
      ...(toleratesVirtualNodes(pod) ? [] : [TOLERATION]),
    ],
  };
  const metadata = { ...pod.metadata, managedFields: managedFieldsToKeep(pod) };
  const changes: Originals = { requires: 'Virtual', nodeName: pinnedTo, limitedTolerations, gang };
  return recording({ ...pod, metadata, spec }, authored, changes, options);
}

/** Whether the pod's scheduler, left to itself, might run the pod at home or preempt there although it should leave. */
function needsPlacementGate(pod: Pod, eligibility: Eligibility, hasExtender: HasExtender): boolean {
  const { policy, partnersOn } = eligibility;
  const mayLeaveFirst = policy?.spec.preference === 'RemoteFirst';
  if (hasExtender(pod)) return mayLeaveFirst && (mayRuleOutVirtualNodes(pod) || hasRecentFields(pod.spec));
  return mayLeaveFirst || partnersOn !== undefined || mayPreempt(pod);
}

/** A pod that may run at home keeps its scheduler. Most need no change at all, since the leader binds those that spill. */
export function asLocal(eligibility: Eligibility, options: RewriteOptions, gang?: Membership): Pod {
  const { pod: authored, remoteRefusal, group, unplaceable } = eligibility;
  const { hasExtender } = options;
  const pod = onHomeScheduler(authored);
  const mayLeave = !remoteRefusal && worksWithSpillway(pod, hasExtender);
  // Even a pod that cannot leave must not start at home while the rest of its group is on a remote.
  const followsGroup = !!group && !unplaceable && worksWithSpillway(pod, hasExtender);
  const alone =
    followsGroup || (mayLeave && needsPlacementGate(pod, eligibility, hasExtender)) ? PLACEMENT_GATE : undefined;
  const gate = gang ? GANG_GATE : alone;
  // Home's autoscaler asks no extender, and adds no node for a pod that seems to fit a virtual one.
  // The leader binds a pod with a recent field, once it has asked the remote about that.
  const spillsAtOnce = () => mayLeave && spillDelayMs(eligibility) === 0 && !hasRecentFields(pod.spec);
  const meetsExtender = hasExtender(pod) && (!!gang || spillsAtOnce());
  const isTolerant = toleratesVirtualNodes(pod);
  // Without the extender, nothing would stop the scheduler from taking a virtual node that has no room.
  const needsGuard = isTolerant && !meetsExtender && !pod.spec.nodeName;
  const affinity = needsGuard ? keptOffVirtualNodes(pod.spec.affinity) : pod.spec.affinity;
  const tolerations =
    meetsExtender && !isTolerant ? [...(pod.spec.tolerations ?? []), TOLERATION] : pod.spec.tolerations;
  const changed = { ...pod, spec: { ...pod.spec, affinity, tolerations, schedulingGates: gatesWith(pod, gate) } };
  const requires = affinity === pod.spec.affinity ? undefined : 'Physical';
  const isRecorded = gate ?? requires ?? (meetsExtender || pod !== authored || options.earlier?.schedulerName);
  return isRecorded ? recording(changed, authored, { requires, gang }, options) : changed;
}
