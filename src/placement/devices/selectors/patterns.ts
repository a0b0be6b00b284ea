import { RE2JS, RE2JSException } from 're2js';
import { fail, type Meter, quoted } from './meter.ts';
import { overload } from './values.ts';

/** RE2 refuses a pattern whose nested counts multiply to more than this. */
const MOST_REPEATS = 1000;

/** A compilation cannot be interrupted, so its cost is estimated from the text, and never too low. */
function stepsToCompile(pattern: string): number {
  // A count after a group may repeat all that is before it. Any other count repeats one character or class.
  let [copies, repeated] = [1, 0];
  for (const [, before, least, most] of pattern.matchAll(/(?<=([^]))\{(\d+)(?:,(\d*))?\}/g)) {
    const count = Math.min(MOST_REPEATS, Math.max(1, Number(least), Number(most ?? 0)));
    // An empty \Q\E may stand between a group and its count.
    if (before === ')' || before === 'E') copies = Math.min(MOST_REPEATS, copies * count);
    else repeated += count;
  }
  const unicodeClasses = pattern.match(/\\p/gi)?.length ?? 0;
  // To ignore case, RE2 visits every character of a range, and a range beyond ASCII can have a hundred thousand.
  const wideRanges = /\(\?[a-zA-Z-]*i/.test(pattern) ? (pattern.match(/-(\\x\{|\\?[^\s -~])/g)?.length ?? 0) : 0;
  return (
    2000 + 60 * (pattern.length + repeated) * copies * (1 + unicodeClasses) + 30_000 * unicodeClasses + 1e6 * wideRanges
  );
}

function compile(pattern: string, meter: Meter): RE2JS | undefined {
  meter.spend(pattern.length);
  meter.spend(stepsToCompile(pattern));
  try {
    // The empty group keeps RE2 from its one-pass analysis of an anchored pattern, whose time is worse than quadratic.
    return RE2JS.compile(/^[*+?{]/.test(pattern) ? pattern : `()${pattern}`);
  } catch (error) {
    if (error instanceof RE2JSException) return undefined;
    throw error;
  }
}

/** The first matches in the text, or all of them if the limit is negative. */
function matchesIn(text: string, pattern: string, limit: number, meter: Meter): string[] {
  const program = meter.parsed(pattern, compile) ?? fail(`${quoted(pattern)} is not a pattern in RE2's syntax`);
  const matcher = program.matcher(text);
  const found: string[] = [];
  for (let end = 0; found.length !== limit; end = matcher.end()) {
    // Each search may run every instruction on every character that is left.
    meter.spend(20 + ((text.length - end + 1) * program.programSize()) / 4);
    const isFirst = !found.length;
    if (!matcher.find()) break;
    // Go leaves out an empty match that touches the match before it.
    if (isFirst || matcher.end() > end) found.push(text.slice(matcher.start(), matcher.end()));
  }
  return found;
}

export const PATTERN_FUNCTIONS = [
  ...['matches', '.matches'].map((name) =>
    overload(name, ['string', 'string'], (text, pattern, meter) => matchesIn(text, pattern, 1, meter).length > 0),
  ),
  overload('.find', ['string', 'string'], (text, pattern, meter) => matchesIn(text, pattern, 1, meter)[0] ?? ''),
  overload('.findAll', ['string', 'string'], (text, pattern, meter) => matchesIn(text, pattern, -1, meter)),
  overload('.findAll', ['string', 'string', 'int'], (text, pattern, limit, meter) =>
    matchesIn(text, pattern, Number(limit), meter),
  ),
];
