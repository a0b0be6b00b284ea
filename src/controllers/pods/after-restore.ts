// What a bound pod must do, or wait for, because home's etcd may have been restored to a time that the remotes are past.
import { TOKENS_CONDITION } from '../../api/names.ts';
import {
  conditionOf,
  controllerOf,
  isFinished,
  namespaceOf,
  timeMs,
  timestamp,
  uidOf,
  type Pod,
} from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { hasHadCopy, isBeingRead, mayHaveBeenSent, remoteOfCopy } from '../../cache/whereabouts.ts';
import type { Clock } from '../../kube/clock.ts';
import { namespaceOn } from '../../translation/remote-namespace.ts';
import { failedStatus, grantStatus, recordOf, unreadyStatus, waitingStatus } from '../../translation/status.ts';
import { tokenSecretName, tokensIn, travellingVolumes } from '../../translation/tokens.ts';
import { COPY_LOST, write, type Step } from './plan.ts';

const REMOTES_WAIT_MS = 30_000;
/** A copy that outlives its grace period by this much is most likely on a dead node. */
const OVERDUE_MS = 30_000;

interface RestoreParts {
  home: HomeCache;
  remotes: Remotes;
  remote: Remote;
  clock: Clock;
}

/** The copy mounts tokens, and the record of their grant has been lost. Without that, they would not be renewed. */
function grantAgain({ home, clock }: RestoreParts, pod: Pod, copy: Pod): Step | undefined {
  const policy = home.policyOf(namespaceOf(pod));
  const mountsTokens = copy.spec.volumes?.some(({ projected }) =>
    projected?.sources?.some(({ secret }) => secret?.name === tokenSecretName(pod)),
  );
  if (!policy || !mountsTokens || conditionOf(pod, TOKENS_CONDITION)) return undefined;
  const keys = tokensIn(travellingVolumes(pod.spec, policy.spec)).map(({ key }) => key);
  return write(pod, grantStatus(pod, keys, timestamp(clock.nowMs())));
}

/** Whether the copy of another pod of the same name may still run on the remote. */
function runsNamesake({ home, clock }: RestoreParts, { cluster, cache, connection }: Remote, pod: Pod): boolean {
  const policy = home.policyOf(namespaceOf(pod));
  const { copy } = (policy && cache.pods.get(`${namespaceOn(cluster, policy, home.id)}/${pod.metadata.name}`)) ?? {};
  if (!copy || connection.unavailable || copy.homeUid === uidOf(pod) || isFinished(copy.pod)) return false;
  const isOverdue = clock.nowMs() > timeMs(copy.pod.metadata.deletionTimestamp) + OVERDUE_MS;
  return (
    !isOverdue &&
    copy.remote === cluster.metadata.name &&
    copy.homeRef.namespace === namespaceOf(pod) &&
    cache.copies.isGenuine(copy)
  );
}

/**
 * A StatefulSet never has two pods of one name running. Home has forgotten the later of the two, whose copy is being
 * removed. Until that has stopped, this pod neither starts nor ends, since its end would bring a replacement.
 */
function awaitNamesake(parts: RestoreParts, pod: Pod): Step | number | undefined {
  const hasRun = !!recordOf(pod) || hasHadCopy(parts.remote, pod);
  // On its own remote, a pod that has yet to be sent is held up by the name itself.
  const others = [...parts.remotes.values()].filter((each) => hasRun || each !== parts.remote);
  const there = others.find((each) => runsNamesake(parts, each, pod));
  if (!there) return undefined;
  const message = `another pod named ${pod.metadata.name} is still stopping on ${there.name}. This one ${hasRun ? 'is replaced' : 'starts'} when that has gone`;
  const statusOf = recordOf(pod) ? unreadyStatus : waitingStatus;
  const nowMs = parts.clock.nowMs();
  if (pod.status?.conditions?.some((condition) => condition.message === message)) return nowMs;
  return write(pod, statusOf(pod, { reason: 'NameInUse', message }, timestamp(nowMs)));
}

/** Returns a step that comes before the planner's, or the time at which to ask again, or nothing if the planner may go on. */
export function planAfterRestore(parts: RestoreParts, pod: Pod): Step | number | undefined {
  const { home, remotes, remote, clock } = parts;
  if (isFinished(pod)) return undefined;
  const [copy] = remote.cache.copies.of(uidOf(pod));
  if (copy) return recordOf(pod) ? undefined : grantAgain(parts, pod, copy.pod);

  const nowMs = clock.nowMs();
  const isUnsent = !recordOf(pod) && !hasHadCopy(remote, pod);
  const earlier = isUnsent && remoteOfCopy(remotes, pod);
  if (earlier) {
    const message = `the pod had been sent to ${earlier.name} before home was restored, and is not run a second time`;
    return write(pod, failedStatus(pod, { reason: COPY_LOST, message }, timestamp(nowMs)));
  }
  const isOrdinal = controllerOf(pod)?.kind === 'StatefulSet';
  const mayKnowMore = (other: Remote) =>
    isBeingRead(other, REMOTES_WAIT_MS, nowMs) && mayHaveBeenSent(home, other, pod);
  if ((isUnsent || isOrdinal) && [...remotes.values()].some(mayKnowMore)) return nowMs;
  return isOrdinal ? awaitNamesake(parts, pod) : undefined;
}
