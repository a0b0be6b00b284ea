import { excerpt } from '../../../api/text.ts';
import { CONVERSIONS } from './conversions.ts';
import { LIST_FUNCTIONS } from './lists.ts';
import type { Program } from './macros.ts';
import { fail } from './meter.ts';
import { OPERATORS } from './operators.ts';
import { PATTERN_FUNCTIONS } from './patterns.ts';
import { QUANTITY_FUNCTIONS } from './quantities.ts';
import { STRING_FUNCTIONS } from './strings.ts';
import { type Overload, stepsToScan, typeOf, type Value } from './values.ts';
import { VERSION_FUNCTIONS } from './versions.ts';

const CALL_STEPS = 3;

const OVERLOADS = new Map<string, Overload[]>();
for (const each of [
  OPERATORS,
  CONVERSIONS,
  STRING_FUNCTIONS,
  PATTERN_FUNCTIONS,
  LIST_FUNCTIONS,
  QUANTITY_FUNCTIONS,
  VERSION_FUNCTIONS,
].flat()) {
  const key = `${each.name}/${each.parameters.length}`;
  OVERLOADS.set(key, [...(OVERLOADS.get(key) ?? []), each]);
}

function accepts({ parameters }: Overload, values: Value[]): boolean {
  for (let index = 0; index < values.length; index++)
    if (parameters[index] !== 'any' && parameters[index] !== typeOf(values[index]!)) return false;
  return true;
}

/** Looks up a function, a method or an operator, and returns what makes a call of it from its arguments. */
export function callerOf(name: string, arity: number): (args: Program[]) => Program {
  const label = /\w/.test(name) && name !== 'in' ? `${excerpt(name.replace(/^\./, ''))}()` : `the operator ${name}`;
  const overloads = OVERLOADS.get(`${name}/${arity}`);
  if (!overloads) {
    const isKnown = [...OVERLOADS.keys()].some((key) => key.startsWith(`${name}/`));
    fail(`Spillway does not support the function ${label}${isKnown ? ' with this number of arguments' : ''}`);
  }
  return (args) => (frame) => {
    const values: Value[] = [];
    let steps = CALL_STEPS;
    for (const arg of args) {
      const value = arg(frame);
      values.push(value);
      steps += stepsToScan(value);
    }
    frame.meter.spend(steps);
    for (const each of overloads) if (accepts(each, values)) return each.run(...values, frame.meter);
    return fail(`${label} cannot be applied to ${values.map(typeOf).join(' and ')}`);
  };
}
