import { meets } from '../../../src/matching/selectors.ts';

const termsOf = (text) => text?.match(/(?:\([^)]*\)|[^,])+/g)?.map((term) => term.trim()) ?? [];

function requirementOf(term) {
  const [, key, sign, values] = /^([^\s=!]+)\s*(==?|!=|\sin\s|\snotin\s)\s*\(?([^)]*)\)?$/.exec(term) ?? [];
  if (!key)
    return term.startsWith('!') ? { key: term.slice(1), operator: 'DoesNotExist' } : { key: term, operator: 'Exists' };
  const operator = ['!=', 'notin'].includes(sign.trim()) ? 'NotIn' : 'In';
  return { key, operator, values: values.split(',').map((value) => value.trim()) };
}

function fieldTest(term) {
  const [, path, sign, value] = /^([^=!]+)(==?|!=)(.*)$/.exec(term);
  const fields = path.split('.');
  return (object) =>
    (String(fields.reduce((part, field) => part?.[field], object) ?? '') === value) === (sign !== '!=');
}

/** Returns a test of whether an object is among those that a list or a watch asks for. */
export function selecting(namespace, { labelSelector, fieldSelector }) {
  const requirements = termsOf(labelSelector).map(requirementOf);
  const tests = [
    ...(namespace === undefined ? [] : [(object) => object.metadata.namespace === namespace]),
    ...requirements.map((requirement) => (object) => meets(object.metadata.labels, requirement)),
    ...termsOf(fieldSelector).map(fieldTest),
  ];
  return tests.length === 0 ? () => true : (object) => tests.every((test) => test(object));
}
