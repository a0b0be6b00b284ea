// Whether a pod could run anywhere if every node were empty. It needs none of the leader's reservations.
import { namespaceOf, type RuntimeClass, type Toleration } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { copyForPlacement } from '../translation/copy.ts';
import { spillDelayMs, type Eligibility } from './eligibility.ts';
import { checkEverFits, clusterBudget, namespaceBudget, type Budget } from './filters/budget.ts';
import { checkNode } from './filters/node-filters.ts';
import type { Refusal } from './filters/refusal.ts';
import { checkResources } from './filters/resources.ts';
import type { Inventory } from './inventory/inventory.ts';
import type { NodeFacts } from './inventory/node-facts.ts';
import { podInfoOf, type PodInfo } from './inventory/pod-info.ts';
import { poolsOf } from './inventory/templates.ts';
import { hasUnknownNodes } from './one-namespace.ts';
import { asAdmitted } from './remote-admission.ts';
import { realNodes } from './room.ts';
import { unschedulable } from './scores/choice.ts';

export interface KnownRemote {
  cluster: RemoteCluster;
  /** It is unset while the remote's nodes are not known. */
  inventory: Inventory | undefined;
  runtimeClass(name: string): RuntimeClass | undefined;
}

const MOST_CLUSTERS_SHOWN = 3;
/** A node has these taints only for a while. */
const PASSING: Toleration[] = ['unschedulable', 'not-ready', 'unreachable', 'memory-pressure', 'disk-pressure'].map(
  (name) => ({ key: `node.kubernetes.io/${name}`, operator: 'Exists' }),
);

function whyNoNode(given: PodInfo, nodes: Iterable<NodeFacts>): string | undefined {
  const pod = { ...given, tolerations: [...(given.tolerations ?? []), ...PASSING] };
  const refusals: Refusal[] = [];
  for (const node of nodes) {
    const refusal =
      checkNode(pod, node) ?? checkResources(pod, { free: node.allocatable, allocatable: node.allocatable });
    if (!refusal) return undefined;
    refusals.push(refusal);
  }
  return unschedulable(refusals).message;
}

function* possibleNodes(cluster: RemoteCluster, inventory: Inventory): Iterable<NodeFacts> {
  for (const { shape, variants } of poolsOf(cluster)) for (const labels of variants) yield { ...shape, labels };
  yield* realNodes(inventory);
}

function whyNeverOn(eligibility: Eligibility, remote: KnownRemote, shared: Budget[]): string | undefined {
  const { pod, policy, forced } = eligibility;
  const { cluster, inventory } = remote;
  const barred = eligibility.refusalFor(cluster);
  if (barred || !policy) return barred;
  const copy = copyForPlacement(pod, { homeId: '', cluster, namespace: '', policy: policy.spec, forced });
  const info = podInfoOf(asAdmitted(copy, [], remote.runtimeClass(copy.spec.runtimeClassName ?? '')));
  const budgets = [
    ...namespaceBudget(namespaceOf(pod), policy.spec.budget, undefined),
    ...shared,
    ...clusterBudget(cluster.metadata.name, cluster.spec.budget, new Map()),
  ];
  const exceeded = budgets.map((budget) => checkEverFits(info.requests, budget)).find(Boolean);
  if (exceeded || !inventory || hasUnknownNodes(cluster)) return exceeded?.message;
  return whyNoNode(info, possibleNodes(cluster, inventory));
}

/** Says why, if no cluster could take the pod however long it waited. A remote that is not known just now might. */
export function whyNeverFits(
  eligibility: Eligibility,
  home: Inventory,
  remotes: Iterable<KnownRemote>,
  sharedBudgets: Budget[],
) {
  const { pod, homeRefusal, remoteRefusal, pinnedTo } = eligibility;
  const causes: string[] = [];
  const barred: string[] = [];
  if (!homeRefusal && !pinnedTo) {
    // A policy with spillAfter counts on home's autoscaler, whose nodes are not known.
    const cause = spillDelayMs(eligibility) === 0 && whyNoNode(podInfoOf(pod), realNodes(home));
    if (!cause) return undefined;
    causes.push(`home, unless its autoscaler adds such a node: ${cause}`);
  }
  for (const remote of remoteRefusal ? [] : remotes) {
    const cause = whyNeverOn(eligibility, remote, sharedBudgets);
    if (!cause) return undefined;
    (eligibility.refusalFor(remote.cluster) ? barred : causes).push(`${remote.cluster.metadata.name}: ${cause}`);
  }
  // The remotes that the pod may use say the most about what to change.
  causes.push(...barred);
  const shown = [...causes.slice(0, MOST_CLUSTERS_SHOWN), ...(remoteRefusal ? [remoteRefusal] : [])];
  if (causes.length > MOST_CLUSTERS_SHOWN) shown.push(`and ${causes.length - MOST_CLUSTERS_SHOWN} more clusters`);
  return `no cluster could take the pod even if its nodes were empty (${shown.join('; ') || 'no remote is registered'}). It will stay Pending until you change the pod, or an admin adds room for it`;
}
