import type { Pod } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError, hasCode } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { evict } from '../../kube/eviction.ts';
import { Pods } from '../../kube/kinds.ts';
import { lastingOptOutOf } from '../../placement/eviction-opt-outs.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import type { JobRetries } from '../pods/job-retries.ts';

/** After this long, an eviction that was refused is tried again. */
const RETRY_MS = 15_000;

export interface EvictionParts {
  homeClient: KubeClient;
  events: Pick<EventRecorder, 'record'>;
  jobRetries: JobRetries;
  metrics: Metrics;
}

export interface Misplacement {
  /** The remote that the pod, or else its group, is on. */
  remote: string;
  reason: 'UnmetNeed' | 'GroupSplit';
  /** A clause that says what is wrong. */
  cause: string;
  /** Where its replacement will go. */
  outcome: string;
}

/** Evicts the pod, and returns nothing, or else why it may not be evicted. */
async function tryEvicting({ homeClient, jobRetries }: EvictionParts, pod: Pod): Promise<string | undefined> {
  const optOut = lastingOptOutOf(pod);
  if (optOut) return `it has the annotation ${optOut}`;
  // The dry run comes first, so that a pod which its disruption budget protects takes none of its Job's retries.
  await evict(homeClient, pod, true);
  const refusal = await jobRetries.claim([pod]);
  if (!refusal) await evict(homeClient, pod);
  return refusal;
}

/** Evicts a pod that cannot work where it is, or says on the pod why not. Returns after how long to try again, if at all. */
export async function evictMisplaced(
  parts: EvictionParts,
  pod: Pod,
  misplacement: Misplacement,
): Promise<number | undefined> {
  const { remote, reason, cause, outcome } = misplacement;
  let refusal: string | undefined;
  try {
    refusal = await tryEvicting(parts, pod);
  } catch (error) {
    if (hasCode(error, 404, 409)) return undefined;
    if (!(error instanceof ApiError)) throw error;
    refusal = `home refuses that: ${error.message}`;
  }
  if (refusal) {
    const message = `${cause}. The pod is not evicted, because ${refusal}. If it is deleted, ${outcome}`;
    parts.events.record(Pods, pod, { type: 'Warning', reason: 'EvictionBlocked', message }, 1);
    return RETRY_MS;
  }
  const message = `${cause}. The pod is evicted, and ${outcome}`;
  parts.events.record(Pods, pod, { type: 'Warning', reason: 'Misplaced', message }, 1);
  parts.metrics.count('misplaced_pods_total', { remote, reason });
  return undefined;
}
