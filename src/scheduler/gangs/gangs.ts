import { HOME, digestOf } from '../../api/names.ts';
import { uidOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Remotes } from '../../cache/remotes.ts';
import type { Clock } from '../../kube/clock.ts';
import { Store } from '../../kube/store.ts';
import type { NodeAssignment, RemoteInfo } from '../../placement/remote-fit.ts';
import { needsNeighbours } from '../../placement/shape.ts';
import { gangKeyOf, gangOf, gangRecordOf } from '../../translation/gang.ts';
import type { Cause } from '../../translation/status.ts';
import { rankOf } from '../order.ts';
import type { WaitingQueue } from '../queue.ts';
import type { Reservations } from '../reservations.ts';
import { Gang } from './gang.ts';
import { shapeSorter } from './by-shape.ts';
import { dropStrayRoom, isRecordedOnRealNode, recordedRoomOf, reserveAtHome } from './room.ts';
import { Vacancies } from './vacancies.ts';
import { outlookOf } from './withdrawal.ts';

export interface GangParts {
  home: HomeCache;
  remotes: Remotes;
  clock: Clock;
  reservations: Reservations;
  queue: WaitingQueue;
  infoOf: (remote: Remote) => RemoteInfo;
  /** The remote on which pods are being preempted for the gang. */
  nominatedRemoteOf: (key: string, pods: Pod[]) => string | undefined;
  assume: (pod: Pod, remote: string, assignment: NodeAssignment) => void;
  /** Has the tracker look at the pod again. */
  resync: (uid: string) => void;
  requestPass: () => void;
  reportFault: (error: unknown, pod: Pod | undefined) => void;
}

/**
 * Every gang that has a member. A gang stands in the queue as one entry, under its key, while its initial members need room.
 * Events only mark a gang, and `settle` then does the work once for a whole burst of them.
 */
export class Gangs {
  /** A gang shows here again, as a new value, each time that it has been settled. */
  readonly settled = new Store<{ gang: Gang }>();
  readonly vacancies: Vacancies;
  readonly byShape: (pods: Pod[]) => Map<string, Pod[]>;

  readonly #parts: GangParts;
  readonly #byKey = new Map<string, Gang>();
  readonly #byMember = new Map<string, Gang>();
  readonly #unsettled = new Set<Gang>();
  readonly #dueMs = new Map<Gang, number>();
  readonly #triedToRestore = new WeakSet<Pod>();
  /** The keys of the gangs in the queue that may run at home. */
  readonly #waitingForHome = new Set<string>();

  constructor(parts: GangParts) {
    this.#parts = parts;
    this.vacancies = new Vacancies(parts);
    this.byShape = shapeSorter(parts.home);
  }

  get isAnyWaitingForHome(): boolean {
    return this.#waitingForHome.size > 0;
  }

  get(key: string): Gang | undefined {
    return this.#byKey.get(key);
  }

  of(memberUid: string): Gang | undefined {
    return this.#byMember.get(memberUid);
  }

  /** The gang that this pod was a member of, until its room has been dealt with. */
  withDeparted(uid: string): Gang | undefined {
    return this.#byKey.get(this.vacancies.gangKeyOfDeparted(uid) ?? '');
  }

  all(): Iterable<Gang> {
    return this.#byKey.values();
  }

