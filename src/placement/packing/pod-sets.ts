import { addTo, type Resources } from '../../matching/requests.ts';
import type { Domains } from '../../translation/topology.ts';
import { withDevices, withOwnDevices } from '../devices/charges.ts';
import { sharesClaim } from '../devices/needs.ts';
import type { NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { Unschedulable } from '../reasons.ts';
import type { Choice } from '../scores/choice.ts';
import { needsNeighbours } from '../shape.ts';
import { sizeOf, type NodeAssignment } from '../workload.ts';

/** A pod set as one cluster's scheduler will see it. Its pods are alike, and so can take each other's places. */
export interface PodSetInfo {
  info: PodInfo;
  count: number;
  /** The nodes that an earlier decision gave some of its pods. */
  pinnedNodes?: string[];
}

export interface Packing {
  /** For each pod set, in the order given, the nodes of its pods that fit. */
  nodes: NodeInfo[][];
  placed: number;
  /** How well the first pod's node suits it. */
  choice?: Choice;
  /** Under a topology: the gang's domains, and each pod as it is held to them, in the order of `nodes`. */
  domains?: Domains;
  infos?: PodInfo[][];
  /** These two are set unless every pod fits: the first pod set that had a pod left over, and why. */
  leftOver?: PodSetInfo;
  refusal?: Unschedulable;
  /** For a costly gang: the nodes that refused that pod for nothing but their lack of resources. */
  shortNodes?: Set<string>;
}

export const assignmentsOf = (podSets: PodSetInfo[], { nodes, infos }: Packing): NodeAssignment[][] =>
  podSets.map(
    ({ info }, index) => nodes[index]?.map((node, at) => ({ info: infos?.[index]?.[at] ?? info, node })) ?? [],
  );

/** Such a gang is too large for an exhaustive search, and is tried again only after an event that is likely to help it. */
export const isCostly = (podSets: PodSetInfo[]): boolean => sizeOf(podSets) > 64;

export function totalRequests(podSets: PodSetInfo[]): Resources {
  const [first] = podSets;
  if (podSets.length === 1 && first?.count === 1) return first.info.requests;
  return podSets.reduce<Resources>((total, { info, count }) => addTo(total, info.requests, BigInt(count)), new Map());
}

/** A pod's size is its greatest share of what the whole gang needs of any one resource. */
export function largestFirst(podSets: PodSetInfo[]): PodSetInfo[] {
  if (podSets.length === 1) return podSets;
  const total = withDevices(totalRequests(podSets), podSets, () => true);
  const sized = podSets.map((podSet) => {
    let size = 0;
    for (const [resource, amount] of withOwnDevices(podSet.info.requests, podSet.info.devices))
      size = Math.max(size, Number(amount) / Number(total.get(resource)));
    return { podSet, size };
  });
  return sized.sort((first, second) => second.size - first.size).map(({ podSet }) => podSet);
}

export const dependsOnOtherPods = ({ pod, antiAffinity, hostPorts, devices }: PodInfo): boolean =>
  sharesClaim(devices) || needsNeighbours(pod) || antiAffinity.length > 0 || hostPorts.length > 0;

/** Whether all the nodes together have too little of some resource, in which case no packing can exist. */
export function lacksInTotal(podSets: PodSetInfo[], nodes: NodeInfo[]): boolean {
  const freeOf = (resource: string) =>
    nodes.reduce(
      (total, { free }) => ((free.get(resource) ?? 0n) > 0n ? total + (free.get(resource) ?? 0n) : total),
      0n,
    );
  return [...totalRequests(podSets)].some(([resource, wanted]) => freeOf(resource) < wanted);
}
