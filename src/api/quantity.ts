const NANO = 10n ** 9n;
/** Kubernetes counts in 64 bits. Any larger amount is more than every node, quota and budget, and is read as this. */
export const MAX_UNITS = 2n ** 63n - 1n;
const MAX_NANOS = MAX_UNITS * NANO;
const MAX_NANOS_DIGITS = String(MAX_NANOS).length;
/** Beyond so many digits, it matters only whether the rest are all zeros, even under the largest binary suffix. */
const SIGNIFICANT_DIGITS = 100;
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const QUANTITY = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|[eE]([+-]?)(\d+)|([numkMGTPE]?))$/;

/** For the schemas of Spillway's own resources: a plainly written quantity that is not negative. */
export const QUANTITY_PATTERN = /^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$/;

export const isQuantity = (value: unknown): boolean =>
  (typeof value === 'string' || typeof value === 'number') && nanosIn(String(value).trim()) !== undefined;

/** Whether the value is a quantity that is not negative, as every request, limit and size has to be. */
export const isAmount = (value: unknown): boolean => (nanosIn(String(value).trim()) ?? -1n) >= 0n;

/** Kubernetes reads an exponent as 64 bits, and keeps the lower 32. */
function exponentOf(sign: string, digits: string): number | undefined {
  const significant = digits.replace(/^0+/, '');
  const exponent = significant.length > 19 ? undefined : BigInt(`${sign}0${significant}`);
  return exponent !== undefined && BigInt.asIntN(64, exponent) === exponent
    ? Number(BigInt.asIntN(32, exponent))
    : undefined;
}

/** The digits times the multiplier times that power of ten, rounded up. The work is linear in the number of digits. */
function scaled(digits: string, multiplier: bigint, power: number): bigint {
  const significant = digits.replace(/^0+/, '');
  if (!significant) return 0n;
  const rest = significant.slice(SIGNIFICANT_DIGITS);
  const kept = significant.slice(0, SIGNIFICANT_DIGITS) + (/[1-9]/.test(rest) ? '1' : '0');
  const [amount, shift] = [BigInt(kept) * multiplier, power + rest.length - 1];
  if (shift > MAX_NANOS_DIGITS) return MAX_NANOS;
  if (shift < -2 * SIGNIFICANT_DIGITS) return 1n;
  const nanos = shift >= 0 ? amount * 10n ** BigInt(shift) : divideUp(amount, 10n ** BigInt(-shift));
  return nanos > MAX_NANOS ? MAX_NANOS : nanos;
}

function nanosIn(text: string): bigint | undefined {
  const parts = text ? QUANTITY.exec(text) : null;
  if (!parts) return undefined;
  const [, sign, whole = '', fraction = '', binary = '', exponentSign = '', exponentDigits, suffix = ''] = parts;
  const exponent = exponentDigits ? exponentOf(exponentSign, exponentDigits) : DECIMAL[suffix];
  if (exponent === undefined) return undefined;
  // Kubernetes reads a quantity with no digits as zero, except under the largest suffixes and the smallest exponents.
  if (!whole && !fraction && (exponent < -9 || binary === 'Pi' || binary === 'Ei')) return undefined;
  const nanos = scaled(whole + fraction, 1024n ** BigInt(BINARY.indexOf(binary)), 9 - fraction.length + exponent);
  return sign === '-' ? -nanos : nanos;
}

export function divideUp(dividend: bigint, divisor: bigint): bigint {
  return dividend < 0n ? -divideUp(-dividend, divisor) : (dividend + divisor - 1n) / divisor;
}

/** The exact amount in billionths, the finest that Kubernetes keeps. Like it, this rounds up. */
export function parseNanos(value: string | number): bigint {
  const nanos = nanosIn(String(value).trim());
  if (nanos !== undefined) return nanos;
  throw new RangeError(`${JSON.stringify(String(value).slice(0, 64))} is not a quantity such as 500m, 2 or 1.5Gi`);
}

/** kube-scheduler counts CPU in thousandths and everything else in whole units, rounded up. */
export const toUnits = (resource: string, nanos: bigint): bigint =>
  divideUp(nanos, resource === 'cpu' ? NANO / 1000n : NANO);

export const isBytes = (resource: string): boolean =>
  /^(memory|storage|ephemeral-storage|hugepages-.*)$/.test(resource);

/** The exact quantity for an amount in the scheduler's units. */
export function formatUnits(resource: string, units: bigint): string {
  if (resource === 'cpu') return units % 1000n === 0n ? String(units / 1000n) : `${units}m`;
  let step = 0;
  if (units !== 0n && isBytes(resource)) {
    while (step < BINARY.length - 1 && units % 1024n ** BigInt(step + 1) === 0n) step++;
  }
  return `${units / 1024n ** BigInt(step)}${BINARY[step]}`;
}

/** The exact quantity of each resource, as a status lists them. */
export const formatAmounts = (amounts: Iterable<[resource: string, units: bigint]>): Record<string, string> =>
  Object.fromEntries([...amounts].map(([resource, units]) => [resource, formatUnits(resource, units)]));

/** The amount in the unit that Prometheus expects: cores, bytes or a count. */
export const toBaseUnits = (resource: string, units: bigint): number => Number(units) / (resource === 'cpu' ? 1000 : 1);
