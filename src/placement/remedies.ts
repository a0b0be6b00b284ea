import type { Unschedulable } from './scores/choice.ts';

const WAIT_FOR_PODS = 'It starts when other pods finish';

/** What would help, by the reason of a refusal. A message with any other reason gives its own remedy. */
const REMEDIES = new Map(
  Object.entries({
    resources: 'Wait for room, request less, or have nodes added',
    cordon: 'Ask an admin to uncordon the nodes',
    taint: 'Add the toleration to the pod, or wait for other nodes',
    nodeAffinity: 'Select labels that the nodes have',
    topologyKey: 'Spread over a label that the nodes have',
    hostPort: `${WAIT_FOR_PODS}, or drop the hostPort`,
    spread: `${WAIT_FOR_PODS}, or relax the constraint`,
    podAffinity: 'Start the pod that it needs there first, or relax the affinity',
    podAntiAffinity: `${WAIT_FOR_PODS}, or relax the anti-affinity`,
    repelled: `${WAIT_FOR_PODS}, or give it other labels`,
    volumeNode: 'It starts when a node that reaches the volume has room',
    allowedTopologies: 'Use another StorageClass, or have nodes added where this one allows',
    claimInUse: 'It starts when that pod has ended',
    nodeFeature: "Remove what needs that feature, or have the remote's nodes upgraded",
    noNodes: 'Ask an admin to add nodes, or nodeTemplates for an autoscaler',
    nodeTemplates: 'Ask for what a template offers, or have an admin change the nodeTemplates',
    budget: 'It starts when earlier pods finish. To run more at once, ask an admin to raise spec.budget',
    exceedsBudget: 'Request less, or ask an admin to raise spec.budget',
    quota: "Change the pod's resources, wait for other pods to finish, or ask the remote's admin to change the quota",
    runtimeClass: "Remove runtimeClassName, or ask the remote's admin to create the class",
    avoided: 'It is tried there again after that time',
    virtualNode: 'It can go there once an admin has lifted that',
    unavailable: 'It is tried again when the remote is usable. An admin can run "spillway doctor"',
  }),
);

export const remedyFor = (reason: string): string | undefined => REMEDIES.get(reason);

/** The cause, and then what would help. */
export function withRemedy({ reason, message }: Unschedulable): string {
  const remedy = remedyFor(reason);
  return remedy ? `${message}. ${remedy}` : message;
}
