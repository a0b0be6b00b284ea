// What goes into the ledger at each stage of a pod's life.
import { HOME } from '../api/names.ts';
import { conditionOf, controllerKeyOf, keyOf, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { Copy } from '../cache/copies.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import { podRequests, sameAmounts, type Resources } from '../matching/requests.ts';
import { sameCharges, unseenNeedsOf, withOwnDevices } from '../placement/devices/charges.ts';
import { prepareFit } from '../placement/filters/node-filters.ts';
import type { Inventory } from '../placement/inventory/inventory.ts';
import type { NodeInfo } from '../placement/inventory/inventory.ts';
import { podInfoOf, type PodInfo } from '../placement/inventory/pod-info.ts';
import type { Ledger } from '../placement/ledger.ts';
import { preferredNodeOf } from '../placement/node-hint.ts';
import { chooseNode, type RemoteInfo } from '../placement/remote-info.ts';
import type { Reservation } from '../placement/reservation.ts';
import { chooseRealNode } from '../placement/scores/scan.ts';
import type { Sliced } from '../placement/slices.ts';
import { groupKeyOf } from '../translation/groups.ts';
import { sameResources } from '../translation/resize.ts';

const chargesOf = ({ requests, devices }: PodInfo): Resources => withOwnDevices(requests, devices);

/** Room on a remote for the copy that is foreseen for this pod. */
export function reservationOn(
  { cluster, inventory }: RemoteInfo,
  pod: Pod,
  info: PodInfo,
  phase: Reservation['phase'],
  isFromQueue = false,
): Reservation {
  return {
    cluster: cluster.metadata.name,
    phase,
    homeNamespace: namespaceOf(pod),
    controllerKey: controllerKeyOf(pod),
    leadsGroup: phase === 'assumed' || phase === 'nominated' ? groupKeyOf(pod) : undefined,
    info,
    requests: chargesOf(info),
    pod,
    inventory,
    isFromQueue,
  };
}

/** Home's scheduler knows nothing of this room. It only keeps the leader from counting on the same room twice. */
export function reservationAtHome(inventory: Inventory, info: PodInfo, leadsGroup?: string): Reservation {
  return {
    cluster: HOME,
    phase: 'assumed',
    homeNamespace: info.namespace,
    controllerKey: undefined,
    leadsGroup,
    info,
    requests: new Map(),
    inventory,
  };
}

/** A resize that is still pending has not been granted, so the pod counts at the size that its status gives. */
function withoutPendingResize(pod: Pod): Pod {
  const pending = conditionOf(pod, 'PodResizePending');
  return pending ? { ...pod, status: { ...pod.status, conditions: [{ ...pending, reason: 'Infeasible' }] } } : pod;
}

/**
 * A copy that an earlier leader sent is counted on the node that it was meant for, unless only another has room for it.
 * One that fits nowhere still counts, since the remote's scheduler gives it freed room before any later copy.
 */
export function anyNodeFor(info: PodInfo, remote: RemoteInfo): NodeInfo | undefined {
  const meant = remote.inventory.nodes.get(preferredNodeOf(info.pod) ?? '');
  if (meant && !prepareFit(info, remote.inventory)(meant)) return meant;
  const choice = chooseNode(info, remote);
  return 'node' in choice ? choice.node : meant;
}

export const nodeOf = ({ occupant, inventory }: Reservation): NodeInfo | undefined =>
  occupant && inventory.nodes.get(occupant.nodeName);

/** The running copy replaces the forecast, with whatever the remote's admission has added to it. */
export function followCopy(
  ledger: Ledger,
  { pod: copy, homeUid, homeRef }: Copy,
  pod: Pod | undefined,
  { cache }: Remote,
  remote: RemoteInfo,
): void {
  const earlier = ledger.get(homeUid);
  // With no nodes to read, a copy keeps its planned node for as long as it runs.
  const isCounted = !!copy.spec.nodeName && !remote.cluster.spec.namespace;
  const isFollowed = earlier?.phase === 'copied' && earlier.copy?.metadata.uid === uidOf(copy);
  // Its claims may be gone, or deallocated, a moment before the copy is seen to have ended.
  const devices = cache.devices.needsOf(copy, homeUid) ?? earlier?.info.devices;
  if (
    isFollowed &&
    sameAmounts(earlier.info.requests, podRequests(copy)) &&
    sameCharges(earlier.info.devices, devices)
  ) {
    if (isCounted && earlier.occupant) ledger.commit((transaction) => transaction.place(homeUid, earlier, undefined));
    const isResizeWithdrawn = earlier.pod && !(pod && sameResources(earlier.pod, pod));
    if (isResizeWithdrawn)
      ledger.commit((transaction) =>
        transaction.update(homeUid, { pod: undefined, requests: chargesOf(earlier.info) }),
      );
    return;
  }
  const info = podInfoOf(copy, undefined, devices);
  const copyKey = keyOf(copy.metadata);
  const copied: Reservation = {
    cluster: remote.cluster.metadata.name,
    phase: 'copied',
    homeNamespace: homeRef.namespace,
    controllerKey: pod && controllerKeyOf(pod),
    info,
    requests: chargesOf(info),
    copy,
    inventory: remote.inventory,
    occupantOfCopy: () => cache.pods.get(copyKey)?.occupant,
  };
  const reserved = earlier?.inventory === remote.inventory ? nodeOf(earlier) : undefined;
  // A copy that has lost its node for not using it does not get one back by a resize.
  const node = isCounted || (isFollowed && !earlier.occupant) ? undefined : (reserved ?? anyNodeFor(info, remote));
  ledger.commit((transaction) => transaction.place(homeUid, copied, node));
}

/** Counts the pod against the budgets, and on no node, until home too says that it has ended. */
export function chargeBudgets(ledger: Ledger, pod: Pod, remote: RemoteInfo, home: HomeCache): void {
  const earlier = ledger.get(uidOf(pod));
  if (earlier?.phase === 'charged') return;
  const info =
    earlier?.info ?? podInfoOf(withoutPendingResize(pod), undefined, unseenNeedsOf(home.devices.claimsOf(pod)));
  const charged = { ...reservationOn(remote, pod, info, 'charged'), pod: undefined, copy: earlier?.copy };
  ledger.commit((transaction) => transaction.place(uidOf(pod), charged, undefined));
}

/** A node that has just joined belongs to the pods that were sent in expectation of it. */
export function* moveToRealNodes(ledger: Ledger, remote: RemoteInfo): Sliced<void> {
  const keys = Array.from(ledger.on(remote.cluster.metadata.name), ([key]) => key);
  for (const key of keys) {
    const reservation = ledger.get(key);
    const planned = reservation && nodeOf(reservation);
    if (
      !reservation?.occupant ||
      reservation.inventory !== remote.inventory ||
      (planned && planned.template === undefined)
    )
      continue;
    ledger.commit((transaction) => {
      // Its own room must not stand in its way, and a planned node must not be chosen twice.
      transaction.release(key);
      const choice = chooseRealNode(reservation.info, remote.inventory);
      transaction.place(
        key,
        reservation,
        Array.isArray(choice) ? (planned ?? anyNodeFor(reservation.info, remote)) : choice.node,
      );
    });
    yield;
  }
}
