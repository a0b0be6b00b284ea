import { perObject } from '../api/memo.ts';
import { HOME } from '../api/names.ts';
import { namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Clock } from '../kube/clock.ts';
import type { ReportFault } from '../kube/faults.ts';
import { Pods } from '../kube/kinds.ts';
import { Listeners } from '../kube/listeners.ts';
import { Store } from '../kube/store.ts';
import { sameAmounts } from '../matching/requests.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { podInfoOf } from '../placement/inventory/pod-info.ts';
import { Ledger } from '../placement/ledger.ts';
import type { ClusterChange } from '../placement/reasons.ts';
import { destinationOf, type RemoteInfo } from '../placement/remote-info.ts';
import { homeKeyOf, type Reservation, type ReservationChange } from '../placement/reservation.ts';
import { finish, isTimeToYield, type Sliced } from '../placement/slices.ts';
import type { Transaction } from '../placement/transaction.ts';
import { podsWithNodes, type Placement, type Standing, type Workload } from '../placement/workload.ts';
import { claimGroupKeyOf, groupKeyOf } from '../translation/groups.ts';
import { isDamaged } from '../translation/originals.ts';
import { recordOf } from '../translation/status.ts';
import { BudgetHeads } from './budget-heads.ts';
import { watchClusters, type SchedulerEvents } from './cluster-events.ts';
import { Deadlines } from './deadlines.ts';
import { KeptRoom } from './fair/kept-room.ts';
import { Shares } from './fair/shares.ts';
import { Gangs } from './gangs/gangs.ts';
import { HomeRoom } from './home-room.ts';
import type { Contender } from './order.ts';
import type { SchedulerOptions, SchedulerParts } from './parts.ts';
import { PodTracker } from './pod-tracker.ts';
import { Nominations } from './preemption/nominations.ts';
import { Preemptor } from './preemption/preemptor.ts';
import { NO_LEADER, reservationKeyOf } from './protocol.ts';
import { WaitingQueue } from './queue.ts';
import { refusalKeyOf, type CreationRefusal } from './refusals.ts';
import { RelayRoom } from './relay-room.ts';
import { remoteInfoOf } from './remote-info.ts';
import { moveToRealNodes, reservationAtHome, reservationOn } from './reservations.ts';
import { Setbacks } from './setbacks.ts';
import { awaitsClaims, hasOwnGate, isWanted, schedulerRefusalOf, type HasExtender } from './standing.ts';
import { watchTeams } from './teams.ts';
import { BINDING_MS, pendingTimeoutMsOn, TimeLimits } from './time-limits.ts';

/** A pod that was given room and was not bound in time, for some reason of its own, lets others go first. */
const BACK_OFF_MS = 120_000;

