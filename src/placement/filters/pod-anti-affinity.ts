import type { Inventory } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { selects, tallySelected, type DomainRule } from '../inventory/topology.ts';
import type { Refusal } from './refusal.ts';

/** Each rule is asked about every node, so more than these are merged into one for each topology key. */
const MOST_SEPARATE_RULES = 4;

interface Closure {
  topologyKey: string;
  refusal: Refusal;
  domains: ReadonlyMap<string, number>;
}

function merged(closures: Closure[]): DomainRule[] {
  const byKey = new Map<string, Map<string | undefined, Refusal>>();
  for (const { topologyKey, refusal, domains } of closures.toReversed()) {
    const closed = byKey.get(topologyKey) ?? new Map<string | undefined, Refusal>();
    for (const domain of domains.keys()) closed.set(domain, refusal);
    byKey.set(topologyKey, closed);
  }
  return [...byKey].map(([key, closed]) => ({ key, check: (domain) => closed.get(domain) }));
}

/** Both ways: the pod's terms against those that run, and theirs against the pod. */
export function preparePodAntiAffinity(pod: PodInfo, inventory: Inventory): DomainRule[] {
  const closures = pod.antiAffinity.map((term): Closure => ({
    topologyKey: term.topologyKey,
    refusal: { rule: 'podAntiAffinity', term },
    domains: tallySelected([term], term.topologyKey, pod.namespace, inventory),
  }));
  for (const { key, term, namespace, holders } of inventory.antiAffinity.thatMayExclude(pod.namespace, pod.labels)) {
    if (!selects(term, namespace, pod, inventory)) continue;
    const domains = inventory.tallies.get(`holding ${key}`, {
      topologyKey: term.topologyKey,
      groups: () => holders,
      covers: (group) => inventory.antiAffinity.holds(group, key),
    });
    // No limit bounds another pod's terms. Those that close a domain have no more keys than its node has labels.
    if (domains.size === 0) continue;
    const refusal: Refusal = namespace === pod.namespace ? { rule: 'repelled', term } : { rule: 'repelled' };
    closures.push({ topologyKey: term.topologyKey, refusal, domains });
  }
  if (closures.length > MOST_SEPARATE_RULES) return merged(closures);
  return closures.map(({ topologyKey, refusal, domains }) => ({
    key: topologyKey,
    check: (domain) => (domain !== undefined && domains.has(domain) ? refusal : undefined),
  }));
}
