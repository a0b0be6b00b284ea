import { parseDurationMs } from '../api/duration.ts';
import type { Pod } from '../api/objects.ts';
import type { Reservation } from '../placement/reservation.ts';
import type { Gangs } from './gangs/gangs.ts';
import type { SchedulerParts } from './parts.ts';
import { hasFailedScheduling, hasOwnGate, worksWithSpillway } from './standing.ts';

/** It is far longer than a binding takes, and short enough that a failed one does not keep room from others. */
export const BINDING_MS = 30_000;
/** A gang that can be withdrawn at its `pendingTimeout` has been by then. */
const BEYOND_TIMEOUT_MS = 60_000;

const isBeforeCopy = (reservation: Reservation | undefined): reservation is Reservation =>
  reservation?.phase === 'assumed' || reservation?.phase === 'confirmed';

/** Whatever excuse a pod has for not being bound, its room on a remote is not kept for ever. */
export class BindingLimits {
  readonly #parts: SchedulerParts & { gangs: Gangs };

  constructor(parts: SchedulerParts & { gangs: Gangs }) {
    this.#parts = parts;
  }

  noteReservation(next: Reservation | undefined, previous: Reservation | undefined, uid: string): void {
    if (isBeforeCopy(next) === isBeforeCopy(previous)) return;
    if (!isBeforeCopy(next)) this.#parts.deadlines.clear(`binding ${uid}`);
    else if (this.#parts.remotes.get(next.cluster)) this.#lookAgain(uid, next.cluster, BINDING_MS);
  }

  #lookAgain(uid: string, remote: string, heldMs: number): void {
    const { home, remotes, deadlines, setbacks } = this.#parts;
    deadlines.after(`binding ${uid}`, BINDING_MS, () => {
      const pod = home.podsByUid.get(uid);
      if (!pod || pod.spec.nodeName) return;
      const limitMs = parseDurationMs(remotes.get(remote)?.cluster.spec.pendingTimeout ?? '0s') + BEYOND_TIMEOUT_MS;
      if (this.#isIgnored(uid, pod)) setbacks.noteIgnored(pod);
      else if (heldMs >= limitMs || setbacks.placeOf(pod) === 'last') setbacks.noteObstacle(uid, 'lasting');
      else this.#lookAgain(uid, remote, heldMs + BINDING_MS);
    });
  }

  /** Whether the pod names another scheduler, which has been free to try it and has not. It may well not exist. */
  #isIgnored(uid: string, pod: Pod): boolean {
    if (worksWithSpillway(pod, this.#parts.hasExtender) || hasFailedScheduling(pod)) return false;
    return !(this.#parts.gangs.of(uid)?.status.initialMembers ?? [pod]).some(hasOwnGate);
  }
}
