// While Spillway is down its nodes look dead, and home would evict their pods. So a pod that must not run twice gets
// tolerations without a time limit. Adding one is not enough: the limit must come off the one that the pod has.
import { sameJson, unlessEmpty } from '../api/equality.ts';
import { isReplaceable, type Pod, type Toleration } from '../api/objects.ts';
import { isTolerated, tolerates } from '../matching/tolerations.ts';

const EVICTING = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'].map((key) => ({
  key,
  effect: 'NoExecute',
}));

const withoutLimit = (toleration: Toleration): Toleration => ({ ...toleration, tolerationSeconds: undefined });

export const sameApartFromLimit = (first: Toleration, second: Toleration): boolean =>
  sameJson(withoutLimit(first), withoutLimit(second));

/** The tolerations whose time limit would get the pod evicted. */
export function limitedTolerationsOf(pod: Pod): Toleration[] | undefined {
  const isLimited = (each: Toleration) =>
    each.tolerationSeconds !== undefined && EVICTING.some((taint) => tolerates(each, taint));
  return isReplaceable(pod) ? undefined : unlessEmpty(pod.spec.tolerations?.filter(isLimited));
}

export const withoutLimits = (tolerations: Toleration[] = [], limited: Toleration[] = []): Toleration[] =>
  tolerations.map((each) => (limited.includes(each) ? withoutLimit(each) : each));

/** Undoes `withoutLimits`, so that a copy is evicted from a dead node when its author said it should be. */
export function withLimits(
  tolerations: Toleration[] | undefined,
  limited: Toleration[] = [],
): Toleration[] | undefined {
  return limited.reduce((all, saved) => {
    const index = all?.findIndex((each) => sameJson(each, withoutLimit(saved))) ?? -1;
    return index < 0 ? all : all?.with(index, saved);
  }, tolerations);
}

/** The tolerations that prevent the eviction, or nothing if the pod has them or needs none. */
export function unlimitedTolerations(pod: Pod): Toleration[] | undefined {
  if (isReplaceable(pod)) return undefined;
  const limited = limitedTolerationsOf(pod);
  const missing = EVICTING.filter((taint) => !isTolerated(taint, pod.spec.tolerations));
  if (missing.length === 0 && !limited) return undefined;
  return [
    ...withoutLimits(pod.spec.tolerations, limited),
    ...missing.map((taint) => ({ ...taint, operator: 'Exists' })),
  ];
}
