import { HOME } from '../api/names.ts';
import { namespaceOf, type Pod } from '../api/objects.ts';
import { podAffinityForCopy, spreadForCopy } from '../translation/pod-affinity.ts';
import type { Eligibility } from './eligibility.ts';
import type { Inventory } from './inventory/inventory.ts';
import { podInfoOf, type PodInfo, type VolumeNeeds } from './inventory/pod-info.ts';
import { packingHint } from './packing/changes.ts';
import { pack } from './packing/pack.ts';
import { assignmentsOf, type PodSetInfo } from './packing/pod-sets.ts';
import type { Unschedulable } from './reasons.ts';
import { unschedulable, type Choice } from './scores/choice.ts';
import { chooseRealNode } from './scores/scan.ts';
import { isTimeToYield, type Sliced } from './slices.ts';
import type { Transaction } from './transaction.ts';
import type { NodeAssignment, RemoteRefusal, Workload } from './workload.ts';

/** The pod as home's scheduler sees it, with `matchLabelKeys` worked into the selectors as the API server does. */
export function infoAtHome(pod: Pod, volumes?: VolumeNeeds): PodInfo {
  const { metadata, spec } = pod;
  const namespace = namespaceOf(pod);
  const affinity = podAffinityForCopy(spec.affinity, metadata.labels, { home: namespace, remote: namespace });
  const spread = spec.topologySpreadConstraints?.map((constraint) => spreadForCopy(constraint, metadata.labels));
  return podInfoOf({ ...pod, spec: { ...spec, affinity, topologySpreadConstraints: spread } }, volumes);
}

/** Why Spillway may not put the pod on home's own nodes, whatever room they have. */
export function obstacleAtHome({ homeRefusalNow, pinnedTo, unplaceable }: Eligibility): Unschedulable | undefined {
  const message =
    homeRefusalNow ??
    (pinnedTo && `spec.nodeName names the virtual node ${pinnedTo}`) ??
    (unplaceable && `Spillway cannot tell whether it fits, because ${unplaceable}`);
  return message ? { reason: 'policy', message } : undefined;
}

/** A node at home for every member of a gang, or why home's own nodes cannot take it whole. */
export function* fitGangAtHome(
  workload: Workload,
  inventory: Inventory,
  transaction: Transaction,
): Sliced<NodeAssignment[][] | RemoteRefusal> {
  const podSets: PodSetInfo[] = [];
  for (const { eligibility, count } of workload.podSets) {
    const barred = obstacleAtHome(eligibility);
    if (barred) return { remote: HOME, ...barred };
    if (isTimeToYield(podSets.length)) yield;
    podSets.push({ info: infoAtHome(eligibility.pod), count });
  }
  const packing = yield* pack(podSets, inventory, [], transaction);
  const { refusal, placed: fitting } = packing;
  if (!refusal) return assignmentsOf(podSets, packing);
  return { remote: HOME, ...refusal, fitting, isWorthRetrying: packingHint(packing, podSets, inventory) };
}

/** Foresees kube-scheduler's answer for home's own nodes. When a single pod is placed, that scheduler is the judge. */
export function fitAtHome(eligibility: Eligibility, inventory: Inventory): Choice | Unschedulable {
  const barred = obstacleAtHome(eligibility);
  if (barred) return barred;
  const choice = chooseRealNode(infoAtHome(eligibility.pod), inventory);
  return Array.isArray(choice) ? unschedulable(choice) : choice;
}
