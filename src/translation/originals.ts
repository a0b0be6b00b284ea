import { z } from 'zod';
import { extended, pickKeys, sameJson, unlessEmpty } from '../api/equality.ts';
import { MAX_GANG_SIZE, ORIGINALS_ANNOTATION } from '../api/names.ts';
import type {
  Affinity,
  Labels,
  NodeSelectorTerm,
  Pod,
  PodSpec,
  Requirement,
  SpreadConstraint,
  Toleration,
} from '../api/objects.ts';
import * as schema from '../api/pod-schema.ts';
import { requiredTermsOf, withRequiredTerms } from '../matching/node-affinity.ts';
import { bothTerms, isEmptyTerm } from '../matching/selectors.ts';
import { withLimits } from './eviction-tolerations.ts';

/** Pods of one namespace form a gang if they agree on `name` and `instance`. */
export interface Membership {
  name: string;
  /** It tells apart gangs of one name: the UID of the controller that the gang is named for, or a CronJob's run. */
  instance?: string;
  size: number;
}

/** What the webhook took out of a pod, as JSON in an annotation. Stored pods hold this, so fields may only be added. */
export interface Originals {
  nodeSelector?: Labels;
  nodeSelectorTerms?: NodeSelectorTerm[];
  podAffinity?: Affinity['podAffinity'];
  podAntiAffinity?: Affinity['podAntiAffinity'];
  topologySpreadConstraints?: SpreadConstraint[];
  /** The tolerations whose time limit was taken off. */
  limitedTolerations?: Toleration[];
  nodeName?: string;
  schedulerName?: string;
  /** The terms that the webhook wrote, to tell them from what others add afterwards. */
  wrote?: NodeSelectorTerm[];
  /** Orders pods of the same second, which `creationTimestamp` cannot. */
  admittedMs?: number;
  gang?: Membership;
  /** How many pods its Job runs at once. It is saved only for a gang's member, or a pod that sets `subdomain`. */
  parallelism?: number;
}

const podCount = z.int().min(0).max(MAX_GANG_SIZE);
const originalsSchema = z.object({
  nodeSelector: schema.labels,
  nodeSelectorTerms: schema.terms,
  podAffinity: schema.podAffinity,
  podAntiAffinity: schema.podAffinity,
  topologySpreadConstraints: schema.spreadConstraints,
  limitedTolerations: z.array(schema.toleration.extend({ tolerationSeconds: z.number() })).optional(),
  nodeName: z.string().optional(),
  schedulerName: z.string().optional(),
  wrote: schema.terms,
  admittedMs: z.number().optional(),
  gang: z.object({ name: z.string(), instance: z.string().optional(), size: podCount.min(1) }).optional(),
  parallelism: podCount.optional(),
});

/** The pod itself is at fault, and trying again will not help. */
export class UntranslatableError extends Error {}

export function originalsOf(pod: Pod): Originals | undefined {
  const text = pod.metadata.annotations?.[ORIGINALS_ANNOTATION];
  if (text === undefined) return undefined;
  let saved: unknown;
  try {
    // A reviver makes parsing several times slower, and the webhook writes no null.
    saved = JSON.parse(text, text.includes('null') ? (_, value: unknown) => value ?? undefined : undefined);
  } catch {
    saved = text;
  }
  // A tenant can write this annotation when creating a pod, so only what the schema names is used.
  const originals = schema.parsedWith(originalsSchema, saved);
  if (originals) return originals as Originals;
  const problem = schema.problemWith(originalsSchema, saved);
  throw new UntranslatableError(
    `the annotation ${ORIGINALS_ANNOTATION} is damaged (${problem}): create the pod again without it`,
  );
}

/** The pod's saved originals. Unlike `originalsOf`, it treats a damaged annotation as absent, and never throws. */
export function intactOriginalsOf(pod: Pod): Originals | undefined {
  try {
    return originalsOf(pod);
  } catch {
    return undefined;
  }
}

export const admissionTimeMs = (pod: Pod): number | undefined => intactOriginalsOf(pod)?.admittedMs;

/** Whether the webhook has admitted the pod as one that may or must leave home. */
export const wasRewritten = (pod: Pod): boolean => pod.metadata.annotations?.[ORIGINALS_ANNOTATION] !== undefined;

export const isDamaged = (pod: Pod): boolean => wasRewritten(pod) && !intactOriginalsOf(pod);

