import { HOME, type ClusterId } from '../api/names.ts';
import { isFinished, namespaceOf, type Pod } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { cutsOff, whyNotSelected, type Eligibility, type GroupStanding } from '../placement/eligibility.ts';
import { groupOf } from '../translation/groups.ts';
import { isDamaged, wasRemoteOnly } from '../translation/originals.ts';
import type { HomeCache } from './home-cache.ts';

/** The pod that owns another. A pod that runs at home is not kept whole, and one that has ended holds nobody. */
export function ownerPodOf(
  home: HomeCache,
  namespace: string,
  name: string,
): { place?: ClusterId; pod?: Pod } | undefined {
  const { occupant, pod, unbound } = home.podRecords.get(`${namespace}/${name}`) ?? {};
  if (unbound) return unbound.metadata.deletionTimestamp ? undefined : { pod: unbound };
  if (occupant) return { place: HOME };
  return pod && !isFinished(pod) ? { place: home.remoteOf(pod.spec.nodeName) ?? HOME, pod } : undefined;
}

/** `promisedTo` is the cluster that the leader has promised to another pod of the group, which is not settled there yet. */
export function groupStandingOf(
  home: HomeCache,
  pod: Pod,
  policy: Policy | undefined,
  promisedTo: ClusterId | undefined,
): GroupStanding | undefined {
  const group = groupOf(pod);
  if (!group) return undefined;
  const namespace = namespaceOf(pod);
  const peers = home.groups.peersOf(pod);
  // A pod that names itself as its owner must not wait for itself.
  const owner = group.owner && group.owner !== pod.metadata.name ? ownerPodOf(home, namespace, group.owner) : undefined;
  // If a group is split, its pod at home is the one that got past the webhook, and so the remote counts.
  const settled = owner?.place ?? peers.places.filter((place) => home.clusters.get(place)).sort()[0] ?? peers.places[0];
  const place = settled ?? promisedTo;
  const at = place === undefined ? undefined : (home.clusters.get(place) ?? 'home');

  const isUsable = (cluster: RemoteCluster) =>
    !!policy && !whyNotSelected(policy, home.namespaces.get(namespace), cluster);
  const couldBeSplit =
    (typeof at === 'object' && cutsOff(at, group)) ||
    [...home.clusters.values()].some((each) => cutsOff(each, group) && isUsable(each));
  if (!couldBeSplit) return undefined;
  return {
    name: group.name,
    at,
    sharesDevices: group.sharesDevices,
    isSettled: settled !== undefined,
    isForced: peers.isForced || (!!owner?.pod && wasRemoteOnly(owner.pod)),
    awaitedOwner: owner && owner.place === undefined ? group.owner : undefined,
    isWithHomeScheduler: peers.isAnyReleased,
    waiting: () => peers.waiting().flatMap((other) => (isDamaged(other) ? [] : home.eligibilityOf(other, { policy }))),
  };
}

/**
 * Why a new or gated pod, or a gang, cannot be given a cluster yet. Two pods of a group could be scheduled in different clusters at
 * the same moment, so one goes first, and the others stay gated until its cluster can no longer change.
 */
export function whyBehindFirstPeer({ pod, group }: Eligibility, home: HomeCache, hasRoom = false): string | undefined {
  if (!group || group.isSettled || group.awaitedOwner) return undefined;
  const first = home.groups.peersOf(pod).ungated?.metadata.name;
  // Two pods can be left with room, when the pods that they followed end. Neither must then wait for the other.
  if (!first && (!group.at || hasRoom)) return undefined;
  const message = `it belongs to ${group.name} and stays in one cluster with the others, so it waits until the first pod has found room, at home or on a remote`;
  return first ? `${message}. That is the pod ${first}: mend what holds it back, or delete it` : message;
}
