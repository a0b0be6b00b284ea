// While Spillway is down its nodes look dead, and home would evict their pods. So every offloaded pod gets
// tolerations without a time limit. Adding one is not enough: the limit must come off the one that the pod has.
import { z } from 'zod';
import { unlessEmpty } from '../api/equality.ts';
import { groupedBy } from '../api/grouping.ts';
import { boundedKey } from '../api/memo.ts';
import { LIMITED_TOLERATIONS_ANNOTATION } from '../api/names.ts';
import { annotationBytes, MAX_ANNOTATION_BYTES, type Labels, type Pod, type Toleration } from '../api/objects.ts';
import * as schema from '../api/pod-schema.ts';
import { isTolerated, tolerates } from '../matching/tolerations.ts';

const EVICTING = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'].map((key) => ({
  key,
  effect: 'NoExecute',
}));

const withoutLimit = (toleration: Toleration): Toleration => ({ ...toleration, tolerationSeconds: undefined });

const keyApartFromLimit = ({ key, operator, value, effect }: Toleration): string =>
  boundedKey(JSON.stringify([key, operator, value, effect]));

/** The tolerations that differ from each of the others in more than their time limit. */
export function tolerationsBeyond(tolerations: Toleration[], others: Toleration[]): Toleration[] {
  const known = new Set(others.map(keyApartFromLimit));
  return tolerations.filter((each) => !known.has(keyApartFromLimit(each)));
}

/** The tolerations whose time limit would get the pod evicted. */
export function limitedTolerationsOf(pod: Pod): Toleration[] | undefined {
  const isLimited = (each: Toleration) =>
    each.tolerationSeconds !== undefined && EVICTING.some((taint) => tolerates(each, taint));
  return unlessEmpty(pod.spec.tolerations?.filter(isLimited));
}

export function withoutLimits(tolerations: Toleration[] = [], limited: Toleration[] = []): Toleration[] {
  const chosen = new Set(limited);
  return tolerations.map((each) => (chosen.has(each) ? withoutLimit(each) : each));
}

/** Undoes `withoutLimits`, so that a copy is evicted from a dead node when its author said it should be. */
export function withLimits(
  tolerations: Toleration[] | undefined,
  limited: Toleration[] = [],
): Toleration[] | undefined {
  if (limited.length === 0) return tolerations;
  const unused = groupedBy(limited.toReversed(), keyApartFromLimit);
  return tolerations?.map((each) =>
    typeof each.tolerationSeconds === 'number' ? each : (unused.get(keyApartFromLimit(each))?.pop() ?? each),
  );
}

/** The tolerations that prevent the eviction, or nothing if the pod has them or needs none. */
export function unlimitedTolerations(pod: Pod): Toleration[] | undefined {
  const limited = limitedTolerationsOf(pod);
  const missing = EVICTING.filter((taint) => !isTolerated(taint, pod.spec.tolerations));
  if (missing.length === 0 && !limited) return undefined;
  return [
    ...withoutLimits(pod.spec.tolerations, limited),
    ...missing.map((taint) => ({ ...taint, operator: 'Exists' })),
  ];
}

export const savedLimitsSchema = z.array(schema.toleration.extend({ tolerationSeconds: z.number() }));

/** A tenant can write this annotation, and can do no more with it than set limits on the pod's own tolerations. */
function savedLimitsOf({ metadata }: Pod): Toleration[] | undefined {
  const text = metadata.annotations?.[LIMITED_TOLERATIONS_ANNOTATION];
  try {
    return text === undefined
      ? undefined
      : (schema.parsedWith(savedLimitsSchema, JSON.parse(text)) as Toleration[] | undefined);
  } catch {
    return undefined;
  }
}

/** The annotation that keeps the pod's limits for a copy that has yet to be made, unless the pod has no room for it. */
export function savingLimits(pod: Pod): Labels | undefined {
  const limited = limitedTolerationsOf(pod);
  if (!limited) return undefined;
  const earlier = tolerationsBeyond(savedLimitsOf(pod) ?? [], limited);
  const saving = { [LIMITED_TOLERATIONS_ANNOTATION]: JSON.stringify([...earlier, ...limited]) };
  return annotationBytes({ ...pod.metadata.annotations, ...saving }) > MAX_ANNOTATION_BYTES ? undefined : saving;
}

/** The pod with the limits that `savingLimits` kept. */
export function withSavedLimits(pod: Pod): Pod {
  const saved = savedLimitsOf(pod);
  return saved ? { ...pod, spec: { ...pod.spec, tolerations: withLimits(pod.spec.tolerations, saved) } } : pod;
}
