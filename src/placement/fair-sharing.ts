// What a team's share of a remote is, and what a refusal means on a remote that is shared fairly.
import { deviceResourceOf } from '../api/devices.ts';
import { boundedKey } from '../api/memo.ts';
import { isSharedFairly, type RemoteCluster } from '../api/remote-cluster.ts';
import { addTo, type Resources } from '../matching/requests.ts';
import { devicesByClass } from './devices/free-devices.ts';
import { checkBudget, limitsOf, remoteOfBudget } from './filters/budget.ts';
import type { Inventory } from './inventory/inventory.ts';
import { dependsOnOtherPods } from './packing/pod-sets.ts';
import { topologyAskedBy } from './packing/topology.ts';
import { preemptionHelps, type Reason, type Unschedulable } from './reasons.ts';
import { lentNodes } from './room.ts';
import type { Attempt } from './rules.ts';

/** It has no figures, so that it stays the same for as long as the pod waits. */
const FAIR_SHARING = 'Under fair sharing, what is freed there goes first to the waiting team with the lowest share';

/** A node that refuses one pod for such a cause refuses every pod with the same requests and node constraints. */
const IMPERSONAL_CAUSES = new Set<Reason>([
  'resources',
  'nodeSize',
  'devices',
  'deviceKind',
  'cordon',
  'taint',
  'nodeAffinity',
  'nodeFeature',
  'nodeTemplates',
  'volumeNode',
  'allowedTopologies',
]);

/** The sum over the nodes that Spillway may use, with their devices. */
export function totalOverNodes(inventory: Inventory, cluster: RemoteCluster, field: 'allocatable' | 'free'): Resources {
  const total: Resources = new Map();
  for (const node of lentNodes(inventory, cluster)) addTo(total, node[field]);
  for (const each of devicesByClass(inventory, cluster))
    total.set(deviceResourceOf(each.name), BigInt(field === 'free' ? each.free : each.total));
  return total;
}

/** What the teams divide among themselves: what the nodes have, or the remote's budget where that is less. */
export function capacityOf(inventory: Inventory, cluster: RemoteCluster): Resources {
  const capacity = totalOverNodes(inventory, cluster, 'allocatable');
  for (const [resource, limit] of limitsOf(cluster.spec.budget ?? {}))
    if (limit < (capacity.get(resource) ?? limit + 1n)) capacity.set(resource, limit);
  return capacity;
}

export interface DominantShare {
  /** It is unset for a team that uses nothing. */
  resource?: string;
  fraction: number;
}

export function dominantShareOf(used: Resources | undefined, capacity: Resources): DominantShare {
  let dominant: DominantShare = { fraction: 0 };
  for (const [resource, amount] of used ?? []) {
    const whole = capacity.get(resource);
    const fraction = whole ? Number(amount) / Number(whole) : 0;
    if (fraction > dominant.fraction) dominant = { resource, fraction };
  }
  return dominant;
}

/** Whether the workload could not start even if it had room, because its namespace's or its team's budget is spent. */
const lacksOwnBudget = ({ requests, budgets }: Attempt): boolean =>
  budgets.some((budget) => checkBudget(requests, budget)?.awaits?.some((key) => !remoteOfBudget(key)));

/** Whether it is a gang whose members have to be near each other or apart, so that not just any room will do. */
const dependsOnLayout = ({ workload, podSets }: Attempt): boolean =>
  workload.isGang &&
  (!!topologyAskedBy(workload)?.required.length || podSets.some(({ info }) => dependsOnOtherPods(info)));

/** Adds to a refusal for lack of room, or of the remote's own budget, that the teams take turns at those. */
export function underFairSharing(attempt: Attempt, refusal: Unschedulable): Unschedulable {
  const { workload, remote, podSets, packing, requests } = attempt;
  if (!isSharedFairly(remote.cluster) || workload.isCommitted) return refusal;
  const lacksBudget = !!refusal.awaits?.some(remoteOfBudget);
  if (!lacksBudget && !(refusal === packing?.refusal && preemptionHelps(refusal))) return refusal;
  const message = `${refusal.message}. ${FAIR_SHARING}`;
  const isImpersonal = (refusal.causes ?? []).every((cause) => IMPERSONAL_CAUSES.has(cause));
  // Room is kept for the first workload of a line, so one that could not use the room joins none.
  if (!isImpersonal || dependsOnLayout(attempt) || (!lacksBudget && lacksOwnBudget(attempt)))
    return { ...refusal, message };
  const { priority, preemptionPolicy } = workload.eligibility.pod.spec;
  const sets = podSets.flatMap(({ count, info }) => [
    count,
    [...info.requests].join(),
    info.nodeConstraints,
    info.devices?.key,
  ]);
  const demands = [priority, preemptionPolicy, [...requests].join(), ...sets];
  return { ...refusal, message, line: { key: boundedKey(demands.join(' ')), podSets } };
}
