import { podAt, type HomeCache } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import { describeUntried, isUntriedSinceGates, worksWithSpillway, type HasExtender } from '../../scheduler/standing.ts';
import { REPEAT_MS } from './waiting-events.ts';

interface Parts {
  home: HomeCache;
  events: Pick<EventRecorder, 'record'>;
  clock: Clock;
  hasExtender: HasExtender;
}

const PATIENCE_MS = 30_000;

/**
 * A pod whose gate has been lifted keeps the gate's reason until a scheduler tries it. If its scheduler does not exist,
 * that is for ever, so an event gives the true one. The keys are pods' UIDs.
 */
export function untriedPodsController({ home, events, clock, hasExtender }: Parts): Controller {
  const untriedSinceMs = new Map<string, number>();
  const untried = (uid: string) => {
    const pod = home.podsByUid.get(uid);
    return pod && isUntriedSinceGates(pod) && home.hasSayOn(pod) && !worksWithSpillway(pod, hasExtender)
      ? pod
      : undefined;
  };
  return {
    name: 'untried-pods',
    watches: [watch(home.podsByUid, (_, __, uid) => !!untried(uid) !== untriedSinceMs.has(uid) && uid)],
    objectOf: (uid) => podAt(home, uid),
    reconcile(uid) {
      const pod = untried(uid);
      if (!pod) return void untriedSinceMs.delete(uid);
      const sinceMs = untriedSinceMs.get(uid) ?? clock.nowMs();
      untriedSinceMs.set(uid, sinceMs);
      const overdueMs = clock.nowMs() - sinceMs - PATIENCE_MS;
      if (overdueMs < 0) return -overdueMs;
      const notice = { type: 'Warning', reason: 'NotScheduled', message: describeUntried(pod) } as const;
      events.record(Pods, pod, notice, 1 + Math.floor(overdueMs / REPEAT_MS));
      return REPEAT_MS;
    },
  };
}
