// Claims outlive pods and may be shared by them, so they are counted apart from the pods' requests.
import { keyOf, type ResourceQuota } from '../../api/objects.ts';
import { formatUnits, isQuantity } from '../../api/quantity.ts';
import { addTo, type Resources } from '../../matching/requests.ts';
import { classNameOf } from '../../translation/claims.ts';
import { bytesOf, requestOf } from '../../translation/volumes.ts';
import type { NewClaim } from '../inventory/pod-info.ts';
import type { Unschedulable } from '../reasons.ts';
import type { RemoteStorage } from '../volumes.ts';
import type { Budget } from './budget.ts';

const STORAGE = 'storage';

const distinct = <T extends NewClaim>(claims: Iterable<T>): T[] => [
  ...new Map([...claims].map((claim) => [claim.key, claim])).values(),
];
const totalBytes = (items: { bytes: bigint }[]): bigint => items.reduce((total, { bytes }) => total + bytes, 0n);

export const withStorage = (amounts: Resources | undefined, bytes: bigint): Resources =>
  addTo(new Map(amounts), new Map(bytes > 0n ? [[STORAGE, bytes]] : []));

/** The pods' requests, together with the claims that would be made for them. */
export const withClaims = (requests: Resources, claims: NewClaim[]): Resources =>
  claims.length === 0 ? requests : withStorage(requests, totalBytes(distinct(claims)));

/** The claims that other pods have reserved. One that these pods share with them is counted as these pods' own. */
const reservedBeside = (claims: NewClaim[], storage: RemoteStorage) =>
  distinct(storage.reservedClaims()).filter(({ key }) => !claims.some((claim) => claim.key === key));

/** The budget, with the volumes that exist or are reserved within its scope counted as used. */
export function withStorageUsed(budget: Budget, claims: NewClaim[], storage: RemoteStorage): Budget {
  if (!budget.limits.has(STORAGE)) return budget;
  const all = [...storage.provisioned(), ...reservedBeside(claims, storage)];
  const covered = all.filter(budget.covers);
  const { share } = budget;
  const own = covered.filter(({ homeNamespace }) => homeNamespace === share?.namespace);
  return {
    ...budget,
    used: withStorage(budget.used, totalBytes(covered)),
    share: share && { ...share, used: withStorage(share.used, totalBytes(own)) },
  };
}

/** The refusal of claims that would fit the budget, but for the ephemeral volumes of their namespace's finished pods. */
export function checkHeldStorage(
  requests: Resources,
  budget: Budget,
  homeNamespace: string,
  storage: RemoteStorage,
): Unschedulable | undefined {
  const [wanted, limit] = [requests.get(STORAGE), budget.limits.get(STORAGE)];
  if (!wanted || limit === undefined) return undefined;
  const excess = (budget.used?.get(STORAGE) ?? 0n) + wanted - limit;
  if (excess <= 0n || storage.heldByFinishedPods(homeNamespace, budget) < excess) return undefined;
  const message = `${budget.title} (${formatUnits(STORAGE, limit)} storage) is spent, and failed or succeeded pods still hold storage in their ephemeral volumes`;
  return { reason: 'storageHeld', message, budgetField: budget.field };
}

/** What a claim adds to a quota, under each name that a quota can use for it. */
function chargeOf(bytes: bigint, className: string | undefined): Resources {
  const prefixes = ['', ...(className ? [`${className}.storageclass.storage.k8s.io/`] : [])];
  const charge: Resources = new Map([['count/persistentvolumeclaims', 1n]]);
  for (const prefix of prefixes)
    charge.set(`${prefix}persistentvolumeclaims`, 1n).set(`${prefix}requests.storage`, bytes);
  return charge;
}

const chargesOf = (claims: { bytes: bigint; className?: string }[]): Resources =>
  claims.reduce((total, { bytes, className }) => addTo(total, chargeOf(bytes, className)), new Map() as Resources);

/** Why the remote's API server would refuse to create the claims, under the quotas of their namespace. */
export function checkClaimQuotas(
  claims: NewClaim[],
  { remote, namespace }: { remote: string; namespace: string },
  quotas: ResourceQuota[],
  storage: RemoteStorage,
): Unschedulable | undefined {
  if (claims.length === 0 || quotas.length === 0) return undefined;
  const existing = storage.claimsIn(namespace);
  const keys = new Set(existing.map(({ metadata }) => keyOf(metadata)));
  const isUnmade = ({ remoteKey }: NewClaim) => !keys.has(remoteKey) && remoteKey.startsWith(`${namespace}/`);
  const wanted = chargesOf(distinct(claims).filter(isUnmade));
  const reserved = chargesOf(
    reservedBeside(claims, storage).filter((each) => each.remote === remote && isUnmade(each)),
  );
  const seen = chargesOf(
    existing.map((claim) => ({ bytes: bytesOf(requestOf(claim)), className: classNameOf(claim) })),
  );
  // A quota that has scopes covers pods, or claims with a VolumeAttributesClass, and so none of these.
  for (const { metadata, spec, status } of quotas.filter(
    (each) => !each.spec?.scopes?.length && !each.spec?.scopeSelector,
  )) {
    for (const [name, limit] of Object.entries(spec?.hard ?? {})) {
      const [needs = 0n, reported, known = 0n] = [wanted.get(name), bytesOf(status?.used?.[name]), seen.get(name)];
      const left =
        (isQuantity(limit) ? bytesOf(limit) : 0n) - (reported > known ? reported : known) - (reserved.get(name) ?? 0n);
      if (needs === 0n || needs <= left) continue;
      const shown = (amount: bigint) => formatUnits(name.endsWith(STORAGE) ? STORAGE : name, amount > 0n ? amount : 0n);
      const message = `the ResourceQuota ${metadata.name} of the remote namespace has ${shown(left)} of ${limit} ${name} left, and the pod's claims need ${shown(needs)}`;
      return { reason: 'quota', message };
    }
  }
  return undefined;
}
