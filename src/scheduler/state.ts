import { perObject } from '../api/memo.ts';
import { HOME } from '../api/names.ts';
import { namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Clock } from '../kube/clock.ts';
import type { ReportFault } from '../kube/faults.ts';
import { Pods } from '../kube/kinds.ts';
import { Store } from '../kube/store.ts';
import { sameAmounts } from '../matching/requests.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { destinationOf, type NodeAssignment, type RemoteInfo } from '../placement/remote-fit.ts';
import { ClaimRefusals } from './claim-refusals.ts';
import { watchClusters, type SchedulerEvents } from './cluster-events.ts';
import { Gangs } from './gangs/gangs.ts';
import { HomeRoom } from './home-room.ts';
import type { Rank } from './order.ts';
import { PodTracker } from './pod-tracker.ts';
import { Nominations } from './preemption/nominations.ts';
import { Preemptor } from './preemption/preemptor.ts';
import { PromisedPlaces } from './promised-places.ts';
import { NO_LEADER } from './protocol.ts';
import { WaitingQueue, type ClusterEvent } from './queue.ts';
import { remoteInfoOf } from './remote-info.ts';
import { reservationKeyOf, Reservations, type Reservation } from './reservations.ts';
import { awaitsClaims, hasOwnGate, schedulerRefusalOf, type HasExtender } from './standing.ts';

/** It is far longer than a binding takes, and short enough that a failed one does not keep room from others. */
export const ASSUMED_FOR_MS = 30_000;
/** A pod that was given room and was not bound in time, for some reason of its own, lets others go first. */
const BACK_OFF_MS = 120_000;

export interface StateOptions {
  home: HomeCache;
  remotes: Remotes;
  clock: Clock;
  hasExtender: HasExtender;
  reportFault: ReportFault;
}

/** The reservations and the queue, kept in step with the caches. None of it outlives the leader, whose successor rebuilds it. */
export class SchedulingState implements SchedulerEvents {
  readonly reservations = new Reservations();
  readonly queue = new WaitingQueue();
  readonly promisedPlaces = new PromisedPlaces();
  readonly claimRefusals = new ClaimRefusals();
  readonly tracker: PodTracker;
  readonly homeRoom: HomeRoom;
  readonly gangs: Gangs;
  readonly nominations: Nominations;
  /** A remote's count rises when kube-scheduler should try again the pods that the queue does not look after. */
  readonly retryRequests = new Store<number>();
  readonly infoOf: (remote: Remote) => RemoteInfo;

  readonly #options: StateOptions;
  readonly #requestPass: () => void;
  readonly #backOffsUntilMs = new Map<string, number>();
  /**
   * The remotes that need no retry request, because no pod outside the queue has been refused since their last one.
   * It starts empty, since an earlier leader may have refused such a pod.
   */
  readonly #quietRemotes = new Set<string>();
  readonly #remotesWithNewNodes = new Set<string>();
  /** The namespaces whose rules have changed since the last pass. The empty name stands for all. */
  readonly #changedNamespaces = new Set<string>();

  constructor(options: StateOptions, requestPass: () => void) {
    const { reservations, queue } = this;
    this.#options = options;
    this.#requestPass = requestPass;
    this.infoOf = perObject((remote: Remote) => remoteInfoOf(remote, options.home, reservations, this.claimRefusals));
    const shared = {
      ...options,
      reservations,
      queue,
      infoOf: this.infoOf,
      resync: (key: string) => this.resync(key),
      nominatedRemoteOf: (key: string, pods: Pod[]) => this.nominations.remoteOf(key, pods),
    };
    const gangs = new Gangs({
      ...shared,
      requestPass,
      assume: (pod, remote, assignment) => this.assume(pod, remote, assignment, true),
      reportFault: (error, pod) => this.reportFault(error, pod),
    });
    this.gangs = gangs;
    this.nominations = new Nominations({ ...shared, gangs, requeue: (name) => this.roomChanged(name, 'podRemoved') });
    this.homeRoom = new HomeRoom(shared);
    this.tracker = new PodTracker({
      ...shared,
      isHeldBack: (uid) => this.#backOffsUntilMs.has(uid) || this.homeRoom.has(uid),
      remoteToJoin: (pod) => gangs.remoteToJoin(pod),
      isGangShort: (uid) => !!gangs.of(uid)?.status.isShort,
    });
  }

