import { HOME } from '../../api/names.ts';
import { uidOf } from '../../api/objects.ts';
import { describeGangRefusal } from '../../placement/gangs/fit.ts';
import { remedyFor } from '../../placement/remedies.ts';
import type { RemoteRefusal } from '../../placement/remote-fit.ts';
import { describeCluster } from '../../translation/gang.ts';
import type { Cause } from '../../translation/status.ts';
import type { WaitingQueue } from '../queue.ts';
import type { Gang } from './gang.ts';
import type { Gangs } from './gangs.ts';

const MOST_CLUSTERS_SHOWN = 4;

/** By the reason of a refusal, the weightiest first: the reason on the members, and what would help. */
const OUTLOOKS = [
  ['preempting', 'Preempting', 'The gang starts when they have'],
  ['budget', 'WaitingForBudget', 'The gang starts when earlier pods finish, or an admin raises the budget'],
  ['exceedsBudget', 'ExceedsBudget', 'Make the gang smaller, or ask an admin to raise the budget'],
] as const;
const NO_ROOM = ['', 'WaitingForRoom', 'The gang starts when one cluster has room for all of it'] as const;

/** Every reason that a waiting gang can have. */
export const GANG_REASONS = [
  'GangIncomplete',
  'GangSizeMismatch',
  'GangGated',
  'WaitingToJoin',
  ...[...OUTLOOKS, NO_ROOM].map(([, reason]) => reason),
];

function causeOfRefusals(refusals: RemoteRefusal[], size: number): Cause {
  const [, reason, outlook] = OUTLOOKS.find(([each]) => refusals.some((refusal) => refusal.reason === each)) ?? NO_ROOM;
  const nearest = refusals.toSorted((first, second) => (second.fitting ?? -1) - (first.fitting ?? -1));
  const clauses = nearest
    .slice(0, MOST_CLUSTERS_SHOWN)
    .map((refusal) => describeGangRefusal(refusal.remote === HOME ? 'home' : refusal.remote, refusal, size));
  const more = nearest.length > clauses.length ? `; and ${nearest.length - clauses.length} more clusters` : '';
  // Where no member fits for a cause other than room, waiting may never help.
  const stuck = reason === 'WaitingForRoom' && nearest.find(({ remote }) => remote !== HOME);
  const remedy = stuck && !stuck.fitting && stuck.reason !== 'resources' ? remedyFor(stuck.reason) : undefined;
  return { reason, message: [`${clauses.join('; ')}${more}`, remedy, outlook].filter(Boolean).join('. ') };
}

/** Why members of the gang wait, if any do. */
export function causeOfWaiting(gang: Gang, gangs: Gangs, queue: WaitingQueue): Cause | undefined {
  const { obstacle, placement, isReleased, lateMembers } = gang.status;
  const refusals = queue.refusalsOf(gang.key);
  if (obstacle ?? refusals) return obstacle ?? causeOfRefusals(refusals ?? [], gangs.inNeed(gang).length);
  const [refusal] = lateMembers.map((pod) => queue.refusalsOf(uidOf(pod))).find(Boolean) ?? [];
  if (!isReleased || !placement || !refusal) return undefined;
  const message = `the gang runs ${describeCluster(placement.cluster)}, and this later member starts when there is room for it there: ${refusal.message}`;
  return { reason: 'WaitingToJoin', message };
}
