import { boundedKey } from '../../api/memo.ts';
import type { PodAffinityTerm } from '../../api/objects.ts';
import { matchesSelector } from '../../matching/selectors.ts';
import type { Refusal } from '../filters/refusal.ts';
import { termKeyOf } from './anti-affinity-index.ts';
import type { Group, Inventory } from './inventory.ts';
import type { Footprint } from './pod-info.ts';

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

/** Like `tallySelected`, for several topology labels. The pods are selected only once. */
export function prepareTallies(
  terms: PodAffinityTerm[],
  from: string,
  inventory: Inventory,
): (topologyKey: string) => ReadonlyMap<string, number> {
  const covers = (group: Group) => terms.every((term) => selects(term, from, group, inventory));
  const termsKey = boundedKey(terms.map((term) => termKeyOf(term, from)).join());
  let selected: Group[] | undefined;
  const groups = () => (selected ??= groupsSelected(terms[0] as PodAffinityTerm, from, inventory).filter(covers));
  return (topologyKey) => inventory.tallies.get(`${topologyKey} ${termsKey}`, { topologyKey, groups, covers });
}

/** How many pods that all of the terms select run in each domain: each value of the topology label. */
export const tallySelected = (
  terms: PodAffinityTerm[],
  topologyKey: string,
  from: string,
  inventory: Inventory,
): ReadonlyMap<string, number> => prepareTallies(terms, from, inventory)(topologyKey);
