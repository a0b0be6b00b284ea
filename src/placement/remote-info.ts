import {
  namespaceOf,
  type KubeObject,
  type LimitRange,
  type Pod,
  type ResourceQuota,
  type RuntimeClass,
} from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import type { TunnelPlace } from '../api/tunnel.ts';
import type { Resources } from '../matching/requests.ts';
import { copyForPlacement, type Destination } from '../translation/copy.ts';
import { privilegeRemedy, type Level } from '../translation/grant.ts';
import { namespaceOn, ownershipProblem } from '../translation/remote-namespace.ts';
import { deviceNeedsOn } from './devices/claims.ts';
import type { DeviceNeeds } from './devices/needs.ts';
import type { Eligibility } from './eligibility.ts';
import { clusterBudget, namespaceBudget, type Budget } from './filters/budget.ts';
import { checkCanWork, withGroupThere } from './filters/groups.ts';
import { homeApiServerFor } from './filters/obstacles.ts';
import { beyondBaseline } from './filters/pod-security.ts';
import type { Charged } from './filters/quota.ts';
import { describeRefusal } from './filters/refusal.ts';
import { withStorageUsed } from './filters/storage.ts';
import { checkVersion } from './filters/versions.ts';
import { exclusiveClaimInUse } from './filters/volumes.ts';
import type { Inventory, NodeInfo } from './inventory/inventory.ts';
import type { NodeFacts } from './inventory/node-facts.ts';
import { podInfoOf, withDomains, type NewClaim, type PodInfo, type VolumeNeeds } from './inventory/pod-info.ts';
import { poolsOf } from './inventory/templates.ts';
import type { Offer } from './needs/offer.ts';
import { hasUnknownNodes, UNKNOWN_NODE } from './one-namespace.ts';
import type { Unschedulable } from './reasons.ts';
import { asAdmitted, withProjectSelector } from './remote-admission.ts';
import { findRoom } from './room.ts';
import type { Choice } from './scores/choice.ts';
import { volumeNeedsOn, type RemoteStorage } from './volumes.ts';

/** What is known of one remote at this moment. */
export interface RemoteInfo {
  readonly homeId: string;
  readonly cluster: RemoteCluster;
  /** Why nothing can be sent there just now. */
  readonly unavailable: string | undefined;
  /** Its Kubernetes version, if that is known. */
  readonly version?: string;
  /** The recent fields of a pod that it has been seen to drop. */
  readonly dropped?: string[];
  readonly virtualNode: NodeFacts | undefined;
  readonly inventory: Inventory;
  readonly storage: RemoteStorage;
  /** Why its devices are not known, with the remedy. */
  readonly whyNoDevices?: string;
  /** Whether the budgets count the shared ResourceClaim with this key already, for another pod. */
  isChargedFor(claimKey: string): boolean;
  namespace(name: string): KubeObject | undefined;
  /** The loosest Pod Security level that the remote lets Spillway's account use, if it sets one. */
  readonly grantedLevel?: Level;
  /** Whether the account has yet to be given its rights in that namespace. */
  lacksBindingIn(namespace: string): boolean;
  quotas(namespace: string): ResourceQuota[];
  limitRanges(namespace: string): LimitRange[];
  runtimeClass(name: string): RuntimeClass | undefined;
  /** The pods that Spillway runs in the remote namespace, or has reserved room for. */
  podsIn(namespace: string): Iterable<Charged>;
  /** How many pods of this controller run there, or have room reserved. */
  podsOf(controllerKey: string): number;
  /** The requests of all that Spillway runs there, or has reserved room for. */
  readonly used: Resources;
  /** The requests of all that one home namespace runs or has reserved room for, over every remote. */
  usedBy(homeNamespace: string): Resources | undefined;
  /** The part of `used` that is one home namespace's. */
  usedHereBy(homeNamespace: string): Resources | undefined;
  /** The budget that the home namespace shares with the others of its ClusterOffloading, if there is one. */
  sharedBudgetOf(homeNamespace: string): Budget[];
  /** The home namespace that has the remote to itself, if its credential covers one namespace. */
  tenant(): string | undefined;
  /** What the remote has said of the pod's copy or claims, if it has refused to create them. */
  refusalOf(pod: Pod): string | undefined;
  /** Why the namespace's tunnel is known not to work. A relay that has yet to start is no such problem. */
  tunnelProblem(place: TunnelPlace): string | undefined;
  /** Whether the home namespace has a relay on a node there, or room reserved for one. */
  hasRoomForRelay(homeNamespace: string): boolean;
  /** What it offers besides room, under this policy. */
  offerUnder(policy: Policy): Offer;
  /** What home's scheduler would hold against the pod at the virtual node, because of its claims or of other pods. */
  checkAtHome(eligibility: Eligibility): Unschedulable | undefined;
}

/** Why the home namespace may not use that namespace of the remote. */
export function namespaceProblem(homeNamespace: string, namespace: string, remote: RemoteInfo): string | undefined {
  if (remote.cluster.spec.namespace) {
    const tenant = remote.tenant() ?? homeNamespace;
    if (tenant === homeNamespace) return undefined;
    return `its one namespace belongs to another home namespace: an admin can choose this one with the RemoteCluster's namespaceSelector`;
  }
  const existing = remote.namespace(namespace);
  return existing && ownershipProblem(existing, remote.homeId, homeNamespace, remote.grantedLevel === 'baseline');
}

