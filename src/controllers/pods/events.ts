import { LRUCache } from 'lru-cache';
import { uidOf, type Event } from '../../api/objects.ts';
import type { Copy } from '../../cache/copies.ts';
import { podAt, type HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import { heardFrom, isStale, type Heard } from '../remote-events.ts';

export const MOST_EARLY_PODS = 2048;
const MOST_EARLY_EVENTS_PER_POD = 16;

interface Parts {
  home: HomeCache;
  remote: Remote;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
}

/** Shows the events of each copy on its home pod. Its keys are the UIDs of home pods. */
export function copyEventsController({ home, remote: { name, cache }, clock, events }: Parts): Controller {
  // Events and pods come by separate watches, so an event can overtake its copy. Events wait here by the pod's UID.
  const early = new LRUCache<string, Heard[]>({ max: MOST_EARLY_PODS });
  /** The events whose copy is known, by the UID of the home pod. */
  const due = new Map<string, Heard[]>();

  function claim(copy: Copy | undefined, heard: Heard[]): string | undefined {
    if (!copy || heard.length === 0 || copy.remote !== name || !cache.copies.isGenuine(copy)) return undefined;
    due.set(copy.homeUid, [...(due.get(copy.homeUid) ?? []), ...heard]);
    return copy.homeUid;
  }

  function onEvent(event: Event): string | undefined {
    const { namespace, name: podName, uid } = event.involvedObject;
    // Someone with rights in one namespace can write an event about a pod in another.
    if (namespace !== event.metadata.namespace) return undefined;
    const known = cache.pods.get(`${namespace}/${podName}`);
    if (!uid || (known && !known.copy) || isStale(event, clock.nowMs())) return undefined;
    const heard = heardFrom(name, event);
    if (known?.copy && uidOf(known.copy.pod) === uid) return claim(known.copy, [heard]);
    early.set(uid, [...(early.get(uid) ?? []), heard].slice(-MOST_EARLY_EVENTS_PER_POD));
    return undefined;
  }

  function onCopy(copy: Copy): string | undefined {
    const heard = early.get(uidOf(copy.pod)) ?? [];
    early.delete(uidOf(copy.pod));
    return claim(copy, heard);
  }

  return {
    name: 'copy-events',
    remote: name,
    watches: [
      watch(cache.podEvents, (event) => event && onEvent(event)),
      watch(cache.pods, (pod) => pod?.copy && onCopy(pod.copy)),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile(uid) {
      const [pod, heard = []] = [home.podsByUid.get(uid), due.get(uid)];
      due.delete(uid);
      if (pod) for (const { notice, count } of heard) events.record(Pods, pod, notice, count);
    },
  };
}
