// The rules for moving an offloaded pod home again.
import { parseDurationMs } from '../api/duration.ts';
import { isReplaceable, timeMs, type Pod } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import { gangOf } from '../translation/gang.ts';
import { deviceNeedsAtHome } from './devices/claims.ts';
import type { Eligibility } from './eligibility.ts';
import { lastingOptOutOf, protectedForMs } from './eviction-opt-outs.ts';
import type { Inventory } from './inventory/inventory.ts';

/** How long the namespace's pods stay on a remote, if they return at all. */
export function returnDelayMs(policy: Policy | undefined): number | undefined {
  const { returnAfter = 'Never', preference } = policy?.spec ?? {};
  return returnAfter === 'Never' || preference !== 'LocalFirst' ? undefined : parseDurationMs(returnAfter);
}

/**
 * When the pod will have run for that long, or for as long as it asks not to be disrupted. Times are cut to whole
 * seconds, so one more is added.
 */
export const returnTimeMs = (pod: Pod, delayMs: number): number =>
  timeMs(pod.status?.startTime) + 1000 + Math.max(delayMs, protectedForMs(pod));

/** Why the pod is never returned. The eligibility is that of a replacement, which is not bound yet. */
export function whyNeverReturned(stored: Pod, eligibility: Eligibility, home: Inventory): string | undefined {
  const { homeRefusalNow, unplaceable } = eligibility;
  if (!isReplaceable(stored)) return 'only the pods of a ReplicaSet are moved';
  if (gangOf(stored)) return 'it is a member of a gang';
  if (eligibility.deviceClaims && !deviceNeedsAtHome(eligibility, home))
    return 'Spillway cannot tell whether home has devices for it';
  const optOut = lastingOptOutOf(stored);
  return optOut ? `it has the annotation ${optOut}` : (homeRefusalNow ?? unplaceable);
}
