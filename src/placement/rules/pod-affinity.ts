import { labelOf } from '../../matching/selectors.ts';
import type { Inventory } from '../inventory.ts';
import type { NodeFacts } from '../node-view.ts';
import type { Footprint, PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';
import { countByDomain, groupsSelected, selects } from '../topology.ts';

export function preparePodAffinity(
  pod: PodView,
  inventory: Inventory,
): ((node: NodeFacts) => Refusal | undefined) | undefined {
  const terms = pod.pod.spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const [first] = terms;
  if (!first) return undefined;
  // kube-scheduler counts only the pods that match every term at once.
  const matchesAll = (other: Footprint) => terms.every((term) => selects(term, pod.namespace, other, inventory));
  const partners = groupsSelected(first, pod.namespace, inventory).filter(matchesAll);
  const wanted = terms.map((term) => ({ term, domains: countByDomain(partners, term.topologyKey, inventory) }));
  // The first of a set of pods that seek each other has nobody to be near, and may go anywhere.
  const isFirst = wanted.every(({ domains }) => domains.size === 0) && matchesAll(pod);

  return (node) => {
    for (const { term, domains } of wanted) {
      const domain = labelOf(node.labels, term.topologyKey);
      if (domain === undefined) return { rule: 'topologyKey', key: term.topologyKey };
      if (!isFirst && !domains.has(domain)) return { rule: 'podAffinity', term };
    }
    return undefined;
  };
}
