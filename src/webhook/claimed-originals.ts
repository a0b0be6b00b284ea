// A new pod carries saved originals if the webhook is invoked a second time, or if the pod was exported from a cluster.
// But a tenant can also make them up, and pass off as Spillway's a term that an admin's webhook has injected.
import { pickKeys, sameJson, unlessEmpty } from '../api/equality.ts';
import { ORIGINALS_ANNOTATION, remoteNameOf, VIRTUAL_NODE } from '../api/names.ts';
import type { NodeSelectorTerm, Pod, Requirement } from '../api/objects.ts';
import { withRequiredTerms } from '../matching/node-affinity.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { originalsOf, type Originals } from '../translation/originals.ts';
import { physicalTerms } from './rewrite.ts';

const isVirtualOnly = ({ matchExpressions }: NodeSelectorTerm): boolean =>
  !!matchExpressions?.some(({ key, operator }) => key === VIRTUAL_NODE && operator === 'Exists');

/** The part of a term for virtual nodes that the webhook would write for this pod. */
function ownPartOf(term: NodeSelectorTerm, { policy, homeRefusal }: Eligibility): NodeSelectorTerm {
  const selected = (homeRefusal && policy?.spec.clusterSelector?.nodeSelectorTerms) || [];
  const byPolicy = selected.flatMap((each) => [...(each.matchExpressions ?? []), ...(each.matchFields ?? [])]);
  const isOwn = (requirement: Requirement) =>
    requirement.key === VIRTUAL_NODE ||
    (requirement.key === 'metadata.name' && remoteNameOf(requirement.values?.[0]) !== undefined) ||
    byPolicy.some((each) => sameJson(each, requirement));
  return {
    matchExpressions: term.matchExpressions?.filter(isOwn),
    matchFields: unlessEmpty(term.matchFields?.filter(isOwn)),
  };
}

/** The terms that the webhook can have written, given what it is said to have saved. */
function credibleTerms(originals: Originals, eligibility: Eligibility): NodeSelectorTerm[] | undefined {
  const { nodeSelector, nodeSelectorTerms, wrote = [] } = originals;
  const physical = physicalTerms({ nodeSelector, affinity: withRequiredTerms(undefined, nodeSelectorTerms) });
  const hasPhysical = physical.length > 0 && sameJson(wrote.slice(0, physical.length), physical);
  const virtual = hasPhysical ? wrote.slice(physical.length) : wrote;
  if (wrote.length === 0 || !virtual.every(isVirtualOnly)) return undefined;
  // Whatever another webhook has injected shows in the physical terms, where there are any.
  return hasPhysical ? wrote : virtual.map((term) => ownPartOf(term, eligibility));
}

/** The annotation is the evidence that the webhook rewrote a pod, so a pod that it leaves alone must not carry one. */
export function withoutOriginals(pod: Pod): Pod {
  if (pod.metadata.annotations?.[ORIGINALS_ANNOTATION] === undefined) return pod;
  const annotations = pickKeys(pod.metadata.annotations, (key) => key !== ORIGINALS_ANNOTATION);
  return { ...pod, metadata: { ...pod.metadata, annotations } };
}

/** The new pod, with only as much of its saved originals as can be believed. It is the same object if that is all. */
export function withCredibleOriginals(pod: Pod, eligibility: Eligibility): Pod {
  const originals = originalsOf(pod);
  if (!originals) return pod;
  const wrote = credibleTerms(originals, eligibility);
  if (!wrote) return withoutOriginals(pod);
  if (sameJson(wrote, originals.wrote)) return pod;
  const annotations = { ...pod.metadata.annotations, [ORIGINALS_ANNOTATION]: JSON.stringify({ ...originals, wrote }) };
  return { ...pod, metadata: { ...pod.metadata, annotations } };
}
