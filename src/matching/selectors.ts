import type { Labels, LabelSelector, NodeSelectorTerm, Requirement } from '../api/objects.ts';

/** `constructor` is a valid label key, so a plain lookup will not do. */
export function labelOf(labels: Labels | undefined, key: string): string | undefined {
  const value = labels?.[key];
  return typeof value === 'string' ? value : undefined;
}

function int64(text: string | undefined): bigint | undefined {
  if (text === undefined || !/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

function holdsFor(value: string | undefined, { operator, values }: Requirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && !!values?.includes(value);
    case 'NotIn':
      return value === undefined || !values?.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
    case 'Lt': {
      const [actual, bound] = [int64(value), int64(values?.[0])];
      if (actual === undefined || bound === undefined) return false;
      return operator === 'Gt' ? actual > bound : actual < bound;
    }
    default:
      return false;
  }
}

export const meets = (labels: Labels | undefined, requirement: Requirement): boolean =>
  holdsFor(labelOf(labels, requirement.key), requirement);

export interface Labelled {
  name: string;
  labels: Labels;
}

export const isEmptyTerm = (term: NodeSelectorTerm): boolean =>
  !term.matchExpressions?.length && !term.matchFields?.length;

export function firstUnmet(node: Labelled, term: NodeSelectorTerm): Requirement | undefined {
  return (
    term.matchExpressions?.find((requirement) => !meets(node.labels, requirement)) ??
    term.matchFields?.find((requirement) => !holdsFor(node.name, requirement))
  );
}

/** As in Kubernetes, a term with no requirement matches no node. */
export const matchesTerm = (node: Labelled, term: NodeSelectorTerm): boolean =>
  !isEmptyTerm(term) && !firstUnmet(node, term);

/** As in Kubernetes, an empty selector matches everything, and an absent one nothing. */
export function matchesSelector(labels: Labels | undefined, selector: LabelSelector | undefined): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) if (labelOf(labels, key) !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(labels, requirement)) ?? true;
}

export const isEmptySelector = (selector: LabelSelector): boolean =>
  !selector.matchExpressions?.length && Object.keys(selector.matchLabels ?? {}).length === 0;

export function requirementsOf(labels: Labels | undefined): Requirement[] {
  return Object.entries(labels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

/** The term that holds where both do. */
export function bothTerms(first: NodeSelectorTerm, second: NodeSelectorTerm): NodeSelectorTerm {
  const matchExpressions = [...(first.matchExpressions ?? []), ...(second.matchExpressions ?? [])];
  const matchFields = [...(first.matchFields ?? []), ...(second.matchFields ?? [])];
  return { ...(matchExpressions.length > 0 && { matchExpressions }), ...(matchFields.length > 0 && { matchFields }) };
}

/** In the syntax of `kubectl -l`. */
export function describeRequirement({ key, operator, values = [] }: Requirement): string {
  if (operator === 'Exists') return key;
  if (operator === 'DoesNotExist') return `!${key}`;
  if (operator === 'Gt' || operator === 'Lt') return `${key}${operator === 'Gt' ? '>' : '<'}${values[0]}`;
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
}

export function describeSelector(selector: LabelSelector | undefined): string {
  if (!selector) return 'nothing';
  const requirements = [...requirementsOf(selector.matchLabels), ...(selector.matchExpressions ?? [])];
  return requirements.map(describeRequirement).join(',') || 'any labels';
}
