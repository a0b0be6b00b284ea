import { SCHEDULER_NAME } from '../../api/names.ts';
import { controllerOf, timeMs, uidOf, type Pod } from '../../api/objects.ts';
import type { Remote } from '../../cache/remote.ts';
import { mustLeave } from '../../placement/filters/needs.ts';
import { describeCause, type UnmetNeed } from '../../placement/needs/verdicts.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { groupOf } from '../../translation/groups.ts';
import { originalsOf } from '../../translation/originals.ts';
import { isHeadless } from '../../translation/services.ts';
import type { StatusParts } from '../pods/home-status.ts';
import { evictMisplaced, type EvictionParts } from './eviction.ts';

/** The objects of one `kubectl apply` come one after another, and a later one may meet the need that an earlier one made. */
const SETTLING_MS = 5000;
/** A group is looked at again after this long, if some of its pods have no cause to leave. */
const GROUP_RECHECK_MS = 30_000;

export interface RecallParts extends StatusParts, EvictionParts {
  remote: Remote;
  scheduler: Scheduler;
}

/** An earlier release sent such a pod without looking at its needs, and it may well have worked ever since. */
const isFromEarlierRelease = (pod: Pod): boolean =>
  pod.spec.schedulerName === SCHEDULER_NAME || originalsOf(pod)?.wrote !== undefined;

/** Evicts the pods on one remote whose needs have appeared since they spilled, so that their replacements stay home. */
export class Recalls {
  readonly #parts: RecallParts;
  /** Since when each pod has had cause to be evicted, by its UID. */
  readonly #sinceMs = new Map<string, number>();

  constructor(parts: RecallParts) {
    this.#parts = parts;
  }

  forget(uid: string): void {
    this.#sinceMs.delete(uid);
  }

  /** Returns after how long to consider the pod again, if at all. */
  async consider(pod: Pod, unmet: UnmetNeed[]): Promise<number | void> {
    const { remote, clock } = this.#parts;
    const cause = unmet.length > 0 && this.#couldRunAtHome(pod) && unmet.find((each) => this.#isCause(each, pod));
    if (!cause) return this.forget(uidOf(pod));
    const sinceMs = this.#sinceMs.get(uidOf(pod)) ?? clock.nowMs();
    this.#sinceMs.set(uidOf(pod), sinceMs);
    if (clock.nowMs() < sinceMs + SETTLING_MS) return sinceMs + SETTLING_MS - clock.nowMs();
    // While any of the others stays, a replacement could run only on this remote.
    if (this.#companyOf(pod).some((other) => isWanted(other) && !this.#sinceMs.has(uidOf(other))))
      return GROUP_RECHECK_MS;
    return evictMisplaced(this.#parts, pod, {
      remote: remote.name,
      reason: 'UnmetNeed',
      cause: `the pod cannot work on ${remote.name}: ${describeCause(cause)}`,
      outcome: 'its replacement goes only where it can work',
    });
  }

  #couldRunAtHome(pod: Pod): boolean {
    if (!controllerOf(pod) || groupOf(pod)?.owner) return false;
    return !mustLeave(this.#parts.home.eligibilityOf(pod, { isUnbound: true }));
  }

  /** Whether the pod really suffers from the lack, and would not at home. */
  #isCause({ need }: UnmetNeed, pod: Pod): boolean {
    if (need.kind === 'IsCalled' && need.service && !isHeadless(need.service) && !need.guard) return true;
    if (isFromEarlierRelease(pod)) return false;
    const hasStarted = pod.status?.phase === 'Running';
    if (need.kind === 'HomeApi') return !need.isFromOtherTenant;
    if (need.kind === 'Storage') return !hasStarted;
    if (need.kind !== 'CallsService') return true;
    // A running pod has the values that its Secrets and ConfigMaps held when it started, which may have been others.
    const isServiceNew = timeMs(need.service.metadata.creationTimestamp) >= timeMs(pod.metadata.creationTimestamp);
    if (need.isFromData && hasStarted && !isServiceNew) return false;
    return !this.#parts.home.evidence.backends.isAnyInTransit(need.service);
  }

  #companyOf(pod: Pod): Pod[] {
    const { home, scheduler } = this.#parts;
    const group = home.eligibilityOf(pod).group && groupOf(pod);
    const members = [...(scheduler.gangs.of(uidOf(pod))?.members.values() ?? [])].filter(({ spec }) => spec.nodeName);
    return [...members, ...(group ? home.groups.placed(group.key) : [])];
  }
}
