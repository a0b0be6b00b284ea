import { timestamp, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import { returnDelayMs, returnTimeMs, whyNeverReturned } from '../../placement/returning.ts';
import { isWanted, waitsForAutoscaler } from '../../scheduler/standing.ts';

function noteOnReturning(live: Pod, eligibility: Eligibility, home: HomeCache): string | undefined {
  const delayMs = returnDelayMs(eligibility.policy);
  if (delayMs === undefined) return undefined;
  const refusal = whyNeverReturned(live, eligibility, home.inventory);
  if (refusal) return `the policy's returnAfter does not apply: ${refusal}`;
  const dueMs = returnTimeMs(live, delayMs);
  const from = dueMs ? `from ${timestamp(dueMs)}` : 'after it has run for that long';
  return `under the policy's returnAfter it is moved home ${from}, once a node there has room and its workload is Ready and not rolling out`;
}

/** What the policy's `spillAfter` and `returnAfter` mean for the pod. */
export function notesOnTiming(home: HomeCache, eligibility: Eligibility, live: Pod | undefined, isGang: boolean) {
  const isOffloaded = live && isWanted(live) && home.remoteOf(live.spec.nodeName) !== undefined;
  const isDelayed = !isGang && !eligibility.remoteRefusal && waitsForAutoscaler(eligibility, home);
  return [
    isDelayed &&
      `it goes to a remote only after it has been unschedulable for the policy's spillAfter (${eligibility.policy?.spec.spillAfter})`,
    isOffloaded && noteOnReturning(live, eligibility, home),
  ].flatMap((note) => (note ? [note] : []));
}
