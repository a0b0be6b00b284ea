// The questions that the leader asks about a pod behind the placement gate, which may run at home as well as on a remote.
import { isFinished, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { jobToKeepTogether } from '../cache/job-places.ts';
import { prefersHome } from '../placement/decide.ts';
import { seeksRemote, spillDelayMs, type Eligibility } from '../placement/eligibility.ts';
import { fitAtHome, infoAtHome } from '../placement/home-fit.ts';
import type { NodeAssignment } from '../placement/workload.ts';
import type { HomeRoom } from './home-room.ts';
import { isWanted, mayPreempt } from './standing.ts';

export const AWAITS_FIRST_PEER =
  "its Job sets spec.subdomain and stays in one cluster, so the pod waits until the Job's first pod has found room";

/**
 * While no cluster has room for a Job that stays together, one of its pods waits with home's scheduler, where the
 * autoscaler sees it. Two could be scheduled in different clusters at the same moment, so the others stay gated.
 */
export function awaitsFirstPeer({ pod, peersAt }: Eligibility, home: HomeCache, homeRoom: HomeRoom): boolean {
  const job = peersAt ? undefined : jobToKeepTogether(pod);
  const isUnderWay = (other: Pod) =>
    isWanted(other) && !other.spec.nodeName && (!other.spec.schedulingGates?.length || homeRoom.has(uidOf(other)));
  return !!job && home.podsIn(namespaceOf(pod)).some((other) => jobToKeepTogether(other) === job && isUnderWay(other));
}

/** A pod that may not run at home just now is kept from home's scheduler, unless that would keep it for good. */
export function mustStayGated(eligibility: Eligibility, home: HomeCache): boolean {
  const { pod, homeRefusalNow } = eligibility;
  const job = jobToKeepTogether(pod);
  if (!homeRefusalNow || !job || seeksRemote(eligibility)) return !!homeRefusalNow;
  // It can no longer follow its Job's other pods, so it waits only for as long as one of them runs.
  const isRunningPeer = (other: Pod) => jobToKeepTogether(other) === job && !!other.spec.nodeName && !isFinished(other);
  return home.podsIn(namespaceOf(pod)).some(isRunningPeer);
}

/** A node at home with free room for the pod. Under RemoteFirst it is sought only if the rest of a Job would follow. */
export function freeRoomAtHome(eligibility: Eligibility, home: HomeCache): NodeAssignment | undefined {
  const { pod } = eligibility;
  const choice =
    prefersHome(eligibility) || jobToKeepTogether(pod) ? fitAtHome(eligibility, home.inventory) : undefined;
  return choice && 'node' in choice ? { info: infoAtHome(pod), node: choice.node } : undefined;
}

/** Under `spillAfter` a pod waits with home's scheduler first, unless it would use that time to preempt other pods. */
export function waitsForAutoscaler(eligibility: Eligibility, home: HomeCache): boolean {
  const { pod } = eligibility;
  const wouldPreempt = mayPreempt(pod) && home.occupants.hasAnyBelow(pod.spec.priority ?? 0);
  return spillDelayMs(eligibility) > 0 && !wouldPreempt;
}
