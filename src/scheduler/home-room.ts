import { PLACEMENT_GATE } from '../api/names.ts';
import { hasGate, uidOf, type Pod } from '../api/objects.ts';
import { Store } from '../kube/store.ts';
import { prefersHome } from '../placement/decide.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { demandsAtHome } from '../placement/home-fit.ts';
import type { NodeInfo, Occupant } from '../placement/inventory/inventory.ts';
import { podInfoOf, type PodInfo } from '../placement/inventory/pod-info.ts';
import { homeKeyOf } from '../placement/reservation.ts';
import { chooseAmong } from '../placement/scores/choice.ts';
import type { NodeAssignment } from '../placement/workload.ts';
import { groupKeyOf } from '../translation/groups.ts';
import type { SchedulerParts } from './parts.ts';
import { reservationAtHome } from './reservations.ts';
import { hasFailedScheduling, isWanted } from './standing.ts';

/** The longest that a pod waits for room at home, and that such room stays reserved for it. */
const PATIENCE_MS = 30_000;
/** A kubelet needs a moment after the grace period to remove a pod. One that is later than this is stuck. */
const OVERDUE_MS = 5000;

/**
 * The single pods that the leader expects to run at home. It reserves a node for each, so that two do not count on the
 * same room. Home's scheduler knows nothing of that, and is the only one that binds them.
 */
export class HomeRoom {
  /** The gated pods that go to home's scheduler, until it has tried them.  */
  readonly released = new Store<true>();
  /** The pods that do not spill yet, because terminating pods are about to free room for them. */
  readonly awaiting = new Store<PodInfo>();

  readonly #parts: SchedulerParts;
  /** A pod waits for terminating pods once in its life, however many there are in a row. */
  readonly #spillsAtMs = new Map<string, number>();

  constructor(parts: SchedulerParts) {
    this.#parts = parts;
  }

  get isAnyAwaiting(): boolean {
    return !this.awaiting.keys().next().done;
  }

  /** Whether the pod is left to home's scheduler for now, and so has no place in the queue. */
  has(uid: string): boolean {
    return this.released.get(uid) !== undefined || this.awaiting.get(uid) !== undefined;
  }

  release(pod: Pod, room: NodeAssignment | undefined): void {
    const uid = uidOf(pod);
    const group = groupKeyOf(pod);
    // The rest of its group has to know of the pod until its gate is seen to be lifted, even if it has no room.
    const held = room ?? (group === undefined ? undefined : { info: podInfoOf(pod) });
    this.#hold(uid, held, this.#parts.clock.nowMs() + PATIENCE_MS, group);
    this.released.set(uid, true);
    this.#parts.resync(uid);
  }

  /** Whether a pod that is about to spill may still wait for terminating pods at all. */
  mayAwait(eligibility: Eligibility): boolean {
    const spillsAtMs = this.#spillsAtMs.get(uidOf(eligibility.pod)) ?? Infinity;
    return prefersHome(eligibility) && !eligibility.unplaceable && this.#parts.clock.nowMs() < spillsAtMs;
  }

  /** Has the pod wait if terminating pods are about to free enough room for it, and returns whether it does. */
  awaitTerminatingPods(eligibility: Eligibility): boolean {
    const { home, clock, resync } = this.#parts;
    const uid = uidOf(eligibility.pod);
    if (this.awaiting.get(uid)) return true;
    const terminating = this.#terminating();
    if (terminating.length === 0) return false;
    const info = demandsAtHome(eligibility, home.inventory);
    const room = this.#roomWithout(terminating, info, new Set(terminating.map(({ nodeName }) => nodeName)));
    if (!room) return false;
    // kube-scheduler may ask about a pod before the watch has brought it. The queue takes it up once it is unschedulable.
    if (!home.podsByUid.get(uid)) return true;
    const spillsAtMs = this.#spillsAtMs.get(uid) ?? clock.nowMs() + PATIENCE_MS;
    this.#spillsAtMs.set(uid, spillsAtMs);
    this.#hold(uid, room, spillsAtMs);
    this.awaiting.set(uid, info);
    resync(uid);
    return true;
  }

  /** Takes in a pod's latest state. An undefined pod has gone. */
  note(uid: string, pod: Pod | undefined): void {
    const isSettled = !pod || !isWanted(pod) || !!pod.spec.nodeName;
    if (isSettled) this.#spillsAtMs.delete(uid);
    if (isSettled ? this.has(uid) : this.released.get(uid) && hasFailedScheduling(pod)) this.forget(uid);
  }

  /** Ends the wait of each pod whose room another has taken. The latest pod gives way first. */
  review(): void {
    const { home, ledger, resync } = this.#parts;
    const terminating = this.isAnyAwaiting ? this.#terminating() : [];
    for (const [uid, info] of [...this.awaiting.entries()].toReversed()) {
      const own = ledger.get(homeKeyOf(uid))?.occupant;
      const fitsWithout = (others: Occupant[]) => !!own && !!this.#roomWithout([own, ...others], info, [own.nodeName]);
      const pod = home.podsByUid.get(uid);
      // Home's scheduler cannot see a gated pod, so the queue has to release it once the room is free.
      const isDueForRelease = !!pod && hasGate(pod, PLACEMENT_GATE) && fitsWithout([]);
      if (!isDueForRelease && fitsWithout(terminating.filter(({ nodeName }) => nodeName === own?.nodeName))) continue;
      this.forget(uid);
      resync(uid);
    }
  }

  #hold(uid: string, room: { info: PodInfo; node?: NodeInfo } | undefined, untilMs: number, leadsGroup?: string): void {
    const { home, ledger, deadlines, resync } = this.#parts;
    if (room)
      ledger.commit((transaction) =>
        transaction.place(homeKeyOf(uid), reservationAtHome(home.inventory, room.info, leadsGroup), room.node),
      );
    deadlines.set(`home ${uid}`, untilMs, () => {
      this.forget(uid);
      resync(uid);
    });
  }

  /** The pod is no longer expected at home. */
  forget(uid: string): void {
    this.released.set(uid, undefined);
    this.awaiting.set(uid, undefined);
    this.#parts.deadlines.clear(`home ${uid}`);
    this.#parts.ledger.release(homeKeyOf(uid));
  }

  #terminating(): Occupant[] {
    const { home, clock } = this.#parts;
    return home.occupants.terminatingAt(clock.nowMs() - OVERDUE_MS);
  }

  #roomWithout(gone: Occupant[], info: PodInfo, nodeNames: Iterable<string>): NodeAssignment | undefined {
    const { inventory } = this.#parts.home;
    const nodes = [...nodeNames].flatMap((name) => inventory.nodes.get(name) ?? []);
    return this.#parts.ledger.trial((transaction) => {
      for (const occupant of gone) transaction.vacate(inventory, occupant);
      const choice = chooseAmong(nodes, info, inventory);
      return Array.isArray(choice) ? undefined : { info, node: choice.node };
    });
  }
}
