// The questions that the leader asks about a pod behind the placement gate, which may run at home as well as on a remote.
import { whyBehindFirstPeer } from '../cache/group-standing.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { prefersHome } from '../placement/decide.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { demandsAtHome, fitAtHome } from '../placement/home-fit.ts';
import type { Ledger } from '../placement/ledger.ts';
import type { NodeAssignment } from '../placement/workload.ts';
import { groupKeyOf } from '../translation/groups.ts';
import { reservationKeyOf } from './protocol.ts';
import { hasOwnGate } from './standing.ts';

export function whyAwaitsFirstPeer(eligibility: Eligibility, home: HomeCache, ledger: Ledger): string | undefined {
  const { pod, group } = eligibility;
  if (!group || !hasOwnGate(pod)) return undefined;
  return whyBehindFirstPeer(eligibility, home, !!ledger.get(reservationKeyOf(pod))?.leadsGroup);
}

/** A node at home with free room for the pod. Under RemoteFirst it is sought only if the rest of a group would follow. */
export function freeRoomAtHome(eligibility: Eligibility, home: HomeCache): NodeAssignment | undefined {
  const { pod } = eligibility;
  const choice = prefersHome(eligibility) || groupKeyOf(pod) ? fitAtHome(eligibility, home.inventory) : undefined;
  return choice && 'node' in choice
    ? { info: demandsAtHome(eligibility, home.inventory), node: choice.node }
    : undefined;
}
