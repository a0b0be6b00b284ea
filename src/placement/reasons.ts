// All that follows from the reason of a refusal is in this file's table.
import { HOME, type ClusterId } from '../api/names.ts';
import type { Occupant } from './inventory/inventory.ts';
import type { Need } from './needs/need.ts';
import type { PodSetInfo } from './packing/pod-sets.ts';

/**
 * What may lift a refusal, apart from a change to a node, a policy or any other rule, which always may. The first two
 * mean the cluster that refused, and cover reservations as well as pods.
 */
export type EventKind = 'podAdded' | 'podRemoved' | 'podRemovedAnywhere' | 'anyChange';

export interface Consequences {
  /** What would help. Without this, each message gives its own remedy. */
  remedy?: string | ((budgetField: string) => string);
  retryOn: EventKind[];
  preemptionHelps: boolean;
  /** The reason of the event and the condition on a pod that waits for this. */
  eventReason: 'WaitingForRoom' | 'WaitingForBudget' | 'ExceedsBudget' | 'Preempting';
}

const WAIT_FOR_PODS = 'It starts when other pods finish';

/** No other pod has any bearing on it. */
const fixed = (remedy?: Consequences['remedy']): Consequences => ({
  remedy,
  retryOn: [],
  preemptionHelps: false,
  eventReason: 'WaitingForRoom',
});

/** Other pods in that cluster are in the way. */
const occupied = (remedy?: string): Consequences => ({
  ...fixed(remedy),
  retryOn: ['podRemoved'],
  preemptionHelps: true,
});

/** The keys are also the `reason` label of `spillway_decisions_total`, and the `reason` field of `spillway explain`. */
export const REASONS = {
  policy: fixed(),
  needs: fixed(),
  group: fixed(),
  tunnel: fixed('It is tried again when the tunnel works. An admin can run "spillway doctor"'),
  relayRoom: occupied(
    `${WAIT_FOR_PODS}, or when an admin has raised the quota or has let relays tolerate the nodes' taints, in the RemoteCluster's podDefaults`,
  ),
  unavailable: fixed('It is tried again when the remote is usable. An admin can run "spillway doctor"'),
  virtualNode: fixed('It can go there once an admin has lifted that'),
  version: fixed(),
  runtimeClass: fixed("Remove runtimeClassName, or ask the remote's admin to create the class"),
  refused: fixed(),
  namespace: { ...fixed(), retryOn: ['podRemoved'] },
  otherClusters: { ...fixed(), retryOn: ['anyChange'] },
  avoided: occupied('It is tried there again after that time'),

  storageClass: fixed(),
  volumeLost: fixed(),
  unownedData: { ...fixed(), retryOn: ['anyChange'] },
  volume: { ...fixed(), retryOn: ['podRemovedAnywhere'] },

  deviceClaim: { ...fixed(), retryOn: ['podRemovedAnywhere'] },
  deviceClass: fixed("Name a class that it has, or ask its admin to install the devices' driver"),
  deviceSelector: { ...fixed('Mend the claim, and create the pod again'), retryOn: ['podAdded', 'podRemoved'] },
  devicePool: fixed('It starts when the driver has published all of that pool'),

  quota: occupied(
    "Change the pod's resources, wait for other pods to finish, or ask the remote's admin to change the quota",
  ),
  exceedsBudget: {
    ...fixed((field) => `Request less, or ask an admin to raise ${field}`),
    eventReason: 'ExceedsBudget',
  },
  budget: {
    remedy: (field) => `It starts when earlier pods finish. To run more at once, ask an admin to raise ${field}`,
    retryOn: ['podRemovedAnywhere'],
    preemptionHelps: true,
    eventReason: 'WaitingForBudget',
  },
  storageHeld: {
    ...fixed((field) => `Delete those pods, or ask an admin to raise ${field}`),
    retryOn: ['podRemovedAnywhere'],
    eventReason: 'WaitingForBudget',
  },
  preempting: { ...fixed(), retryOn: ['podRemovedAnywhere'], eventReason: 'Preempting' },

  // These two stand in front of the refusal that preemption would have lifted, which stays among the causes.
  remotePending: fixed(),
  preemptedInVain: fixed(),

  noNodes: fixed('Ask an admin to add nodes, or nodeTemplates for an autoscaler'),
  nodeTemplates: occupied('Ask for what a template offers, or have an admin change the nodeTemplates'),
  cordon: fixed('Ask an admin to uncordon the nodes'),
  taint: fixed('Add the toleration to the pod, or wait for other nodes'),
  nodeAffinity: fixed('Select labels that the nodes have'),
  nodeFeature: fixed("Remove what needs that feature, or have the remote's nodes upgraded"),
  topologyKey: fixed('Spread over a label that the nodes have'),
  topologyLabel: fixed('Name a label that the nodes have, or make the topology a preferred one'),
  topology: occupied('It starts when one domain has room. Otherwise make the topology a preferred one'),
  volumeNode: fixed('It starts when a node that reaches the volume has room'),
  allowedTopologies: fixed('Use another StorageClass, or have nodes added where this one allows'),
  resources: occupied('Wait for room, request less, or have nodes added'),
  /** Even the empty node is too small. This is only ever a cause, and the refusal's reason is then `resources`. */
  nodeSize: fixed('Request less, or have larger nodes added'),
  devices: occupied('It starts when such devices are free. Otherwise ask for others, or have nodes added'),
  /** Even with all its devices free, the node has too few. This is only ever a cause, of the reason `devices`. */
  deviceKind: fixed('Ask for other devices, or have nodes added that have them'),
  deviceClaimNode: occupied('It starts when a node that reaches those devices has room'),
  deviceClaimAwaited: occupied('It starts when that is over, and devices are free for the claim'),
  deviceClaimUsers: occupied(`${WAIT_FOR_PODS}, or give it another claim`),
  hostPort: occupied(`${WAIT_FOR_PODS}, or drop the hostPort`),
  claimInUse: occupied('It starts when that pod has ended'),
  podAntiAffinity: occupied(`${WAIT_FOR_PODS}, or relax the anti-affinity`),
  repelled: occupied(`${WAIT_FOR_PODS}, or give it other labels`),
  spread: { ...occupied(`${WAIT_FOR_PODS}, or relax the constraint`), retryOn: ['podAdded', 'podRemoved'] },
  podAffinity: {
    ...fixed('Start the pod that it needs there first, or relax the affinity'),
    retryOn: ['podAdded', 'podRemoved'],
  },
} satisfies Record<string, Consequences>;

