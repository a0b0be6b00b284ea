// What a pod's ResourceClaims ask of home or of one remote, or why that cluster cannot serve them.
import type { ResourceClaimSpec } from '../../api/devices.ts';
import { namespaceOf } from '../../api/objects.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import { generatedKeyOf, remoteNameOfClaim, type PodClaim } from '../../translation/device-claims.ts';
import { describeCluster } from '../../translation/gang.ts';
import type { Eligibility } from '../eligibility.ts';
import type { Inventory } from '../inventory/inventory.ts';
import { poolsOf } from '../inventory/templates.ts';
import type { Unschedulable } from '../reasons.ts';
import { highestCharges, quotaChargesOf } from './charges.ts';
import { alternativesOf, DemandError, MOST_DEVICES_PER_CLAIM, unsupportedFieldOf, type Alternative } from './demand.ts';
import type { DeviceNeeds } from './needs.ts';
import type { Device } from './pools.ts';

export interface DeviceSite {
  cluster: RemoteCluster;
  inventory: Inventory;
  /** Why the remote's devices are not known, with the remedy. */
  whyNoDevices?: string;
}

/** A claim with the spec and the key that it has, or would have, in one cluster. */
export interface KeyedClaim {
  name: string;
  isShared: boolean;
  key: string;
  spec: ResourceClaimSpec;
}

const describe = ({ name, shared }: PodClaim): string => `its ResourceClaim ${shared?.name ?? name}`;

const mostMatching = new WeakMap<Alternative, { version: number; cluster: unknown; count: number }>();

/** The most devices that a request for all of them could get, on any node that the cluster has or can add. */
function countOfAll(alternative: Alternative, inventory: Inventory, cluster: RemoteCluster | undefined): number {
  const { pools } = inventory.devices;
  const version = pools.version + inventory.columns.version;
  const known = mostMatching.get(alternative);
  if (known?.version === version && known.cluster === cluster?.spec) return known.count;
  const nodes = [...inventory.nodes.values(), ...(cluster ? poolsOf(cluster) : []).map(({ shape }) => shape)];
  const countOn = nodes.map(
    (node) => pools.on(node).devices.filter(({ properties }) => alternative.selects(properties) === true).length,
  );
  const count = Math.min(
    MOST_DEVICES_PER_CLAIM,
    countOn.reduce((most, each) => Math.max(most, each), 1),
  );
  mostMatching.set(alternative, { version, cluster: cluster?.spec, count });
  return count;
}

export function needsOf(
  claims: KeyedClaim[],
  inventory: Inventory,
  cluster?: RemoteCluster,
): DeviceNeeds | DemandError {
  // A pod may list one claim under two names.
  const distinct = [...new Map(claims.map((claim) => [claim.key, claim])).values()];
  const demands = inventory.devices.demandsOf(distinct.map(({ spec }) => spec));
  if (demands instanceof DemandError) return demands;
  return {
    key: demands.key,
    claims: demands.claims.map((demand, index) => {
      const { name, isShared, key } = distinct[index] as KeyedClaim;
      const charges = highestCharges(demand, (alternative) => countOfAll(alternative, inventory, cluster));
      return { name, isShared, key, demand, charges, quotaCharges: () => quotaChargesOf(demand) };
    }),
  };
}

function keyed(claim: PodClaim, namespace: string, sharedName: string | undefined): KeyedClaim {
  const { name, shared, spec = {} } = claim;
  const key = shared ? `${namespace}/${sharedName}` : generatedKeyOf(namespace, name, '');
  return { name: shared?.name ?? name, isShared: !!shared, key, spec };
}

function whyNotOn(claim: PodClaim, remote: string): string | undefined {
  const { spec, problem, isAllocatedAtHome, usedOn } = claim;
  if (problem) return problem;
  if (isAllocatedAtHome)
    return `home has allocated ${describe(claim)}, whose devices cannot travel. The pod can leave once no pod at home uses that claim`;
  if (usedOn !== undefined && usedOn !== remote)
    return `other pods use ${describe(claim)} ${describeCluster(usedOn)}. It can only run beside them`;
  const field = spec && unsupportedFieldOf(spec);
  if (field === 'adminAccess')
    return `${describe(claim)} asks for adminAccess, which never travels: remove that, or keep the pod at home`;
  return (
    field && `${describe(claim)} uses ${field}, which Spillway does not support: remove that, or keep the pod at home`
  );
}

/** It is undefined for a pod without claims. `namespace` is the pod's on that remote. */
export function deviceNeedsOn(
  { pod, deviceClaims }: Eligibility,
  namespace: string,
  site: DeviceSite,
): DeviceNeeds | Unschedulable | undefined {
  if (!deviceClaims) return undefined;
  const { cluster, inventory, whyNoDevices } = site;
  const message = deviceClaims.map((claim) => whyNotOn(claim, cluster.metadata.name)).find(Boolean) ?? whyNoDevices;
  if (message) return { reason: 'deviceClaim', message };
  const claims = deviceClaims.map((claim) => keyed(claim, namespace, claim.shared && remoteNameOfClaim(claim, pod)));
  const needs = needsOf(claims, inventory, cluster);
  return needs instanceof DemandError ? { reason: needs.reason, message: needs.message } : needs;
}

const refusing = (rule: 'deviceClaim' | 'deviceClass', problem: string): DeviceNeeds => ({
  key: '',
  claims: [],
  refusal: { rule, problem },
});

/** It is undefined for a pod without claims, and if Spillway cannot tell whether home has the devices. */
export function deviceNeedsAtHome({ pod, deviceClaims }: Eligibility, inventory: Inventory): DeviceNeeds | undefined {
  const { isKnown, classes, pools } = inventory.devices;
  if (!deviceClaims || !isKnown) return undefined;
  const problem = deviceClaims.find((claim) => claim.problem)?.problem;
  if (problem) return refusing('deviceClaim', problem);
  const alternatives = deviceClaims.flatMap(({ spec }) => spec?.devices?.requests?.flatMap(alternativesOf) ?? []);
  const unknown = alternatives.find(({ deviceClassName }) => !classes.has(deviceClassName));
  if (unknown) return refusing('deviceClass', `it has no DeviceClass ${unknown.deviceClassName}`);
  if (deviceClaims.some(({ spec }) => spec && unsupportedFieldOf(spec))) return undefined;
  const claims = deviceClaims.map((claim) => keyed(claim, namespaceOf(pod), claim.shared?.name));
  const needs = needsOf(claims, inventory);
  if (needs instanceof DemandError) return undefined;
  const mayUse = (device: Device) =>
    needs.claims.some(({ demand }) => demand.flat().some(({ selects }) => selects(device.properties)));
  return pools.unsupported().some(mayUse) ? undefined : needs;
}
