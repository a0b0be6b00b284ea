import { fail, type Meter } from './meter.ts';
import { expecting, overload, type Value } from './values.ts';

/** CEL counts in code points, where JavaScript counts in UTF-16 units. */
function charactersOf(text: string, meter: Meter): string[] {
  meter.spend(4 + text.length / 2);
  return Array.from(text);
}

function substring(text: string, start: bigint, end: bigint | undefined, meter: Meter): string {
  const characters = charactersOf(text, meter);
  const last = end ?? characters.length;
  if (start < 0 || start > last || last > characters.length) fail('an index is outside its string');
  return characters.slice(Number(start), Number(last)).join('');
}

/** At worst, a search compares the whole part at each position of the text. */
const payForSearch = (text: string, part: string, meter: Meter): void => meter.spend((text.length * part.length) / 32);

function position(
  method: 'indexOf' | 'lastIndexOf',
  text: string,
  part: string,
  from: bigint | undefined,
  meter: Meter,
) {
  payForSearch(text, part, meter);
  const index = text[method](part, from === undefined ? undefined : substring(text, 0n, from, meter).length);
  return BigInt(index < 0 ? -1 : charactersOf(text.slice(0, index), meter).length);
}

/** Splits into at most so many parts, or into all if the limit is negative. The last part has the rest. */
function split(text: string, separator: string, limit: bigint, meter: Meter): string[] {
  if (limit === 0n) return [];
  payForSearch(text, separator, meter);
  meter.spend(8 + text.length / 2);
  const parts = separator ? text.split(separator) : charactersOf(text, meter);
  if (limit > 0 && limit < parts.length) parts.push(parts.splice(Number(limit) - 1).join(separator));
  return parts;
}

function join(list: Value[], separator: string, meter: Meter): string {
  const parts = list.map((item) => expecting('string', item));
  meter.spend(parts.reduce((steps, part) => steps + 1 + (part.length + separator.length) / 16, 4));
  return parts.join(separator);
}

function replace(text: string, old: string, replacement: string, limit: bigint, meter: Meter): string {
  // An empty string is found before each character, and at the end.
  const parts = old ? split(text, old, -1n, meter) : ['', ...charactersOf(text, meter), ''];
  if (limit >= 0 && limit < parts.length) parts.push(parts.splice(Number(limit)).join(old));
  return join(parts, replacement, meter);
}

function withCase(text: string, method: 'toLowerCase' | 'toUpperCase', meter: Meter): string {
  meter.spend(4);
  if (!/[^ -~]/.test(text)) return text[method]();
  meter.spend(2 * text.length);
  return text.replace(/[A-Za-z]+/g, (letters) => letters[method]());
}

export const STRING_FUNCTIONS = [
  ...['size', '.size'].map((name) =>
    overload(name, ['string'], (text, meter) => BigInt(charactersOf(text, meter).length)),
  ),
  overload('.startsWith', ['string', 'string'], (text, part) => text.startsWith(part)),
  overload('.endsWith', ['string', 'string'], (text, part) => text.endsWith(part)),
  overload('.contains', ['string', 'string'], (text, part, meter) => {
    payForSearch(text, part, meter);
    return text.includes(part);
  }),
  overload('.charAt', ['string', 'int'], (text, index, meter) => {
    return charactersOf(substring(text, index, undefined, meter), meter)[0] ?? '';
  }),
  ...(['indexOf', 'lastIndexOf'] as const).flatMap((method) => [
    overload(`.${method}`, ['string', 'string'], (text, part, meter) => position(method, text, part, undefined, meter)),
    overload(`.${method}`, ['string', 'string', 'int'], (...args) => position(method, ...args)),
  ]),
  overload('.lowerAscii', ['string'], (text, meter) => withCase(text, 'toLowerCase', meter)),
  overload('.upperAscii', ['string'], (text, meter) => withCase(text, 'toUpperCase', meter)),
  overload('.trim', ['string'], (text) => text.trim()),
  overload('.substring', ['string', 'int'], (text, start, meter) => substring(text, start, undefined, meter)),
  overload('.substring', ['string', 'int', 'int'], substring),
  overload('.split', ['string', 'string'], (text, separator, meter) => split(text, separator, -1n, meter)),
  overload('.split', ['string', 'string', 'int'], split),
  overload('.join', ['list'], (list, meter) => join(list, '', meter)),
  overload('.join', ['list', 'string'], join),
  overload('.replace', ['string', 'string', 'string'], (text, old, next, meter) =>
    replace(text, old, next, -1n, meter),
  ),
  overload('.replace', ['string', 'string', 'string', 'int'], replace),
];
