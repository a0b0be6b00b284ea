import { HOME } from '../api/names.ts';
import { namespaceOf, type Pod } from '../api/objects.ts';
import { podAffinityForCopy, spreadForCopy } from '../translation/pod-affinity.ts';
import { within } from '../translation/topology.ts';
import { deviceNeedsAtHome } from './devices/claims.ts';
import type { DeviceNeeds } from './devices/needs.ts';
import type { Eligibility } from './eligibility.ts';
import type { Inventory } from './inventory/inventory.ts';
import { podInfoOf, type PodInfo, type VolumeNeeds } from './inventory/pod-info.ts';
import { packingHint } from './packing/changes.ts';
import { assignmentsOf, type PodSetInfo } from './packing/pod-sets.ts';
import { packByTopology, topologyAskedBy } from './packing/topology.ts';
import type { Unschedulable } from './reasons.ts';
import { unschedulable, type Choice } from './scores/choice.ts';
import { chooseRealNode } from './scores/scan.ts';
import { isTimeToYield, type Sliced } from './slices.ts';
import type { Transaction } from './transaction.ts';
import type { Placement, RemoteRefusal, Workload } from './workload.ts';

/** The pod as home's scheduler sees it, with `matchLabelKeys` worked into the selectors as the API server does. */
export function infoAtHome(pod: Pod, volumes?: VolumeNeeds, devices?: DeviceNeeds): PodInfo {
  const { metadata, spec } = pod;
  const namespace = namespaceOf(pod);
  const affinity = podAffinityForCopy(spec.affinity, metadata.labels, { home: namespace, remote: namespace });
  const spread = spec.topologySpreadConstraints?.map((constraint) => spreadForCopy(constraint, metadata.labels));
  return podInfoOf({ ...pod, spec: { ...spec, affinity, topologySpreadConstraints: spread } }, volumes, devices);
}

/** Like `infoAtHome`, with what the pod's claims ask of home's devices, and its gang's domains. */
export const demandsAtHome = (eligibility: Eligibility, inventory: Inventory, volumes?: VolumeNeeds): PodInfo =>
  infoAtHome(within(eligibility.pod, eligibility.domains), volumes, deviceNeedsAtHome(eligibility, inventory));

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
): Sliced<Pick<Placement, 'assignments' | 'domains'> | RemoteRefusal> {
  const podSets: PodSetInfo[] = [];
  for (const { eligibility, count } of workload.podSets) {
    const barred = obstacleAtHome(eligibility);
    if (barred) return { remote: HOME, ...barred };
    if (isTimeToYield(podSets.length)) yield;
    podSets.push({ info: demandsAtHome(eligibility, inventory), count });
  }
  const packing = yield* packByTopology(podSets, topologyAskedBy(workload), inventory, [], transaction);
  const { refusal, placed: fitting } = packing;
  if (!refusal) return { assignments: assignmentsOf(podSets, packing), domains: packing.domains };
  return { remote: HOME, ...refusal, fitting, isWorthRetrying: packingHint(packing, podSets, inventory) };
}

/** Foresees kube-scheduler's answer for home's own nodes. When a single pod is placed, that scheduler is the judge. */
export function fitAtHome(eligibility: Eligibility, inventory: Inventory): Choice | Unschedulable {
  const barred = obstacleAtHome(eligibility);
  if (barred) return barred;
  const choice = chooseRealNode(demandsAtHome(eligibility, inventory), inventory);
  return Array.isArray(choice) ? unschedulable(choice) : choice;
}
