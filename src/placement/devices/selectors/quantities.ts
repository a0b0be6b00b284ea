import { isQuantity, MAX_UNITS, parseNanos } from '../../../api/quantity.ts';
import { fail, type Meter, quoted } from './meter.ts';
import { order, overload, type Quantity } from './values.ts';

const NANO = 10n ** 9n;
const EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** To Kubernetes, 1.5G is an integer. 1000m, 1.5Gi and amounts with many digits are not, although they are whole. */
function isWrittenAsInteger(text: string): boolean {
  const [, whole = '', fraction = '', suffix = ''] = /^[+-]?0*(\d*)\.?(\d*)(.*)$/.exec(text)!;
  const digits = (whole.length || 1) + fraction.length;
  if (suffix.endsWith('i')) return !fraction && digits + 3 * ' KMGTPE'.indexOf(suffix[0]!) < 15;
  return digits <= 18 && (EXPONENTS[suffix] ?? Number(suffix.slice(1))) >= fraction.length;
}

function parse(text: string, meter: Meter): Quantity | undefined {
  meter.spend(200 + 4 * text.length);
  if (text !== text.trim() || !isQuantity(text)) return undefined;
  const nanos = parseNanos(text);
  return { type: 'quantity', nanos, isInteger: isWrittenAsInteger(text) && isBelowLimit(nanos) };
}

const isBelowLimit = (nanos: bigint): boolean => (nanos < 0n ? -nanos : nanos) < MAX_UNITS * NANO;

export const quantityOf = (text: string, meter: Meter): Quantity =>
  meter.parsed(text, parse) ?? fail(`${quoted(text)} is not a quantity such as 500m, 2 or 1.5Gi`);

function plus(a: Quantity, nanos: bigint, isInteger: boolean): Quantity {
  const sum = a.nanos + nanos;
  return { type: 'quantity', nanos: sum, isInteger: a.isInteger && isInteger && isBelowLimit(sum) };
}

export const QUANTITY_FUNCTIONS = [
  overload('quantity', ['string'], quantityOf),
  overload('isQuantity', ['string'], (text, meter) => !!meter.parsed(text, parse)),
  overload('sign', ['quantity'], ({ nanos }) => BigInt(order(nanos, 0n))),
  overload('.isInteger', ['quantity'], ({ isInteger }) => isInteger),
  overload('.asInteger', ['quantity'], ({ nanos, isInteger }) =>
    isInteger ? nanos / NANO : fail('asInteger() has a quantity that is not an integer'),
  ),
  overload('.asApproximateFloat', ['quantity'], ({ nanos }) => Number(nanos / NANO) + Number(nanos % NANO) / 1e9),
  overload('.add', ['quantity', 'quantity'], (a, b) => plus(a, b.nanos, b.isInteger)),
  overload('.add', ['quantity', 'int'], (a, b) => plus(a, b * NANO, true)),
  overload('.sub', ['quantity', 'quantity'], (a, b) => plus(a, -b.nanos, b.isInteger)),
  overload('.sub', ['quantity', 'int'], (a, b) => plus(a, -b * NANO, true)),
  overload('.compareTo', ['quantity', 'quantity'], (a, b) => BigInt(order(a.nanos, b.nanos))),
  overload('.isGreaterThan', ['quantity', 'quantity'], (a, b) => a.nanos > b.nanos),
  overload('.isLessThan', ['quantity', 'quantity'], (a, b) => a.nanos < b.nanos),
];
