import { parseDurationMs } from '../../api/duration.ts';
import { sameJson } from '../../api/equality.ts';
import { perObject } from '../../api/memo.ts';
import { timeMs, uidOf, type Pod } from '../../api/objects.ts';
import type { Remote } from '../../cache/remote.ts';
import { Store } from '../../kube/store.ts';
import { podRequests } from '../../matching/requests.ts';
import { chooseNode, copyInfoOn } from '../../placement/remote-info.ts';
import type { Reservation } from '../../placement/reservation.ts';
import type { Sliced } from '../../placement/slices.ts';
import { gangRecordOf } from '../../translation/gang.ts';
import { atGrantedSize } from '../../translation/resize.ts';
import { hasGivenUpRoom, recordOf } from '../../translation/status.ts';
import type { SchedulerParts } from '../parts.ts';
import { reservationOn } from '../reservations.ts';
import { isWanted } from '../standing.ts';
import type { Gang } from './gang.ts';

/** The room of a member that has failed or been deleted, which is kept for its replacement. */
export interface Vacancy {
  gangKey: string;
  /** The member, at the size that it was given room for. */
  pod: Pod;
}

/** What is known of one decision's lost members. */
interface Losses {
  id: string;
  /** The members that have been considered for a vacancy. */
  seen: Set<string>;
  /** Members that have gone from home since the last review. */
  departed: Map<string, Pod>;
  /** Each member's copy or, until it has one, the member as it was given room. */
  granted: Map<string, Pod>;
  /** The gang was short when this leader first saw it, so a member may have gone unseen. */
  wasFoundShort: boolean;
  /** The keys of the open vacancies, which are also the keys of their reservations. */
  open: Set<string>;
}

const requestsOf = perObject(podRequests);

const asksNoMoreThan = (pod: Pod, other: Pod): boolean =>
  (!pod.spec.resourceClaims || sameJson(pod.spec.resourceClaims, other.spec.resourceClaims)) &&
  [...requestsOf(pod)].every(([resource, amount]) => amount <= (requestsOf(other).get(resource) ?? 0n));

function endOf(pod: Pod, nowMs: number): number {
  const ends = pod.status?.containerStatuses?.map(({ state }) => timeMs(state?.terminated?.finishedAt) || 0) ?? [];
  return (pod.status?.phase === 'Failed' && Math.max(0, ...ends)) || nowMs;
}

