import type { PodAffinityTerm } from '../../api/objects.ts';
import { labelOf } from '../../matching/selectors.ts';
import type { Group, Inventory } from '../inventory.ts';
import type { NodeFacts } from '../node-view.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';
import { countByDomain, groupsSelected, selects } from '../topology.ts';

/** Both ways: the pod's terms against those that run, and theirs against the pod. */
export function preparePodAntiAffinity(
  pod: PodView,
  inventory: Inventory,
): ((node: NodeFacts) => Refusal | undefined) | undefined {
  const repellers = inventory.repellers.thatMayRepel(pod.namespace, pod.labels);
  if (repellers.length === 0 && pod.antiAffinity.length === 0) return undefined;
  /** By topology key, and then by domain. */
  const closed = new Map<string, Map<string, Refusal>>();
  const close = (rule: 'podAntiAffinity' | 'repelled', term: PodAffinityTerm, groups: Group[]) => {
    const domains = closed.get(term.topologyKey) ?? new Map<string, Refusal>();
    const refusal = { rule, term };
    for (const domain of countByDomain(groups, term.topologyKey, inventory).keys()) {
      if (!domains.has(domain)) closed.set(term.topologyKey, domains.set(domain, refusal));
    }
  };

  for (const term of pod.antiAffinity) close('podAntiAffinity', term, groupsSelected(term, pod.namespace, inventory));
  for (const group of repellers) {
    for (const term of group.antiAffinity)
      if (selects(term, group.namespace, pod, inventory)) close('repelled', term, [group]);
  }
  if (closed.size === 0) return undefined;

  return (node) => {
    for (const [key, domains] of closed) {
      const domain = labelOf(node.labels, key);
      if (domain !== undefined && domains.has(domain)) return domains.get(domain);
    }
    return undefined;
  };
}