  /** Takes in a pod's latest state. An undefined pod has gone. */
  note(uid: string, pod: Pod | undefined): void {
    const known = this.#byMember.get(uid);
    const gang = known ?? (pod && this.#gangFor(pod));
    const previous = gang?.members.get(uid);
    if (!gang || previous === pod) return;
    if (pod) {
      gang.members.set(uid, pod);
      this.#byMember.set(uid, gang);
    } else {
      gang.members.delete(uid);
      this.#byMember.delete(uid);
      if (previous) this.vacancies.noteDeparture(gang, previous);
    }
    if (!pod || !previous) gang.changedMs = this.#parts.clock.nowMs();
    if (!pod || pod.spec.nodeName) this.#parts.reservations.forgetAtHome(uid);
    this.unsettle(gang);
  }

  unsettle(gang: Gang | undefined): void {
    if (!gang) return;
    this.#unsettled.add(gang);
    this.#parts.requestPass();
  }

  /** The remote on which a later member of a running gang waits for room, by itself, like any other pod. */
  remoteToJoin(pod: Pod): string | undefined {
    const { isReleased, placement } = this.of(uidOf(pod))?.status ?? {};
    return isReleased && !gangRecordOf(pod) && placement?.cluster !== HOME ? placement?.cluster : undefined;
  }

  /** Whether the member has the room that it needs in order to be released. At home, kube-scheduler is the judge. */
  hasRoom({ status: { placement } }: Gang, pod: Pod): boolean {
    if (placement?.cluster === HOME) return true;
    const reservation = this.#parts.reservations.get(uidOf(pod));
    return !!placement && reservation?.remote === placement.cluster && reservation.state !== 'nominated';
  }

  /** The members that the gang's entry in the queue stands for. */
  inNeed(gang: Gang): Pod[] {
    return gang.status.obstacle ? [] : gang.status.initialMembers.filter((pod) => !this.hasRoom(gang, pod));
  }

  /** Takes the decision. For a remote, the caller has reserved the initial members' room. */
  place(gang: Gang, cluster: string): void {
    if (!gang.status.placement) gang.propose(cluster, this.#parts.clock.nowMs());
    this.settleOne(gang);
  }

  /** Ends the decision in force. Its members stop, and later pods form a new gang. */
  end(gang: Gang, cause: Cause): void {
    const { placement } = gang.status;
    if (placement) gang.endings.set(placement.id, cause);
    this.unsettle(gang);
  }

  expire(nowMs: number): void {
    this.vacancies.expire(nowMs);
    for (const [gang, dueMs] of this.#dueMs) if (dueMs <= nowMs) this.unsettle(gang);
  }

  settle(): void {
    for (const gang of this.#unsettled) this.settleOne(gang);
  }

  settleOne(gang: Gang): void {
    this.#unsettled.delete(gang);
    try {
      this.#review(gang);
      this.#enqueue(gang);
    } catch (error) {
      this.#parts.queue.delete(gang.key);
      this.#parts.reportFault(error, gang.status.initialMembers[0]);
    }
    const isGone = gang.members.size === 0;
    if (isGone && this.#byKey.get(gang.key) === gang) this.#byKey.delete(gang.key);
    this.settled.set(gang.key, isGone ? undefined : { gang });
  }

  #gangFor(pod: Pod): Gang | undefined {
    const key = gangKeyOf(pod);
    if (key === undefined) return undefined;
    const gang = this.#byKey.get(key) ?? new Gang(key, gangOf(pod)?.name ?? '', pod);
    this.#byKey.set(key, gang);
    return gang;
  }

  #review(gang: Gang): void {
    const { home, remotes, reservations, clock, resync } = this.#parts;
    const before = gang.status;
    const remoteOf = () => remotes.get(gang.status.placement?.cluster ?? HOME);
    const { placement, isRecorded, initialMembers } = gang.review();
    // A decision that no member records yet can still be dropped, and is if it has lost some of its room.
    if (!placement || isRecorded || !initialMembers.every((pod) => this.hasRoom(gang, pod))) gang.proposal = undefined;
    const outlook = outlookOf(gang, remoteOf(), reservations, clock.nowMs());
    if (outlook && 'dueMs' in outlook) this.#dueMs.set(gang, outlook.dueMs);
    else this.#dueMs.delete(gang);
    if (outlook && 'cause' in outlook && placement) gang.endings.set(placement.id, outlook.cause);
    if (placement && (gang.endings.has(placement.id) || (!isRecorded && !gang.proposal))) gang.review();

    const [{ status }, remote] = [gang, remoteOf()];
    dropStrayRoom(gang, reservations);
    if (remote) this.#restoreRoom(gang, remote);
    else if (status.placement?.cluster === HOME) reserveAtHome(status, home, reservations, this.byShape);
    this.vacancies.review(gang, remote, clock.nowMs());
    if (before.isReleased !== status.isReleased || before.placement?.id !== status.placement?.id)
      for (const pod of [...status.initialMembers, ...status.lateMembers]) resync(uidOf(pod));
    else if (before.isShort !== status.isShort) for (const pod of status.lateMembers) resync(uidOf(pod));
  }

  #restoreRoom(gang: Gang, remote: Remote): void {
    const { home, infoOf, assume } = this.#parts;
    if (remote.connection.unavailable) return;
    for (const pod of this.inNeed(gang).filter((each) => gangRecordOf(each) && !this.#triedToRestore.has(each))) {
      this.#triedToRestore.add(pod);
      const assignment = recordedRoomOf(pod, home, infoOf(remote));
      if (assignment) assume(pod, remote.name, assignment);
    }
  }

  #enqueue(gang: Gang): void {
    const { home, queue, nominatedRemoteOf, requestPass } = this.#parts;
    const { key, status } = gang;
    const pods = this.inNeed(gang);
    const [first] = pods;
    this.#waitingForHome.delete(key);
    if (!first) {
      if (queue.delete(key)) requestPass();
      return;
    }
    const groups = [...this.byShape(pods)];
    const eligibilities = groups.map(([, [pod]]) => home.eligibilityOf(pod as Pod));
    const onlyOn = status.placement?.cluster ?? nominatedRemoteOf(key, pods);
    const isRemoteOnly = eligibilities.some(({ homeRefusal }) => homeRefusal);
    if (onlyOn === undefined && !isRemoteOnly) this.#waitingForHome.add(key);
    const priority = pods.reduce((lowest, { spec }) => Math.min(lowest, spec.priority ?? 0), Infinity);
    const traits = {
      key: `${key}/${onlyOn ?? ''}/${digestOf(groups.map(([shape, { length }]) => `${length}${shape}`).join())}`,
      isGang: true,
      onlyOn,
      needsNeighbours: eligibilities.some(({ pod }) => needsNeighbours(pod)),
      queuesForBudgets: isRemoteOnly && onlyOn === undefined,
    };
    const hadRoom = status.placement !== undefined && !pods.some(isRecordedOnRealNode);
    const rank = rankOf(first, onlyOn !== undefined, hadRoom);
    if (queue.add(first, { ...rank, priority, uid: key }, traits)) requestPass();
  }
}
