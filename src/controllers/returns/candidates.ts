import { controllerKeyOf, isReplaceable, namespaceOf, timeMs, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { returnDelayMs, returnTimeMs, whyNeverReturned } from '../../placement/returning.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { isDamaged } from '../../translation/originals.ts';
import { isCutOff } from './workload.ts';

/** The pods that have run on a usable remote for their policy's `returnAfter`, by the key of their ReplicaSet. */
export function duePods(home: HomeCache, remotes: Remotes, nowMs: number): Map<string, Pod[]> {
  const due = new Map<string, Pod[]>();
  if (![...home.policies.values()].some((policy) => returnDelayMs(policy) !== undefined)) return due;
  for (const pod of home.podsByUid.values()) {
    const remote = isReplaceable(pod) && isWanted(pod) && remotes.get(home.remoteOf(pod.spec.nodeName) ?? '');
    if (!remote || remote.connection.unavailable) continue;
    const delayMs = returnDelayMs(home.policyOf(namespaceOf(pod)));
    if (delayMs === undefined || !(returnTimeMs(pod, delayMs) <= nowMs)) continue;
    const key = controllerKeyOf(pod) ?? '';
    if (!due.has(key)) due.set(key, []);
    due.get(key)?.push(pod);
  }
  return due;
}

/** The pod of one workload to move next: one that no Service can reach, or else the oldest on the dearest remote. */
export function firstToReturn(home: HomeCache, pods: Pod[]): Pod | undefined {
  const costOf = ({ spec }: Pod) => home.clusters.get(home.remoteOf(spec.nodeName) ?? '')?.spec.cost ?? 0;
  return pods
    .toSorted(
      (first, second) =>
        Number(isCutOff(second)) - Number(isCutOff(first)) ||
        costOf(second) - costOf(first) ||
        timeMs(first.status?.startTime) - timeMs(second.status?.startTime),
    )
    .find(
      (pod) => !isDamaged(pod) && !whyNeverReturned(pod, home.eligibilityOf(pod, { isUnbound: true }), home.inventory),
    );
}
