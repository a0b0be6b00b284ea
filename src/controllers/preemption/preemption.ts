import { timestamp, uidOf, type Pod } from '../../api/objects.ts';
import { podAt } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Pods } from '../../kube/kinds.ts';
import { existsNow } from '../../placement/remote-fit.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { gangKeyOf, gangOf } from '../../translation/gang.ts';
import {
  isPreempted,
  nominatedStatus,
  nominationEndMs,
  nominationOf,
  preemptedStatus,
  unnominatedStatus,
} from '../../translation/preemption.ts';
import type { Cause } from '../../translation/status.ts';
import { writeStatus, type StatusParts } from '../pods/home-status.ts';

interface PreemptionParts extends StatusParts {
  scheduler: Scheduler;
  clock: Clock;
}

/** Records each nomination on its preemptor, and withdraws one that has come to nothing. Its keys are pods' UIDs. */
export function nominationController(parts: PreemptionParts): Controller {
  const { home, scheduler, clock, events, metrics } = parts;
  const { nominations, reservations } = scheduler.state;

  /** It is undefined while no room is reserved, and empty if the room is on no existing node. */
  function nodeReservedFor(pod: Pod): string | undefined {
    const reservation = reservations.get(uidOf(pod));
    if (reservation?.state !== 'nominated') return undefined;
    const node = reservation.inventory.nodes.get(reservation.occupant?.nodeName ?? '');
    // The name of a node that is yet to be added would mean nothing to another leader.
    return node && existsNow(node) ? node.name : '';
  }

  const nominate = (pod: Pod, remote: string, sinceMs: number) =>
    writeStatus(parts, pod, nominatedStatus(pod, remote, timestamp(sinceMs), nodeReservedFor(pod)));

  async function record(pod: Pod): Promise<void> {
    scheduler.admitWaitingPods();
    const nomination = nominations.source.get(uidOf(pod)) ?? nominations.source.get(gangKeyOf(pod) ?? '');
    if (nomination?.isRecorded) return repeat(pod, home.podsByUid.get(nomination.recordedOn));
    if (nomination?.recordedOn !== uidOf(pod)) return;
    const { remote, victimCount } = nomination;
    await nominate(pod, remote, clock.nowMs());
    metrics.count('preemptions_total', { remote });
    const victims = victimCount === 1 ? '1 pod of lower priority is' : `${victimCount} pods of lower priority are`;
    const message = `${remote}: ${victimCount > 0 ? `${victims} being preempted` : 'pods of lower priority are stopping'}, and the room is reserved meanwhile`;
    events.record(Pods, pod, { type: 'Normal', reason: 'Preempting', message });
  }

  /** Gives another member of a gang the nomination that the first has, with the same time. */
  async function repeat(pod: Pod, first: Pod | undefined): Promise<void> {
    const recorded = first && !nominations.abandoned.get(uidOf(first)) ? nominationOf(first) : undefined;
    if (!first || !recorded || nominationEndMs(first, home.clusters.get(recorded.remote)) <= clock.nowMs()) return;
    await nominate(pod, recorded.remote, recorded.sinceMs);
  }

  async function withdraw(pod: Pod, cause: Cause): Promise<undefined> {
    await writeStatus(parts, pod, unnominatedStatus(pod, cause, timestamp(clock.nowMs())));
    events.record(Pods, pod, { type: 'Warning', reason: 'PreemptionAbandoned', message: cause.message });
  }

  const isWaitingNominee = (pod: Pod | undefined) => !!pod && !pod.spec.nodeName && !!nominationOf(pod);

  return {
    name: 'nominations',
    watches: [
      watch(nominations.source, (nomination) =>
        nomination?.isRecorded ? nomination.reserved : nomination?.recordedOn,
      ),
      watch(nominations.abandoned, (cause, _, uid) => cause && uid),
      watch(home.podsByUid, (pod, previous, uid) => (isWaitingNominee(pod) || isWaitingNominee(previous)) && uid),
      watch(home.clusters, (cluster) => !cluster && [...home.podsByUid.values()].filter(isWaitingNominee).map(uidOf)),
    ],
    objectOf: (uid) => podAt(home, uid),
    async reconcile(uid) {
      const pod = home.podsByUid.get(uid);
      if (!pod || !isWanted(pod) || pod.spec.nodeName) return undefined;
      const recorded = nominationOf(pod);
      if (!recorded) return record(pod);
      const leftMs = nominationEndMs(pod, home.clusters.get(recorded.remote)) - clock.nowMs();
      const cause = nominations.abandoned.get(uid);
      if (cause) return withdraw(pod, { ...cause, message: `${recorded.remote}: ${cause.message}` });
      const hasMoved = (nodeReservedFor(pod) ?? recorded.nodeName) !== recorded.nodeName;
      if (leftMs > 0 && hasMoved) await nominate(pod, recorded.remote, recorded.sinceMs);
      if (leftMs > 0) return leftMs;
      const message = `${recorded.remote} did not have room in time after the preemption, so the pod may now go elsewhere`;
      return withdraw(pod, { reason: 'TimedOut', message });
    },
  };
}

/** Marks each single victim with DisruptionTarget, and then deletes it with its grace period. */
export function victimController(parts: PreemptionParts): Controller {
  const { home, homeClient, scheduler, clock, events, metrics } = parts;
  const { doomed } = scheduler.state.nominations;
  return {
    name: 'victims',
    concurrency: 8,
    watches: [
      watch(doomed, (cause, _, uid) => cause && uid),
      watch(home.podsByUid, (pod, _, uid) => pod && isPreempted(pod) && uid),
    ],
    objectOf: (uid) => podAt(home, uid),
    async reconcile(uid) {
      const pod = home.podsByUid.get(uid);
      const remote = home.remoteOf(pod?.spec.nodeName);
      if (!pod || remote === undefined || !isWanted(pod) || gangOf(pod)) return;
      if (isPreempted(pod)) return homeClient.delete(Pods, pod.metadata);
      const cause = doomed.get(uid);
      if (!cause) return;
      await writeStatus(parts, pod, preemptedStatus(pod, cause, timestamp(clock.nowMs())));
      metrics.count('preempted_pods_total', { remote });
      events.record(Pods, pod, { type: 'Warning', reason: 'Preempted', message: cause.message });
    },
  };
}
