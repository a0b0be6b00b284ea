// A new pod carries hidden constraints if it was exported or backed up from a cluster in which 0.2.0 or earlier admitted
// it. But a tenant can also make them up, and pass off as Spillway's a term that an admin's webhook has injected.
import { sameJson, unlessEmpty } from '../api/equality.ts';
import { remoteNameOf, VIRTUAL_NODE } from '../api/names.ts';
import type { NodeSelectorTerm, Pod, Requirement } from '../api/objects.ts';
import { NODE_KINDS } from '../matching/node-affinity.ts';
import { bothTerms, isEmptyTerm, requirementsOf } from '../matching/selectors.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { annotationsWith, originalsOf, withoutOriginals, type Originals } from '../translation/originals.ts';

const isVirtualOnly = ({ matchExpressions }: NodeSelectorTerm): boolean =>
  !!matchExpressions?.some(({ key, operator }) => key === VIRTUAL_NODE && operator === 'Exists');

/** The part of a term for virtual nodes that the webhook wrote for such a pod. */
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
  const selector = bothTerms({ matchExpressions: requirementsOf(nodeSelector) }, NODE_KINDS.Physical);
  const saved = nodeSelectorTerms?.filter((term) => !isEmptyTerm(term)) ?? [{}];
  const physical = saved.map((term) => bothTerms(term, selector));
  const hasPhysical = physical.length > 0 && sameJson(wrote.slice(0, physical.length), physical);
  const virtual = hasPhysical ? wrote.slice(physical.length) : wrote;
  if (wrote.length === 0 || !virtual.every(isVirtualOnly)) return undefined;
  // Whatever another webhook has injected shows in the physical terms, where there are any.
  return hasPhysical ? wrote : virtual.map((term) => ownPartOf(term, eligibility));
}

/** The new pod, with only as much of its saved originals as can be believed. It is the same object if that is all. */
export function withCredibleOriginals(pod: Pod, eligibility: Eligibility): Pod {
  const originals = originalsOf(pod);
  if (!originals?.wrote) return pod;
  // Checking the claim multiplies the saved selector by the saved terms, which only the limits make affordable.
  const wrote = eligibility.unplaceable ? undefined : credibleTerms(originals, eligibility);
  if (!wrote) return withoutOriginals(pod);
  if (sameJson(wrote, originals.wrote)) return pod;
  const annotations = annotationsWith(pod, { ...originals, wrote });
  return { ...pod, metadata: { ...pod.metadata, annotations } };
}
