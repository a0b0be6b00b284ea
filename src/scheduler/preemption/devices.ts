import type { Remote } from '../../cache/remote.ts';
import type { Ledger } from '../../placement/ledger.ts';
import { evictAll } from '../../placement/preemption/selection.ts';
import type { Victim } from '../../placement/preemption/victims.ts';

/**
 * A preemptor's room is reserved while its victims still hold their devices, so it is first counted on any devices of its
 * node. This moves it to those that will be freed. It keeps them when the trial is undone.
 */
export function takeOverDevices(
  ledger: Ledger,
  { cache }: Remote,
  departing: Iterable<string>,
  victims: Victim[],
): void {
  ledger.trial((transaction) => {
    transaction.freeUnusedDevices(cache.inventory);
    for (const key of departing) transaction.evict(key);
    evictAll(transaction, victims);
    cache.inventory.devices.settle();
  });
}
