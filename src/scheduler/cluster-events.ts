import type { ResourceClaim } from '../api/devices.ts';
import { sameApartFromUsage, sameJson } from '../api/equality.ts';
import { HOME, remoteNameOf, type ClusterId } from '../api/names.ts';
import { isFinished, refOf, type Claim, type KubeObject, type Node } from '../api/objects.ts';
import { bearsOnGroup } from '../cache/group-places.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { silentHomesOn } from '../cache/other-homes.ts';
import { samePlace } from '../cache/records.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import { childOf } from '../kube/pause.ts';
import type { Source } from '../kube/store.ts';
import type { Occupant } from '../placement/inventory/inventory.ts';
import type { ClusterChange } from '../placement/reasons.ts';
import { generatedFor } from '../translation/device-claims.ts';
import { gangOf } from '../translation/gang.ts';
import { creatorOf, isDefaultNameOf, ownerOf } from '../translation/remote-namespace.ts';
import { watchSchedulingGroups } from './group-events.ts';
import { RelayRoom } from './relay-room.ts';

/** What the scheduler wants to hear. Each call comes in the same step as the change to the cache. */
export interface SchedulerEvents {
  /** The home pod has changed, or its copy on that remote has. */
  podChanged(uid: string, seenOn?: string): void;
  /** The room or the rules in one cluster have changed. At home that means its own nodes. */
  clusterChanged(change: ClusterChange): void;
  nodesChanged(remote: string): void;
  relayRoom: Pick<RelayRoom, 'noteRelay'>;
  /** The remote has come or gone, or has become usable or stopped being so. */
  remoteChanged(remote: string): void;
  /** Who may go where has changed for one home namespace or, if none is given, for all. */
  rulesChanged(namespace?: string): void;
  /** A pod of a group, or one that owns other pods, has been released or bound, or has ended. */
  peersChanged(namespace: string): void;
  /** A Secret or ConfigMap has been created in this home namespace. */
  dataCreated(namespace: string): void;
}

const rulesOf = (node: Node | undefined) => node && [node.metadata.labels, node.spec];

function noteMove(
  cluster: ClusterId,
  next: Occupant | undefined,
  previous: Occupant | undefined,
  events: SchedulerEvents,
  key?: string,
): void {
  if (samePlace(next, previous)) return;
  events.clusterChanged({ cluster, kind: previous ? 'podRemoved' : 'podAdded', room: previous ?? next, key });
}

const hasNewAllocation = (claim: ResourceClaim | undefined, previous: ResourceClaim | undefined): boolean =>
  !sameJson(claim?.status?.allocation, previous?.status?.allocation);

function watchHomeDevices(home: HomeCache, events: SchedulerEvents, signal: AbortSignal): void {
  const { classes, slices, claims, templates } = home.devices;
  const ifOffloaded = (key: string, namespace = refOf(key).namespace ?? '') =>
    home.policyOf(namespace) && events.rulesChanged(namespace);
  for (const { changes } of [classes, slices])
    changes.on(() => events.clusterChanged({ cluster: HOME, kind: 'rulesChanged' }), signal);
  templates.changes.on((_, __, key) => ifOffloaded(key), signal);
  claims.changes.on((claim, previous, key) => {
    const isReallocated = hasNewAllocation(claim, previous);
    if (isReallocated)
      events.clusterChanged({ cluster: HOME, kind: claim?.status?.allocation ? 'podAdded' : 'podRemoved' });
    if (claim && previous && !isReallocated && !claim.metadata.deletionTimestamp) return;
    // Each pod of a burst has a claim made for it, which is no news for the others unless they are one gang.
    const podUid = generatedFor((claim ?? previous) as ResourceClaim)?.podUid;
    const pod = home.podsByUid.get(podUid ?? '');
    if (podUid === undefined || (pod && !pod.spec.nodeName && gangOf(pod))) ifOffloaded(key);
    else if (pod) events.podChanged(podUid);
  }, signal);
}

