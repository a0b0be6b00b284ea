import {
  controllerOf,
  namespaceOf,
  type KubeObject,
  type LimitRange,
  type Pod,
  type ResourceQuota,
  type RuntimeClass,
} from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { settle } from '../translation/cluster-labels.ts';
import { copyForPlacement, type Destination } from '../translation/copy.ts';
import { ownershipProblem, remoteNamespaceName } from '../translation/remote-namespace.ts';
import { avoidanceOf } from './avoidance.ts';
import { compareScores, type NoRoom } from './choice.ts';
import type { Eligibility } from './eligibility.ts';
import type { Inventory, NodeView } from './inventory.ts';
import { viewOf, type PodView } from './pod-view.ts';
import { checkQuota, type Charged } from './quota.ts';
import { asAdmitted } from './remote-admission.ts';
import { findRoom } from './room.ts';
import { poolsOf } from './templates.ts';

/** What is known of one remote at this moment. */
export interface RemoteFacts {
  homeId: string;
  cluster: RemoteCluster;
  /** Why nothing can be sent there just now. */
  unavailable: string | undefined;
  inventory: Inventory;
  namespace(name: string): KubeObject | undefined;
  quotas(namespace: string): ResourceQuota[];
  limitRanges(namespace: string): LimitRange[];
  runtimeClass(name: string): RuntimeClass | undefined;
  /** The pods that Spillway runs in the remote namespace, or holds room for. */
  podsIn(namespace: string): Iterable<Charged>;
  /** How many pods of this controller run there, or hold room. */
  podsOf(controllerUid: string): number;
}

export interface Offer {
  remote: string;
  view: PodView;
  node: NodeView;
  /** Compared item by item; the greater wins. */
  scores: number[];
}

export interface Refused extends NoRoom {
  remote: string;
}

export type Verdict = Offer | Refused;

export const isOffer = (verdict: Verdict): verdict is Offer => 'node' in verdict;

/** Where the pod's copy would go on this remote, or why it may not go there. Room is not considered. */
export function destinationOf(eligibility: Eligibility, facts: RemoteFacts): Destination | NoRoom {
  const { cluster, homeId } = facts;
  const { policy, pod, forced } = eligibility;
  const barred = eligibility.barredFrom(cluster);
  if (barred || !policy) return { reason: 'policy', message: barred ?? '' };
  if (facts.unavailable) return { reason: 'unavailable', message: facts.unavailable };
  const namespace = remoteNamespaceName(policy, homeId);
  const existing = facts.namespace(namespace);
  const problem = existing?.metadata.deletionTimestamp
    ? `the remote namespace ${namespace} is being deleted, and will then be made again`
    : existing && ownershipProblem(existing, homeId, namespaceOf(pod));
  if (problem) return { reason: 'namespace', message: problem };
  return {
    homeId,
    cluster,
    namespace,
    policy: policy.spec,
    forced,
    homeApiServer: cluster.spec.homeApiServer || eligibility.homeUrl,
  };
}

/** The copy as the remote's API server would store it, or why that would refuse it. */
function admit(copy: Pod, facts: RemoteFacts): PodView | NoRoom {
  const namespace = namespaceOf(copy);
  const className = copy.spec.runtimeClassName;
  const runtimeClass = className ? facts.runtimeClass(className) : undefined;
  if (className && !runtimeClass)
    return { reason: 'runtimeClass', message: `the remote has no RuntimeClass ${className}` };
  const view = viewOf(asAdmitted(copy, facts.limitRanges(namespace), runtimeClass));
  for (const quota of facts.quotas(namespace)) {
    const message = checkQuota(view, quota, facts.podsIn(namespace));
    if (message) return { reason: 'quota', message };
  }
  return view;
}

/** Judges the pod exactly as the provider would send it. */
export function judge(eligibility: Eligibility, facts: RemoteFacts): Verdict {
  const { cluster, inventory } = facts;
  const { pod } = eligibility;
  const remote = cluster.metadata.name;
  const destination = destinationOf(eligibility, facts);
  if ('reason' in destination) return { remote, ...destination };

  const view = admit(copyForPlacement(pod, destination), facts);
  if ('reason' in view) return { remote, ...view };
  const choice = findRoom(view, inventory, poolsOf(cluster));
  if ('reason' in choice) return { remote, ...choice };
  const needsScaleUp = choice.node.template !== undefined;
  const avoided = avoidanceOf(pod, cluster);
  if (avoided && (needsScaleUp || avoided.scope === 'All')) {
    const message = `avoided until ${avoided.until}, since the like pod ${avoided.pod} was not scheduled there within pendingTimeout`;
    return { remote, reason: 'avoided', message };
  }

  const job = controllerOf(pod);
  const scores = [
    needsScaleUp ? 0 : 1,
    choice.preference + settle(undefined, pod.spec.affinity, cluster).preference,
    -cluster.spec.cost,
    job?.kind === 'Job' ? facts.podsOf(job.uid) : 0,
    choice.room,
  ];
  return { remote, view, node: choice.node, scores };
}

/** The best first. */
export function rank(verdicts: Verdict[]): Offer[] {
  return verdicts
    .filter(isOffer)
    .sort((first, second) => compareScores(second.scores, first.scores) || (first.remote < second.remote ? -1 : 1));
}
