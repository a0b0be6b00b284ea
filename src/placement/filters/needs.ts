import { namespaceOf } from '../../api/objects.ts';
import { selectsVirtualNodes } from '../../translation/cluster-labels.ts';
import type { Eligibility } from '../eligibility.ts';
import type { Need } from '../needs/need.ts';
import type { Offer } from '../needs/offer.ts';
import { describeUnmet, unmetAmong, type UnmetNeed } from '../needs/verdicts.ts';
import type { Unschedulable } from '../reasons.ts';

/** Whether the pod's owner has chosen that it runs on a remote, or it is on one already. */
export const mustLeave = ({ homeRefusal, wasRemoteOnly, pod }: Eligibility): boolean =>
  !!homeRefusal || !!wasRemoteOnly || selectsVirtualNodes(pod);

/** The needs that keep the pod from a remote which does not meet them. The others only earn it a warning. */
function bindingNeedsOf(eligibility: Eligibility): Need[] {
  const needs = eligibility.needs?.() ?? [];
  if (needs.length === 0) return needs;
  if (mustLeave(eligibility)) return needs.filter(({ kind }) => kind === 'NetworkPolicy');
  // A group that was forced to leave takes its callers with it.
  return eligibility.group?.isForced ? needs.filter(({ kind }) => kind !== 'IsCalled') : needs;
}

/** The first need that keeps the pod from the remote. Most pods have no need, and the offer is then never worked out. */
export function unmetNeedOf(eligibility: Eligibility, offerOf: () => Offer): UnmetNeed | undefined {
  const needs = bindingNeedsOf(eligibility);
  if (needs.length === 0) return undefined;
  const [unmet] = unmetAmong(needs, offerOf(), namespaceOf(eligibility.pod));
  return unmet;
}

export function checkNeeds(eligibility: Eligibility, offerOf: () => Offer): Unschedulable | undefined {
  const unmet = unmetNeedOf(eligibility, offerOf);
  return unmet && { reason: 'needs', need: unmet.need.kind, message: describeUnmet(unmet) };
}
