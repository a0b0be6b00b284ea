import { parseDurationMs } from '../../api/duration.ts';
import { sameJson } from '../../api/equality.ts';
import { controllerOf, namespaceOf, timestamp, uidOf, type Pod } from '../../api/objects.ts';
import type { Remote, RemoteClient } from '../../cache/remote.ts';
import { ApiError, UnreachableError } from '../../kube/errors.ts';
import { Pods } from '../../kube/kinds.ts';
import { claimsDaemonSet } from '../../placement/eligibility.ts';
import { withNodeHint } from '../../placement/node-hint.ts';
import { preemptionHelps, withRemedy } from '../../placement/reasons.ts';
import type { RemoteRefusal } from '../../placement/workload.ts';
import type { Obstacle } from '../../scheduler/scheduler.ts';

import { messageOf } from '../../telemetry/logger.ts';
import { copyOf } from '../../translation/copy.ts';
import { withSavedLimits } from '../../translation/eviction-tolerations.ts';
import { describeMissing } from '../../translation/references.ts';
import {
  failedStatus,
  grantStatus,
  hasGivenUpRoom,
  isHeldUpByObstacle,
  MISSING_DEPENDENCY,
  NO_REMOTE_ROOM,
  NOT_OFFLOADABLE,
  VOLUME_LOST,
  waitsForRoomSinceMs,
} from '../../translation/status.ts';
import { grantedTokens, tokensIn, travellingVolumes, type Token } from '../../translation/tokens.ts';
import type { Dependencies } from '../dependencies/dependencies.ts';
import { createCopy, fieldDroppedBy, PASSING } from './creation.ts';
import { confirmClaim } from '../volumes/provisional.ts';
import { reportWaiting, writeStatus, type StatusParts } from './home-status.ts';
import { isDueForReplacement, isStray, STRAY_ADVICE } from './strays.ts';
import { whyKeptWaiting, type TimeoutParts } from './timeouts.ts';

const RECHECK_MS = 2000;
const NAMESPACE_WAIT_MS = 3000;

/** By the reason that the pod is given. Any other lasts until someone acts, and holds up similar pods too. */
const OBSTACLES: Record<string, Obstacle> = {
  [MISSING_DEPENDENCY]: { kind: 'data' },
  NoRemoteNamespace: { kind: 'passing', sharedBy: 'namespace' },
  WaitingForVolume: { kind: 'passing' },
  NameInUse: { kind: 'passing' },
};
const LASTING: Obstacle = { kind: 'lasting', sharedBy: 'similar' };
const PASSING_REFUSAL: Obstacle = { kind: 'passing', sharedBy: 'similar' };

export interface SendingParts extends StatusParts, TimeoutParts {
  remote: Remote;
  remoteClient: RemoteClient;
  dependencies: Dependencies;
}

async function waitWith(
  parts: SendingParts,
  pod: Pod,
  reason: string,
  message: string,
  givesUpRoom = false,
): Promise<number> {
  await reportWaiting(parts, pod, { reason, message: `${parts.remote.name}: ${message}` }, givesUpRoom);
  return RECHECK_MS;
}

/** For a pod that has room, and cannot use it. */
function meetObstacle(
  parts: SendingParts,
  pod: Pod,
  reason: string,
  message: string,
  obstacle = OBSTACLES[reason] ?? LASTING,
): Promise<number> {
  if (obstacle.kind === 'data') parts.dependencies.withhold(pod);
  return waitWith(parts, pod, reason, message, parts.scheduler.noteObstacle(pod, obstacle));
}