/** Keeps the room of each lost member of a gang that still runs on a remote. */
export class Vacancies {
  /** The open vacancies of every gang. */
  readonly source = new Store<Vacancy>();
  readonly #parts: SchedulerParts;
  /** The vacancies whose room has yet to be reserved, each with its remote. */
  readonly #unreserved = new Map<string, Remote>();
  readonly #losses = new Map<string, Losses>();

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
  }

  noteDeparture(gang: Gang, pod: Pod): void {
    this.#losses.get(gang.key)?.departed.set(uidOf(pod), pod);
  }

  noteRoom(gang: Gang, uid: string, { copy, pod }: Reservation): void {
    const granted = copy ?? pod;
    if (granted) this.#losses.get(gang.key)?.granted.set(uid, granted);
  }

  gangKeyOfDeparted(uid: string): string | undefined {
    for (const [gangKey, { departed }] of this.#losses) if (departed.has(uid)) return gangKey;
    return undefined;
  }

  /** The vacancy that a new member takes over: the smallest that is large enough, if there is any. */
  keyFor(gang: Gang, pod: Pod): { key: string; isLargeEnough: boolean } | undefined {
    const open = this.#losses.get(gang.key)?.open ?? [];
    let best: { key: string; lost: Pod } | undefined;
    for (const key of open) {
      const lost = (this.source.get(key) as Vacancy).pod;
      if (!asksNoMoreThan(pod, lost) || (best && asksNoMoreThan(best.lost, lost))) continue;
      best = { key, lost };
      if (asksNoMoreThan(lost, pod)) break;
    }
    const [key] = best ? [best.key] : open;
    return key === undefined ? undefined : { key, isLargeEnough: !!best };
  }

  /** Whether the pod asks for no more than a lost member had. One that went unseen is taken to be like the others. */
  isReplacedBy(gang: Gang, pod: Pod): boolean {
    const { wasFoundShort, open = [] } = this.#losses.get(gang.key) ?? {};
    for (const key of open) if (asksNoMoreThan(pod, (this.source.get(key) as Vacancy).pod)) return true;
    return !!wasFoundShort && gang.status.initialMembers.some((member) => asksNoMoreThan(pod, member));
  }

  close(key: string): void {
    this.#losses.get(this.source.get(key)?.gangKey ?? '')?.open.delete(key);
    this.source.set(key, undefined);
    this.#unreserved.delete(key);
    this.#parts.deadlines.clear(key);
    this.#parts.ledger.release(key);
  }

  /** This runs before any waiting pod has its turn, so that none can take the room in between. */
  *reserve(): Sliced<void> {
    for (const [key, remote] of this.#unreserved) {
      this.#unreserved.delete(key);
      const { pod } = this.source.get(key) as Vacancy;
      try {
        this.#reserve(key, pod, remote);
      } catch (error) {
        this.#parts.blame(error, pod);
      }
      yield;
    }
  }

  /** Returns whether a vacancy has opened. */
  review(gang: Gang, remote: Remote | undefined): boolean {
    const id = remote && gang.status.isReleased ? gang.status.placement?.id : undefined;
    const earlier = this.#losses.get(gang.key);
    if (earlier && earlier.id !== id) {
      for (const key of earlier.open) this.close(key);
      this.#losses.delete(gang.key);
    }
    if (!remote || id === undefined) return false;
    const losses = this.#losses.get(gang.key) ?? {
      id,
      seen: new Set(),
      departed: new Map(),
      granted: new Map(),
      wasFoundShort: !!gang.status.isShort,
      open: new Set(),
    };
    losses.wasFoundShort &&= !!gang.status.isShort;
    this.#losses.set(gang.key, losses);
    if (remote.connection.unavailable) return false;
    const openBefore = losses.open.size;
    this.#openNew(gang, losses, remote, this.#parts.clock.nowMs());
    const hasOpened = losses.open.size > openBefore;
    for (const key of losses.open) {
      const { pod } = this.source.get(key) as Vacancy;
      if (gang.members.get(uidOf(pod))?.status?.phase === 'Succeeded') this.close(key);
      else if (!this.#parts.ledger.get(key)) this.#unreserved.set(key, remote);
    }
    return hasOpened;
  }

  /** Whether the member has given up its room without finishing its work. The remote knows that before home does. */
  #isLost(pod: Pod, remote: Remote, isGone: boolean): boolean {
    if (pod.status?.phase === 'Succeeded') return false;
    const phase = this.#parts.ledger.get(uidOf(pod))?.phase;
    if (phase !== 'charged') return phase === undefined && (isGone || !isWanted(pod));
    return !remote.cache.copies
      .of(uidOf(pod))
      .some((copy) => copy.pod.status?.phase === 'Succeeded' && !copy.interrupted);
  }

  #openNew(gang: Gang, { id, seen, departed, granted, open }: Losses, remote: Remote, nowMs: number): void {
    const { size, initialMembers, lateMembers } = gang.status;
    const placed = [...gang.members.values(), ...departed.values()].filter((pod) => gangRecordOf(pod)?.id === id);
    const lost = placed.filter((pod) => !seen.has(uidOf(pod)) && this.#isLost(pod, remote, departed.has(uidOf(pod))));
    for (const pod of lost) seen.add(uidOf(pod));
    const present = [
      ...initialMembers.filter((pod) => !seen.has(uidOf(pod))),
      ...lateMembers.filter((pod) => this.#parts.ledger.get(uidOf(pod))),
    ];
    const needed = size - present.length - placed.filter((pod) => pod.status?.phase === 'Succeeded').length;
    for (const pod of lost) {
      const endMs = endOf(pod, nowMs);
      // A member that was deleted from a gang that is still whole was probably scaled away.
      const isDeleted = !!pod.metadata.deletionTimestamp || departed.has(uidOf(pod));
      const isReplaced = present.some(({ metadata }) => timeMs(metadata.creationTimestamp) >= endMs);
      const untilMs = endMs + parseDurationMs(remote.cluster.spec.pendingTimeout);
      // A member that had given up its room leaves none to keep.
      if (
        untilMs <= nowMs ||
        (hasGivenUpRoom(pod) && !recordOf(pod)) ||
        (open.size >= needed && (isDeleted || isReplaced))
      )
        continue;
      const key = `vacancy/${uidOf(pod)}`;
      open.add(key);
      this.source.set(key, { gangKey: gang.key, pod: atGrantedSize(pod, granted.get(uidOf(pod))) });
      this.#parts.deadlines.set(key, untilMs, () => this.close(key));
    }
    for (const uid of departed.keys()) if (!this.#parts.ledger.get(uid)) departed.delete(uid);
    for (const uid of seen) if (!gang.members.has(uid) && !departed.has(uid)) seen.delete(uid);
    for (const uid of granted.keys()) if (!gang.members.has(uid) && !departed.has(uid)) granted.delete(uid);
  }

  #reserve(key: string, pod: Pod, remote: Remote): void {
    const { home, ledger, infoOf } = this.#parts;
    const info = copyInfoOn(home.eligibilityOf(pod), infoOf(remote));
    if ('reason' in info) return;
    const choice = ledger.trial((transaction) => {
      // The remote may have yet to deallocate the lost member's own devices.
      transaction.freeUnusedDevices(remote.cache.inventory);
      return chooseNode(info, infoOf(remote));
    });
    if ('node' in choice)
      ledger.commit((transaction) =>
        transaction.place(key, reservationOn(infoOf(remote), pod, info, 'vacated'), choice.node),
      );
  }
}
