import { namespaceOf, type DisruptionBudget } from '../api/objects.ts';
import { matchesSelector } from '../matching/selectors.ts';
import type { HomeCache } from './home-cache.ts';

/** How many of the pods that the budget selects are healthy on home's own nodes. */
export function healthyAtHome(home: HomeCache, budget: DisruptionBudget): number {
  const namespace = namespaceOf(budget);
  const selector = budget.spec?.selector;
  const evicted = new Set(
    Object.keys(budget.status?.disruptedPods ?? {}).map(
      (name) => home.podRecords.get(`${namespace}/${name}`)?.occupant,
    ),
  );
  let count = 0;
  for (const { labels, members } of home.inventory.groupsThatMayMatch(namespace, selector)) {
    if (!matchesSelector(labels, selector)) continue;
    for (const occupant of members) if (home.occupants.isHealthy(occupant) && !evicted.has(occupant)) count++;
  }
  return count;
}
