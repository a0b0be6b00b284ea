import { extended, unlessEmpty } from '../api/equality.ts';
import type { Affinity, NodeSelectorTerm } from '../api/objects.ts';

export const requiredTermsOf = (affinity: Affinity | undefined): NodeSelectorTerm[] | undefined =>
  affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;

export function withRequiredTerms(
  affinity: Affinity | undefined,
  terms: NodeSelectorTerm[] | undefined,
): Affinity | undefined {
  const required = terms && { nodeSelectorTerms: terms };
  const nodeAffinity = unlessEmpty(
    extended(affinity?.nodeAffinity, { requiredDuringSchedulingIgnoredDuringExecution: required }),
  );
  return unlessEmpty(extended(affinity, { nodeAffinity }));
}

export const termForNode = (name: string): NodeSelectorTerm => ({
  matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }],
});
