import type { ASTNode } from '@marcbachmann/cel-js';
import { excerpt } from '../../../api/text.ts';
import { quoted } from './meter.ts';

type Relation = '==' | '<' | '<=' | '>' | '>=';

const MIRRORED: Record<Relation, Relation> = { '==': '==', '<': '>', '<=': '>=', '>': '<', '>=': '<=' };
const AMOUNTS = { '==': 'exactly ', '<': 'less than ', '<=': 'at most ', '>': 'more than ', '>=': '' };
const BOUNDS = { '<': 'below', '<=': 'of at most', '>': 'above', '>=': 'of at least' };

const isRelation = (operator: string): operator is Relation => Object.hasOwn(MIRRORED, operator);

/** The names in a path such as device.attributes['a'].b, or none if the node is something else. */
function pathOf(node: ASTNode): string[] {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '[]') return [];
  const [parent, key] = node.args;
  const name = typeof key === 'string' ? key : key.op === 'value' && key.args;
  const path = pathOf(parent);
  return path.length && typeof name === 'string' && /^[\w.-]+$/.test(name) ? [...path, excerpt(name)] : [];
}

function subjectOf(node: ASTNode): { name: string; isCapacity: boolean } | undefined {
  const [root, section, ...rest] = pathOf(node);
  if (root !== 'device') return undefined;
  if (section === 'driver' && !rest.length) return { name: 'driver', isCapacity: false };
  return rest.length === 2 ? { name: rest[1]!, isCapacity: section === 'capacity' } : undefined;
}

function literalOf(node: ASTNode): string | undefined {
  if (node.op === 'value' && typeof node.args === 'string') return quoted(node.args);
  if (node.op === 'value') return typeof node.args === 'object' ? undefined : String(node.args);
  if (node.op !== 'call' || !['quantity', 'semver'].includes(node.args[0])) return undefined;
  const [text] = node.args[1];
  return text?.op === 'value' && typeof text.args === 'string' ? quoted(text.args).slice(1, -1) : undefined;
}

function comparison(left: ASTNode, relation: Relation, right: ASTNode): string | undefined {
  const [subject, value] = [subjectOf(left), literalOf(right)];
  if (!subject) return subjectOf(right) && comparison(right, MIRRORED[relation], left);
  if (value === undefined) return undefined;
  if (subject.isCapacity) return `${AMOUNTS[relation]}${value} of ${subject.name}`;
  if (relation === '==') return `the ${subject.name} ${value}`;
  return `${/^[aeio]/i.test(subject.name) ? 'an' : 'a'} ${subject.name} ${BOUNDS[relation]} ${value}`;
}

/** Words that complete "none has …" for a simple test of one attribute or capacity. */
export function phraseOf(node: ASTNode): string | undefined {
  if (node.op === 'rcall') {
    const [name, receiver, [argument]] = node.args;
    const relation = name === 'isGreaterThan' ? '>' : name === 'isLessThan' ? '<' : undefined;
    return relation && argument && comparison(receiver, relation, argument);
  }
  if (!isRelation(node.op)) return undefined;
  const [left, right] = node.args as [ASTNode, ASTNode];
  if (left.op === 'rcall' && left.args[0] === 'compareTo' && right.op === 'value' && right.args === 0n)
    return comparison(left.args[1], node.op, left.args[2][0]!);
  return comparison(left, node.op, right);
}
