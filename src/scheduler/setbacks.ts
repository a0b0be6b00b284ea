import { namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { Clock } from '../kube/clock.ts';
import { isHeldUpByObstacle, MISSING_DEPENDENCY, recordOf } from '../translation/status.ts';
import type { Deadlines } from './deadlines.ts';
import { hasFailedScheduling, isWanted, worksWithSpillway, type HasExtender } from './standing.ts';

/**
 * Why a pod that has room does not use it.
 *
 * - `data`: a Secret or ConfigMap does not exist. The pod does not queue again until it does.
 * - `lasting`: someone has to change something first. Only another try tells whether they have.
 * - `passing`: it usually ends by itself within moments.
 */
export type Obstacle = 'data' | 'lasting' | 'passing';

/** How long a pod keeps its room through a passing obstacle. */
const PATIENCE_MS = 30_000;
const RETRY_BOUNDS_MS = [2000, 60_000] as const;

interface Setback {
  /** When the pod first met an obstacle, if it has. */
  sinceMs?: number;
  /** It queues by its priority and age like any other pod, or else behind them all. */
  place?: 'ordinary' | 'last';
  awaitsData?: boolean;
  /** The namespace of a pod that its own scheduler has not tried. It needs no room until that has. */
  ignoredIn?: string;
}

interface SetbackParts {
  clock: Clock;
  deadlines: Deadlines;
  /** Releases the pod's room, if it has any, and works out again where it stands. */
  reconsider: (uid: string) => void;
  /** Has the namespace's waiting pods ranked again. */
  rulesChanged: (namespace: string) => void;
  hasExtender: HasExtender;
}

/**
 * The pods that have had room, and could not use it or have asked for more. A pod that is bound to a virtual node goes
 * before all others, and these lose that right, or a tenant could bind any number and then let them all through.
 */
export class Setbacks {
  readonly #parts: SetbackParts;
  readonly #byUid = new Map<string, Setback>();
  /** How many ignored pods each namespace has. */
  readonly #ignoredByNamespace = new Map<string, number>();

  /** What earlier leaders found is on the pods. */
  constructor(parts: SetbackParts, pods: Iterable<Pod>) {
    this.#parts = parts;
    for (const pod of pods) {
      if (isHeldUpByObstacle(pod))
        this.#byUid.set(uidOf(pod), { place: 'ordinary', awaitsData: pod.status?.reason === MISSING_DEPENDENCY });
    }
  }

  /** Each pod for a scheduler that does not exist would hold room in its turn, so the first sends all the rest to the back. */
  placeOf(pod: Pod): Setback['place'] {
    const isSuspect =
      this.#ignoredByNamespace.has(namespaceOf(pod)) &&
      !pod.spec.nodeName &&
      !worksWithSpillway(pod, this.#parts.hasExtender);
    return isSuspect ? 'last' : this.#byUid.get(uidOf(pod))?.place;
  }

  /** Whether the pod may not queue just now. */
  isHeldBack(uid: string): boolean {
    const setback = this.#byUid.get(uid);
    return (
      !!setback && (setback.awaitsData || setback.ignoredIn !== undefined || this.#parts.deadlines.has(`retry ${uid}`))
    );
  }

  /** Takes in a pod's latest state. An undefined pod has gone. */
  note(uid: string, pod: Pod | undefined): void {
    const setback = this.#byUid.get(uid);
    if (!setback) return;
    const needsRoom = !!pod && isWanted(pod) && !recordOf(pod);
    if (setback.ignoredIn !== undefined && (!needsRoom || pod.spec.nodeName || hasFailedScheduling(pod))) {
      this.#countIgnored(setback.ignoredIn, -1);
      this.#byUid.set(uid, { place: 'ordinary' });
    }
    if (needsRoom) return;
    this.#byUid.delete(uid);
    this.#parts.deadlines.clear(`retry ${uid}`);
  }

  /** The pod needs room that it was never given, and takes its turn for that like any other. */
  demote(uid: string): void {
    this.#byUid.set(uid, { place: 'ordinary', ...this.#byUid.get(uid) });
  }

  noteObstacle(uid: string, obstacle: Obstacle): void {
    const { clock, deadlines, reconsider } = this.#parts;
    if (obstacle === 'data' ? this.#byUid.get(uid)?.awaitsData : this.isHeldBack(uid)) return;
    const { sinceMs = clock.nowMs(), place } = this.#byUid.get(uid) ?? {};
    const lastedMs = clock.nowMs() - sinceMs;
    if (obstacle === 'data') this.#byUid.set(uid, { place: 'ordinary', awaitsData: true });
    else if (obstacle === 'passing' && lastedMs < PATIENCE_MS)
      return void this.#byUid.set(uid, { sinceMs, ...(place && { place }) });
    else {
      // Each try takes the room for a moment, so it gets only room that no other pod wants.
      this.#byUid.set(uid, { sinceMs, place: 'last' });
      const [shortestMs, longestMs] = RETRY_BOUNDS_MS;
      deadlines.after(`retry ${uid}`, Math.min(Math.max(lastedMs / 4, shortestMs), longestMs), () => reconsider(uid));
    }
    reconsider(uid);
  }

  noteIgnored(pod: Pod): void {
    this.#byUid.set(uidOf(pod), { place: 'ordinary', ignoredIn: namespaceOf(pod) });
    this.#countIgnored(namespaceOf(pod), 1);
    this.#parts.reconsider(uidOf(pod));
  }

  #countIgnored(namespace: string, change: 1 | -1): void {
    const earlier = this.#ignoredByNamespace.get(namespace) ?? 0;
    if (earlier + change > 0) this.#ignoredByNamespace.set(namespace, earlier + change);
    else this.#ignoredByNamespace.delete(namespace);
    if (earlier === 0 || earlier + change === 0) this.#parts.rulesChanged(namespace);
  }

  endWaitForData(uid: string): void {
    if (!this.#byUid.get(uid)?.awaitsData) return;
    this.#byUid.set(uid, { place: 'ordinary' });
    this.#parts.reconsider(uid);
  }
}
