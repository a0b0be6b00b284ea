import {
  conditionOf,
  controllerKeyOf,
  controllerOf,
  isFinished,
  namespaceOf,
  timestamp,
  uidOf,
  type Job,
  type Pod,
} from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Jobs, Pods } from '../../kube/kinds.ts';
import { failedStatus } from '../../translation/status.ts';
import { countedAmong, whyJobWouldFail } from './job-failure.ts';

/** The Job controller removes this from a pod once the Job's status accounts for it. */
const TRACKING_FINALIZER = 'batch.kubernetes.io/job-tracking';
/** How long a Job that has no retry to spare is not read again. */
export const RETRIES_RECHECK_MS = 5000;
/** By then a pod that was allowed to fail shows that it has, or has started after all. */
const CLAIM_MS = 60_000;

interface Parts {
  home: HomeCache;
  homeClient: KubeClient;
  clock: Clock;
}

/** A Job as it was read, with those of its pods that its status may not have accounted for by then. */
interface Reading {
  job: Job | undefined;
  tracked: Pod[];
  untilMs: number;
}

function isJobPod(pod: Pod): boolean {
  const owner = controllerOf(pod);
  return owner?.kind === Jobs.kind && owner.apiVersion === Jobs.apiVersion;
}

/** Says on the pod why it has not been failed. */
export function reportKeptWaiting(events: Pick<EventRecorder, 'record'>, pod: Pod, message: string): void {
  events.record(Pods, pod, { type: 'Warning', reason: 'JobWouldFail', message }, 1);
}

/** Hands out the retries that Jobs can spare, to pods that have waited too long. One serves every remote and gang. */
export class JobRetries {
  readonly #parts: Parts;
  /** The UIDs of the pods that have been allowed to fail, each with the time at which that lapses. */
  readonly #claims = new Map<string, number>();
  /** The readings that ended in a refusal, by the key of the Job. */
  readonly #refusals = new Map<string, { job: Job; failures: number; untilMs: number }>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Takes a retry for each of these pods of one namespace, which fail together, or returns why they must not fail. */
  async claim(pods: Pod[]): Promise<string | undefined> {
    this.#expire();
    const ofJobs = pods.filter(isJobPod);
    const keys = [...new Set(ofJobs.map((pod) => controllerKeyOf(pod) ?? ''))];
    const groups = keys.map((key) => {
      const failing = ofJobs.filter((pod) => controllerKeyOf(pod) === key).map((pod) => this.#asFailed(pod));
      return { key, failing };
    });
    for (const { key, failing } of groups) {
      const { job, failures = 0 } = this.#refusals.get(key) ?? {};
      const refusal = job && whyJobWouldFail(job, failing, failures);
      if (refusal) return refusal;
    }

    const read = await Promise.all(groups.map(async (group) => ({ ...group, ...(await this.#read(group.failing)) })));
    // Nothing is awaited from here on, so two callers cannot take the same retry.
    for (const { key, failing, job, tracked, untilMs } of read) {
      if (!job) continue;
      const own = new Set(failing.map(uidOf));
      const others = tracked.filter((pod) => !own.has(uidOf(pod)));
      const failures = this.#failuresOf(job, others);
      const refusal = whyJobWouldFail(job, failing, failures);
      if (!refusal) continue;
      this.#refusals.set(key, { job, failures, untilMs });
      return refusal;
    }
    for (const pod of ofJobs) this.#claims.set(uidOf(pod), this.#parts.clock.nowMs() + CLAIM_MS);
    return undefined;
  }

  #expire(): void {
    const nowMs = this.#parts.clock.nowMs();
    for (const [uid, untilMs] of this.#claims) if (untilMs <= nowMs) this.#claims.delete(uid);
    for (const [key, { untilMs }] of this.#refusals) if (untilMs <= nowMs) this.#refusals.delete(key);
  }

  /** The pods are listed before the Job is read, so a failure may be counted twice for a moment, but is never missed. */
  async #read([first]: Pod[]): Promise<Reading> {
    const { home, homeClient, clock } = this.#parts;
    const pod = first as Pod;
    const { name = '', uid } = controllerOf(pod) ?? {};
    const tracked = home
      .podsIn(namespaceOf(pod))
      .filter((each) => controllerOf(each)?.uid === uid && each.metadata.finalizers?.includes(TRACKING_FINALIZER));
    const job = await homeClient.get(Jobs, { namespace: namespaceOf(pod), name });
    return { job: job && uidOf(job) === uid ? job : undefined, tracked, untilMs: clock.nowMs() + RETRIES_RECHECK_MS };
  }

  /** The failures that the Job has counted, and those that it is about to. */
  #failuresOf(job: Job, tracked: Pod[]): number {
    const { failed = 0, uncountedTerminatedPods } = job.status ?? {};
    const uncounted = new Set(uncountedTerminatedPods?.failed);
    const coming = tracked
      .map((pod) => this.#parts.home.podsByUid.get(uidOf(pod)) ?? pod)
      .filter((pod) => !uncounted.has(uidOf(pod)) && this.#isFailing(pod))
      .map((pod) => (isFinished(pod) ? pod : this.#asFailed(pod)));
    return failed + uncounted.size + countedAmong(job, coming);
  }

  #isFailing(pod: Pod): boolean {
    if (isFinished(pod)) return pod.status?.phase === 'Failed';
    const isDisrupted = conditionOf(pod, 'DisruptionTarget')?.status === 'True';
    return isDisrupted || !!pod.metadata.deletionTimestamp || this.#claims.has(uidOf(pod));
  }

  #asFailed(pod: Pod): Pod {
    const cause = { reason: 'PendingTimeout', message: '' };
    return { ...pod, status: failedStatus(pod, cause, timestamp(this.#parts.clock.nowMs())) };
  }
}
