import { HOME } from '../../api/names.ts';
import { uidOf } from '../../api/objects.ts';
import { eventReasonOf, REASONS, remedyOf, withRemedy, type Consequences } from '../../placement/reasons.ts';
import { describeGangRefusal } from '../../placement/refusal-text.ts';
import type { RemoteRefusal } from '../../placement/workload.ts';
import type { GangView, Scheduler } from '../../scheduler/scheduler.ts';
import { describeCluster } from '../../translation/gang.ts';
import type { Cause } from '../../translation/status.ts';

const MOST_CLUSTERS_SHOWN = 4;

/** When a gang starts, by the reason that its members have. */
const OUTLOOKS: Record<Consequences['eventReason'], string> = {
  Preempting: 'The gang starts when the preempted pods have terminated',
  WaitingForBudget: 'The gang starts when earlier pods finish, or an admin raises the budget',
  ExceedsBudget: 'Make the gang smaller, or ask an admin to raise the budget',
  WaitingForRoom: 'The gang starts when one cluster has room for all of it',
};

/** Every reason that a waiting gang can have. */
export const GANG_REASONS = [
  'GangIncomplete',
  'GangSizeMismatch',
  'GangGated',
  'WaitingToJoin',
  ...Object.keys(OUTLOOKS),
];

const isStorageHeld = ({ reason }: RemoteRefusal) => reason === 'storageHeld';

function causeOfRefusals(refusals: RemoteRefusal[], size: number): Cause {
  const reason = eventReasonOf(refusals);
  const outlook = refusals.some(isStorageHeld) ? REASONS.storageHeld.remedy : OUTLOOKS[reason];
  const nearest = refusals.toSorted((first, second) => (second.fitting ?? -1) - (first.fitting ?? -1));
  const clauses = nearest
    .slice(0, MOST_CLUSTERS_SHOWN)
    .map((refusal) => describeGangRefusal(refusal.remote === HOME ? 'home' : refusal.remote, refusal, size));
  const more = nearest.length > clauses.length ? `; and ${nearest.length - clauses.length} more clusters` : '';
  // Where no member fits for a cause other than room, waiting may never help.
  const stuck = reason === 'WaitingForRoom' && nearest.find(({ remote }) => remote !== HOME);
  const remedy = stuck && !stuck.fitting && stuck.reason !== 'resources' ? remedyOf(stuck) : undefined;
  const wouldRoomHelp = !stuck || stuck.reason !== 'refused';
  return {
    reason,
    message: [`${clauses.join('; ')}${more}`, remedy, wouldRoomHelp && outlook].filter(Boolean).join('. '),
  };
}

/** Why members of the gang wait, if any do. */
export function causeOfWaiting(
  gang: GangView,
  { gangs, queue }: Pick<Scheduler, 'gangs' | 'queue'>,
): Cause | undefined {
  const { obstacle, placement, isReleased, lateMembers } = gang.status;
  const refusals = queue.refusalsOf(gang.key);
  if (obstacle ?? refusals) return obstacle ?? causeOfRefusals(refusals ?? [], gangs.inNeed(gang).length);
  const [refusal] = lateMembers.map((pod) => queue.refusalsOf(uidOf(pod))).find(Boolean) ?? [];
  if (!isReleased || !placement || !refusal) return undefined;
  const message = `the gang runs ${describeCluster(placement.cluster)}, and this later member starts when there is room for it there: ${isStorageHeld(refusal) ? withRemedy(refusal) : refusal.message}`;
  return { reason: 'WaitingToJoin', message };
}
