const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Go's longest duration, of about 292 years. A time that is this far off can still be written. */
const LONGEST_MS = 2 ** 63 / 1e6;

export const DAY_MS = 86_400_000;

export const DURATION_PATTERN = /^(\d+(\.\d+)?(ms|s|m|h))+$/;

export function parseDurationMs(text: string): number {
  if (!DURATION_PATTERN.test(text)) {
    throw new RangeError(`${JSON.stringify(text)} is not a duration such as 30s, 15m or 1h30m`);
  }
  let totalMs = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)(ms|s|m|h)/g)) {
    totalMs += Number(amount) * (UNIT_MS[unit] ?? 0);
  }
  return Math.min(totalMs, LONGEST_MS);
}
