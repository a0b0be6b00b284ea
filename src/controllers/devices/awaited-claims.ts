import type { Pod } from '../../api/objects.ts';
import { podAt, type HomeCache } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import { isWanted, schedulerRefusalOf } from '../../scheduler/standing.ts';
import { isDamaged } from '../../translation/originals.ts';
import { WAITING_FOR_RESOURCE_CLAIM } from '../../translation/status.ts';
import { REPEAT_MS } from '../pods/waiting-events.ts';

interface Parts {
  home: HomeCache;
  events: Pick<EventRecorder, 'record'>;
  clock: Clock;
}

/** Kubernetes makes a claim from its template within moments, unless something is wrong. */
const PATIENCE_MS = 3000;
/** The cause changes without any change to the pod, as when its template has been created and a quota is spent. */
const RECHECK_MS = 30_000;

/**
 * kube-scheduler does not try a pod until its ResourceClaims exist, and says nothing meanwhile, so an event gives the
 * cause. The keys are pods' UIDs.
 */
export function awaitedClaimsController({ home, events, clock }: Parts): Controller {
  const untriedSinceMs = new Map<string, number>();
  const isUntried = (pod: Pod | undefined): pod is Pod =>
    !!pod?.spec.resourceClaims &&
    !pod.spec.nodeName &&
    !pod.spec.schedulingGates?.length &&
    schedulerRefusalOf(pod) === undefined &&
    isWanted(pod) &&
    home.hasSayOn(pod) &&
    !isDamaged(pod);
  return {
    name: 'awaited-claims',
    watches: [watch(home.podsByUid, (pod, _, uid) => isUntried(pod) !== untriedSinceMs.has(uid) && uid)],
    objectOf: (uid) => podAt(home, uid),
    reconcile(uid) {
      const pod = home.podsByUid.get(uid);
      if (!isUntried(pod)) return void untriedSinceMs.delete(uid);
      const sinceMs = untriedSinceMs.get(uid) ?? clock.nowMs();
      untriedSinceMs.set(uid, sinceMs);
      const overdueMs = clock.nowMs() - sinceMs - PATIENCE_MS;
      if (overdueMs < 0) return -overdueMs;
      const message = home.eligibilityOf(pod).deviceClaims?.find(({ problem }) => problem)?.problem;
      const count = 1 + Math.floor(overdueMs / REPEAT_MS);
      if (message) events.record(Pods, pod, { type: 'Warning', reason: WAITING_FOR_RESOURCE_CLAIM, message }, count);
      return RECHECK_MS;
    },
  };
}
