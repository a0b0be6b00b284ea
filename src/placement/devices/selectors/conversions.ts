import { fail, type Meter, quoted } from './meter.ts';
import { checkedInt } from './operators.ts';
import { is, optionalOf, overload, typeOf, type Value } from './values.ts';

const cannotConvert = (text: string, type: string): never => fail(`${quoted(text)} cannot be converted by ${type}()`);

function intOf(text: string, meter: Meter): bigint {
  meter.spend(8 + text.length);
  return /^[+-]?0*\d{1,19}$/.test(text) ? checkedInt(BigInt(text)) : cannotConvert(text, 'int');
}

function doubleOf(text: string, meter: Meter): number {
  meter.spend(8 + text.length);
  const isNumeric = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
  return isNumeric ? Number(text) : cannotConvert(text, 'double');
}

function boolOf(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : cannotConvert(text, 'bool');
}

/** Go's %g, which has an exponent of at least two digits for small and for large numbers. */
function textOf(value: number, meter: Meter): string {
  meter.spend(30);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value > 0 ? '+Inf' : '-Inf';
  const isPlain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6);
  return isPlain ? String(value) : value.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
}

const isZero = (value: Value): boolean =>
  is(value, 'map') ? !value.keys().length : is(value, 'list') ? !value.length : !value;

export const CONVERSIONS = [
  ...(['int', 'double', 'string', 'bool'] as const).map((type) => overload(type, [type], (value) => value)),
  overload('dyn', ['any'], (value) => value),
  overload('type', ['any'], (value) => ({ type: 'type', name: typeOf(value) })),
  overload('int', ['string'], intOf),
  overload('int', ['double'], (value) =>
    Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : cannotConvert(String(value), 'int'),
  ),
  overload('double', ['string'], doubleOf),
  overload('double', ['int'], (value) => Number(value)),
  overload('bool', ['string'], boolOf),
  overload('string', ['int'], (value) => String(value)),
  overload('string', ['bool'], (value) => String(value)),
  overload('string', ['double'], textOf),
  overload('optional.of', ['any'], optionalOf),
  overload('optional.ofNonZeroValue', ['any'], (value) => optionalOf(isZero(value) ? undefined : value)),
  overload('optional.none', [], () => optionalOf(undefined)),
  overload('.hasValue', ['optional'], ({ value }) => value !== undefined),
  overload('.value', ['optional'], ({ value }) =>
    value === undefined ? fail('value() has an empty optional') : value,
  ),
];
