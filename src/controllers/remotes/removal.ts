import { CLEANUP_FINALIZER, virtualNodeName } from '../../api/names.ts';
import { isFinished, refOf, timeMs, type KubeObject } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote, type RemoteClient } from '../../cache/remote.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import type { Controller } from '../../kube/controller.ts';
import { ignoring } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Nodes, Pods, RemoteClusters } from '../../kube/kinds.ts';
import { claimsDaemonSet } from '../../placement/eligibility.ts';
import { creatorOf, ownerOf } from '../../translation/remote-namespace.ts';
import { recordOf, type Cause } from '../../translation/status.ts';
import type { NamespaceOutcomes } from '../namespaces/remote-namespaces.ts';
import { asksToAbandon, isAbandoned } from './abandonment.ts';
import { deleteOwnLease } from './heartbeat.ts';

const CHECK_MS = 250;
/** Pods may run for days. */
const CHECK_PODS_MS = 1000;
const TELL_AFTER_MS = 5000;
const DELETIONS_AT_ONCE = 64;

interface RemovalParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  remoteClient: RemoteClient;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  namespaceOutcomes: NamespaceOutcomes;
  /** The remote is added to this just before its virtual node is deleted. */
  dismantled: WeakSet<Remote>;
}

/** Why a deleted RemoteCluster stays, if that is for its pods. The text has no count, so that it stays the same. */
export function waitForPods(home: HomeCache, { name }: Remote): Cause | undefined {
  // A DaemonSet's pod never starts there, and its controller replaces it for as long as the node exists.
  if (home.podsOn(name).every((pod) => isFinished(pod) || (claimsDaemonSet(pod) && !recordOf(pod)))) return undefined;
  const message = `the RemoteCluster takes no new pods, and is removed when those on ${virtualNodeName(name)} have ended. To evict them, run "spillway remote remove ${name} --drain"; to fail them, give --abandon instead`;
  return { reason: 'PodsRemain', message };
}

/** Finished pods go with the virtual node, so their copies hold their logs until nothing else keeps that node. */
async function deleteFinishedCopies({ remote: { cache }, remoteClient }: RemovalParts): Promise<void> {
  const finished = cache.copies.all().filter(({ pod }) => isFinished(pod) && !pod.metadata.deletionTimestamp);
  await Promise.all(finished.slice(0, DELETIONS_AT_ONCE).map(({ pod }) => remoteClient().delete(Pods, pod.metadata)));
}

/** The other controllers remove the rest, since no namespace may use a remote that is being deleted. */
function leftOnRemote({ home, remote, namespaceOutcomes }: RemovalParts): string | undefined {
  const { cache, name, connection } = remote;
  if (connection.unavailable) return `the remote to be usable (${connection.unavailable})`;
  if (cache.copies.all().length > 0) return 'its copies to be deleted';
  if (cache.relays.homeNamespaces().length > 0) return 'its relays to be deleted';
  const unlisted = cache.ownNamespaces().find((namespace) => !cache.knowsDataIn(namespace));
  if (unlisted) return `the Secrets and ConfigMaps in ${unlisted} to be listed`;
  const stamps = Object.values(cache.data).flatMap((each) => [...each.entries()]);
  if (stamps.some(([key, stamp]) => stamp.creator === name && cache.owns(stamp.homeNamespace, refOf(key).namespace))) {
    return 'its Secrets and ConfigMaps to be deleted';
  }
  const optional = [cache.disruptionBudgets, cache.networkPolicies, cache.devices.claims].filter(
    ({ kind }) => !connection.isDenied(kind),
  );
  const mirrors = [cache.services, cache.endpointSlices, ...optional].flatMap((each): KubeObject[] => [
    ...each.values(),
  ]);
  const made = [...mirrors, ...cache.namespaces.values()];
  const left = made.find((object) => {
    const { metadata } = object;
    const isKept = !metadata.namespace && namespaceOutcomes.keptOn(remote).has(metadata.name);
    return ownerOf(object, home.id) && creatorOf(object) === name && !metadata.deletionTimestamp && !isKept;
  });
  return left && `${left.metadata.name} to be deleted`;
}

async function setFinalizer({ homeClient, remote }: RemovalParts, isWanted: boolean): Promise<void> {
  const { metadata } = remote.cluster;
  const others = metadata.finalizers?.filter((each) => each !== CLEANUP_FINALIZER) ?? [];
  const patch = {
    resourceVersion: metadata.resourceVersion,
    finalizers: isWanted ? [...others, CLEANUP_FINALIZER] : others,
  };
  await homeClient.patch(RemoteClusters, metadata, { metadata: patch }).catch(ignoring(404));
}

async function reconcile(parts: RemovalParts): Promise<number | undefined> {
  const { home, homeClient, remote, clock, events, dismantled } = parts;
  const { metadata, status } = remote.cluster;
  const hasFinalizer = metadata.finalizers?.includes(CLEANUP_FINALIZER);
  if (!metadata.deletionTimestamp) {
    // Nothing is sent before the identity is pinned, so a remote that never worked can simply be deleted.
    if (status?.clusterId && !hasFinalizer) await setFinalizer(parts, true);
    return undefined;
  }
  if (!hasFinalizer) return undefined;

  const tell = (message: string) =>
    events.record(RemoteClusters, remote.cluster, { type: 'Warning', reason: 'RemovalWaits', message }, 1);
  const pods = waitForPods(home, remote);
  if (pods && asksToAbandon(remote.cluster)) return CHECK_MS;
  if (pods) {
    tell(pods.message);
    return CHECK_PODS_MS;
  }
  const awaited = isAbandoned(remote, clock.nowMs()) ? undefined : leftOnRemote(parts);
  if (awaited) {
    if (clock.nowMs() > timeMs(metadata.deletionTimestamp) + TELL_AFTER_MS)
      tell(`waiting for ${awaited}; to give the remote up, run "spillway remote remove ${remote.name} --abandon"`);
    if (!remote.connection.unavailable) await deleteFinishedCopies(parts);
    return CHECK_MS;
  }
  dismantled.add(remote);
  if (!isAbandoned(remote, clock.nowMs())) await deleteOwnLease(parts);
  const node = home.nodes.get(virtualNodeName(remote.name));
  if (node && home.remoteOf(node.metadata.name)) await homeClient.delete(Nodes, node.metadata);
  await setFinalizer(parts, false);
  return undefined;
}

/** Keeps a deleted RemoteCluster until its pods have ended, and nothing of Spillway's is left over there. */
export function removalController(parts: RemovalParts): Controller {
  const { home, remote } = parts;
  return {
    name: 'removal',
    remote: remote.name,
    watches: watchRemote(home, remote, () => remote.name),
    objectOf: () => ({ kind: RemoteClusters, object: remote.cluster }),
    reconcile: () => reconcile(parts),
  };
}
