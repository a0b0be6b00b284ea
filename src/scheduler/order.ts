import { timeMs, uidOf, type Pod } from '../api/objects.ts';
import { admissionTimeMs } from '../translation/originals.ts';

const LAST = Number.MAX_SAFE_INTEGER;

/** What decides a pod's place in the queue. */
export interface Rank {
  /** The pod could not use the last room that it was given, so it comes after all others. */
  isLast: boolean;
  /** A pod that has been promised one remote has nowhere else to go, so it comes first. */
  isCommitted: boolean;
  /** The last leader had given this pod room, or this gang is placed and has lost no node. It goes before any preemptor. */
  hadRoom: boolean;
  priority: number;
  createdMs: number;
  /** It tells apart pods that were created in the same second. */
  admittedMs: number;
  uid: string;
}

export function rankOf(pod: Pod, isCommitted: boolean, hadRoom = false, firstSeenMs = LAST): Rank {
  return {
    isLast: false,
    isCommitted,
    hadRoom,
    priority: pod.spec.priority ?? 0,
    createdMs: timeMs(pod.metadata.creationTimestamp) || LAST,
    admittedMs: admissionTimeMs(pod) ?? firstSeenMs,
    uid: uidOf(pod),
  };
}

export const lowestPriorityOf = (pods: Pod[]): number =>
  pods.reduce((lowest, { spec }) => Math.min(lowest, spec.priority ?? 0), Infinity);

/** A waiting pod or gang, as far as its place in the queue goes. */
export interface Contender {
  rank: Rank;
  namespace: string;
}

/** Compares all that counts for more than a pod's age, and than its team's share. */
export function compareUrgency(first: Rank, second: Rank): number {
  return (
    Number(!!first.isLast) - Number(!!second.isLast) ||
    Number(second.isCommitted) - Number(first.isCommitted) ||
    Number(second.hadRoom) - Number(first.hadRoom) ||
    second.priority - first.priority
  );
}

/** It is negative if the first pod goes first: by priority, and then by age. */
export function compareRanks(first: Rank, second: Rank): number {
  return (
    compareUrgency(first, second) ||
    first.createdMs - second.createdMs ||
    first.admittedMs - second.admittedMs ||
    Number(first.uid > second.uid) - Number(first.uid < second.uid)
  );
}

/** Where a value of this rank belongs in a sorted list, which is also where it is if the list has it. */
export const indexFor = <T>(sorted: T[], rank: Rank, rankOfItem: (item: T) => Rank): number =>
  indexWhere(sorted, (item) => compareRanks(rankOfItem(item), rank) >= 0);

/** The first index from which the test holds for the rest of the list. */
export function indexWhere<T>(sorted: T[], isReached: (item: T) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (!isReached(sorted[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}
