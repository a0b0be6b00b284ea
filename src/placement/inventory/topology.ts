import type { PodAffinityTerm } from '../../api/objects.ts';
import { labelOf, matchesSelector } from '../../matching/selectors.ts';
import type { Group, Inventory } from './inventory.ts';
import type { Footprint } from './pod-info.ts';
import type { Refusal } from '../filters/refusal.ts';

/** Judges a node by its domain alone: its value of one topology label. It holds until the inventory changes. */
export interface DomainRule {
  key: string;
  check: (domain: string | undefined) => Refusal | undefined;
}

/** Whether a term of a pod in the given namespace selects the other pod. */
export function selects(
  term: PodAffinityTerm,
  from: string,
  other: Pick<Footprint, 'namespace' | 'labels'>,
  inventory: Inventory,
): boolean {
  const { namespaces, namespaceSelector } = term;
  const inScope =
    namespaces?.length || namespaceSelector
      ? namespaces?.includes(other.namespace) ||
        matchesSelector(inventory.namespaceLabels.get(other.namespace), namespaceSelector)
      : other.namespace === from;
  return inScope && matchesSelector(other.labels, term.labelSelector);
}

/** The namespaces in which a term looks, or nothing if its selector may choose any. */
export function namespacesOf(
  { namespaces, namespaceSelector }: PodAffinityTerm,
  from: string,
): Iterable<string> | undefined {
  if (namespaceSelector) return undefined;
  return namespaces?.length ? new Set(namespaces) : [from];
}

export function groupsSelected(term: PodAffinityTerm, from: string, inventory: Inventory): Group[] {
  const selected: Group[] = [];
  for (const namespace of namespacesOf(term, from) ?? inventory.groups.keys()) {
    for (const group of inventory.groupsThatMayMatch(namespace, term.labelSelector))
      if (selects(term, from, group, inventory)) selected.push(group);
  }
  return selected;
}

/** How many of the groups' pods run in each domain: each value of the topology label. */
export function countByDomain(groups: Group[], topologyKey: string, inventory: Inventory): Map<string, number> {
  const counts = new Map<string, number>();
  for (const group of groups) {
    for (const { nodeName } of group.members) {
      const domain = labelOf(inventory.nodes.get(nodeName)?.labels, topologyKey);
      if (domain !== undefined) counts.set(domain, (counts.get(domain) ?? 0) + 1);
    }
  }
  return counts;
}
