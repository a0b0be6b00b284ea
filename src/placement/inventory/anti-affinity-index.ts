import type { Labels, PodAffinityTerm } from '../../api/objects.ts';
import type { Footprint } from './pod-info.ts';

const ANY = '*';

/** A pod that the term selects has one of these among its labels' values. */
function valuesOf({ labelSelector }: PodAffinityTerm): string[] {
  const [value] = Object.values(labelSelector?.matchLabels ?? {});
  if (value !== undefined) return [value];
  return labelSelector?.matchExpressions?.find(({ operator }) => operator === 'In')?.values ?? [ANY];
}

function placesOf({ namespace, antiAffinity }: Footprint): [namespace: string, value: string][] {
  return antiAffinity.flatMap((term) => {
    const reach = term.namespaceSelector || term.namespaces?.length ? ANY : namespace;
    return valuesOf(term).map((value): [string, string] => [reach, value]);
  });
}

/** The pods that have anti-affinity, filed so that the few which might repel a given pod are found at once. */
export class AntiAffinityIndex<Group extends Footprint> {
  /** By the namespace that they reach, and then by a label value that they look for. */
  readonly #filed = new Map<string, Map<string, Set<Group>>>();

  add(group: Group): void {
    for (const [namespace, value] of placesOf(group)) {
      const byValue = this.#filed.get(namespace) ?? new Map<string, Set<Group>>();
      this.#filed.set(namespace, byValue.set(value, (byValue.get(value) ?? new Set<Group>()).add(group)));
    }
  }

  delete(group: Group): void {
    for (const [namespace, value] of placesOf(group)) {
      const byValue = this.#filed.get(namespace);
      byValue?.get(value)?.delete(group);
      if (byValue?.get(value)?.size === 0) byValue.delete(value);
      if (byValue?.size === 0) this.#filed.delete(namespace);
    }
  }

  /** Every group whose anti-affinity selects such a pod. The list may also hold other groups, and duplicates. */
  thatMayExclude(namespace: string, labels: Labels): Group[] {
    const found: Group[] = [];
    const add = (group: Group) => found.push(group);
    for (const byValue of [this.#filed.get(namespace), this.#filed.get(ANY)]) {
      if (!byValue) continue;
      byValue.get(ANY)?.forEach(add);
      for (const key in labels) byValue.get(labels[key] as string)?.forEach(add);
    }
    return found;
  }
}
