// The questions that the leader asks about a pod behind the placement gate, which may run at home as well as on a remote.
import type { HomeCache } from '../cache/home-cache.ts';
import { prefersHome } from '../placement/decide.ts';
import { type Eligibility } from '../placement/eligibility.ts';
import { fitAtHome, infoAtHome } from '../placement/home-fit.ts';
import type { NodeAssignment } from '../placement/workload.ts';
import { groupKeyOf } from '../translation/groups.ts';
import { hasOwnGate } from './standing.ts';

/**
 * Why a gated pod or gang cannot be given a cluster yet. Two pods of a group could be scheduled in different clusters at
 * the same moment, so one goes first, and the others stay gated until its cluster can no longer change.
 */
export function whyAwaitsFirstPeer({ pod, group }: Eligibility, home: HomeCache): string | undefined {
  if (!group || group.isSettled || group.awaitedOwner || !hasOwnGate(pod)) return undefined;
  return group.at || home.groups.peersOf(pod).isAnyUngated
    ? `it belongs to ${group.name} and stays in one cluster with the others, so it waits until the first pod has found room`
    : undefined;
}

/** A node at home with free room for the pod. Under RemoteFirst it is sought only if the rest of a group would follow. */
export function freeRoomAtHome(eligibility: Eligibility, home: HomeCache): NodeAssignment | undefined {
  const { pod } = eligibility;
  const choice = prefersHome(eligibility) || groupKeyOf(pod) ? fitAtHome(eligibility, home.inventory) : undefined;
  return choice && 'node' in choice ? { info: infoAtHome(pod), node: choice.node } : undefined;
}