/** The ledger and the queue, kept in step with the caches. None of it outlives the leader, whose successor rebuilds it. */
export class SchedulingState implements SchedulerParts, SchedulerEvents {
  readonly home: HomeCache;
  readonly remotes: Remotes;
  readonly clock: Clock;
  readonly hasExtender: HasExtender;
  readonly reportFault: ReportFault;
  readonly ledgerChanges = new Listeners<ReservationChange>();
  readonly ledger = new Ledger((...change) => this.#reservationChanged(...change));
  readonly refusals = new Store<CreationRefusal>();
  /** A remote's count rises when kube-scheduler should try again the pods that the queue does not look after. */
  readonly retryRequests = new Store<number>();
  readonly deadlines: Deadlines;
  readonly queue: WaitingQueue;
  readonly shares: Shares;
  readonly keptRoom: KeptRoom;
  readonly setbacks: Setbacks;
  readonly tracker: PodTracker;
  readonly homeRoom: HomeRoom;
  readonly relayRoom: RelayRoom;
  readonly gangs: Gangs;
  readonly nominations: Nominations;
  readonly preemptor: Preemptor;
  readonly infoOf = perObject((remote: Remote) =>
    remoteInfoOf(remote, this.home, this.ledger, (pod) => this.#refusalOf(remote.name, pod), this.remotes),
  );
  /** It is false until the ledger holds all that has been promised on every usable remote. No room is given out until then. */
  isRestored = false;
  readonly #timeLimits: TimeLimits;
  readonly #cycle: { request(): void; restart(): void };
  /**
   * The remotes that need no retry request, because no pod outside the queue has been refused since their last one. It
   * starts empty, since an earlier leader may have refused such a pod.
   */
  readonly #quietRemotes = new Set<string>();
  readonly #remotesWithNewNodes = new Set<string>();
  /** The namespaces whose rules have changed since the last cycle. The empty name stands for all. */
  readonly #changedNamespaces = new Set<string>();
  /** The pods that the next cycle has to look at, each with the remote on which a copy of it may have been seen. */
  readonly #stalePods = new Map<string, string | undefined>();

  constructor(options: SchedulerOptions, cycle: { request(): void; restart(): void }) {
    ({
      home: this.home,
      remotes: this.remotes,
      clock: this.clock,
      hasExtender: this.hasExtender,
      reportFault: this.reportFault,
    } = options);
    this.#cycle = cycle;
    // The keys of a pod's deadlines end in its UID.
    this.deadlines = new Deadlines(this.clock, (error, key) =>
      this.blame(error, this.home.podsByUid.get(key.split(' ')[1] ?? '')),
    );
    const shares = (this.shares = new Shares(this));
    const budgetHeads = new BudgetHeads(this.deadlines, shares, this.requestCycle, (remote) =>
      pendingTimeoutMsOn(this.remotes, remote),
    );
    this.queue = new WaitingQueue(this.deadlines, this.requestCycle, budgetHeads, shares);
    this.setbacks = new Setbacks({
      ...options,
      deadlines: this.deadlines,
      reconsider: (uid) => this.reconsider(uid),
      // The setbacks that are found at the start need no cycle of their own.
      rulesChanged: (namespace) => this.setbacks && this.rulesChanged(namespace),
    });
    const { ledger, queue, deadlines, setbacks, infoOf, resync, requestCycle, blame } = this;
    const nominatedRemoteOf = (key: string, pods: Pod[]) => this.nominations.remoteOf(key, pods);
    const parts = {
      ...options,
      ledger,
      queue,
      deadlines,
      setbacks,
      infoOf,
      resync,
      requestCycle,
      blame,
      nominatedRemoteOf,
    };
    const gangs = (this.gangs = new Gangs(parts));
    this.nominations = new Nominations({ ...parts, gangs });
    this.preemptor = new Preemptor({ ...parts, gangs, nominations: this.nominations });
    this.homeRoom = new HomeRoom(parts);
    this.keptRoom = new KeptRoom({
      ...parts,
      shares,
      lines: queue.lines,
      onReleased: (cluster) => this.clusterChanged({ cluster, kind: 'podRemoved' }),
    });
    this.relayRoom = new RelayRoom(parts);
    this.#timeLimits = new TimeLimits({ ...parts, gangs });
    this.tracker = new PodTracker({
      ...parts,
      isHeldBack: (uid) => deadlines.has(`back-off ${uid}`) || this.homeRoom.has(uid),
      isRefused: (uid) => [...this.remotes.keys()].some((remote) => this.refusals.get(refusalKeyOf(remote, uid))),
      remoteToJoin: (pod) => gangs.remoteToJoin(pod),
      replacesMember: (pod) => gangs.replacesMember(pod),
    });
  }

  readonly requestCycle = (): void => this.#cycle.request();

  readonly blame = (error: unknown, pod: Pod | undefined): void =>
    this.reportFault(error, { part: 'scheduler', about: pod && { kind: Pods, object: pod } });

  readonly resync = (key: string): void => {
    const gang = this.gangs.get(key);
    if (gang) this.gangs.settleOne(gang);
    else this.podChanged(key);
  };

  /** Builds the state from the caches, and follows them until the signal aborts. The inventories are then left clean. */
  follow(signal: AbortSignal): void {
    watchTeams(this, signal);
    watchClusters(this.home, this.remotes, this, signal);
    for (const uid of this.home.podsByUid.keys()) if (!this.#stalePods.has(uid)) this.#stalePods.set(uid, undefined);
    this.requestCycle();
    signal.addEventListener('abort', () => {
      this.deadlines.stop();
      this.ledger.close();
    });
  }

  /** The pod's eligibility, with the cluster that has been promised to the other pods of its group, and its gang's domains. */
  eligibilityOf(pod: Pod): Eligibility {
    const group = groupKeyOf(pod);
    const gang = this.gangs.of(uidOf(pod));
    const isOwn = (uid: string) => uid === uidOf(pod) || !!gang?.members.has(uid);
    const peersAt = group && this.ledger.clusterOfPeers(group, isOwn);
    const promisedToClaim = (claim: string) => this.ledger.clusterOfPeers(claimGroupKeyOf(pod, claim), isOwn);
    return this.home.eligibilityOf(pod, { peersAt, promisedToClaim, domains: gang?.status.placement?.domains });
  }

  get keepsAnything(): boolean {
    return !this.queue.budgetHeads.isEmpty || !this.keptRoom.isEmpty;
  }

  /** What the pods that are ahead of this one in the queue keep from it. */
  keptFrom(contender: Contender): Pick<Standing, 'isBlockedByEarlierPod' | 'keptRoomOn'> {
    return {
      isBlockedByEarlierPod: this.queue.budgetHeads.blockerOf(contender.rank, contender.namespace),
      keptRoomOn: this.keptRoom.keptFrom(contender),
    };
  }

  infosOf(names: Iterable<string>): RemoteInfo[] {
    return [...names].flatMap((name) => this.remotes.get(name) ?? []).map(this.infoOf);
  }

  /** Promises each pod its node of the remote, and commits the transaction. */
  assume(workload: Workload, { remote, assignments }: Placement, isFromQueue: boolean, transaction: Transaction): void {
    const there = this.infoOf(this.remotes.get(remote) as Remote);
    const assigned = podsWithNodes(workload, assignments);
    for (const [pod, { info, node }] of assigned) {
      transaction.release(homeKeyOf(reservationKeyOf(pod)));
      transaction.place(reservationKeyOf(pod), reservationOn(there, pod, info, 'assumed', isFromQueue), node);
    }
    transaction.commit();
    for (const [pod] of assigned) {
      const uid = reservationKeyOf(pod);
      // A gang's members may take long to be bound, so only `TimeLimits` ends their reservations.
      if (!this.gangs.of(uid)) this.renewAssumption(uid);
      if (this.queue.delete(uid)) this.requestCycle();
      // A pod that is on its virtual node already has its reservation confirmed at once.
      const cached = this.home.podsByUid.get(uid);
      if (cached && this.tracker.committedRemoteOf(cached) !== undefined) this.podChanged(uid);
    }
  }

  /** Notes that kube-scheduler is about to bind a pod at home, where the other pods of its group must follow it. */
  expectAtHome(pod: Pod): void {
    const [group, key] = [groupKeyOf(pod), homeKeyOf(reservationKeyOf(pod))];
    if (!group || this.ledger.get(key)?.leadsGroup) return;
    this.ledger.commit((transaction) =>
      transaction.place(key, reservationAtHome(this.home.inventory, podInfoOf(pod), group), undefined),
    );
    this.deadlines.after(`expiry ${key}`, BINDING_MS, () => this.ledger.release(key));
  }

  /** Starts the time anew after which the reservation expires. The pod is looked at halfway, and again at the end. */
  renewAssumption(uid: string, isLastHalf = false): void {
    this.deadlines.after(`expiry ${uid}`, BINDING_MS / 2, () => {
      const [reservation, pod] = [this.ledger.get(uid), this.home.podsByUid.get(uid)];
      if (reservation?.phase !== 'assumed') return;

      // The pod is not to blame if Spillway is slow to lift its gate, or to provision its claims.
      if (pod && !isDamaged(pod) && (hasOwnGate(pod) || this.#awaitsClaimsOn(pod, reservation.cluster)))
        return this.renewAssumption(uid);
      if (!isLastHalf) return this.renewAssumption(uid, true);
      if (reservation.isFromQueue) this.deadlines.after(`back-off ${uid}`, BACK_OFF_MS, () => this.podChanged(uid));
      this.reconsider(uid);
    });
  }

  /** Gives up a reservation whose grounds have changed, so that the pod is decided again. */
  reconsider(uid: string): void {
    this.ledger.release(uid);
    this.podChanged(uid);
    this.gangs.unsettle(this.gangs.of(uid));
  }

  podChanged(uid: string, seenOn?: string): void {
    const pod = this.home.podsByUid.get(uid);
    this.preemptor.forgetSurveys();
    try {
      if (!pod || pod.spec.nodeName) {
        this.deadlines.clear(`back-off ${uid}`);
        this.ledger.release(homeKeyOf(uid));
      }
      if (!pod || !isWanted(pod) || recordOf(pod))
        for (const remote of this.remotes.keys()) this.refusals.set(refusalKeyOf(remote, uid), undefined);
      this.setbacks.note(uid, pod);
      this.homeRoom.note(uid, pod);
      this.gangs.note(uid, pod);
      this.nominations.notePod(uid, pod);
      if (this.ledger.get(uid)?.phase === 'nominated') this.requestCycle();
      if (this.tracker.sync(uid, seenOn)) this.requestCycle();
    } catch (error) {
      this.blame(error, pod);
    }
    if (!this.queue.has(uid) && schedulerRefusalOf(pod)?.includes(NO_LEADER)) {
      // Another replica could not reach this one, which therefore never heard of the pod's attempt.
      this.noteRefusalOutsideQueue();
      for (const remote of this.remotes.keys()) this.#requestRetry(remote);
    }
  }

  clusterChanged(change: ClusterChange): void {
    const isAtHome = change.cluster === HOME;
    if (!isAtHome) this.preemptor.forgetSurveys();
    if (!isAtHome) this.#requestRetry(change.cluster);
    if (change.kind === 'rulesChanged' && !change.homeNamespace && this.shares.isFair(change.cluster)) {
      this.shares.noteNewCapacity(change.cluster);
      this.requestCycle();
    }
    if (isAtHome ? !this.queue.dependsOnHome && !this.homeRoom.isAnyAwaiting : this.queue.size === 0) return;
    this.queue.noteChange(change);
    this.requestCycle();
  }

  nodesChanged(remote: string): void {
    this.#remotesWithNewNodes.add(remote);
    this.requestCycle();
  }

  remoteChanged(name: string): void {
    const remote = this.remotes.get(name);
    const uids = new Set(remote?.cache.copies.homeUids());
    for (const [uid, { phase, inventory }] of Array.from(this.ledger.on(name))) {
      const isObsolete = inventory !== remote?.cache.inventory;
      if (isObsolete) this.ledger.release(uid);
      if (phase !== 'relay' && (isObsolete || phase !== 'assumed')) uids.add(uid);
    }
    for (const pod of this.home.podsOn(name)) uids.add(uidOf(pod));
    for (const uid of uids) this.#stalePods.set(uid, name);
    for (const [key, refusal] of this.refusals.entries())
      if (!remote && refusal.remote === name) this.refusals.set(key, undefined);
    this.rulesChanged();
    this.isRestored = false;
    this.#cycle.restart();
  }

  rulesChanged(namespace = ''): void {
    this.#changedNamespaces.add(namespace);
    if (!namespace) this.shares.noteNewRules();
    for (const remote of this.remotes.keys()) this.#requestRetry(remote);
    this.requestCycle();
  }

  dataCreated(namespace: string): void {
    this.setbacks.noteNewData(namespace);
  }

  peersChanged(namespace: string): void {
    if (this.queue.size === 0) return;
    this.queue.requeue((each) => each === namespace);
    this.requestCycle();
  }

  /** Does the work that events have put off, so that a burst of them causes it only once. */
  *takeInEvents(): Sliced<void> {
    this.shares.refresh();
    if (this.#changedNamespaces.size > 0) this.#applyChangedRules();
    for (const [uid, seenOn] of this.#stalePods) {
      this.#stalePods.delete(uid);
      this.podChanged(uid, seenOn);
      if (isTimeToYield(this.#stalePods.size)) yield;
    }
    for (const name of this.#remotesWithNewNodes) {
      this.#remotesWithNewNodes.delete(name);
      for (const remote of this.infosOf([name])) yield* moveToRealNodes(this.ledger, remote);
    }
  }

  /** A gang may have lost a member since the last slice, and the turns that are left must not take its room. */
  keepLostMembersRoom(): void {
    if (!this.isRestored) return;
    finish(this.gangs.settle());
    finish(this.gangs.vacancies.reserve());
  }

  endBackOff(uid: string): void {
    if (!this.deadlines.has(`back-off ${uid}`)) return;
    this.deadlines.clear(`back-off ${uid}`);
    this.podChanged(uid);
  }

  /** A pod that the queue does not look after has been refused, so the next change on any remote should retry it. */
  noteRefusalOutsideQueue(): void {
    this.#quietRemotes.clear();
  }

  #applyChangedRules(): void {
    const isChanged = (namespace: string) => this.#changedNamespaces.has('') || this.#changedNamespaces.has(namespace);
    for (const [uid, pod] of this.home.podsByUid.entries()) {
      const isUnsettled = !pod.spec.nodeName || this.queue.has(uid) || !!this.setbacks.placeOf(pod);
      if (isUnsettled && isChanged(namespaceOf(pod)) && !this.#stalePods.has(uid)) this.#stalePods.set(uid, undefined);
    }
    for (const gang of this.gangs.all()) {
      if (!isChanged(gang.namespace)) continue;
      if (gang.waiting) gang.waiting.shapes = undefined;
      this.gangs.unsettle(gang);
    }
    this.queue.requeue(isChanged);
    this.nominations.unsettle();
    this.#changedNamespaces.clear();
  }

  #refusalOf(remote: string, pod: Pod): string | undefined {
    return this.refusals.get(refusalKeyOf(remote, uidOf(pod)))?.message ?? this.setbacks.refusalOf(remote, pod);
  }

  #awaitsClaimsOn(pod: Pod, name: string): boolean {
    const [remote] = this.infosOf([name]);
    return !!remote && awaitsClaims(pod, this.home) && !('reason' in destinationOf(this.eligibilityOf(pod), remote));
  }

  #requestRetry(remote: string): void {
    if (this.#quietRemotes.has(remote)) return;
    this.#quietRemotes.add(remote);
    this.retryRequests.set(remote, (this.retryRequests.get(remote) ?? 0) + 1);
  }

  #reservationChanged(next: Reservation | undefined, previous: Reservation | undefined, key: string): void {
    // The copy of a member that was deleted by force outlives it.
    const gang = this.gangs.of(key) ?? (previous?.copy && this.gangs.withDeparted(key));
    if (next?.phase !== previous?.phase) this.gangs.unsettle(gang);
    if (gang && previous) this.gangs.vacancies.noteRoom(gang, key, previous);
    this.shares.noteReservation(next, previous);
    this.#timeLimits.noteReservation(next, previous, key);
    if (next?.phase !== 'assumed') this.deadlines.clear(`expiry ${key}`);
    // Pods of another group that share a claim with this one wait for as long as it leads them.
    const stopsLeading = previous?.cluster !== next?.cluster || (!!previous?.info.devices && !next?.leadsGroup);
    if (previous?.leadsGroup && stopsLeading) this.peersChanged(previous.homeNamespace);
    this.nominations.unsettleIfWatching(key);
    this.preemptor.forgetSurveys();
    const isKept =
      next && previous && next.occupant === previous.occupant && sameAmounts(next.requests, previous.requests);
    if (previous && !isKept)
      this.clusterChanged({ cluster: previous.cluster, kind: 'podRemoved', room: previous.occupant, key });
    if (next && !isKept && next.cluster !== HOME)
      this.clusterChanged({ cluster: next.cluster, kind: 'podAdded', room: next.occupant, key });
    try {
      this.relayRoom.noteReservation(next, previous);
      this.ledgerChanges.emit(next, previous, key);
    } catch (error) {
      this.blame(error, this.home.podsByUid.get(key));
    }
  }
}