const without = <T>(items: T[] | undefined, others: T[] | undefined): T[] =>
  (items ?? []).filter((item) => !others?.some((other) => sameJson(item, other)));
const union = <T>(first: T[] | undefined, second: T[] | undefined) =>
  unlessEmpty([...(first ?? []), ...without(second, first)]);

/** What the term requires beyond the base, or nothing if it does not contain the base. */
function beyond(term: NodeSelectorTerm, base: NodeSelectorTerm): NodeSelectorTerm | undefined {
  const rest = (from: NodeSelectorTerm, taken: NodeSelectorTerm): Record<keyof NodeSelectorTerm, Requirement[]> => ({
    matchExpressions: without(from.matchExpressions, taken.matchExpressions),
    matchFields: without(from.matchFields, taken.matchFields),
  });
  return isEmptyTerm(rest(base, term)) ? rest(term, base) : undefined;
}

/** What has been ANDed into the written terms. One of them may have had it already, and so not show it. */
function addedTo(wrote: NodeSelectorTerm[], current: NodeSelectorTerm[]): NodeSelectorTerm | undefined {
  const inPlace = wrote.flatMap((base, index) => beyond(current[index] ?? {}, base) ?? []);
  const shown = inPlace.length === wrote.length ? inPlace.filter((extra) => !isEmptyTerm(extra)) : [];
  if (shown.length === 0) return current.map((term) => beyond(term, wrote[0] ?? {})).find(Boolean);
  return shown.reduce((all, extra) => ({
    matchExpressions: union(all.matchExpressions, extra.matchExpressions),
    matchFields: union(all.matchFields, extra.matchFields),
  }));
}

/** The saved terms, with what another webhook has since ANDed into ours or ORed beside them. */
function mergeTerms({ nodeSelectorTerms: saved, wrote = [] }: Originals, current: NodeSelectorTerm[] | undefined) {
  if (!current || sameJson(current, wrote)) return saved;
  const isOurs = (term: NodeSelectorTerm) => wrote.some((base) => beyond(term, base));
  const added = addedTo(wrote, current);
  if (!added) return current.every(isOurs) ? saved : current;
  const foreign = current.filter((term) => !isOurs(term));
  if (!saved) return unlessEmpty([...(isEmptyTerm(added) ? [] : [bothTerms({}, added)]), ...foreign]);
  return [...saved.map((term) => (isEmptyTerm(term) ? term : bothTerms(term, added))), ...foreign];
}

function mergePodAffinity(saved: Affinity['podAffinity'], current: Affinity['podAffinity']): Affinity['podAffinity'] {
  if (!saved || !current) return saved ?? current;
  const [required, preferred] = [
    'requiredDuringSchedulingIgnoredDuringExecution',
    'preferredDuringSchedulingIgnoredDuringExecution',
  ] as const;
  return {
    [required]: union(saved[required], current[required]),
    [preferred]: union(saved[preferred], current[preferred]),
  };
}

/**
 * The pod with its author's constraints back in place. `nodeName` is the one that the author wrote, if the webhook
 * saw the pod. The toleration, the gate and the scheduler's name that the webhook set stay.
 */
export function restore(pod: Pod, originals = originalsOf(pod)): Pod {
  if (!originals) return pod;
  const { affinity, nodeSelector, topologySpreadConstraints } = pod.spec;
  const podAffinities = {
    podAffinity: mergePodAffinity(originals.podAffinity, affinity?.podAffinity),
    podAntiAffinity: mergePodAffinity(originals.podAntiAffinity, affinity?.podAntiAffinity),
  };
  const spec: PodSpec = extended(pod.spec, {
    nodeName: originals.nodeName,
    nodeSelector: unlessEmpty({ ...originals.nodeSelector, ...nodeSelector }),
    affinity: withRequiredTerms(extended(affinity, podAffinities), mergeTerms(originals, requiredTermsOf(affinity))),
    topologySpreadConstraints: union(originals.topologySpreadConstraints, topologySpreadConstraints),
    tolerations: withLimits(pod.spec.tolerations, originals.limitedTolerations),
  });
  const annotations = unlessEmpty(pickKeys(pod.metadata.annotations, (key) => key !== ORIGINALS_ANNOTATION));
  return { ...pod, metadata: { ...pod.metadata, annotations }, spec };
}
