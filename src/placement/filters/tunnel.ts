// A pod that needs the tunnel goes only where that works, and where there is room for its namespace's relay beside it.
import { namespaceOf } from '../../api/objects.ts';
import type { PolicySpec } from '../../api/policy.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { TunnelPlace } from '../../api/tunnel.ts';
import { isTunnelled, relayForPlacement } from '../../translation/relay.ts';
import { talksToHome } from '../../translation/tokens.ts';
import type { Eligibility } from '../eligibility.ts';
import { podInfoOf, type PodInfo } from '../inventory/pod-info.ts';
import { UNKNOWN_NODE } from '../one-namespace.ts';
import type { Unschedulable } from '../reasons.ts';
import { asAdmitted, withProjectSelector } from '../remote-admission.ts';
import { chooseNode, type RemoteInfo } from '../remote-info.ts';
import type { Transaction } from '../transaction.ts';
import type { NodeAssignment, Workload } from '../workload.ts';
import { quotaCounter } from './quota.ts';

export function needsTunnel({ pod, policy, needs }: Eligibility, cluster: RemoteCluster): boolean {
  if (!isTunnelled(cluster)) return false;
  if (talksToHome(pod, policy?.spec) && !cluster.spec.homeApiServer) return true;
  return needs?.().some(({ kind }) => kind === 'CallsService' || kind === 'IsCalled') ?? false;
}

/** The namespace's relay as the remote's scheduler will see it. */
export function relayInfoOn(remote: RemoteInfo, place: TunnelPlace, policy: PolicySpec | undefined): PodInfo {
  const { homeId, cluster } = remote;
  const { namespace } = place;
  const ranges = remote.limitRanges(namespace);
  const relay = relayForPlacement({ ...place, homeId, remote: cluster.metadata.name }, cluster, policy, {
    quotas: remote.quotas(namespace),
    ranges,
  });
  const admitted = asAdmitted(relay, ranges, undefined);
  const selected = withProjectSelector(admitted, remote.namespace(namespace));
  return podInfoOf('reason' in selected ? admitted : selected);
}

/** A node for the relay, beside these pods, which the inventory must hold already. */
export function roomForRelay(
  info: PodInfo,
  remote: RemoteInfo,
  beside: PodInfo[] = [],
): NodeAssignment | Unschedulable {
  const refusal = (cause: string): Unschedulable => ({
    reason: 'relayRoom',
    message: `there is no room for the namespace's relay: ${cause}`,
  });
  for (const quota of remote.quotas(info.namespace)) {
    const charge = quotaCounter(quota, remote.podsIn(info.namespace));
    const excess = [...beside, info].map(charge).find(Boolean);
    if (excess) return refusal(excess);
  }
  const choice = chooseNode(info, remote);
  return 'reason' in choice ? refusal(choice.message) : { info, node: choice.node };
}

/** `assigned` has the workload's copies, each with its node. If a relay has to go with them, this returns its node. */
export function checkTunnel(
  { podSets, eligibility }: Workload,
  remote: RemoteInfo,
  assigned: () => NodeAssignment[],
  transaction: Transaction,
): NodeAssignment | Unschedulable | undefined {
  if (!podSets.some((each) => needsTunnel(each.eligibility, remote.cluster))) return undefined;
  const copies = assigned();
  const place = { homeNamespace: namespaceOf(eligibility.pod), namespace: copies[0]?.info.namespace ?? '' };
  const problem = remote.tunnelProblem(place);
  if (problem) return { reason: 'tunnel', message: `the pod needs the tunnel, and ${problem}` };
  if (remote.hasRoomForRelay(place.homeNamespace)) return undefined;

  const mark = transaction.mark();
  for (const { info, node } of copies) if (node !== UNKNOWN_NODE) transaction.occupy(remote.inventory, info, node);
  const room = roomForRelay(
    relayInfoOn(remote, place, eligibility.policy?.spec),
    remote,
    copies.map(({ info }) => info),
  );
  transaction.rollback(mark);
  return room;
}