  /** Builds the state from the caches, and follows them until the signal aborts. The inventories are then left clean. */
  follow(signal: AbortSignal): void {
    const { home, remotes } = this.#options;
    this.reservations.source.changes.on((next, previous, key) => this.#reservationChanged(next, previous, key), signal);
    this.reservations.freedAtHome.on(() => this.homeRoomChanged('podRemoved'), signal);
    watchClusters(home, remotes, this, signal);
    for (const uid of home.podsByUid.keys()) this.podChanged(uid);
    signal.addEventListener('abort', () => this.reservations.forgetAll());
  }

  /** The pod's eligibility, with the places that have been promised to the other pods of its Job. */
  eligibilityOf(pod: Pod): Eligibility {
    return this.#options.home.eligibilityOf(pod, { peersAt: this.promisedPlaces.placeOfPeers(pod) });
  }

  /** Tells `decide` which budgets a pod of this rank has to leave to the pods ahead of it. */
  turnOf(rank: Rank): ((budgetKey: string) => boolean) | undefined {
    return this.queue.hasBudgetHeads ? (budgetKey) => this.queue.isBlockedByEarlierPod(rank, budgetKey) : undefined;
  }

  newPreemptor(): Preemptor {
    const { reservations, gangs, nominations, infoOf } = this;
    return new Preemptor({ ...this.#options, reservations, gangs, nominations, infoOf });
  }

  /** Promises the pod that node of the remote. */
  assume(pod: Pod, remote: string, assignment: NodeAssignment, isFromQueue: boolean): void {
    const { home, remotes, clock } = this.#options;
    const uid = reservationKeyOf(pod);
    // A gang's room is kept until the gang is withdrawn, however long its members take to be bound.
    const expiresAtMs = this.gangs.of(uid) ? undefined : clock.nowMs() + ASSUMED_FOR_MS;
    this.reservations.assume(pod, assignment, this.infoOf(remotes.get(remote) as Remote), { expiresAtMs, isFromQueue });
    this.promisePlace(pod, remote);
    if (this.queue.delete(uid)) this.#requestPass();
    // A pod that is on its virtual node already has its reservation confirmed at once.
    const cached = home.podsByUid.get(uid);
    if (cached && this.tracker.committedRemoteOf(cached) !== undefined) this.podChanged(uid);
  }

  /** Gives up a reservation whose grounds have changed, so that the pod is decided again. */
  reconsider(uid: string): void {
    this.reservations.forget(uid);
    this.podChanged(uid);
  }

  promisePlace(pod: Pod, place: string): void {
    this.promisedPlaces.promise(pod, place, this.#options.clock.nowMs() + ASSUMED_FOR_MS);
  }

  /** Works out again where the pod or gang with this key stands. */
  resync(key: string): void {
    const gang = this.gangs.get(key);
    if (gang) this.gangs.settleOne(gang);
    else this.podChanged(key);
  }

  podChanged(uid: string, seenOn?: string): void {
    const pod = this.#options.home.podsByUid.get(uid);
    if (!pod || pod.spec.nodeName) {
      this.#backOffsUntilMs.delete(uid);
      this.#forgetPromisedPlace(uid);
    }
    try {
      this.homeRoom.note(uid, pod);
      this.gangs.note(uid, pod);
      this.nominations.notePod(uid, pod);
      if (this.nominations.source.get(uid)) this.#requestPass();
      if (this.tracker.sync(uid, seenOn)) this.#requestPass();
    } catch (error) {
      this.reportFault(error, pod);
    }
    if (!this.queue.has(uid) && schedulerRefusalOf(pod)?.includes(NO_LEADER)) {
      // Another replica could not reach this one, which therefore never heard of the pod's attempt.
      this.noteRefusalOutsideQueue();
      for (const remote of this.#options.remotes.keys()) this.#requestRetry(remote);
    }
  }

  roomChanged(remote: string, event: ClusterEvent): void {
    this.#requestRetry(remote);
    if (this.queue.size === 0) return;
    this.queue.noteEvent(remote, event);
    this.#requestPass();
  }

  homeRoomChanged(event: ClusterEvent): void {
    if (!this.gangs.isAnyWaitingForHome && !this.queue.dependsOnHome && !this.homeRoom.isAnyAwaiting) return;
    this.queue.noteEvent(HOME, event);
    this.#requestPass();
  }

  nodesChanged(remote: string): void {
    this.#remotesWithNewNodes.add(remote);
    this.#requestPass();
  }

  remoteChanged(name: string): void {
    const { home, remotes } = this.#options;
    const remote = remotes.get(name);
    const uids = new Set(remote?.cache.copies.homeUids());
    for (const [uid, { state, inventory }] of this.reservations.on(name)) {
      const isObsolete = inventory !== remote?.cache.inventory;
      if (isObsolete) this.reservations.forget(uid);
      if (isObsolete || state !== 'assumed') uids.add(uid);
    }
    for (const pod of home.podsOn(name)) uids.add(uidOf(pod));
    for (const uid of uids) this.podChanged(uid, name);
    this.rulesChanged();
  }

  rulesChanged(namespace = ''): void {
    this.#changedNamespaces.add(namespace);
    for (const remote of this.#options.remotes.keys()) this.#requestRetry(remote);
    this.#requestPass();
  }

  peersChanged(namespace: string): void {
    this.queue.requeue((each) => each === namespace);
    this.#requestPass();
  }

  /** Does the work that events have put off, so that a burst of them causes it only once. */
  prepareForPass(): void {
    const { remotes } = this.#options;
    for (const name of this.#remotesWithNewNodes) {
      const remote = remotes.get(name);
      if (remote) this.reservations.moveToRealNodes(this.infoOf(remote));
    }
    this.#remotesWithNewNodes.clear();
    if (this.#changedNamespaces.size > 0) this.#applyChangedRules();
    this.homeRoom.review();
    this.gangs.settle();
    this.nominations.settle();
    // A gang that has just been chosen as a victim gives up its vacancies.
    this.gangs.settle();
  }

  #applyChangedRules(): void {
    const { home } = this.#options;
    const isChanged = (namespace: string) => this.#changedNamespaces.has('') || this.#changedNamespaces.has(namespace);
    for (const [uid, pod] of home.podsByUid.entries()) {
      const isUnsettled = !pod.spec.nodeName || this.queue.has(uid);
      if (isUnsettled && isChanged(namespaceOf(pod))) this.podChanged(uid);
    }
    for (const gang of this.gangs.all()) if (isChanged(gang.namespace)) this.gangs.unsettle(gang);
    this.queue.requeue(isChanged);
    this.#changedNamespaces.clear();
  }

  expire(nowMs: number): void {
    for (const [uid, { expiresAtMs = Infinity, isFromQueue, remote }] of this.reservations.source.entries()) {
      if (expiresAtMs > nowMs + ASSUMED_FOR_MS / 2) continue;
      const pod = this.#options.home.podsByUid.get(uid);
      // The pod is not to blame if Spillway is slow to lift its gate, or to provision its claims.
      if (pod && (hasOwnGate(pod) || this.#awaitsClaimsOn(pod, remote))) {
        this.reservations.extend(uid, nowMs + ASSUMED_FOR_MS);
        continue;
      }
      if (expiresAtMs > nowMs) continue;
      if (isFromQueue) this.#backOffsUntilMs.set(uid, nowMs + BACK_OFF_MS);
      this.reservations.forget(uid);
      this.podChanged(uid);
    }
    for (const [uid, untilMs] of this.#backOffsUntilMs) if (untilMs <= nowMs) this.endBackOff(uid);
    for (const uid of this.promisedPlaces.expiredAt(nowMs)) this.#forgetPromisedPlace(uid);
    for (const uid of this.tracker.dueAt(nowMs)) this.podChanged(uid);
    for (const remote of this.claimRefusals.expire(nowMs)) this.roomChanged(remote, 'rulesChanged');
    this.homeRoom.expire(nowMs);
    this.gangs.expire(nowMs);
    this.nominations.expire(nowMs);
  }

  endBackOff(uid: string): void {
    if (this.#backOffsUntilMs.delete(uid)) this.podChanged(uid);
  }

  /** A pod that the queue does not look after has been refused, so the next change on any remote should retry it. */
  noteRefusalOutsideQueue(): void {
    this.#quietRemotes.clear();
  }

  reportFault(error: unknown, pod: Pod | undefined): void {
    this.#options.reportFault(error, { part: 'scheduler', about: pod && { kind: Pods, object: pod } });
  }

  #awaitsClaimsOn(pod: Pod, name: string): boolean {
    const { home, remotes } = this.#options;
    const remote = remotes.get(name);
    return (
      !!remote && awaitsClaims(pod, home) && !('reason' in destinationOf(this.eligibilityOf(pod), this.infoOf(remote)))
    );
  }

  #requestRetry(remote: string): void {
    if (this.#quietRemotes.has(remote)) return;
    this.#quietRemotes.add(remote);
    this.retryRequests.set(remote, (this.retryRequests.get(remote) ?? 0) + 1);
  }

  #forgetPromisedPlace(uid: string): void {
    const namespace = this.promisedPlaces.forget(uid);
    if (namespace !== undefined) this.peersChanged(namespace);
  }

  #reservationChanged(next: Reservation | undefined, previous: Reservation | undefined, key: string): void {
    // The copy of a member that was deleted by force outlives it.
    const gang = this.gangs.of(key) ?? (previous?.copy && this.gangs.withDeparted(key));
    if (next?.state !== previous?.state) this.gangs.unsettle(gang);
    const isKept =
      next && previous && next.occupant === previous.occupant && sameAmounts(next.requests, previous.requests);
    if (isKept) return;
    if (previous) this.roomChanged(previous.remote, 'podRemoved');
    if (next) this.roomChanged(next.remote, 'podAdded');
  }
}
