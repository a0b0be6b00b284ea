import { parseDurationMs } from '../../api/duration.ts';
import { conditionOf, isFinished, isReplaceable, timeMs, timestamp, type Pod } from '../../api/objects.ts';
import { DEFAULT_UNREADY_AFTER, type RemoteCluster } from '../../api/remote-cluster.ts';
import { describeProblem, type Problem } from '../../cache/health.ts';
import {
  REMOTE_UNAVAILABLE,
  failedStatus,
  recordOf,
  unreadyStatus,
  waitingStatus,
  type Cause,
} from '../../translation/status.ts';
import { isSpent, removedCause, write, type Step } from './plan.ts';

export interface Outage {
  home: Pod;
  cluster: RemoteCluster;
  problem: Problem | undefined;
  /** The operator has given the remote up, with whatever still runs there. */
  isAbandoned: boolean;
  nowMs: number;
}

/** When the outage will have lasted that long. Never for a credential error, during which pods most likely run on. */
function timeAfter(period: string, { cluster, problem }: Outage): number | undefined {
  const ready = conditionOf(cluster, 'Ready');
  if (period === 'Never' || problem?.reason !== 'Unreachable' || ready?.reason !== 'Unreachable') return undefined;
  // Times are cut to whole seconds.
  return timeMs(ready.lastTransitionTime) + 1000 + parseDurationMs(period);
}

/** When ReplicaSet pods are evicted. */
const failoverTimeMs = (outage: Outage): number | undefined => timeAfter(outage.cluster.spec.failoverAfter, outage);

// Helm does not upgrade a CustomResourceDefinition, and an older one fills in no default for this field.
const unreadyAfterOf = ({ spec }: RemoteCluster) => spec.unreadyAfter || DEFAULT_UNREADY_AFTER;

const unreadyTimeMs = (outage: Outage): number | undefined =>
  conditionOf(outage.home, 'Ready')?.status === 'True' ? timeAfter(unreadyAfterOf(outage.cluster), outage) : undefined;

/** When time alone will bring the pod's next step. */
export function nextOutageStepMs(outage: Outage): number | undefined {
  if (isFinished(outage.home)) return undefined;
  const failoverMs = isReplaceable(outage.home) ? failoverTimeMs(outage) : undefined;
  const firstMs = Math.min(failoverMs ?? Infinity, unreadyTimeMs(outage) ?? Infinity);
  return Number.isFinite(firstMs) ? firstMs : undefined;
}

function whyGivenUp(outage: Outage): Cause | undefined {
  const { home, cluster, isAbandoned, nowMs } = outage;
  if (isAbandoned) return removedCause(cluster);
  if (!isReplaceable(home) || !(nowMs >= (failoverTimeMs(outage) ?? Infinity))) return undefined;
  const message = `${cluster.metadata.name} has been unreachable for longer than its failoverAfter (${cluster.spec.failoverAfter})`;
  return { reason: 'RemoteUnreachable', message };
}

/** The next step for a home pod whose copy cannot be seen. Unknown is not absent, so mostly there is none. */
export function planOutage(outage: Outage): Step | undefined {
  const { home, cluster, problem, nowMs } = outage;
  const cause = whyGivenUp(outage);
  if (isFinished(home)) return isSpent(home) ? { kind: 'deleteHome', home } : undefined;
  if (cause) return write(home, failedStatus(home, cause, timestamp(nowMs)));
  if (nowMs >= (unreadyTimeMs(outage) ?? Infinity)) {
    const message = `${cluster.metadata.name} has been unreachable for longer than its unreadyAfter (${unreadyAfterOf(cluster)})`;
    return write(home, unreadyStatus(home, { reason: 'RemoteUnreachable', message }, timestamp(nowMs)));
  }
  // With no record, no copy of it has been let through, unless it is a ReplicaSet's.
  if (recordOf(home) || !problem) return undefined;
  const status = home.metadata.deletionTimestamp
    ? failedStatus(home, undefined, timestamp(nowMs))
    : waitingStatus(
        home,
        { reason: REMOTE_UNAVAILABLE, message: `${cluster.metadata.name}: ${describeProblem(problem)}` },
        timestamp(nowMs),
      );
  return write(home, status);
}
