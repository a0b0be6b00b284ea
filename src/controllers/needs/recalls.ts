import { COPY_CONDITION, SCHEDULER_NAME } from '../../api/names.ts';
import { conditionOf, controllerOf, namespaceOf, timeMs, uidOf, type Pod } from '../../api/objects.ts';
import type { Remote } from '../../cache/remote.ts';
import { mustLeave } from '../../placement/filters/needs.ts';
import type { Call, Need } from '../../placement/needs/need.ts';
import { describeCause, type UnmetNeed } from '../../placement/needs/verdicts.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { groupOf } from '../../translation/groups.ts';
import { whyNotMirrorable } from '../../translation/network-policies.ts';
import { originalsOf } from '../../translation/originals.ts';
import { isHeadless, selectsPod } from '../../translation/services.ts';
import type { StatusParts } from '../pods/home-status.ts';
import { evictMisplaced, type EvictionParts } from './eviction.ts';

/** The objects of one `kubectl apply` come one after another, and a later one may meet the need that an earlier one made. */
const SETTLING_MS = 5000;
/** A client is given this long while one of its Service's pods is being placed or replaced, and may yet join it. */
const TRANSIT_MS = 120_000;
/** A pod is looked at again after this long, if what spares it is where other pods are. */
const RECHECK_MS = 10_000;

export interface RecallParts extends StatusParts, EvictionParts {
  remote: Remote;
  scheduler: Scheduler;
}

/** An earlier release sent such a pod without looking at its needs, and it may well have worked ever since. */
const isFromEarlierRelease = (pod: Pod): boolean =>
  pod.spec.schedulerName === SCHEDULER_NAME || originalsOf(pod)?.wrote !== undefined;

/** Whether the pod surely suffers from the lack. A running pod is not evicted on a guess. */
function suffersFrom(pod: Pod, need: Need): boolean {
  if (need.kind === 'IsCalled' && need.service && !isHeadless(need.service) && !need.guard) return true;
  if (isFromEarlierRelease(pod)) return false;
  const hasStarted = pod.status?.phase === 'Running';
  const sentMs = timeMs(conditionOf(pod, COPY_CONDITION)?.lastTransitionTime);
  switch (need.kind) {
    case 'HomeApi':
      return need.isCertain;
    case 'Storage':
      return !hasStarted;
    // A policy that is older than the copy was mirrored for it, and the mirror outlasts the credential's rights.
    case 'NetworkPolicy':
      return !!whyNotMirrorable(need.policy) || timeMs(need.policy.metadata.creationTimestamp) >= sentMs;
    // A running pod has the values that its Secrets and ConfigMaps held when it started.
    case 'CallsService':
      return need.isCertain && !(hasStarted && (need.changedMs ?? 0) > sentMs);
    default:
      return true;
  }
}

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
    const { home, remote, clock } = this.#parts;
    const causes =
      unmet.length > 0 && this.#couldRunAtHome(pod) ? unmet.filter(({ need }) => suffersFrom(pod, need)) : [];
    const cause = causes.find(({ need }) => need.kind !== 'CallsService' || this.#isAnsweredAtHome(need));
    if (!cause) {
      this.forget(uidOf(pod));
      return causes.length > 0 ? RECHECK_MS : undefined;
    }
    const sinceMs = this.#sinceMs.get(uidOf(pod)) ?? clock.nowMs();
    this.#sinceMs.set(uidOf(pod), sinceMs);
    const mayPass = ({ need }: UnmetNeed) =>
      need.kind === 'CallsService' && home.evidence.backends.isAnyInTransit(need.service);
    const dueMs = sinceMs + (causes.every(mayPass) ? TRANSIT_MS : SETTLING_MS);
    if (clock.nowMs() < dueMs) return dueMs - clock.nowMs();
    // While any of the others stays, a replacement could run only on this remote.
    if (this.#companyOf(pod).some((other) => isWanted(other) && !this.#sinceMs.has(uidOf(other)))) return RECHECK_MS;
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

  /** Home is no better for the client of a Service that has no pod there. */
  #isAnsweredAtHome(call: Call): boolean {
    const { service } = call.target ?? call;
    const selector = { matchLabels: service.spec?.selector };
    if (Object.keys(selector.matchLabels ?? {}).length === 0) return true;
    const candidates = this.#parts.home.inventory.groupsThatMayMatch(namespaceOf(service), selector);
    return [...candidates].some(({ labels }) => selectsPod(service, labels));
  }

  #companyOf(pod: Pod): Pod[] {
    const { home, scheduler } = this.#parts;
    const group = home.eligibilityOf(pod).group && groupOf(pod);
    const members = [...(scheduler.gangs.of(uidOf(pod))?.members.values() ?? [])].filter(({ spec }) => spec.nodeName);
    return [...members, ...(group ? home.groups.placed(group.key) : [])];
  }
}
