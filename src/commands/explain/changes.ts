import { isMap, sameJson } from '../../api/equality.ts';
import type { Pod } from '../../api/objects.ts';

export interface Change {
  field: string;
  change: 'dropped' | 'rewritten' | 'added';
  from?: unknown;
  to?: unknown;
}

const isList = (value: unknown): value is unknown[] => Array.isArray(value);
const nameOf = (item: unknown) => (isMap(item) && typeof item.name === 'string' ? item.name : undefined);

/** Items are paired by name where they have one, so that dropping the first does not read as a change to all. */
function listChanges(field: string, from: unknown[], to: unknown[]): Change[] {
  const missingIn = (others: unknown[]) => (item: unknown) => !others.some((other) => sameJson(item, other));
  const arrived = to.filter(missingIn(from));
  const at = (item: unknown) => (nameOf(item) === undefined ? field : `${field}[${nameOf(item)}]`);
  const changes = from.filter(missingIn(to)).flatMap((item): Change[] => {
    const index = nameOf(item) === undefined ? -1 : arrived.findIndex((other) => nameOf(other) === nameOf(item));
    if (index < 0) return [{ field: at(item), change: 'dropped', from: item }];
    return changesAt(at(item), item, arrived.splice(index, 1)[0]);
  });
  return [...changes, ...arrived.map((item): Change => ({ field: at(item), change: 'added', to: item }))];
}

function changesAt(field: string, from: unknown, to: unknown): Change[] {
  if (sameJson(from, to)) return [];
  const [fromList, toList, fromMap, toMap] = [from ?? [], to ?? [], from ?? {}, to ?? {}];
  if (isList(fromList) && isList(toList)) return listChanges(field, fromList, toList);
  if (isMap(fromMap) && isMap(toMap)) {
    return [...new Set([...Object.keys(fromMap), ...Object.keys(toMap)])]
      .sort()
      .flatMap((key) =>
        changesAt(/^\w+$/.test(key) ? `${field}.${key}` : `${field}[${key}]`, fromMap[key], toMap[key]),
      );
  }
  if (to === undefined) return [{ field, change: 'dropped', from }];
  return [from === undefined ? { field, change: 'added', to } : { field, change: 'rewritten', from, to }];
}

/** How the copy differs from the pod, apart from what an API server keeps for itself. */
export function changesBetween(pod: Pod, copy: Pod): Change[] {
  const written = ({ metadata: { name, namespace, labels, annotations, ownerReferences, finalizers } }: Pod) => ({
    name,
    namespace,
    labels,
    annotations,
    ownerReferences,
    finalizers,
  });
  return [...changesAt('metadata', written(pod), written(copy)), ...changesAt('spec', pod.spec, copy.spec)];
}
