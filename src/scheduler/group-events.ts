import { refOf, uidOf } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { groupReferenceOf } from '../translation/scheduling-groups.ts';

/** Each Job may have a group of its own, so a group's change is news only for the waiting pods that name it. */
export function watchSchedulingGroups(home: HomeCache, podChanged: (uid: string) => void, signal: AbortSignal): void {
  for (const cache of home.schedulingGroups.caches) {
    // A cache that can be read again reports no change for the groups that it still had.
    let wasSynced = cache.synced;
    cache.syncs.on(() => {
      if (cache.synced === wasSynced) return;
      wasSynced = cache.synced;
      for (const pod of home.unboundPods.values()) if (groupReferenceOf(pod.spec)) podChanged(uidOf(pod));
    }, signal);
    cache.changes.on((_, __, key) => {
      const { namespace = '', name } = refOf(key);
      for (const pod of home.podsIn(namespace))
        if (!pod.spec.nodeName && groupReferenceOf(pod.spec)?.name === name) podChanged(uidOf(pod));
    }, signal);
  }
}
