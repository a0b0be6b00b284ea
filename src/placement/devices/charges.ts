// What claims count against budgets, prices and quotas.
import { deviceResourceOf, type AllocatedDevice } from '../../api/devices.ts';
import { addTo, raiseTo, sameAmounts, type Resources } from '../../matching/requests.ts';
import type { PodClaim } from '../../translation/device-claims.ts';
import { alternativesOf, countOf, MOST_DEVICES_PER_CLAIM, type Alternative, type ClaimDemand } from './demand.ts';
import type { ClaimNeed, DeviceNeeds } from './needs.ts';

const chargeOf = (className: string, count: number): Resources =>
  new Map(count > 0 ? [[deviceResourceOf(className), BigInt(count)]] : []);

/** The most that the claim may get of each class, since the cluster's scheduler chooses among its alternatives. */
export function highestCharges<Each extends Pick<Alternative, 'className' | 'count'>>(
  demand: Each[][],
  countOfAll: (alternative: Each) => number,
): Resources {
  const total: Resources = new Map();
  for (const alternatives of demand) {
    const most: Resources = new Map();
    for (const each of alternatives) raiseTo(most, chargeOf(each.className, each.count ?? countOfAll(each)));
    addTo(total, most);
  }
  return total;
}

/** A ResourceQuota counts a request for all devices as the most that any claim can have. */
export const quotaChargesOf = (demand: ClaimDemand): Resources =>
  highestCharges(demand, () => MOST_DEVICES_PER_CLAIM).set('count/resourceclaims.resource.k8s.io', 1n);

/** What the claims may cost, going by their specs alone. This is for a pod whose remote cannot be asked. */
export function unseenNeedsOf(claims: PodClaim[] | undefined): DeviceNeeds | undefined {
  const needOf = ({ name, shared, spec }: PodClaim): ClaimNeed => {
    const demand = (spec?.devices?.requests ?? []).map((request) =>
      alternativesOf(request).map((each) => ({ className: each.deviceClassName, count: countOf(each) })),
    );
    const charges = highestCharges(demand, () => MOST_DEVICES_PER_CLAIM);
    return { name, isShared: !!shared, key: shared?.uid ?? name, demand: [], charges, quotaCharges: () => new Map() };
  };
  return claims && { key: '', claims: claims.map(needOf) };
}

export function allocatedCharges(results: AllocatedDevice[], requests: { name: string; deviceClassName: string }[]) {
  const total: Resources = new Map();
  for (const { name, deviceClassName } of requests)
    addTo(total, chargeOf(deviceClassName, results.filter(({ request }) => request === name).length));
  return total;
}

export const sameCharges = (first: DeviceNeeds | undefined, second: DeviceNeeds | undefined): boolean =>
  first?.claims.length === second?.claims.length &&
  (first?.claims ?? []).every(({ charges }, at) => sameAmounts(charges, second?.claims[at]?.charges ?? charges));

/** The requests, with the devices of the claims that the pod has to itself. */
export function withOwnDevices(requests: Resources, needs: DeviceNeeds | undefined): Resources {
  const own = needs?.claims.filter(({ isShared }) => !isShared);
  return own?.length ? own.reduce((total, { charges }) => addTo(total, charges), new Map(requests)) : requests;
}

/** The requests, with the devices of all these pods. A shared claim counts once, and not at all if it is paid for already. */
export function withDevices(
  requests: Resources,
  podSets: { info: { devices?: DeviceNeeds }; count: number }[],
  isPaidFor: (claim: ClaimNeed) => boolean,
): Resources {
  if (!podSets.some(({ info }) => info.devices)) return requests;
  const total = new Map(requests);
  const shared = new Map<string, ClaimNeed>();
  for (const { info, count } of podSets) {
    for (const claim of info.devices?.claims ?? []) {
      if (claim.isShared) shared.set(claim.key, claim);
      else addTo(total, claim.charges, BigInt(count));
    }
  }
  for (const claim of shared.values()) if (!isPaidFor(claim)) addTo(total, claim.charges);
  return total;
}
