// Applies selectors to devices, and remembers the verdicts.
import { LRUCache } from 'lru-cache';
import type { DeviceProperties } from '../../api/devices.ts';
import { newAllowance, type Allowance, type Selector } from './selectors/selector.ts';

/** Whether a device is selected, or why that cannot be told. */
export type Verdict = boolean | { problem: string };

export type Judge = (device: DeviceProperties) => Verdict;

/** Stands for the judges that share one allowance of work, such as those of one pod's claims. */
export type Payer = object;

/**
 * Each of these grows with the cluster's devices. They are kept apart from the judges, which live as long as a pod's
 * reservation, so that a tenant cannot fill the memory by giving each pod a selector of its own.
 */
const allowances = new LRUCache<Payer, Allowance>({ max: 64 });
const verdicts = new LRUCache<Selector[], { payer: Payer; known: WeakMap<DeviceProperties, Verdict> }>({
  max: 128,
  // Work that has to be done again is not the payer's fault.
  dispose: ({ payer }) => allowances.delete(payer),
});

function verdictOn(device: DeviceProperties, selectors: Selector[], owner: string, payer: Payer): Verdict {
  let allowance = allowances.get(payer);
  if (!allowance) allowances.set(payer, (allowance = newAllowance()));
  for (const selector of selectors) {
    const verdict = selector.matches(device, allowance);
    if (typeof verdict === 'object') return { problem: `a selector of ${owner} fails: ${verdict.problem}` };
    if (!verdict) return false;
  }
  return true;
}

/** A device must pass all the selectors. `owner` names them in a message. */
export function judgeBy(selectors: Selector[], owner: string, payer: Payer): Judge {
  if (selectors.length === 0) return () => true;
  return (device) => {
    let known = verdicts.get(selectors)?.known;
    if (!known) verdicts.set(selectors, { payer, known: (known = new WeakMap()) });
    let verdict = known.get(device);
    if (verdict === undefined) known.set(device, (verdict = verdictOn(device, selectors, owner, payer)));
    return verdict;
  };
}
