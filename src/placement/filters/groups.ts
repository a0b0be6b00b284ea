// All the pods of a group run in the cluster of its first pod, unless the network carries their calls to each other.
import { FORCING_CLASS } from '../../api/names.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import { cutsOff, whyApartFromGroup, type Eligibility } from '../eligibility.ts';
import type { Offer } from '../needs/offer.ts';
import { describeCause } from '../needs/verdicts.ts';
import type { Unschedulable } from '../reasons.ts';
import { checkNeeds, mustLeave, unmetNeedOf } from './needs.ts';

const MOVE_WHOLE = `To move the group whole, create it again with runtimeClassName: ${FORCING_CLASS} on its first pod`;

/** The first pod must not lead its group to a remote to which another waiting pod could not follow. */
function whyOthersCannotFollow(
  eligibility: Eligibility,
  cluster: RemoteCluster,
  offerOf: () => Offer,
): string | undefined {
  const { group } = eligibility;
  if (!group || group.at || !cutsOff(cluster, group) || mustLeave(eligibility)) return undefined;
  if (group.isWithHomeScheduler)
    return `it belongs to ${group.name}, whose other pods wait for room at home. ${MOVE_WHOLE}`;
  for (const other of group.waiting()) {
    const unmet = unmetNeedOf(other, offerOf);
    const cause = other.refusalFor(cluster) ?? (unmet && describeCause(unmet));
    if (cause)
      return `it belongs to ${group.name}, whose pod ${other.pod.metadata.name} cannot go there (${cause}). Mend that, and the whole group can leave`;
  }
  return undefined;
}

function checkGroup(eligibility: Eligibility, cluster: RemoteCluster): Unschedulable | undefined {
  const apart = whyApartFromGroup(eligibility, cluster);
  if (!apart) return undefined;
  const { at } = eligibility.group ?? {};
  const remedy = at === 'home' ? MOVE_WHOLE : at ? 'It can only run beside them' : "It then goes to that pod's cluster";
  return { reason: 'group', message: `${apart}. ${remedy}` };
}

/** Whether the pod can work on the remote: it is with its group there, and so are the things that it needs. */
export function checkCanWork(
  eligibility: Eligibility,
  cluster: RemoteCluster,
  offerOf: () => Offer,
): Unschedulable | undefined {
  const refusal = checkGroup(eligibility, cluster) ?? checkNeeds(eligibility, offerOf);
  const message = refusal ? undefined : whyOthersCannotFollow(eligibility, cluster, offerOf);
  return message ? { reason: 'group', message } : refusal;
}

/** A pod that cannot follow its group to a remote cannot run at home either, which its reason has to say. */
export function withGroupThere(
  refusal: Unschedulable,
  { group, pinnedTo }: Eligibility,
  cluster: RemoteCluster,
): Unschedulable {
  const isThere = typeof group?.at === 'object' && group.at.metadata.name === cluster.metadata.name;
  if (!isThere || pinnedTo || !cutsOff(cluster, group)) return refusal;
  const message = `${refusal.message}. The other pods of ${group?.name} are there, so this one can run elsewhere only once they have been deleted`;
  return { ...refusal, message };
}
