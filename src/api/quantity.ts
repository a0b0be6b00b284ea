const NANO = 10n ** 9n;
const MAX_NANOS = (2n ** 63n - 1n) * NANO;
const MAX_LENGTH = 100;
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|[eE]([+-]?\d{1,3})|([numkMGTPE]?))$/;

/** For schemas: a quantity that is not negative, in a form that both Go and JavaScript read. */
export const QUANTITY_PATTERN = /^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$/;

export const isQuantity = (value: unknown): boolean =>
  (typeof value === 'string' || typeof value === 'number') && split(value) !== null;

function split(value: string | number): RegExpExecArray | null {
  const text = String(value).trim();
  return text.length > MAX_LENGTH ? null : QUANTITY.exec(text);
}

export function divideUp(dividend: bigint, divisor: bigint): bigint {
  return dividend < 0n ? -divideUp(-dividend, divisor) : (dividend + divisor - 1n) / divisor;
}

/** The exact amount in billionths, the finest that Kubernetes keeps. Like it, this rounds up and caps at 2^63-1. */
export function parseNanos(value: string | number): bigint {
  const parts = split(value);
  if (!parts) throw new RangeError(`${JSON.stringify(value)} is not a quantity such as 500m, 2 or 1.5Gi`);
  const [, sign, whole = '', fraction = '', binary = '', exponent, suffix = ''] = parts;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY.indexOf(binary));
  const power = 9 - fraction.length + Number(exponent ?? DECIMAL[suffix]);
  const nanos = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  const capped = nanos > MAX_NANOS ? MAX_NANOS : nanos;
  return sign === '-' ? -capped : capped;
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
