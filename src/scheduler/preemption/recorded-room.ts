import type { Pod } from '../../api/objects.ts';
import type { Occupant } from '../../placement/inventory/inventory.ts';
import { copyInfoOn, existsNow, type NodeAssignment, type RemoteInfo } from '../../placement/remote-fit.ts';
import { nominationOf } from '../../translation/preemption.ts';
import type { Applicant } from '../applicant.ts';

/** A pod or gang whose pods record a nomination for which this leader has reserved no room yet. */
export interface Nominee {
  applicant: Applicant;
  remote: RemoteInfo;
}

/** The node that each of the nominee's pods records, for those whose node still exists. */
function recordedAssignments({ applicant: { pods, candidate }, remote }: Nominee): NodeAssignment[] {
  return (candidate.gang ?? [candidate]).flatMap(({ eligibility }, index) => {
    const info = copyInfoOn(eligibility, remote);
    if ('reason' in info) return [];
    return (pods[index] as Pod[]).flatMap((pod) => {
      const node = remote.inventory.nodes.get(nominationOf(pod)?.nodeName ?? '');
      return node && existsNow(node) ? { info, node } : [];
    });
  });
}

/**
 * Holds each nominee's nodes until its turn in one pass of the queue. A new leader plans every preemption afresh, and
 * the first could otherwise take the only nodes that suit a later one, although all of them fitted before.
 */
export class RecordedRoom {
  readonly #held = new Map<string, { remote: RemoteInfo; occupants: Occupant[] }>();

  get isEmpty(): boolean {
    return this.#held.size === 0;
  }

  /** `plan` finds nodes, around what is held already, for a gang of which only some members were recorded. */
  holdFor(nominees: Nominee[], plan: (nominee: Nominee) => NodeAssignment[] | undefined): void {
    const recorded = new Map(nominees.map((nominee) => [nominee, recordedAssignments(nominee)]));
    for (const [nominee, assignments] of recorded) this.#hold(nominee, assignments);
    for (const [nominee, assignments] of recorded) {
      if (assignments.length === nominee.applicant.pods.flat().length) continue;
      this.release(nominee.applicant.key);
      this.#hold(nominee, plan(nominee)?.filter(({ node }) => existsNow(node)) ?? assignments);
    }
  }

  /** Returns the name of the remote, if any room was held for that key. */
  release(key: string): string | undefined {
    const held = this.#held.get(key);
    if (!held) return undefined;
    this.#held.delete(key);
    for (const occupant of held.occupants) held.remote.inventory.remove(occupant);
    return held.remote.cluster.metadata.name;
  }

  setAsideFor<T>(ask: () => T): T {
    const restorers = [...this.#held.values()].flatMap(({ remote, occupants }) =>
      occupants.map((occupant) => remote.inventory.setAside(occupant)),
    );
    try {
      return ask();
    } finally {
      for (const restore of restorers) restore();
    }
  }

  /** The keys for which room is still held. */
  keys(): string[] {
    return [...this.#held.keys()];
  }

  #hold({ applicant, remote }: Nominee, assignments: NodeAssignment[]): void {
    const occupants = assignments.map(({ info, node }) => remote.inventory.add(info, node.name));
    this.#held.set(applicant.key, { remote, occupants });
  }
}
