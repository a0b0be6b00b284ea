import { isMap } from '../../../src/api/equality.ts';

/** The lists that a strategic patch merges, each with the field that identifies an entry. Others are replaced. */
const MERGE_KEYS = {
  conditions: 'type',
  containers: 'name',
  ephemeralContainers: 'name',
  initContainers: 'name',
  ownerReferences: 'uid',
  schedulingGates: 'name',
  volumes: 'name',
};

/** Go leaves out an empty list or map when it writes an object, but not an empty struct. */
const isLeftOut = (field, value) =>
  Array.isArray(value)
    ? value.length === 0
    : ['labels', 'annotations'].includes(field) && isMap(value) && Object.keys(value).length === 0;

function mergedList(present, changes, key) {
  let list = present ?? [];
  for (const { $patch, ...change } of changes) {
    const isSame = (entry) => entry[key] === change[key];
    if ($patch === 'delete') list = list.filter((entry) => !isSame(entry));
    else if (list.some(isSame)) list = list.map((entry) => (isSame(entry) ? patched(entry, change, true) : entry));
    else list = [...list, change];
  }
  return list;
}

/** Applies a JSON merge patch or a strategic one. The result shares its unchanged parts with the target. */
export function patched(target, patch, isStrategic = false) {
  if (!isMap(patch)) return patch;
  const result = isMap(target) ? { ...target } : {};
  for (const field in patch) {
    const change = patch[field];
    const key = isStrategic && Array.isArray(change) && MERGE_KEYS[field];
    const value = key ? mergedList(result[field], change, key) : patched(result[field], change, isStrategic);
    if (value === null || isLeftOut(field, value)) delete result[field];
    else result[field] = value;
  }
  return result;
}
