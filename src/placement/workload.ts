import type { ClusterId } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';
import type { Resources } from '../matching/requests.ts';
import type { Domains } from '../translation/topology.ts';
import type { Eligibility } from './eligibility.ts';
import type { NodeInfo } from './inventory/inventory.ts';
import type { PodInfo } from './inventory/pod-info.ts';
import type { Unschedulable } from './reasons.ts';

/** Pods of a workload that would all get the same answer. */
export interface PodSet {
  /** That of the first pod, which stands for them all. */
  eligibility: Eligibility;
  count: number;
  /** The pods, the oldest first. There are fewer than `count` if some are only foreseen. */
  pods: Pod[];
}

/** What is placed as one: a whole gang, or a single pod. */
export interface Workload {
  podSets: PodSet[];
  /** That of the pod which speaks for all. One pod that cannot run at home keeps the others from it, and so is chosen. */
  eligibility: Eligibility;
  /** Spillway judges home's nodes for a gang. For any other pod, kube-scheduler does. */
  isGang: boolean;
  /** The workload is on one remote's virtual node already, or can go to no other, so it may pass that node's cordon. */
  isCommitted?: boolean;
  /** The node that an earlier decision gave the pod. It is tried first. */
  pinnedNodeOf?: (pod: Pod) => string | undefined;
  /** Whether a pod that is ahead of this workload in the queue waits for that resource of a budget. */
  isBlockedByEarlierPod?: (budgetKey: string) => boolean;
  /** The room on a remote with Fair sharing that is being kept for a pod ahead of this workload. */
  keptRoomOn?: (remote: string) => KeptNodes | undefined;
}

/** The resources that are kept on each node, by its name. */
export type KeptNodes = Map<string, Resources>;

export type Standing = Pick<Workload, 'isCommitted' | 'pinnedNodeOf' | 'isBlockedByEarlierPod' | 'keptRoomOn'>;

export const podWorkload = (eligibility: Eligibility, standing: Standing = {}, pod = eligibility.pod): Workload => ({
  podSets: [{ eligibility, count: 1, pods: [pod] }],
  eligibility,
  isGang: false,
  isCommitted: standing.isCommitted,
  pinnedNodeOf: standing.pinnedNodeOf,
  isBlockedByEarlierPod: standing.isBlockedByEarlierPod,
  keptRoomOn: standing.keptRoomOn,
});

export function gangWorkload(podSets: PodSet[], standing: Standing = {}): Workload {
  const { eligibility } = podSets.find((podSet) => podSet.eligibility.homeRefusal) ?? (podSets[0] as PodSet);
  return { podSets, eligibility, isGang: true, ...standing };
}

export const sizeOf = (podSets: { count: number }[]): number => podSets.reduce((total, { count }) => total + count, 0);

export const podsOf = ({ podSets }: Workload): Pod[] => podSets.flatMap(({ pods }) => pods);

/** A node that has room for a pod. */
export interface NodeAssignment {
  /** The copy as the remote's scheduler will see it or, at home, the pod itself. */
  info: PodInfo;
  node: NodeInfo;
}

/** A remote that has room. `info` and `node` are those of the workload's largest pod. */
export interface Placement extends NodeAssignment {
  remote: string;
  /** These are compared item by item, and the greater wins. */
  scores: number[];
  /** A node for each pod, grouped as the workload's pod sets are. */
  assignments: NodeAssignment[][];
  /** It is set for a gang that asks for a topology. */
  domains?: Domains;
  /** Where the namespace's relay would go, if it has no room yet. */
  relay?: NodeAssignment;
}

export interface RemoteRefusal extends Unschedulable {
  remote: ClusterId;
  /** How many members of a gang there is room for, if room is what it lacks. */
  fitting?: number;
}

export type RemoteResult = Placement | RemoteRefusal;

export const isPlacement = (result: RemoteResult): result is Placement => 'node' in result;

/** Pairs each pod with its node. */
export const podsWithNodes = ({ podSets }: Workload, assignments: NodeAssignment[][]): [Pod, NodeAssignment][] =>
  podSets.flatMap(({ pods }, index) =>
    pods.map((pod, at): [Pod, NodeAssignment] => [pod, assignments[index]?.[at] as NodeAssignment]),
  );
