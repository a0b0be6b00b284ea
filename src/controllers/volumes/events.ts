import { LRUCache } from 'lru-cache';
import { watch, type Controller } from '../../kube/controller.ts';
import { Claims } from '../../kube/kinds.ts';
import { volumeNamedBy } from '../../translation/volumes.ts';
import { heardFrom, isStale, type Heard } from '../remote-events.ts';
import type { VolumeParts } from './provisioning.ts';
import { claimOf } from './volumes.ts';

const MOST_CLAIMS = 2048;
const MOST_EVENTS_PER_CLAIM = 16;

/** Shows the events of each provisioned remote claim on its home claim. Its keys are the names of home's volumes. */
export function claimEventsController({ home, remote: { name, cache }, clock, events }: VolumeParts): Controller {
  const { provisioned, volumes } = home.storage;
  // A remote claim's first events come before its volume exists at home, so they wait here, by the remote claim's UID.
  const waiting = new LRUCache<string, Heard[]>({ max: MOST_CLAIMS });
  return {
    name: 'claim-events',
    remote: name,
    watches: [
      watch(cache.claimEvents, (event) => {
        const { namespace, name: claimName, uid } = event?.involvedObject ?? {};
        // Someone with rights in one namespace can write an event about a claim in another.
        if (!event || !uid || namespace !== event.metadata.namespace || isStale(event, clock.nowMs())) return undefined;
        waiting.set(uid, [...(waiting.get(uid) ?? []), heardFrom(name, event)].slice(-MOST_EVENTS_PER_CLAIM));
        return volumeNamedBy(cache.claims.get(`${namespace}/${claimName}`));
      }),
      watch(provisioned, (record, _, volume) => record?.remote === name && volume),
    ],
    reconcile(volume) {
      const record = provisioned.get(volume);
      const claim = claimOf(home, volumes.get(volume));
      if (record?.remote !== name || !claim) return;
      for (const { notice, count } of waiting.get(record.remoteClaimUid) ?? [])
        events.record(Claims, claim, notice, count);
      waiting.delete(record.remoteClaimUid);
    },
  };
}
