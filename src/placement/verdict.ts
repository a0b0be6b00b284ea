import { controllerOf, namespaceOf, type KubeObject } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { settle } from '../translation/cluster-labels.ts';
import { copyOf, type Destination } from '../translation/copy.ts';
import { ownershipProblem, remoteNamespaceName } from '../translation/remote-namespace.ts';
import { chooseAmong, compareScores, noRoom, type NoRoom } from './choice.ts';
import type { Eligibility } from './eligibility.ts';
import type { Inventory, NodeView } from './inventory.ts';
import { viewOf, type PodView } from './pod-view.ts';

/** What is known of one remote at this moment. */
export interface RemoteFacts {
  homeId: string;
  cluster: RemoteCluster;
  /** Why nothing can be sent there just now. */
  unavailable: string | undefined;
  inventory: Inventory;
  namespace(name: string): KubeObject | undefined;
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
  return problem
    ? { reason: 'namespace', message: problem }
    : { homeId, cluster, namespace, policy: policy.spec, forced };
}

/** Judges the pod exactly as the provider would send it. */
export function judge(eligibility: Eligibility, facts: RemoteFacts): Verdict {
  const { cluster, inventory } = facts;
  const { pod } = eligibility;
  const remote = cluster.metadata.name;
  const destination = destinationOf(eligibility, facts);
  if ('reason' in destination) return { remote, ...destination };

  const view = viewOf(copyOf(pod, destination));
  const choice = chooseAmong(inventory.nodes.values(), view, inventory);
  if (Array.isArray(choice)) return { remote, ...noRoom(choice) };

  const job = controllerOf(pod);
  const scores = [
    choice.preference + settle(undefined, pod.spec.affinity, cluster).preference,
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
