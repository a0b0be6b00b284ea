import { boundedKey } from './memo.ts';

/** Whether two values would be the same JSON, apart from the order of keys. An undefined or null field is an absent one. */
export function sameJson(first: unknown, second: unknown): boolean {
  if ((first ?? undefined) === (second ?? undefined)) return true;
  if (typeof first !== 'object' || typeof second !== 'object' || !first || !second) return false;
  if (Array.isArray(first) || Array.isArray(second)) {
    if (!Array.isArray(first) || !Array.isArray(second) || first.length !== second.length) return false;
    return first.every((item, index) => sameJson(item, second[index]));
  }
  const [left, right] = [first as Record<string, unknown>, second as Record<string, unknown>];
  for (const key in left) if (!sameJson(left[key], right[key])) return false;
  for (const key in right) if (!Object.hasOwn(left, key) && !sameJson(undefined, right[key])) return false;
  return true;
}

/** A text that is equal for values of which `sameJson` holds, so that long lists can be compared through a Set. */
export function jsonKeyOf(value: unknown): string {
  const ordered = (_: string, item: unknown) =>
    isMap(item)
      ? Object.fromEntries(
          Object.keys(item)
            .sort()
            .map((key) => [key, item[key] ?? undefined]),
        )
      : item;
  return boundedKey(JSON.stringify(value ?? null, ordered));
}

/** Whether the value is a JSON object, and not a list or null. */
export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The merge patch that turns one map into the other, or nothing if they are the same. */
export function mapPatch(
  current: Record<string, string> | undefined,
  wanted: Record<string, string>,
): Record<string, string | null> | undefined {
  const removed = Object.keys(current ?? {}).filter((key) => !Object.hasOwn(wanted, key));
  const changed = Object.entries(wanted).filter(([key, value]) => current?.[key] !== value);
  const entries = [...removed.map((key) => [key, null] as const), ...changed];
  return entries.length > 0 ? Object.fromEntries<string | null>(entries) : undefined;
}

/** The list or map, or nothing if it is empty, as the API server stores it. */
export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.values(value).some((item) => item !== undefined) ? value : undefined;
}

export function pickKeys<V>(
  map: Record<string, V> | undefined,
  keep: (key: string, value: V) => boolean,
): Record<string, V> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key, value]) => keep(key, value)));
}

/** Usage, shares, holdings and free room change all the time, and bear on nothing else. */
export function sameApartFromUsage(
  first: { metadata: object; status?: object } | undefined,
  second: typeof first,
): boolean {
  const essence = (object: typeof first) =>
    object && {
      ...object,
      apiVersion: undefined,
      kind: undefined,
      metadata: { ...object.metadata, resourceVersion: undefined },
      status: {
        ...object.status,
        usage: undefined,
        shares: undefined,
        holdings: undefined,
        free: undefined,
        largestPods: undefined,
      },
    };
  return sameJson(essence(first), essence(second));
}

/**
 * The same as `{ ...base, ...changes }`, for the extender's hot path. When a spread gains a key, V8 gives each result a
 * hidden class of its own, and every function that then reads it misses its inline caches.
 */
export const extended = <Base extends object | undefined, Changes extends object>(base: Base, changes: Changes) =>
  Object.assign({}, base, changes) as Omit<NonNullable<Base>, keyof Changes> & Changes;
