import { perObject } from '../../api/memo.ts';
import { containersOf, type Pod, type Requirement, type ResourceQuota } from '../../api/objects.ts';
import { formatUnits, parseNanos, toUnits } from '../../api/quantity.ts';
import { addTo, podLimits, type Resources } from '../../matching/requests.ts';
import { meets } from '../../matching/selectors.ts';
import { sharedNeedsOf } from '../devices/needs.ts';
import type { PodInfo } from '../inventory/pod-info.ts';

/** A pod that Spillway has sent to the namespace, or is about to. */
export interface Charged {
  info: PodInfo;
  /** Once this is set, the quota's own `used` includes the pod, or soon will. */
  copy?: Pod;
  /** The question is what would fit once this pod has gone. */
  isLeaving?: boolean;
}

/** What the pod adds to a quota, under each name that a quota can use for it. */
const chargeOf = perObject((info: PodInfo): Resources => {
  const charge: Resources = new Map([['count/pods', 1n]]);
  for (const [name, amount] of info.requests) {
    charge.set(`requests.${name}`, amount);
    if (!name.includes('/')) charge.set(name, amount);
  }
  for (const [name, amount] of podLimits(info.pod)) if (!name.includes('/')) charge.set(`limits.${name}`, amount);
  for (const claim of info.devices?.claims ?? []) if (!claim.isShared) addTo(charge, claim.quotaCharges());
  return charge;
});

function isBestEffort({ spec }: Pod): boolean {
  const amounts = [spec, ...containersOf(spec)].flatMap(({ resources }) => [resources?.requests, resources?.limits]);
  return !amounts.some((each) => parseNanos(each?.cpu ?? 0) > 0n || parseNanos(each?.memory ?? 0) > 0n);
}

function reachesOtherNamespaces({ spec: { affinity } }: Pod): boolean {
  const terms = [affinity?.podAffinity, affinity?.podAntiAffinity].flatMap((rules) => [
    ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map((term) => term.podAffinityTerm),
  ]);
  return terms.some((term) => term.namespaceSelector || term.namespaces?.length);
}

function inScope(pod: Pod, scope: Requirement): boolean {
  const { activeDeadlineSeconds, priorityClassName } = pod.spec;
  switch (scope.key) {
    case 'Terminating':
    case 'NotTerminating':
      return (activeDeadlineSeconds !== undefined) === (scope.key === 'Terminating');
    case 'BestEffort':
    case 'NotBestEffort':
      return isBestEffort(pod) === (scope.key === 'BestEffort');
    case 'PriorityClass':
      return meets(priorityClassName ? { PriorityClass: priorityClassName } : {}, scope);
    case 'CrossNamespacePodAffinity':
      return reachesOtherNamespaces(pod);
    default:
      return false;
  }
}

function covers({ spec }: ResourceQuota, pod: Pod): boolean {
  const selected = spec?.scopeSelector?.matchExpressions ?? [];
  return (
    (spec?.scopes ?? []).every((key) => inScope(pod, { key, operator: 'Exists' })) &&
    selected.every(({ scopeName, ...rest }) => inScope(pod, { key: scopeName, ...rest }))
  );
}

/** A quota on CPU or memory refuses a pod in which any container leaves that amount out. */
function containerLacking(name: string, { spec }: Pod): string | undefined {
  const [, kind, resource] = /^(?:(requests|limits)\.)?(cpu|memory)$/.exec(name) ?? [];
  if (!resource || spec.resources?.requests || spec.resources?.limits) return undefined;
  return containersOf(spec).find(({ resources }) => {
    const given = kind === 'limits' ? resources?.limits : { ...resources?.limits, ...resources?.requests };
    return given?.[resource] === undefined;
  })?.name;
}

/** Returns a function that charges one more pod to the quota, or says why the remote's API server would refuse that pod. */
export function quotaCounter(quota: ResourceQuota, others: Iterable<Charged>): (info: PodInfo) => string | undefined {
  const ours: Resources = new Map();
  /** How the quota's own `used` will change. */
  const unreported: Resources = new Map();
  /** A shared ResourceClaim counts once. One whose pod has a copy is in the quota's `used`. */
  const isClaimReported = new Map<string, boolean>();
  const charge = ({ info, copy, isLeaving }: Charged) => {
    for (const { key, quotaCharges } of isLeaving ? [] : sharedNeedsOf(info.devices)) {
      const wasReported = isClaimReported.get(key);
      if (wasReported === undefined) addTo(ours, quotaCharges());
      if (wasReported === undefined && !copy) addTo(unreported, quotaCharges());
      if (wasReported === false && copy) addTo(unreported, quotaCharges(), -1n);
      isClaimReported.set(key, !!wasReported || !!copy);
    }
    if (!isLeaving) addTo(ours, chargeOf(info));
    if (!isLeaving && !copy) addTo(unreported, chargeOf(info));
    if (isLeaving && copy) addTo(unreported, chargeOf(info), -1n);
  };
  for (const other of others) if (covers(quota, other.info.pod)) charge(other);

  const subject = `the ResourceQuota ${quota.metadata.name} of the remote namespace`;
  return (info) => {
    if (!covers(quota, info.pod)) return undefined;
    const newClaims = sharedNeedsOf(info.devices).filter(({ key }) => !isClaimReported.has(key));
    const charges = newClaims.reduce((total, claim) => addTo(new Map(total), claim.quotaCharges()), chargeOf(info));
    for (const [name, limit] of Object.entries(quota.spec?.hard ?? {})) {
      const lacking = containerLacking(name, info.pod);
      if (lacking) return `${subject} requires ${name} to be set, and container ${lacking} does not set it`;
      const wanted = charges.get(name);
      if (!wanted) continue;
      const resource = name.replace(/^(requests|limits)\./, '');
      const units = (quantity: string | undefined) => toUnits(resource, parseNanos(quantity ?? 0));
      // Its `used` may lag behind the copies just made, and then our own total is the higher.
      const reported = units(quota.status?.used?.[name]) + (unreported.get(name) ?? 0n);
      const known = ours.get(name) ?? 0n;
      const left = units(limit) - (reported > known ? reported : known);
      if (wanted > left) {
        return `${subject} has ${formatUnits(resource, left > 0n ? left : 0n)} of ${limit} ${name} left, and the pod needs ${formatUnits(resource, wanted)}`;
      }
    }
    charge({ info });
    return undefined;
  };
}
