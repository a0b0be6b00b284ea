import { PLURALS } from './filters/refusal.ts';
import { withRemedy } from './reasons.ts';
import type { RemoteRefusal } from './workload.ts';

const MOST_REMOTES_SHOWN = 8;
/** A number that stands alone, such as `0/3` or `1.5Gi`, and is no part of a name such as `gpu-1`. */
const FIGURE = /^\d[\d./]*[a-zA-Z]{0,2}\.?$/;

/** Why no remote takes the pod, and what would help. The remotes that it may use come first, since long texts are cut. */
export function describeRefusals(refusals: RemoteRefusal[]): string {
  if (refusals.length === 0) return 'no remote is registered: run "spillway remote add"';
  const isBarred = ({ reason }: RemoteRefusal) => Number(reason === 'policy');
  const shown = refusals.toSorted((first, second) => isBarred(first) - isBarred(second)).slice(0, MOST_REMOTES_SHOWN);
  const more = refusals.length > shown.length ? [`and ${refusals.length - shown.length} more cannot take it`] : [];
  // These texts are long, and mostly the same for every remote.
  const earlierLike = ({ reason, message }: RemoteRefusal, index: number) =>
    reason === 'needs' || reason === 'group'
      ? shown.slice(0, index).find((other) => other.message === message)
      : undefined;
  const clauses = shown.map((refusal, index) => {
    const earlier = earlierLike(refusal, index);
    return `${refusal.remote}: ${earlier ? `the same as for ${earlier.remote}` : withRemedy(refusal)}`;
  });
  return [...clauses, ...more].join('; ');
}

/** One cluster's refusal of a gang, as a clause that names the cluster. */
export function describeGangRefusal(
  cluster: string,
  { message, fitting }: { message: string; fitting?: number },
  size: number,
): string {
  return fitting === undefined
    ? `${cluster}: ${message}`
    : `${cluster} has room for ${fitting} of ${size} (${message})`;
}

/** It is equal for two such texts that differ only in their figures, and in the plurals and order that follow from those. */
export function gistOf(text = ''): string {
  const wordsOf = (clause: string) =>
    clause
      .split(/\.?(?:[\s,()]+|$)/)
      .filter((word) => word && !FIGURE.test(word))
      .map((word) => PLURALS.get(word) ?? word);
  return text
    .split('; ')
    .map((clause) => [...new Set(wordsOf(clause))].sort().join(' '))
    .join('; ');
}
