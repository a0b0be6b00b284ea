import { isHealthy, timeMs, type Pod } from '../api/objects.ts';
import type { Occupant } from '../placement/inventory/inventory.ts';

/** What is known of the pods on home's physical nodes, beyond the room that they take. The pods themselves are not kept. */
export class HomeOccupants {
  readonly #healthy = new WeakSet<Occupant>();
  /** The end of each terminating pod's grace period. */
  readonly #deadlinesMs = new Map<Occupant, number>();
  readonly #byPriority = new Map<number, Set<Occupant>>();

  add(occupant: Occupant, pod: Pod): void {
    const { priority = 0 } = pod.spec;
    if (isHealthy(pod)) this.#healthy.add(occupant);
    if (occupant.terminating) this.#deadlinesMs.set(occupant, timeMs(pod.metadata.deletionTimestamp));
    this.#byPriority.set(priority, (this.#byPriority.get(priority) ?? new Set<Occupant>()).add(occupant));
  }

  delete(occupant: Occupant): void {
    this.#deadlinesMs.delete(occupant);
    for (const [priority, occupants] of this.#byPriority)
      if (occupants.delete(occupant) && occupants.size === 0) this.#byPriority.delete(priority);
  }

  /** Whether a disruption budget counts the pod as healthy. */
  isHealthy(occupant: Occupant): boolean {
    return this.#healthy.has(occupant);
  }

  /** The terminating pods whose grace period had not ended by that time. */
  terminatingAt(atMs: number): Occupant[] {
    return [...this.#deadlinesMs].flatMap(([occupant, deadlineMs]) => (deadlineMs > atMs ? occupant : []));
  }

  hasAnyBelow(priority: number): boolean {
    return [...this.#byPriority.keys()].some((each) => each < priority);
  }
}
