// The annotations by which a pod asks autoscalers and deschedulers not to move it. A return honours them too.
import { DURATION_PATTERN, parseDurationMs } from '../api/duration.ts';
import { SAFE_TO_EVICT_ANNOTATION } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';

const DO_NOT_DISRUPT_ANNOTATION = 'karpenter.sh/do-not-disrupt';

/** Whether each annotation's value opts out for good. A value that cannot be read does, since an eviction is final. */
const OPT_OUTS: Record<string, (value: string) => boolean> = {
  [SAFE_TO_EVICT_ANNOTATION]: (value) => value !== 'true',
  [DO_NOT_DISRUPT_ANNOTATION]: (value) => value !== 'false' && !DURATION_PATTERN.test(value),
  'karpenter.sh/do-not-evict': (value) => value !== 'false',
  // The descheduler ignores the value.
  'descheduler.alpha.kubernetes.io/prefer-no-eviction': () => true,
};

/** The annotation, with its value, that protects the pod for as long as it runs. */
export function lastingOptOutOf({ metadata }: Pod): string | undefined {
  for (const [key, optsOut] of Object.entries(OPT_OUTS)) {
    const value = metadata.annotations?.[key];
    if (value !== undefined && optsOut(value)) return `${key}: ${JSON.stringify(value)}`;
  }
  return undefined;
}

/** Karpenter's annotation may hold a duration, which protects the pod for that long after its start. */
export function protectedForMs({ metadata }: Pod): number {
  const value = metadata.annotations?.[DO_NOT_DISRUPT_ANNOTATION] ?? '';
  return DURATION_PATTERN.test(value) ? parseDurationMs(value) : 0;
}
