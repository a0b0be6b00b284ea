// The parts of CEL that bind a variable, or that evaluate an argument only when they need it.
import { Failure, type Meter } from './meter.ts';
import { expecting, is, optionalOf, type Value } from './values.ts';

export interface Frame {
  meter: Meter;
  /** The variables in scope, outermost first. The first is `device`. */
  variables: (Value | Failure)[];
}

export type Program = (frame: Frame) => Value;

export const asCondition =
  (program: Program) =>
  (frame: Frame): boolean =>
    expecting('bool', program(frame));

/** In `&&`, `||`, all() and exists(), one operand that decides the result outweighs failures in the others. */
export function decide<T>(decisive: boolean, operands: T[], test: (operand: T) => boolean, meter: Meter): boolean {
  let failure: Failure | undefined;
  for (const operand of operands) {
    meter.spend(1);
    const result = meter.attempt(test, operand);
    if (result === decisive) return decisive;
    if (result instanceof Failure) failure ??= result;
  }
  if (failure) throw failure;
  return !decisive;
}

/** Evaluates a macro's argument with its variable set to the item. */
type Body = (item: Value) => Value;
type Macro = (receiver: Value, bodies: Body[], meter: Meter) => Value;

const itemsOf = (range: Value): Value[] => (is(range, 'map') ? range.keys() : expecting('list', range));
const filter = (range: Value, test: Body): Value[] => itemsOf(range).filter((item) => expecting('bool', test(item)));

const quantifier =
  (decisive: boolean): Macro =>
  (range, [test], meter) =>
    decide(decisive, itemsOf(range), (item) => expecting('bool', test!(item)), meter);

function flatMap(optional: Value, transform: Body): Value {
  const { value } = expecting('optional', optional);
  return value === undefined ? optional : expecting('optional', transform(value));
}

/** The methods whose first argument names a variable, by their name and their number of arguments. */
export const MACROS = new Map<string, Macro>([
  ['all/2', quantifier(false)],
  ['exists/2', quantifier(true)],
  ['exists_one/2', (range, [test]) => filter(range, test!).length === 1],
  ['filter/2', (range, [test]) => filter(range, test!)],
  ['map/2', (range, [transform]) => itemsOf(range).map(transform!)],
  ['map/3', (range, [test, transform]) => filter(range, test!).map(transform!)],
  ['optMap/2', (optional, [transform]) => flatMap(optional, (value) => optionalOf(transform!(value)))],
  ['optFlatMap/2', (optional, [transform]) => flatMap(optional, transform!)],
]);
