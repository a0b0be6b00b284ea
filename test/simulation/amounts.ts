// The simulator's own arithmetic on resources. It shares none with the scheduler that it judges.
import { parseNanos } from '../../src/api/quantity.ts';

const parsed = new Map();

/** A quantity in thousandths, so that sums of them are exact. */
export function amountOf(quantity) {
  if (!parsed.has(quantity)) parsed.set(quantity, Number(parseNanos(quantity) / 1_000_000n));
  return parsed.get(quantity);
}

export function amountsOf(quantities) {
  const amounts = {};
  for (const name in quantities) amounts[name.replace(/^requests\./, '')] = amountOf(quantities[name]);
  return amounts;
}

/** Changes the total, and returns it. */
export function add(total, amounts, times = 1) {
  for (const name in amounts) total[name] = (total[name] ?? 0) + amounts[name] * times;
  return total;
}

export const sum = (list) => list.reduce((total, amounts) => add(total, amounts), {});

export function requestsOf(pod) {
  const total = { pods: 1000 };
  for (const { resources } of pod.spec.containers) {
    for (const name in resources?.requests) total[name] = (total[name] ?? 0) + amountOf(resources.requests[name]);
  }
  return total;
}

export const storageOf = (claim) => amountOf(claim.spec.resources.requests.storage);

/** The first resource that a node lacks. A node has none of a resource that it does not list. */
export function lacking(wanted, used, allocatable) {
  for (const name in wanted)
    if (wanted[name] > 0 && wanted[name] + (used[name] ?? 0) > (allocatable[name] ?? 0)) return name;
  return undefined;
}

/** The first resource of which a budget or quota has too little. It does not limit a resource that it does not list. */
export function exceeded(wanted, used, limits) {
  for (const name in limits) if (wanted[name] > 0 && wanted[name] + (used[name] ?? 0) > limits[name]) return name;
  return undefined;
}
