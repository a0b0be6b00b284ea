// The room of a gang that has been placed, apart from what the queue finds for it.
import { HOME } from '../../api/names.ts';
import { uidOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { prepareFit } from '../../placement/filters/node-filters.ts';
import { lotsAtHome } from '../../placement/gangs/fit.ts';
import { pack } from '../../placement/gangs/packing.ts';
import { isPlannedNodeName } from '../../placement/inventory/templates.ts';
import { fitOn, isPlacement, type NodeAssignment, type RemoteInfo } from '../../placement/remote-fit.ts';
import { gangRecordOf } from '../../translation/gang.ts';
import type { Reservations } from '../reservations.ts';
import { hasOtherGate } from '../standing.ts';
import type { Gang } from './gang.ts';
import type { GangStatus } from './status.ts';

const entitledIn = ({ placement, isReleased, initialMembers, lateMembers }: GangStatus): Pod[] =>
  placement ? [...initialMembers, ...(isReleased ? lateMembers : [])] : [];

/** Room that was promised under a decision that no longer stands goes back to the others. */
export function dropStrayRoom({ members, status }: Gang, reservations: Reservations): void {
  const entitled = new Set(entitledIn(status));
  for (const [uid, pod] of members) {
    const cluster = entitled.has(pod) ? status.placement?.cluster : undefined;
    const reservation = reservations.get(uid);
    if (reservation?.state === 'assumed' && reservation.remote !== cluster) reservations.forget(uid);
    if (cluster !== HOME) reservations.forgetAtHome(uid);
  }
}

/** kube-scheduler knows nothing of these reservations. They keep a second gang from counting on the same room. */
export function reserveAtHome(
  status: GangStatus,
  home: HomeCache,
  reservations: Reservations,
  byShape: (pods: Pod[]) => Map<string, Pod[]>,
): void {
  const unreserved = entitledIn(status).filter(
    (pod) => !pod.spec.nodeName && !hasOtherGate(pod) && reservations.nodeAtHome(uidOf(pod)) === undefined,
  );
  if (unreserved.length === 0) return;
  const groups = [...byShape(unreserved).values()];
  const lots = lotsAtHome(
    groups.map((pods) => ({ eligibility: home.eligibilityOf(pods[0] as Pod), count: pods.length })),
  );
  const { nodes } = pack(lots, home.inventory, []);
  for (const [index, { info }] of lots.entries()) {
    for (const [at, node] of nodes[index]?.entries() ?? [])
      reservations.assumeAtHome(uidOf(groups[index]?.[at] as Pod), { info, node }, home.inventory);
  }
}

/**
 * The node that an earlier leader chose for the member, if it still fits there. Packing each gang afresh could leave
 * no room for the last, although all of them fitted before.
 */
export function recordedRoomOf(pod: Pod, home: HomeCache, remote: RemoteInfo): NodeAssignment | undefined {
  const node = remote.inventory.nodes.get(gangRecordOf(pod)?.nodeName ?? '');
  if (!node || node.template !== undefined) return undefined;
  const result = fitOn({ eligibility: home.eligibilityOf(pod), isCommitted: true }, remote);
  return isPlacement(result) && !prepareFit(result.info, remote.inventory)(node)
    ? { info: result.info, node }
    : undefined;
}

/** Whether the member is recorded on a node that existed at the time. If it needs room even so, it has lost that node. */
export function isRecordedOnRealNode(pod: Pod): boolean {
  const record = gangRecordOf(pod);
  return record !== undefined && !isPlannedNodeName(record.nodeName);
}
