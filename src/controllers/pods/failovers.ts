import { groupedBy } from '../../api/grouping.ts';
import { controllerKeyOf, isReplaceable, uidOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { readableInfoOf } from '../../cache/records.ts';
import type { Clock } from '../../kube/clock.ts';
import { seeksOwnKind } from '../../placement/filters/across-clusters.ts';
import { compareRanks, rankOf } from '../../scheduler/order.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { gangKeyOf } from '../../translation/gang.ts';
import { groupKeyOf } from '../../translation/groups.ts';

/** How long the answer that a pod's replacement has no room stands. */
export const FAILOVER_RECHECK_MS = 2000;
/** A replacement that has not been bound by then no longer counts as on its way. */
const REPLACEMENT_PATIENCE_MS = 120_000;

interface Parts {
  home: HomeCache;
  scheduler: Scheduler;
  clock: Clock;
}

/** Each group or gang together, each ReplicaSet together whose pods require affinity to each other, and each other pod alone. */
function workloadsAmong(pods: Pod[], { inventory }: HomeCache): Pod[][] {
  const byKey = groupedBy(pods, (pod) => {
    const movesWithPeers = !!readableInfoOf(pod) && seeksOwnKind(pod, inventory);
    return groupKeyOf(pod) ?? gangKeyOf(pod) ?? (movesWithPeers ? controllerKeyOf(pod) : undefined) ?? uidOf(pod);
  });
  return [...byKey.values()];
}

/** Decides which ReplicaSet pods of unreachable remotes may fail over. One serves every remote, since they share the room. */
export class Failovers {
  readonly #parts: Parts;
  /** The pods that may fail over, by UID, each until its replacement is bound and so has room of its own. */
  readonly #approved = new Map<string, { pod: Pod; untilMs: number }>();
  readonly #judgedMs = new Map<string, number>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Notices replacements being bound, until the signal aborts. */
  follow(signal: AbortSignal): void {
    this.#parts.home.unboundPods.changes.on((pod, previous) => {
      if (!pod && previous && this.#approved.size > 0) this.#noteReplacement(previous);
    }, signal);
  }

  /** Whether the pod's replacement has room, beside those of the pods that were approved before it. */
  hasRoomToReplace(pod: Pod, remote: string): boolean {
    const nowMs = this.#parts.clock.nowMs();
    if (nowMs >= (this.#judgedMs.get(remote) ?? -Infinity) + FAILOVER_RECHECK_MS) this.#judgePodsOn(remote, nowMs);
    return this.#approved.has(uidOf(pod));
  }

  #noteReplacement(replacement: Pod): void {
    for (const [uid, { pod }] of this.#approved) {
      if (controllerKeyOf(pod) !== controllerKeyOf(replacement)) continue;
      const latest = this.#parts.home.podsByUid.get(uid);
      if (latest && isWanted(latest)) continue;
      this.#approved.delete(uid);
      return;
    }
  }

  /** All the pods of a remote are due at the same moment, so one trial judges them all, the most urgent first. */
  #judgePodsOn(remote: string, nowMs: number): void {
    const { home, scheduler } = this.#parts;
    this.#judgedMs.set(remote, nowMs);
    for (const [uid, { untilMs }] of this.#approved) if (untilMs <= nowMs) this.#approved.delete(uid);
    const due = home
      .podsOn(remote)
      .filter((pod) => isReplaceable(pod) && isWanted(pod) && !this.#approved.has(uidOf(pod)))
      .sort((first, second) => compareRanks(rankOf(first, false), rankOf(second, false)));
    const approved = Array.from(this.#approved.values(), ({ pod }) => pod);
    for (const pod of scheduler.replaceableAmong(workloadsAmong(due, home), workloadsAmong(approved, home)).flat())
      this.#approved.set(uidOf(pod), { pod, untilMs: nowMs + REPLACEMENT_PATIENCE_MS });
  }
}
