import { isHealthy, uidOf, type DisruptionBudget, type Pod } from '../../api/objects.ts';
import { healthyAtHome } from '../../cache/healthy-pods.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Census } from '../../translation/disruption-budgets.ts';

/**
 * Counts from the pods themselves. The budget's `currentHealthy` lags behind them, so subtracting this remote's pods
 * from it would count a pod that has just been evicted here as healthy elsewhere.
 */
export function censusOf(home: HomeCache, remote: Remote, budget: DisruptionBudget, offloaded: Pod[]): Census {
  const census = { healthyOutside: healthyAtHome(home, budget), overcounted: 0 };
  for (const pod of offloaded) {
    // A pod is in `disruptedPods` from the moment its eviction is allowed, which is before it is deleted.
    const counts = isHealthy(pod) && !Object.hasOwn(budget.status?.disruptedPods ?? {}, pod.metadata.name);
    if (home.remoteOf(pod.spec.nodeName) !== remote.name) census.healthyOutside += Number(counts);
    else if (!counts && remote.cache.copies.of(uidOf(pod)).some((copy) => isHealthy(copy.pod))) census.overcounted++;
  }
  return census;
}