function watchRemoteDevices({ name, cache }: Remote, events: SchedulerEvents, signal: AbortSignal): void {
  const { classes, slices, claims } = cache.devices;
  // A node's devices are published after the node has joined.
  slices.changes.on(() => events.nodesChanged(name), signal);
  for (const { changes } of [classes, slices])
    changes.on(() => events.clusterChanged({ cluster: name, kind: 'rulesChanged' }), signal);
  claims.changes.on((claim, previous) => {
    if (!hasNewAllocation(claim, previous)) return;
    // Even a new allocation may free a device, by taking another than the one that Spillway kept for that claim.
    const mayFree = !!previous?.status?.allocation || (!!claim && !!creatorOf(claim));
    events.clusterChanged({ cluster: name, kind: mayFree ? 'podRemoved' : 'podAdded' });
    for (const { homeUid } of cache.copiesUsing(claim)) events.podChanged(homeUid, name);
  }, signal);
}

function watchHome(home: HomeCache, events: SchedulerEvents, signal: AbortSignal): void {
  const onRules = <T extends KubeObject>(source: Source<T>, handle: (key: string) => void) =>
    source.changes.on((next, previous, key) => sameApartFromUsage(next, previous) || handle(key), signal);
  const ifOffloaded = (namespace = '') => home.policyOf(namespace) && events.rulesChanged(namespace);

  home.podsByUid.changes.on((_, __, uid) => events.podChanged(uid), signal);
  home.podRecords.changes.on((record, previous, key) => {
    noteMove(HOME, record?.occupant, previous?.occupant, events);
    const { namespace = '', name } = refOf(key);
    const hasMoved = !record || !!record.unbound !== !!previous?.unbound || (!!record.pod && isFinished(record.pod));
    const isNews =
      (previous?.member && bearsOnGroup(record?.member, previous.member)) ||
      (hasMoved && home.groups.isOwner(namespace, name));
    if (isNews) events.peersChanged(namespace);
  }, signal);
  home.nodeRecords.changes.on((node, previous) => {
    if (node?.facts !== previous?.facts) events.clusterChanged({ cluster: HOME, kind: 'rulesChanged' });
  }, signal);
  onRules(home.clusters, () => events.rulesChanged());
  onRules(home.runtimeClasses, () => events.rulesChanged());
  // One namespace's policy can take a one-namespace remote from another's.
  const isAnyShared = () => [...home.clusters.values()].some(({ spec }) => spec.namespace);
  onRules(home.policies, (key) => events.rulesChanged(isAnyShared() ? undefined : refOf(key).namespace));
  onRules(home.namespaces, ifOffloaded);
  home.evidence.changes.on((_, __, namespace) => ifOffloaded(namespace), signal);
  onRules(home.storage.claims, (key) => ifOffloaded(refOf(key).namespace));
  onRules(home.storage.classes, () => events.rulesChanged());
  home.storage.volumes.changes.on((volume) => ifOffloaded(volume?.spec?.claimRef?.namespace), signal);
  // A volume that has gone frees storage in its remote's budget, for any namespace.
  home.storage.provisioned.changes.on((record) => record ?? events.rulesChanged(), signal);
  // So does a claim that has been given up before it got a volume.
  home.storage.unrecorded.changes.on((claim, _, key) => {
    if (!claim && !home.storage.remoteClaim(key)?.record) events.rulesChanged();
  }, signal);
  watchHomeDevices(home, events, signal);
  watchSchedulingGroups(home, (uid) => events.podChanged(uid), signal);
  home.data.Secret.changes.on((next, previous, key) => {
    if (!!next?.isAccountToken !== !!previous?.isAccountToken) ifOffloaded(refOf(key).namespace);
  }, signal);
  for (const { changes } of Object.values(home.data))
    changes.on((_, previous, key) => previous ?? events.dataCreated(refOf(key).namespace ?? ''), signal);
  home.nodes.changes.on((node, previous, name) => {
    if (sameJson(rulesOf(node), rulesOf(previous))) return;
    events.rulesChanged();
    if (!node || !previous) events.remoteChanged(remoteNameOf(name) ?? '');
  }, signal);
}

