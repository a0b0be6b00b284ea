import { fail, type Meter, quoted } from './meter.ts';
import { compare, equals, is, isNumber, optionalOf, overload, typeOf, type Value } from './values.ts';

export const checkedInt = (value: bigint): bigint =>
  BigInt.asIntN(64, value) === value ? value : fail('an integer overflows 64 bits');

const divisor = (value: bigint): bigint => (value === 0n ? fail('it divides by zero') : value);

export function contains(list: Value[], item: Value, meter: Meter): boolean {
  if (typeof item !== 'string') return list.some((each) => equals(item, each, meter));
  meter.spend((list.length * (16 + item.length)) / 128);
  return list.includes(item);
}

/** Values of different types are unequal, but Kubernetes makes it an error if a quantity or a version is on the left. */
function isEqual(a: Value, b: Value, meter: Meter): boolean {
  const type = typeOf(a);
  if ((type === 'quantity' || type === 'semver') && b !== null && typeOf(b) !== type)
    fail(`it compares a ${type} with a value of type ${typeOf(b)}, which needs ${type}() around it`);
  return equals(a, b, meter);
}

/** The entry of a map or the item of a list, if there is one. */
export function lookUp(container: Value, key: Value): Value | undefined {
  if (is(container, 'map')) return container.get(key);
  if (is(container, 'list') && isNumber(key)) return container[Number(key)];
  if (is(container, 'optional')) return container.value === undefined ? undefined : lookUp(container.value, key);
  return fail(`it looks for ${describe(key)} in a value of type ${typeOf(container)}`);
}

const describe = (key: Value): string =>
  typeof key === 'string' ? quoted(key) : typeof key === 'object' ? `a ${typeOf(key)}` : String(key);

function select(container: Value, key: Value): Value {
  const found = lookUp(container, key);
  if (is(container, 'optional')) return optionalOf(found);
  if (found !== undefined) return found;
  if (is(container, 'list')) fail(`the index ${describe(key)} is outside its list`);
  return fail(`there is no key ${describe(key)}, so test for it with has() first`);
}

export const OPERATORS = [
  overload('[]', ['any', 'any'], select),
  overload('[?]', ['any', 'any'], (container, key) => optionalOf(lookUp(container, key))),
  overload('==', ['any', 'any'], isEqual),
  overload('!=', ['any', 'any'], (a, b, meter) => !equals(a, b, meter)),
  overload('<', ['any', 'any'], (a, b) => compare(a, b) < 0),
  overload('<=', ['any', 'any'], (a, b) => compare(a, b) <= 0),
  overload('>', ['any', 'any'], (a, b) => compare(a, b) > 0),
  overload('>=', ['any', 'any'], (a, b) => compare(a, b) >= 0),
  overload('in', ['any', 'list'], (item, list, meter) => contains(list, item, meter)),
  overload('in', ['any', 'map'], (key, map) => map.has(key)),
  overload('!', ['bool'], (a) => !a),
  overload('-', ['int'], (a) => checkedInt(-a)),
  overload('-', ['double'], (a) => -a),
  overload('+', ['int', 'int'], (a, b) => checkedInt(a + b)),
  overload('-', ['int', 'int'], (a, b) => checkedInt(a - b)),
  overload('*', ['int', 'int'], (a, b) => checkedInt(a * b)),
  overload('/', ['int', 'int'], (a, b) => checkedInt(a / divisor(b))),
  overload('%', ['int', 'int'], (a, b) => a % divisor(b)),
  overload('+', ['double', 'double'], (a, b) => a + b),
  overload('-', ['double', 'double'], (a, b) => a - b),
  overload('*', ['double', 'double'], (a, b) => a * b),
  overload('/', ['double', 'double'], (a, b) => a / b),
  overload('+', ['string', 'string'], (a, b) => a + b),
  overload('+', ['list', 'list'], (a, b) => a.concat(b)),
];
