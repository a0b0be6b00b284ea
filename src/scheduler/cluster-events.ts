import { sameApartFromUsage, sameJson } from '../api/equality.ts';
import { remoteNameOf } from '../api/names.ts';
import { isFinished, namespaceOf, refOf, type KubeObject, type Node } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { jobToKeepTogether } from '../cache/job-places.ts';
import { samePlace } from '../cache/records.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import { childOf } from '../kube/pause.ts';
import type { Source } from '../kube/store.ts';
import type { ClusterEvent } from './queue.ts';

/** What the scheduler wants to hear. Each call comes in the same step as the change to the cache. */
export interface SchedulerEvents {
  /** The home pod has changed, or its copy on that remote has. */
  podChanged(uid: string, seenOn?: string): void;
  roomChanged(remote: string, event: ClusterEvent): void;
  /** The room on home's own nodes has changed. */
  homeRoomChanged(event: ClusterEvent): void;
  nodesChanged(remote: string): void;
  /** The remote has come or gone, or has become usable or stopped being so. */
  remoteChanged(remote: string): void;
  /** Who may go where has changed for one home namespace or, if none is given, for all. */
  rulesChanged(namespace?: string): void;
  /** A pod of a Job that stays in one cluster has been bound, or has ended. */
  peersChanged(namespace: string): void;
}

const rulesOf = (node: Node | undefined) => node && [node.metadata.labels, node.spec];

function watchHome(home: HomeCache, events: SchedulerEvents, signal: AbortSignal): void {
  const onRules = <T extends KubeObject>(source: Source<T>, handle: (key: string) => void) =>
    source.changes.on((next, previous, key) => sameApartFromUsage(next, previous) || handle(key), signal);
  const ifOffloaded = (namespace = '') => home.policyOf(namespace) && events.rulesChanged(namespace);

  home.podsByUid.changes.on((pod, previous, uid) => {
    events.podChanged(uid);
    const hasMoved = !pod || isFinished(pod) || pod.spec.nodeName !== previous?.spec.nodeName;
    if (previous && hasMoved && jobToKeepTogether(previous)) events.peersChanged(namespaceOf(previous));
  }, signal);
  home.podRecords.changes.on((pod, previous) => {
    if (!samePlace(pod?.occupant, previous?.occupant))
      events.homeRoomChanged(previous?.occupant ? 'podRemoved' : 'podAdded');
  }, signal);
  home.nodeRecords.changes.on((node, previous) => {
    if (node?.facts !== previous?.facts) events.homeRoomChanged('rulesChanged');
  }, signal);
  onRules(home.clusters, () => events.rulesChanged());
  onRules(home.runtimeClasses, () => events.rulesChanged());
  // One namespace's policy can take a one-namespace remote from another's.
  const isAnyShared = () => [...home.clusters.values()].some(({ spec }) => spec.namespace);
  onRules(home.policies, (key) => events.rulesChanged(isAnyShared() ? undefined : refOf(key).namespace));
  onRules(home.namespaces, ifOffloaded);
  onRules(home.services, (key) => ifOffloaded(refOf(key).namespace));
  onRules(home.storage.claims, (key) => ifOffloaded(refOf(key).namespace));
  onRules(home.storage.classes, () => events.rulesChanged());
  home.storage.volumes.changes.on((volume) => ifOffloaded(volume?.spec?.claimRef?.namespace), signal);
  // A volume that has gone frees storage in its remote's budget, for any namespace.
  home.storage.provisioned.changes.on((record) => record ?? events.rulesChanged(), signal);
  home.data.Secret.changes.on((next, previous, key) => {
    if (!!next?.isAccountToken !== !!previous?.isAccountToken) ifOffloaded(refOf(key).namespace);
  }, signal);
  home.nodes.changes.on((node, previous, name) => {
    if (sameJson(rulesOf(node), rulesOf(previous))) return;
    events.rulesChanged();
    if (!node || !previous) events.remoteChanged(remoteNameOf(name) ?? '');
  }, signal);
}

function watchRemote({ name, cache, connection }: Remote, events: SchedulerEvents, signal: AbortSignal): void {
  cache.copies.changes.on((_, __, uid) => events.podChanged(uid, name), signal);
  cache.pods.changes.on((pod, previous) => {
    if (!samePlace(pod?.occupant, previous?.occupant))
      events.roomChanged(name, previous?.occupant ? 'podRemoved' : 'podAdded');
  }, signal);
  cache.nodes.changes.on(() => events.nodesChanged(name), signal);
  const storage = [cache.claims, cache.volumes, cache.storageClasses];
  for (const { changes } of [
    cache.nodes,
    cache.namespaces,
    cache.quotas,
    cache.limitRanges,
    cache.runtimeClasses,
    ...storage,
  ])
    changes.on(() => events.roomChanged(name, 'rulesChanged'), signal);
  connection.health.changes.on(() => events.remoteChanged(name), signal);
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
      watchRemote(remote, events, life.signal);
    }
    events.remoteChanged(name);
  };
  watchHome(home, events, signal);
  remotes.changes.on((remote, _, name) => replace(name, remote), signal);
  for (const [name, remote] of remotes.entries()) replace(name, remote);
}
