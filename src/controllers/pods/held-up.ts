// What a bound pod is told while it has no copy, and what becomes of its room meanwhile.
import { parseDurationMs } from '../../api/duration.ts';
import { controllerOf, timestamp, type Pod } from '../../api/objects.ts';
import type { Remote } from '../../cache/remote.ts';
import { Pods } from '../../kube/kinds.ts';
import { claimsDaemonSet } from '../../placement/eligibility.ts';
import { preemptionHelps, withRemedy } from '../../placement/reasons.ts';
import type { RemoteRefusal } from '../../placement/workload.ts';
import type { Obstacle } from '../../scheduler/scheduler.ts';
import {
  failedStatus,
  hasGivenUpRoom,
  isHeldUpByObstacle,
  MISSING_DEPENDENCY,
  NO_REMOTE_ROOM,
  NOT_OFFLOADABLE,
  VOLUME_LOST,
  WAITING_FOR_RESOURCE_CLAIM,
  WAITING_FOR_TUNNEL,
  waitsForRoomSinceMs,
} from '../../translation/status.ts';
import type { Dependencies } from '../dependencies/dependencies.ts';
import { reportWaiting, writeStatus, type StatusParts } from './home-status.ts';
import { isDueForReplacement, isStray, STRAY_ADVICE } from './strays.ts';
import { whyKeptWaiting, type TimeoutParts } from './timeouts.ts';

export const RECHECK_MS = 2000;

/** By the reason that the pod is given. Any other lasts until someone acts, and holds up similar pods too. */
const OBSTACLES: Record<string, Obstacle> = {
  [MISSING_DEPENDENCY]: { kind: 'data' },
  NoRemoteNamespace: { kind: 'passing', sharedBy: 'namespace' },
  WaitingForVolume: { kind: 'passing' },
  [WAITING_FOR_TUNNEL]: { kind: 'passing', sharedBy: 'tunnel' },
  [WAITING_FOR_RESOURCE_CLAIM]: { kind: 'passing' },
  NameInUse: { kind: 'passing' },
};

export interface HeldUpParts extends StatusParts, TimeoutParts {
  remote: Remote;
  dependencies: Dependencies;
}

export async function waitWith(parts: HeldUpParts, pod: Pod, reason: string, message: string): Promise<number> {
  const { remote, scheduler, metrics } = parts;
  const givesUpRoom = scheduler.queue.isRequeued(pod) && !hasGivenUpRoom(pod);
  await reportWaiting(parts, pod, { reason, message: `${remote.name}: ${message}` }, givesUpRoom);
  if (givesUpRoom) metrics.count('requeued_pods_total', { remote: remote.name, reason });
  return RECHECK_MS;
}

/** For a pod that has room, and cannot use it. */
export function meetObstacle(parts: HeldUpParts, pod: Pod, reason: string, message: string): Promise<number> {
  const obstacle = OBSTACLES[reason] ?? { kind: 'lasting', sharedBy: 'similar' };
  if (obstacle.kind === 'data') parts.dependencies.withhold(pod);
  parts.scheduler.noteObstacle(pod, obstacle);
  return waitWith(parts, pod, reason, message);
}

/** For a pod that was bound without the extender's say, or whose room has gone since. */
export async function reportRefusal(parts: HeldUpParts, pod: Pod, refusal: RemoteRefusal): Promise<number | undefined> {
  const { name, cluster } = parts.remote;
  parts.dependencies.withhold(pod);
  // Only a try tells whether an obstacle has gone, so it stays the pod's reason while the pod waits for room for the next.
  const isStuck = isHeldUpByObstacle(pod) && pod.status?.reason !== MISSING_DEPENDENCY && hasGivenUpRoom(pod);
  if (isStuck && preemptionHelps(refusal)) return RECHECK_MS;
  if (refusal.reason === 'policy' && isStray(pod)) {
    if (!isDueForReplacement(pod, parts.clock.nowMs()))
      return waitWith(parts, pod, NOT_OFFLOADABLE, `${refusal.message}. ${STRAY_ADVICE}`);
    await parts.homeClient.delete(Pods, pod.metadata);
    return undefined;
  }
  // No edit of a policy can help a pod whose remote is being removed, and the removal waits for it.
  if (refusal.reason === 'policy' && (!cluster.metadata.deletionTimestamp || claimsDaemonSet(pod)))
    return waitWith(parts, pod, NOT_OFFLOADABLE, refusal.message);
  if (refusal.reason === 'needs') return waitWith(parts, pod, NOT_OFFLOADABLE, refusal.message);
  if (refusal.reason === 'volumeLost') return waitWith(parts, pod, VOLUME_LOST, refusal.message);
  const { pendingTimeout } = cluster.spec;
  // A pod that gave up its room, and that no controller would replace, gains nothing by failing.
  const mayFail = !hasGivenUpRoom(pod) || !!controllerOf(pod) || !preemptionHelps(refusal);
  if (!mayFail || parts.clock.nowMs() < waitsForRoomSinceMs(pod, parts.clock.nowMs()) + parseDurationMs(pendingTimeout))
    return waitWith(parts, pod, NO_REMOTE_ROOM, withRemedy(refusal));
  const keptWaiting = await whyKeptWaiting(parts, pod);
  if (keptWaiting) return waitWith(parts, pod, NO_REMOTE_ROOM, `${withRemedy(refusal)}. ${keptWaiting}`);
  // Once the pod has failed, its controller can try elsewhere.
  const message = `${name} had no room within its pendingTimeout (${pendingTimeout}): ${refusal.message}. Create the pod again, or let its controller do so`;
  await writeStatus(
    parts,
    pod,
    failedStatus(pod, { reason: 'PendingTimeout', message }, timestamp(parts.clock.nowMs())),
  );
  return undefined;
}
