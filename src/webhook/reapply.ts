import { jsonKeyOf, sameJson } from '../api/equality.ts';
import { GANG_GATE, isOwnKey, ORIGINALS_ANNOTATION, RESERVATION_GATE } from '../api/names.ts';
import { hasGate, type Pod, type PodSpec } from '../api/objects.ts';
import { tolerationsBeyond } from '../translation/eviction-tolerations.ts';
import { originalsOf, restore } from '../translation/originals.ts';
import { keptOffVirtualNodes } from './rewrite.ts';

/** For a pod that was kept off the virtual nodes, and has no saved originals to say so. */
function guardedAgain(pod: Pod, stored: Pod): Pod {
  const affinity = keptOffVirtualNodes(pod.spec.affinity);
  return sameJson(affinity, stored.spec.affinity) ? { ...pod, spec: { ...pod.spec, affinity } } : pod;
}

/**
 * Applying a Pod's manifest again writes its author's values over the rewritten ones, which the API server forbids.
 * Where a field is back at its original, this puts the stored value in. A real change is left for it to refuse.
 */
export function reapplied(pod: Pod, stored: Pod): Pod {
  const originals = originalsOf(stored);
  if (!originals) return guardedAgain(pod, stored);
  const original = restore(stored, originals).spec;
  const spec: PodSpec = { ...pod.spec };

  for (const field of ['nodeSelector', 'affinity', 'topologySpreadConstraints'] as const) {
    // The author may have written the whole field, or a patch may have merged theirs into ours.
    // A server-side apply replaces the whole selector, and so drops what a RuntimeClass added to it.
    const value = field === 'nodeSelector' ? { ...stored.spec.nodeSelector, ...spec.nodeSelector } : spec[field];
    const merged = restore({ ...stored, spec: { ...stored.spec, [field]: value } }, originals).spec[field];
    if (sameJson(merged, original[field])) Object.assign(spec, { [field]: stored.spec[field] });
  }
  if (!spec.nodeName || spec.nodeName === originals.nodeName) spec.nodeName = stored.spec.nodeName;
  if (spec.schedulerName === originals.schedulerName) spec.schedulerName = stored.spec.schedulerName;

  const kept = stored.spec.tolerations ?? [];
  const given = spec.tolerations ?? [];
  const ownAmong = (tolerations: typeof kept) => tolerations.filter(({ key }) => isOwnKey(key ?? '')).map(jsonKeyOf);
  const stillThere = new Set(ownAmong(given));
  if (ownAmong(kept).some((own) => !stillThere.has(own)))
    spec.tolerations = [...kept, ...tolerationsBeyond(given, kept)];

  for (const name of [RESERVATION_GATE, GANG_GATE]) {
    if (hasGate(stored, name) && !hasGate(pod, name))
      spec.schedulingGates = [...(spec.schedulingGates ?? []), { name }];
  }

  const annotations = {
    ...pod.metadata.annotations,
    [ORIGINALS_ANNOTATION]: stored.metadata.annotations?.[ORIGINALS_ANNOTATION] ?? '',
  };
  return { ...pod, metadata: { ...pod.metadata, annotations }, spec };
}
