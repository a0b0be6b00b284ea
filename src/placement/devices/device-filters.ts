// Applies selectors to devices, and remembers the verdicts.
import { LRUCache } from 'lru-cache';
import type { DeviceProperties } from '../../api/devices.ts';
import { newAllowance, type Allowance, type Selector } from './selectors/selector.ts';

/** Whether a device is selected, or why that cannot be told. */
export type Verdict = boolean | { problem: string; isOwnLimit?: boolean };

export type DeviceFilter = (device: DeviceProperties) => Verdict;

/** Stands for the filters that share one allowance of work, such as those of one pod's claims. */
export type CostOwner = object;

/**
 * Each of these grows with the cluster's devices. They are kept apart from the filters, which live as long as a pod's
 * reservation, so that a tenant cannot fill the memory by giving each pod a selector of its own.
 */
const allowances = new LRUCache<CostOwner, Allowance>({ max: 64 });
const verdicts = new LRUCache<Selector[], { costOwner: CostOwner; known: WeakMap<DeviceProperties, Verdict> }>({
  max: 128,
  // Work that has to be done again is not the owner's fault.
  dispose: ({ costOwner }) => allowances.delete(costOwner),
});

function verdictOn(device: DeviceProperties, selectors: Selector[], owner: string, costOwner: CostOwner): Verdict {
  let allowance = allowances.get(costOwner);
  if (!allowance) allowances.set(costOwner, (allowance = newAllowance()));
  for (const selector of selectors) {
    const verdict = selector.matches(device, allowance);
    if (typeof verdict === 'object')
      return { problem: `a selector of ${owner} fails: ${verdict.problem}`, isOwnLimit: verdict.isTooCostly };
    if (!verdict) return false;
  }
  return true;
}

/** A device must pass all the selectors. `owner` names them in a message. */
export function filterBy(selectors: Selector[], owner: string, costOwner: CostOwner): DeviceFilter {
  if (selectors.length === 0) return () => true;
  return (device) => {
    let known = verdicts.get(selectors)?.known;
    if (!known) verdicts.set(selectors, { costOwner, known: (known = new WeakMap()) });
    let verdict = known.get(device);
    if (verdict === undefined) known.set(device, (verdict = verdictOn(device, selectors, owner, costOwner)));
    return verdict;
  };
}
