// The last look at a choice of cluster, once the pod's Secrets have been read, its recent fields have been tried,
// and its group is known to be up to date.
import { HOME } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';
import { whyApartFromGroup } from '../placement/eligibility.ts';
import { checkCanWork } from '../placement/filters/groups.ts';
import { checkVersion } from '../placement/filters/versions.ts';
import { whyAwaitsFirstPeer } from './gated-pods.ts';
import { reservationKeyOf } from './protocol.ts';
import type { SchedulingState } from './state.ts';

function choiceHolds(pod: Pod, state: SchedulingState): boolean {
  const eligibility = state.eligibilityOf(pod);
  if (whyAwaitsFirstPeer(eligibility, state.home, state.ledger)) return false;
  const [remote] = state.infosOf([state.ledger.get(reservationKeyOf(pod))?.cluster ?? HOME]);
  if (!remote) return !whyApartFromGroup(eligibility, 'home');
  if (checkVersion(eligibility.pod, remote)) return false;
  const { policy } = eligibility;
  return !policy || !checkCanWork(eligibility, remote.cluster, () => remote.offerUnder(policy));
}

export function confirmChoice(pod: Pod, state: SchedulingState): boolean {
  if (choiceHolds(pod, state)) return true;
  const uid = reservationKeyOf(pod);
  const gang = state.gangs.of(uid);
  if (gang) gang.proposal = undefined;
  state.homeRoom.forget(uid);
  state.reconsider(uid);
  for (const key of [uid, gang?.key ?? uid]) state.queue.retry(key);
  return false;
}
