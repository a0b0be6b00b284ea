import { Memo } from '../../api/memo.ts';
import { GANG_CONDITION, GANG_GATE, HOME } from '../../api/names.ts';
import { conditionOf, hasGate, type Pod } from '../../api/objects.ts';
import { gistOf } from '../../placement/refusal-text.ts';
import type { GangStatus } from '../../scheduler/gangs/status.ts';
import { hasOtherGate } from '../../scheduler/standing.ts';
import { gangRecordOf, WITHDRAWN, type GangPlacement } from '../../translation/gang.ts';
import type { Cause } from '../../translation/status.ts';

export type Step =
  | { kind: 'record'; pod: Pod; placement: GangPlacement; isFirst?: boolean }
  | { kind: 'release'; pod: Pod }
  | { kind: 'end'; pod: Pod; cause: Cause }
  | { kind: 'delete'; pod: Pod }
  | { kind: 'explain'; pod: Pod; cause: Cause };

/** Every member is marked before any is deleted, so that a new leader finds a mark for as long as any is left. */
function stopping({ leaving }: GangStatus): Step[] {
  const unmarked = leaving.filter(({ pod }) => !gangRecordOf(pod)?.ending);
  if (unmarked.length > 0) return unmarked.map(({ pod, cause }) => ({ kind: 'end', pod, cause }));
  // A withdrawn member on a remote is failed by the pod controller, once its copy has stopped.
  return leaving
    .filter(({ pod, cause }) => cause.reason !== WITHDRAWN || gangRecordOf(pod)?.cluster === HOME)
    .map(({ pod }) => ({ kind: 'delete', pod }));
}

function starting(status: GangStatus, hasRoom: (pod: Pod) => boolean): Step[] {
  const { placement, isRecorded, isReleased, initialMembers, lateMembers, obstacle } = status;
  const [oldest] = initialMembers;
  if (!placement || !oldest || obstacle || !(isReleased || initialMembers.every(hasRoom))) return [];
  // Every leader writes to the oldest member first, so of two decisions only one can be recorded.
  if (!isRecorded) return [{ kind: 'record', pod: oldest, placement, isFirst: true }];
  const joining = isReleased ? lateMembers.filter((pod) => hasRoom(pod) && !hasOtherGate(pod)) : [];
  const unrecorded = [...initialMembers.filter((pod) => !gangRecordOf(pod)), ...joining];
  const due = isReleased || unrecorded.length === 0 ? initialMembers : [];
  return [
    ...due.filter((pod) => hasGate(pod, GANG_GATE) && hasRoom(pod)).map((pod): Step => ({ kind: 'release', pod })),
    ...unrecorded.map((pod): Step => ({ kind: 'record', pod, placement })),
  ];
}

/** A decision that cannot be carried out is taken back if no member has been released, since that harms nobody. */
function takingBack({ isReleased, initialMembers }: GangStatus, cause: Cause): Step[] {
  return isReleased ? [] : initialMembers.filter(gangRecordOf).map((pod) => ({ kind: 'explain', pod, cause }));
}

/**
 * The writes that carry out the scheduler's decisions about a gang. They can be made in any order, or all at once.
 * `stalled` is set if the gang cannot start where it has been placed.
 */
export const plan = (status: GangStatus, hasRoom: (pod: Pod) => boolean, stalled?: Cause): Step[] => [
  ...stopping(status),
  ...starting(status, hasRoom),
  ...(stalled ? takingBack(status, stalled) : []),
];

/** Whether two reasons differ in nothing but the figures that other pods change. A gang's own size is no such figure. */
export const saySame = (first: Cause, second: Cause): boolean =>
  first.reason === second.reason &&
  (first.reason.startsWith('Gang') ? first.message === second.message : sameGist(first.message, second.message));

const sameGist = (first: string, second: string): boolean => {
  const wordsOf = (text: string) => [...new Set(gistOf(text).split(/;? /))].sort().join();
  return first === second || wordsOf(first) === wordsOf(second);
};

/** The writes that give each waiting member the reason. */
export function explaining({ initialMembers, lateMembers }: GangStatus, cause: Cause): Step[] {
  const verdicts = new Memo<boolean>(Infinity);
  const lacksIt = (pod: Pod) => {
    const { reason, message = '' } = conditionOf(pod, GANG_CONDITION) ?? {};
    return (
      !gangRecordOf(pod) &&
      !(reason === cause.reason && verdicts.get(message, () => saySame({ reason, message }, cause)))
    );
  };
  return [...initialMembers, ...lateMembers].filter(lacksIt).map((pod) => ({ kind: 'explain', pod, cause }));
}
