import { refOf, uidOf } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { groupReferenceOf } from '../translation/scheduling-groups.ts';

/** Each Job may have a group of its own, so a group's change is news only for the waiting pods that name it. */
export function watchSchedulingGroups(home: HomeCache, podChanged: (uid: string) => void, signal: AbortSignal): void {
  for (const { changes } of home.schedulingGroups.caches) {
    changes.on((_, __, key) => {
      const { namespace = '', name } = refOf(key);
      for (const pod of home.podsIn(namespace))
        if (!pod.spec.nodeName && groupReferenceOf(pod.spec)?.name === name) podChanged(uidOf(pod));
    }, signal);
  }
}
