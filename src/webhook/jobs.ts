import { LRUCache } from 'lru-cache';
import { MAX_GANG_SIZE } from '../api/names.ts';
import { controllerKeyOf, controllerOf, namespaceOf, uidOf, type Job, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { Jobs } from '../kube/kinds.ts';
import type { Logger } from '../telemetry/logger.ts';
import { asksForGang, runOf } from '../translation/gang.ts';

/** A Job makes its pods in bursts, and one read serves a whole burst. */
const REMEMBERED = { max: 1024, ttl: 5000 };

/** What a pod's Job says about the pods that belong with it. */
export interface JobFacts {
  /** How many pods the Job runs at once. */
  parallelism?: number;
  /** It is set for a Job that a CronJob made, and differs from run to run. */
  run?: string;
}

export function factsOfJob(job: Job): JobFacts {
  const { parallelism = 1, completions = Infinity } = job.spec ?? {};

  return {
    parallelism: Math.min(parallelism, completions, MAX_GANG_SIZE),
    run: runOf(job),
  };
}

/** Reads the Job of each pod that has to be placed with others. Such pods are few, so Jobs are not watched. */
export function jobReader(homeClient: KubeClient, log: Logger): (pod: Pod) => Promise<JobFacts | undefined> {
  const known = new LRUCache<string, JobFacts, Pod>({
    ...REMEMBERED,
    perf: { now: () => homeClient.clock.monotonicMs() },
    ttlResolution: 0,
    async fetchMethod(_key, _stale, { context: pod }) {
      const owner = controllerOf(pod);
      const job = await homeClient.get(Jobs, { namespace: namespaceOf(pod), name: owner?.name ?? '' });
      return job && uidOf(job) === owner?.uid ? factsOfJob(job) : {};
    },
  });
  return async (pod) => {
    const key = controllerKeyOf(pod);
    if (!key || controllerOf(pod)?.kind !== 'Job' || !(pod.spec.subdomain || asksForGang(pod))) return undefined;
    try {
      return await known.fetch(key, { context: pod });
    } catch (err) {
      // The run is part of a gang's identity, so a member must not be admitted without it. Its Job tries again.
      if (asksForGang(pod)) throw err;
      log.warn(
        { err, namespace: namespaceOf(pod) },
        "cannot read a pod's Job, so its first pod alone chooses the cluster",
      );
      return undefined;
    }
  };
}