/** For a pod that was bound without the extender's say, or whose room has gone since. */
async function reportRefusal(parts: SendingParts, pod: Pod, refusal: RemoteRefusal): Promise<number | undefined> {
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

/** A namespace that is being set up is given a moment, since its first pod often comes with its policy. */
async function whyUnusable({ remote: { cache }, clock }: SendingParts, namespace: string): Promise<string | undefined> {
  const exists = () => cache.namespaces.get(namespace) !== undefined;
  const isBound = () => !cache.lacksBindingIn(namespace);
  if (!exists()) await cache.namespaces.changes.untilOrAfter(exists, clock, NAMESPACE_WAIT_MS);
  if (!exists()) return `the namespace ${namespace} does not exist`;
  if (!isBound()) await cache.bindings.changes.untilOrAfter(isBound, clock, NAMESPACE_WAIT_MS);
  return isBound() ? undefined : `Spillway has no access to the namespace ${namespace}`;
}

/** Creates the pod's copy, or says on the pod why not. Returns after how long to look again. */
export async function send(parts: SendingParts, pod: Pod): Promise<number | undefined> {
  try {
    return await trySending(parts, pod);
  } catch (error) {
    // A remote that does not answer is no fault of the pod's, and may have created the copy.
    if (error instanceof UnreachableError) throw error;
    const isRefusal = error instanceof ApiError && ![409, 429].includes(error.code);
    const message = `${messageOf(error)}. It is tried again: change the pod, or ask the remote's admin`;
    const isLasting = isRefusal && error.code < 500 && !PASSING.test(error.message);
    const givesUpRoom = parts.scheduler.noteObstacle(pod, isLasting ? LASTING : PASSING_REFUSAL);
    if (error instanceof ApiError && (isRefusal || givesUpRoom))
      await waitWith(parts, pod, 'RemoteRefused', message, givesUpRoom);
    throw error;
  }
}

async function trySending(parts: SendingParts, pod: Pod): Promise<number | undefined> {
  const { home, remote, scheduler, dependencies } = parts;
  const { cache } = remote;
  const client = parts.remoteClient();
  const wait = (reason: string, message: string) => meetObstacle(parts, pod, reason, message);

  const missing = hasGivenUpRoom(pod) && home.policyFor(namespaceOf(pod), remote.cluster) && home.firstMissingOf(pod);
  if (missing) return wait(MISSING_DEPENDENCY, describeMissing(missing));

  const assignment = scheduler.assignmentOf(pod, remote);
  if (assignment.kind === 'wait')
    return assignment.refusal ? reportRefusal(parts, pod, assignment.refusal) : RECHECK_MS;
  const { eligibility, destination, nodeName } = assignment;
  if (
    !remote.cluster.spec.namespace &&
    (!cache.namespaces.get(destination.namespace) || cache.lacksBindingIn(destination.namespace))
  ) {
    const cause = await whyUnusable(parts, destination.namespace);
    return cause ? wait('NoRemoteNamespace', `${cause}: see the policy's status`) : 0;
  }

  const unbound = eligibility.claims?.find(({ isBound }) => !isBound)?.claim.metadata.name;
  if (unbound) return wait('WaitingForVolume', `the claim ${unbound} is not bound yet: see its events`);

  const tokenKeys = (tokens: Token[]) => tokens.map((token) => token.key);
  const granted = tokenKeys(tokensIn(travellingVolumes(pod.spec, destination.policy)));
  if (!sameJson(granted, tokenKeys(grantedTokens(pod)))) {
    await writeStatus(parts, pod, grantStatus(pod, granted, timestamp(parts.clock.nowMs())));
    return undefined;
  }

  const budgets = parts.home.disruptionBudgets.inNamespace(namespaceOf(pod));
  const copy = copyOf(withSavedLimits(eligibility.pod), destination, budgets);
  const node = cache.nodes.get(nodeName ?? '');
  try {
    const dropped = await fieldDroppedBy(client, copy);
    if (dropped) {
      // The scheduler now refuses this pod and its like on this remote, and says why.
      remote.connection.noteDropped(dropped);
      return RECHECK_MS;
    }
    const lacking = await dependencies.provide(pod, destination.namespace);
    if (lacking) return await wait(lacking.reason, lacking.message);
    for (const { record } of eligibility.claims ?? []) if (record) await confirmClaim(parts, record);
    cache.pods.assume(await createCopy(client, node ? withNodeHint(copy, node.name, cache.inventory) : copy));
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.reason === 'AlreadyExists') {
      const namesake = await client.get(Pods, copy.metadata);
      if (namesake) cache.pods.assume(namesake);
      if (!namesake || cache.copies.of(uidOf(pod)).length > 0) return 0;
      return wait(
        'NameInUse',
        `another pod named ${copy.metadata.name} is still in the namespace ${destination.namespace}. This one starts when that has gone`,
      );
    }
    throw error;
  }
}
