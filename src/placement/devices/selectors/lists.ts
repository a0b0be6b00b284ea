import { fail, type Meter } from './meter.ts';
import { checkedInt, contains } from './operators.ts';
import { compare, equals, expecting, optionalOf, overload, stepsToScan, type Value } from './values.ts';

function paidCompare(a: Value, b: Value, meter: Meter): number {
  meter.spend(1 + stepsToScan(a));
  return compare(a, b);
}

function extreme(list: Value[], sign: number, meter: Meter): Value {
  if (!list.length) fail('an empty list has no min() or max()');
  return list.reduce((best, item) => (sign * paidCompare(item, best, meter) > 0 ? item : best));
}

function sum(list: Value[], meter: Meter): Value {
  meter.spend(2 * list.length);
  if (typeof list[0] === 'number') return list.reduce<number>((total, item) => total + expecting('double', item), 0);
  return list.reduce<bigint>((total, item) => checkedInt(total + expecting('int', item)), 0n);
}

function containsAll(list: Value[], items: Value[], meter: Meter): boolean {
  meter.spend(items.length);
  return items.every((item) => contains(list, item, meter));
}

export const LIST_FUNCTIONS = [
  ...['size', '.size'].flatMap((name) => [
    overload(name, ['list'], (list) => BigInt(list.length)),
    overload(name, ['map'], (map) => BigInt(map.keys().length)),
  ]),
  overload('.indexOf', ['list', 'any'], (list, item, meter) =>
    BigInt(list.findIndex((each) => equals(each, item, meter))),
  ),
  overload('.lastIndexOf', ['list', 'any'], (list, item, meter) =>
    BigInt(list.findLastIndex((each) => equals(each, item, meter))),
  ),
  overload('.min', ['list'], (list, meter) => extreme(list, -1, meter)),
  overload('.max', ['list'], (list, meter) => extreme(list, 1, meter)),
  overload('.sum', ['list'], sum),
  overload('.isSorted', ['list'], (list, meter) =>
    list.every((item, index) => index === 0 || paidCompare(list[index - 1]!, item, meter) <= 0),
  ),
  overload('.first', ['list'], (list) => optionalOf(list[0])),
  overload('.last', ['list'], (list) => optionalOf(list.at(-1))),
  overload('sets.contains', ['list', 'list'], containsAll),
  overload('sets.equivalent', ['list', 'list'], (a, b, meter) => containsAll(a, b, meter) && containsAll(b, a, meter)),
  overload('sets.intersects', ['list', 'list'], (a, b, meter) => a.some((item) => contains(b, item, meter))),
];