export type Reason = keyof typeof REASONS;

/** A change in one cluster. `rulesChanged` is any change but that of a pod or a reservation. */
export interface ClusterChange {
  cluster: ClusterId;
  kind: 'podAdded' | 'podRemoved' | 'rulesChanged';
  /** The room on a node that was taken or freed, if any was. */
  room?: Occupant;
  /** The key of the reservation, if the pod is one of this home's. */
  key?: string;
  /** It is set if the change bears on this home namespace alone. */
  homeNamespace?: string;
}

/** Why a workload does not fit in a cluster. */
export interface Unschedulable {
  /** Where nodes were tried, it is the rule that refused the most of them. */
  reason: Reason;
  message: string;
  /** The kind of need that is not met. */
  need?: Need['kind'];
  /** Every rule that refused a node. */
  causes?: Reason[];
  /** The spent resources of a budget that the workload waits for, each as `budgetKeyOf` gives it. */
  awaits?: string[];
  /** The field that sets that budget, if it is not `spec.budget`. */
  budgetField?: string;
  /** What other namespaces use of each of those, if the workload would fit once they had ended. */
  usedByOthers?: Map<string, bigint>;
  /** On a remote with Fair sharing, it would refuse every other workload with this key too. `podSets` are this one's copies. */
  line?: { key: string; podSets: PodSetInfo[] };
  /** For an answer that is costly to work out: whether an event which the table allows is likely to change it. */
  isWorthRetrying?: (change: ClusterChange) => boolean;
  /** Refusals with the same key agree on what is worth a retry, but for the changes on their own nodes. */
  retryGroup?: { key: string; ownNodes: string[] };
}

const consequencesOf = ({ reason, causes = [reason] }: Unschedulable): Consequences[] =>
  causes.map((cause) => REASONS[cause]);

export const preemptionHelps = (refusal: Unschedulable): boolean =>
  consequencesOf(refusal).some((each) => each.preemptionHelps);

/** Whether the change could lift the refusal by that cluster. */
export function mayLift({ cluster, kind }: ClusterChange, refusal: Unschedulable, refuser: ClusterId): boolean {
  const isThere = cluster === refuser;
  const matches = (event: EventKind) =>
    event === 'anyChange' ||
    (event === 'podRemovedAnywhere' ? kind === 'podRemoved' && cluster !== HOME : isThere && event === kind);
  return (isThere && kind === 'rulesChanged') || consequencesOf(refusal).some(({ retryOn }) => retryOn.some(matches));
}

/** Of several clusters' refusals, the one that says the most about when the wait will end gives the event its reason. */
export function eventReasonOf(refusals: Unschedulable[]): Consequences['eventReason'] {
  const weightiestFirst = ['Preempting', 'WaitingForBudget', 'ExceedsBudget'] as const;
  return (
    weightiestFirst.find((each) => refusals.some(({ reason }) => REASONS[reason].eventReason === each)) ??
    'WaitingForRoom'
  );
}

/** Most nodes may be ruled out by the pod's own choice. What would help is then to get one of the others. */
function reasonToRemedy({ reason, causes = [] }: Unschedulable): Reason {
  if (reason === 'resources' && causes.length > 0 && causes.every((cause) => !REASONS[cause].preemptionHelps))
    return 'nodeSize';
  if (reason === 'devices' && !causes.includes('devices')) return 'deviceKind';
  const isByChoice = reason === 'nodeAffinity' || reason === 'taint';
  const passing = isByChoice
    ? causes.find((cause) => cause !== 'nodeTemplates' && REASONS[cause].preemptionHelps)
    : undefined;
  return passing ?? reason;
}

export function remedyOf(refusal: Unschedulable): string | undefined {
  const { remedy } = REASONS[reasonToRemedy(refusal)];
  return typeof remedy === 'function' ? remedy(refusal.budgetField ?? 'spec.budget') : remedy;
}

/** The cause, and then what would help. */
export function withRemedy(refusal: Unschedulable): string {
  const [{ message }, remedy] = [refusal, remedyOf(refusal)];
  return remedy ? `${message}. ${remedy}` : message;
}
