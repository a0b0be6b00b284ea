import { extended } from '../api/equality.ts';
import { conditionOf, controllerKeyOf, keyOf, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { Copy } from '../cache/copies.ts';
import { Listeners } from '../kube/listeners.ts';
import { Store, type Source } from '../kube/store.ts';
import { addTo, podRequests, raiseTo, sameAmounts, type Resources } from '../matching/requests.ts';
import { prepareFit } from '../placement/filters/node-filters.ts';
import type { Inventory, NodeInfo, Occupant } from '../placement/inventory/inventory.ts';
import { podInfoOf, type PodInfo } from '../placement/inventory/pod-info.ts';
import { preferredNodeOf } from '../placement/node-hint.ts';
import { chooseNode, type NodeAssignment, type RemoteInfo } from '../placement/remote-fit.ts';
import { chooseRealNode } from '../placement/scores/scan.ts';
import { sameResources } from '../translation/resize.ts';

/** Room that is promised to one pod on one remote: on a node, in the budgets and in the quotas. */
export interface Reservation {
  readonly remote: string;
  /**
   * - `assumed`: the pod has passed, and is not bound yet. The reservation expires unless that happens soon.
   * - `confirmed`: the pod is bound to the virtual node, and may be copied.
   * - `copied`: it has a running copy. Once the copy is bound, the inventory counts the copy and not the reservation.
   * - `charged`: its copy has ended or cannot be seen. It counts against the budgets, but may not be copied.
   * - `nominated`: the pod waits for its victims to stop. Until they have, the room is counted twice.
   * - `vacated`: a member of a gang has failed, and its room is kept for its replacement.
   */
  readonly state: 'assumed' | 'confirmed' | 'copied' | 'charged' | 'nominated' | 'vacated';
  readonly homeNamespace: string;
  readonly controllerKey: string | undefined;
  /** The copy as it is foreseen or, once it exists, as it is. */
  readonly info: PodInfo;
  /** What counts against the budgets. It exceeds the copy's requests while a resize is on its way there. */
  readonly requests: Resources;
  /** The home pod as it was when the room was found, or when a resize was granted. */
  readonly pod?: Pod;
  readonly copy?: Pod;
  readonly inventory: Inventory;
  /** Its room on a node. */
  readonly occupant?: Occupant;
  readonly expiresAtMs?: number;
  /** The queue found the room, so the binder has to act. Otherwise kube-scheduler is about to bind the pod. */
  readonly isFromQueue?: boolean;
}

const AWAITS_COPY = new Set<Reservation['state']>(['assumed', 'confirmed', 'nominated']);

/** One remote's reservations, with their totals. */
interface Account {
  reservations: Map<string, Reservation>;
  used: Resources;
  podsByController: Map<string, number>;
}

/** A pod in a hand-made request to the extender may have no UID. */
export const reservationKeyOf = ({ metadata }: Pod): string => metadata.uid || keyOf(metadata);

const ownerOf = (pod: Pod) => ({ homeNamespace: namespaceOf(pod), controllerKey: controllerKeyOf(pod) });
const placeIn = ({ cluster, inventory }: RemoteInfo) => ({ remote: cluster.metadata.name, inventory });

/** A resize that is still pending has not been granted, so the pod counts at the size that its status gives. */
function withoutPendingResize(pod: Pod): Pod {
  const pending = conditionOf(pod, 'PodResizePending');
  return pending ? { ...pod, status: { ...pod.status, conditions: [{ ...pending, reason: 'Infeasible' }] } } : pod;
}

/** A copy that an earlier leader sent is counted on the node that it was meant for, if it still fits there. */
function anyNodeFor(info: PodInfo, remote: RemoteInfo): NodeInfo | undefined {
  const meant = remote.inventory.nodes.get(preferredNodeOf(info.pod) ?? '');
  if (meant && !prepareFit(info, remote.inventory)(meant)) return meant;
  const choice = chooseNode(info, remote);
  return 'node' in choice ? choice.node : undefined;
}

/** The one owner of every reservation, by the UID of the home pod. Only the scheduler changes it. */
export class Reservations {
  readonly freedAtHome = new Listeners();
  readonly #store = new Store<Reservation>();
  readonly #accounts = new Map<string, Account>();
  /** The room on home's own nodes of each pod that the leader expects there, until kube-scheduler binds it. */
  readonly #atHome = new Map<string, { inventory: Inventory; occupant: Occupant }>();
  readonly #claiming = new Map<string, Reservation>();
  readonly #usedByNamespace = new Map<string, Resources>();

  /** Each change of state can be watched here. */
  get source(): Source<Reservation> {
    return this.#store;
  }

  get(uid: string): Reservation | undefined {
    return this.#store.get(uid);
  }

  on(remote: string): Iterable<[uid: string, reservation: Reservation]> {
    return this.#accounts.get(remote)?.reservations ?? [];
  }

  /** The reservations, on every remote, of pods that needed claims to be made when their room was found. */
  claiming(): Iterable<[uid: string, reservation: Reservation]> {
    return this.#claiming;
  }

  usedOn(remote: string): Resources {
    return this.#accounts.get(remote)?.used ?? new Map<string, bigint>();
  }

  usedBy(homeNamespace: string): Resources | undefined {
    return this.#usedByNamespace.get(homeNamespace);
  }

  podsOf(remote: string, controllerKey: string): number {
    return this.#accounts.get(remote)?.podsByController.get(controllerKey) ?? 0;
  }

  assume(
    pod: Pod,
    { info, node }: NodeAssignment,
    remote: RemoteInfo,
    terms: Pick<Reservation, 'expiresAtMs' | 'isFromQueue'>,
  ): void {
    const assumed = { info, requests: info.requests, pod, ...placeIn(remote), ...ownerOf(pod), ...terms };
    this.#replace(reservationKeyOf(pod), { state: 'assumed', ...assumed }, node);
  }

  /** Reserves room that its pod cannot use yet, and that does not expire. */
  keep(
    key: string,
    pod: Pod,
    { info, node }: NodeAssignment,
    remote: RemoteInfo,
    state: 'nominated' | 'vacated',
  ): void {
    this.#replace(key, { ...placeIn(remote), ...ownerOf(pod), info, requests: info.requests, pod, state }, node);
  }

  assumeAtHome(uid: string, { info, node }: NodeAssignment, inventory: Inventory): void {
    this.forgetAtHome(uid);
    this.#atHome.set(uid, { inventory, occupant: inventory.add(info, node.name) });
  }

  occupantAtHome(uid: string): Occupant | undefined {
    return this.#atHome.get(uid)?.occupant;
  }

  nodeAtHome(uid: string): string | undefined {
    return this.occupantAtHome(uid)?.nodeName;
  }

  forgetAtHome(uid: string): void {
    const held = this.#atHome.get(uid);
    if (!held) return;
    held.inventory.remove(held.occupant);
    this.#atHome.delete(uid);
    this.freedAtHome.emit();
  }

  forgetAll(): void {
    for (const key of this.#store.keys()) this.forget(key);
    for (const uid of this.#atHome.keys()) this.forgetAtHome(uid);
  }

  extend(uid: string, expiresAtMs: number): void {
    this.#update(uid, { expiresAtMs });
  }

  confirm(uid: string): void {
    if (this.get(uid)?.state === 'assumed') this.#update(uid, { state: 'confirmed', expiresAtMs: undefined });
  }

  /** The running copy replaces the forecast, with whatever the remote's admission has added to it. */
  followCopy({ pod: copy, homeUid, homeRef }: Copy, pod: Pod | undefined, remote: RemoteInfo): void {
    const earlier = this.get(homeUid);
    // With no nodes to read, a copy keeps its planned node for as long as it runs.
    const isCounted = !!copy.spec.nodeName && !remote.cluster.spec.namespace;
    const isFollowed = earlier?.state === 'copied' && earlier.copy?.metadata.uid === uidOf(copy);
    if (isFollowed && sameAmounts(earlier.info.requests, podRequests(copy))) {
      if (isCounted && earlier.occupant) this.#replace(homeUid, earlier, undefined);
      const isResizeWithdrawn = earlier.pod && !(pod && sameResources(earlier.pod, pod));
      if (isResizeWithdrawn) this.#update(homeUid, { pod: undefined, requests: earlier.info.requests });
      return;
    }
    const info = podInfoOf(copy);
    const reserved = earlier?.inventory === remote.inventory ? this.#nodeOf(earlier) : undefined;
    const owner = pod ? ownerOf(pod) : { homeNamespace: homeRef.namespace, controllerKey: undefined };
    const copied = { ...placeIn(remote), ...owner, info, requests: info.requests, copy };
    this.#replace(
      homeUid,
      { ...copied, state: 'copied' },
      isCounted ? undefined : (reserved ?? anyNodeFor(info, remote)),
    );
  }

  /** Counts the pod against the budgets, and on no node, until home too says that it has ended. */
  charge(pod: Pod, remote: RemoteInfo): void {
    const earlier = this.get(uidOf(pod));
    if (earlier?.state === 'charged') return;
    const info = earlier?.info ?? podInfoOf(withoutPendingResize(pod));
    const charged = { ...placeIn(remote), ...ownerOf(pod), info, requests: info.requests, copy: earlier?.copy };
    this.#replace(uidOf(pod), { ...charged, state: 'charged' }, undefined);
  }

  /** Charges the budgets for a resize before it is sent, so that two cannot count on the same share. */
  grantResize(pod: Pod, wanted: Resources): void {
    const charged = this.get(uidOf(pod))?.requests;
    if (charged) this.#update(uidOf(pod), { pod, requests: raiseTo(new Map(wanted), charged) });
  }

  /** The pod keeps its place on its node, but no longer counts against any budget. */
  stopCharging(uid: string): void {
    if (this.get(uid)?.requests.size) this.#update(uid, { requests: new Map(), pod: undefined });
  }

  forget(uid: string): void {
    this.#replace(uid, undefined, undefined);
  }

  /** A node that has just joined belongs to the pods that were sent in expectation of it. */
  moveToRealNodes(remote: RemoteInfo): void {
    const { inventory } = remote;
    // Changing a reservation moves it to the end of the map, so the loop needs a list of its own.
    for (const [uid, reservation] of Array.from(this.on(remote.cluster.metadata.name))) {
      const planned = this.#nodeOf(reservation);
      if (!reservation.occupant || (planned && planned.template === undefined)) continue;
      // Its own room must not stand in its way, and a planned node must not be chosen twice.
      inventory.remove(reservation.occupant);
      const choice = chooseRealNode(reservation.info, inventory);
      this.#replace(
        uid,
        reservation,
        Array.isArray(choice) ? (planned ?? anyNodeFor(reservation.info, remote)) : choice.node,
      );
    }
  }

  #nodeOf({ occupant, inventory }: Reservation): NodeInfo | undefined {
    return occupant && inventory.nodes.get(occupant.nodeName);
  }

  /** Puts the next reservation, on the given node, in the place of the pod's present one. */
  #replace(uid: string, next: Reservation | undefined, node: NodeInfo | undefined): void {
    const earlier = this.get(uid);
    if (earlier?.occupant) earlier.inventory.remove(earlier.occupant);
    if (next && node?.template !== undefined && !next.inventory.nodes.has(node.name))
      next.inventory.setNode(node, node.template);
    this.#set(uid, next && extended(next, { occupant: node && next.inventory.add(next.info, node.name) }));
  }

  /** Changes the reservation, and leaves it on its node. */
  #update(uid: string, changes: Partial<Reservation>): void {
    const earlier = this.get(uid);
    if (earlier) this.#set(uid, { ...earlier, ...changes });
  }

  #set(uid: string, next: Reservation | undefined): void {
    const earlier = this.get(uid);
    if (earlier) this.#tally(uid, earlier, -1);
    if (next) this.#tally(uid, next, 1);
    if (next?.info.volumes?.newClaims.length && AWAITS_COPY.has(next.state)) this.#claiming.set(uid, next);
    else this.#claiming.delete(uid);
    this.#store.set(uid, next);
  }

  #tally(uid: string, reservation: Reservation, change: 1 | -1): void {
    const { remote, homeNamespace, controllerKey, requests } = reservation;
    const account: Account = this.#accounts.get(remote) ?? {
      reservations: new Map(),
      used: new Map(),
      podsByController: new Map(),
    };
    this.#accounts.set(remote, account);
    if (change > 0) account.reservations.set(uid, reservation);
    else account.reservations.delete(uid);
    addTo(account.used, requests, BigInt(change));

    const used = addTo(this.#usedByNamespace.get(homeNamespace) ?? new Map(), requests, BigInt(change));
    if (used.get('pods')) this.#usedByNamespace.set(homeNamespace, used);
    else this.#usedByNamespace.delete(homeNamespace);

    if (!controllerKey) return;
    const count = (account.podsByController.get(controllerKey) ?? 0) + change;
    if (count > 0) account.podsByController.set(controllerKey, count);
    else account.podsByController.delete(controllerKey);
  }
}