function watchRemote(home: HomeCache, remote: Remote, events: SchedulerEvents, signal: AbortSignal): void {
  const { name, cache, connection } = remote;
  cache.copies.changes.on((_, __, uid) => events.podChanged(uid, name), signal);
  cache.pods.changes.on((pod, previous) => {
    noteMove(name, pod?.occupant, previous?.occupant, events, (pod ?? previous)?.copy?.homeUid);
    // A pod that was Pending there may have stood in a preemptor's way.
    const wasRival = previous?.pending && !pod?.pending && remote.cluster.spec.preemption === 'LowerPriority';
    if (wasRival) events.clusterChanged({ cluster: name, kind: 'podRemoved', key: previous.copy?.homeUid });
  }, signal);
  cache.nodes.changes.on(() => events.nodesChanged(name), signal);
  watchRemoteDevices(remote, events, signal);
  const onTunnel = (homeNamespace: string) =>
    events.clusterChanged({ cluster: name, kind: 'rulesChanged', homeNamespace });
  cache.relays.changes.on((relay, previous, homeNamespace) => {
    events.relayRoom.noteRelay(remote, homeNamespace, relay, previous);
    onTunnel(homeNamespace);
  }, signal);
  cache.relays.refusals.changes.on((_, __, homeNamespace) => onTunnel(homeNamespace), signal);
  home.gateways.carriers.changes.on((next, previous) => {
    const carriers = next ?? previous;
    if (carriers?.remote === name) onTunnel(carriers.homeNamespace);
  }, signal);
  const { nodes, runtimeClasses, volumes, storageClasses, csiDrivers, roles } = cache;
  for (const { changes } of [nodes, runtimeClasses, volumes, storageClasses, csiDrivers, roles])
    changes.on(() => events.clusterChanged({ cluster: name, kind: 'rulesChanged' }), signal);
  // A namespace with a default name can be only one home namespace's, and has no pods when it comes or goes.
  cache.namespaces.changes.on((next, previous, there) => {
    const owner = ownerOf((next ?? previous) as KubeObject, home.id);
    const isRelabelled = !!next && !!previous && !sameJson(next.metadata.labels, previous.metadata.labels);
    const homeNamespace = owner && isDefaultNameOf(owner, there) && !isRelabelled ? owner : undefined;
    events.clusterChanged({ cluster: name, kind: 'rulesChanged', homeNamespace });
  }, signal);
  // A quota's status changes with every pod of its namespace, which is no news for any other.
  const onNamespaced = (_: unknown, __: unknown, key: string) => {
    const there = cache.namespaces.get(refOf(key).namespace ?? '');
    const homeNamespace = there && ownerOf(there, home.id);
    if (!there || homeNamespace) events.clusterChanged({ cluster: name, kind: 'rulesChanged', homeNamespace });
  };
  for (const { changes } of [cache.quotas, cache.limitRanges, cache.claims]) changes.on(onNamespaced, signal);
  connection.health.changes.on(() => events.remoteChanged(name), signal);
  let silentHomes = silentHomesOn(remote, home.id);
  cache.heartbeats.changes.on(() => {
    const earlier = silentHomes;
    silentHomes = silentHomesOn(remote, home.id);
    if (!sameJson(silentHomes, earlier)) events.rulesChanged();
  }, signal);
  // An earlier leader may have had a claim made, and stopped before it could record that.
  const noteClaim = (claim: Claim | undefined) => {
    const homeNamespace = claim && ownerOf(claim, home.id);
    if (homeNamespace) home.storage.noteUnrecorded(name, homeNamespace, claim);
  };
  for (const claim of cache.claims.values()) noteClaim(claim);
  cache.claims.changes.on(noteClaim, signal);
}

/** Turns the changes in every cache into the scheduler's events, until the signal aborts. */
export function watchClusters(home: HomeCache, remotes: Remotes, events: SchedulerEvents, signal: AbortSignal): void {
  const lives = new Map<string, AbortController>();
  const replace = (name: string, remote: Remote | undefined) => {
    lives.get(name)?.abort();
    lives.delete(name);
    if (remote) {
      const life = childOf(signal);
      lives.set(name, life);
      watchRemote(home, remote, events, life.signal);
    }
    events.remoteChanged(name);
  };
  watchHome(home, events, signal);
  remotes.changes.on((remote, _, name) => replace(name, remote), signal);
  for (const [name, remote] of remotes.entries()) replace(name, remote);
}
