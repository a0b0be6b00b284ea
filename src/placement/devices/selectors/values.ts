import { fail, type Meter } from './meter.ts';

export interface Quantity {
  type: 'quantity';
  nanos: bigint;
  /** Whether Kubernetes holds the amount as an integer, which depends on how it was written. */
  isInteger: boolean;
}

export interface Semver {
  type: 'semver';
  release: [major: bigint, minor: bigint, patch: bigint];
  prerelease: (bigint | string)[];
}

export interface Optional {
  type: 'optional';
  value: Value | undefined;
}

export interface Mapping {
  type: 'map';
  get(key: Value): Value | undefined;
  has(key: Value): boolean;
  keys(): Value[];
}

interface Type {
  type: 'type';
  name: string;
}

/** How a value of each CEL type is held. */
interface Types {
  null_type: null;
  bool: boolean;
  int: bigint;
  double: number;
  string: string;
  list: Value[];
  map: Mapping;
  optional: Optional;
  quantity: Quantity;
  semver: Semver;
  type: Type;
}

export type Value = null | boolean | bigint | number | string | Value[] | Mapping | Optional | Quantity | Semver | Type;

export const optionalOf = (value: Value | undefined): Optional => ({ type: 'optional', value });

export function typeOf(value: Value): keyof Types {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'number') return 'double';
  if (value === null) return 'null_type';
  return Array.isArray(value) ? 'list' : value.type;
}

export const is = <Name extends keyof Types>(value: Value, name: Name): value is Types[Name] => typeOf(value) === name;

export const expecting = <Name extends keyof Types>(name: Name, value: Value): Types[Name] =>
  is(value, name) ? value : fail(`it has a value of type ${typeOf(value)} where it needs one of type ${name}`);

/** The steps that it takes to copy or to scan the value, without what is nested in it. */
export function stepsToScan(value: Value): number {
  if (typeof value === 'string') return value.length >> 4;
  if (Array.isArray(value)) return value.length >> 2;
  return is(value, 'semver') ? value.prerelease.length : 0;
}

export const isNumber = (value: Value): value is bigint | number =>
  typeof value === 'bigint' || typeof value === 'number';

export const order = <T extends bigint | number | string | boolean>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);

/** The precedence of semver.org, in which build metadata plays no part. */
export function compareVersions(a: Semver, b: Semver): number {
  for (const [index, part] of a.release.entries()) if (part !== b.release[index]) return order(part, b.release[index]!);
  if (!a.prerelease.length || !b.prerelease.length) return order(b.prerelease.length, a.prerelease.length);
  for (const [index, part] of a.prerelease.entries()) {
    const other = b.prerelease[index];
    if (other === undefined) return 1;
    if (typeof part !== typeof other) return typeof part === 'bigint' ? -1 : 1;
    if (part !== other) return order(part, other);
  }
  return order(a.prerelease.length, b.prerelease.length);
}

export function compare(a: Value, b: Value): number {
  if (isNumber(a) && isNumber(b)) return Number.isNaN(a) || Number.isNaN(b) ? fail('NaN has no order') : order(a, b);
  if ((typeof a === 'string' || typeof a === 'boolean') && typeof a === typeof b) return order(a, b as typeof a);
  return fail(`values of the types ${typeOf(a)} and ${typeOf(b)} cannot be put in order`);
}

export function equals(a: Value | undefined, b: Value | undefined, meter: Meter): boolean {
  if (a === undefined || b === undefined) return a === b;
  meter.spend(1 + stepsToScan(a));
  if (isNumber(a) && isNumber(b)) return !Number.isNaN(a) && !Number.isNaN(b) && order(a, b) === 0;
  if (typeof a !== 'object' || a === null) return a === b;
  if (Array.isArray(a))
    return is(b, 'list') && a.length === b.length && a.every((item, index) => equals(item, b[index], meter));
  switch (a.type) {
    case 'quantity':
      return is(b, 'quantity') && a.nanos === b.nanos;
    case 'semver':
      return is(b, 'semver') && compareVersions(a, b) === 0;
    case 'optional':
      return is(b, 'optional') && equals(a.value, b.value, meter);
    case 'type':
      return is(b, 'type') && a.name === b.name;
    case 'map': {
      if (!is(b, 'map')) return false;
      const keys = a.keys();
      return keys.length === b.keys().length && keys.every((key) => equals(a.get(key), b.get(key), meter));
    }
  }
}

type Parameter = keyof Types | 'any';
type Arguments<List extends Parameter[]> = { [I in keyof List]: List[I] extends keyof Types ? Types[List[I]] : Value };

export interface Overload {
  /** A method's name starts with a dot, and its receiver is its first parameter. */
  name: string;
  parameters: Parameter[];
  run: (...args: (Value | Meter)[]) => Value;
}

/** The caller pays to scan each argument once. A function that does more than that pays for it through the meter. */
export const overload = <const List extends Parameter[]>(
  name: string,
  parameters: List,
  run: (...args: [...Arguments<List>, Meter]) => Value,
): Overload => ({ name, parameters, run: run as unknown as Overload['run'] });