/** The policy's namespace on the remote, once it exists and is that policy's to use. */
export function readyNamespaceOf(policy: Policy, remote: RemoteInfo): string | undefined {
  const name = namespaceOn(remote.cluster, policy, remote.homeId);
  if (namespaceProblem(namespaceOf(policy), name, remote)) return undefined;
  const existing = remote.namespace(name);
  const isReady = existing && !existing.metadata.deletionTimestamp && !remote.lacksBindingIn(name);
  return remote.cluster.spec.namespace || isReady ? name : undefined;
}

/** Where the pod's copy would go on this remote, or why it may not go there. Room is not considered. */
export function destinationOf(
  eligibility: Eligibility,
  remote: RemoteInfo,
): (Destination & { volumes?: VolumeNeeds; devices?: DeviceNeeds }) | Unschedulable {
  const { cluster, homeId } = remote;
  const { policy, pod, forced } = eligibility;
  const barred = eligibility.refusalFor(cluster);
  if (barred || !policy) return withGroupThere({ reason: 'policy', message: barred ?? '' }, eligibility, cluster);
  if (remote.unavailable) return { reason: 'unavailable', message: remote.unavailable };
  const unfit = checkCanWork(eligibility, cluster, () => remote.offerUnder(policy));
  if (unfit) return withGroupThere(unfit, eligibility, cluster);
  const namespace = namespaceOn(cluster, policy, homeId);
  const owner = remote.namespace(namespace);
  const problem = owner?.metadata.deletionTimestamp
    ? `the remote namespace ${namespace} is being deleted, and will then be made again`
    : namespaceProblem(namespaceOf(pod), namespace, remote);
  if (problem) return { reason: 'namespace', message: problem };
  const privileged =
    cluster.spec.podSecurity === 'Privileged' && remote.grantedLevel === 'baseline' && beyondBaseline(pod);
  if (privileged) {
    const message = `${privileged} is more than the remote allows Spillway's account: remove it. To allow it, an admin has to ${privilegeRemedy(cluster.metadata.name)}`;
    return { reason: 'policy', message };
  }
  const outdated = checkVersion(pod, remote);
  if (outdated) return outdated;
  const volumes = volumeNeedsOn(eligibility, { homeId, cluster, namespace, storage: remote.storage });
  if (volumes && 'reason' in volumes) return volumes;
  const devices = deviceNeedsOn(eligibility, namespace, remote);
  if (devices && 'reason' in devices) return devices;
  return {
    volumes,
    devices,
    deviceClaims: eligibility.deviceClaims,
    homeId,
    cluster,
    namespace,
    owner,
    homeNamespace: eligibility.namespace,
    policy: policy.spec,
    forced,
    homeApiServer: homeApiServerFor(cluster, eligibility.homeUrl),
  };
}

/** The pod's copy as the remote's API server would store it, or why it may not go there. Room is not considered. */
export function copyInfoOn(eligibility: Eligibility, remote: RemoteInfo): PodInfo | Unschedulable {
  const destination = destinationOf(eligibility, remote);
  if ('reason' in destination) return destination;
  const copy = copyForPlacement(eligibility.pod, destination);
  const className = copy.spec.runtimeClassName;
  const runtimeClass = className ? remote.runtimeClass(className) : undefined;
  if (className && !runtimeClass && !remote.cluster.spec.namespace) {
    return { reason: 'runtimeClass', message: `the remote has no RuntimeClass ${className}` };
  }
  const admitted = asAdmitted(copy, remote.limitRanges(destination.namespace), runtimeClass);
  const selected = withProjectSelector(admitted, destination.owner);
  return 'reason' in selected
    ? selected
    : withDomains(podInfoOf(selected, destination.volumes, destination.devices), eligibility.domains);
}

/** Storage is counted only for a pod that needs claims to be made. */
export function budgetsOf({ pod, policy }: Eligibility, remote: RemoteInfo, claims: NewClaim[] = []): Budget[] {
  const { metadata, spec } = remote.cluster;
  const budgets = [
    ...namespaceBudget(namespaceOf(pod), policy?.spec.budget, remote.usedBy(namespaceOf(pod))),
    ...remote.sharedBudgetOf(namespaceOf(pod)),
    ...clusterBudget(metadata.name, spec.budget, remote.used, {
      namespace: namespaceOf(pod),
      used: remote.usedHereBy(namespaceOf(pod)),
    }),
  ];
  return claims.length > 0 ? budgets.map((budget) => withStorageUsed(budget, claims, remote.storage)) : budgets;
}

export function chooseNode(info: PodInfo, { cluster, inventory }: RemoteInfo): Choice | Unschedulable {
  if (!hasUnknownNodes(cluster)) return findRoom(info, inventory, poolsOf(cluster));
  const claim = exclusiveClaimInUse(info, inventory);
  if (claim === undefined) return { node: UNKNOWN_NODE, preference: 0, room: 0 };
  return { reason: 'claimInUse', message: `each node ${describeRefusal({ rule: 'claimInUse', claim })}` };
}

export const existsNow = (node: NodeInfo): boolean => node.template === undefined && node !== UNKNOWN_NODE;
