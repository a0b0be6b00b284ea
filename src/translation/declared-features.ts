// From Kubernetes 1.35 a node declares the features of its kubelet. kube-scheduler matches pods against them, and the API
// server refuses some changes to a pod whose node lacks one.
import { containersOf, type Pod, type PodSpec } from '../api/objects.ts';
import { hasBindMountOptions } from './recent-fields.ts';

/** Every Kubernetes that has this feature also matches pods by it, so a node that declares nothing lacks it. */
export const BIND_MOUNT_OPTIONS = 'VolumeBindMountOptions';

const NEEDED_WHEN = Object.entries<(spec: PodSpec) => unknown>({
  RestartAllContainersOnContainerExits: (spec) =>
    containersOf(spec).some(({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers'),
    ),
  UserNamespacesHostNetworkSupport: ({ hostNetwork, hostUsers }) => hostNetwork && hostUsers === false,
  [BIND_MOUNT_OPTIONS]: (spec) => containersOf(spec).some(hasBindMountOptions),
});

/** This one changes how the API server calls a kubelet, and the kubelet API of a virtual node is Spillway's own. */
const OF_KUBELET_API = 'ExtendWebSocketsToKubelet';
/** A remote's nodes are input, and must not make the virtual node too large to store. */
const MOST_FEATURES = 128;
const FEATURE_NAME = /^[A-Z][a-zA-Z0-9]{0,99}(\/[a-zA-Z][a-zA-Z0-9]{0,99})?$/;

export function featuresNeededBy({ spec }: Pod): string[] | undefined {
  const needed = NEEDED_WHEN.filter(([, isNeeded]) => isNeeded(spec));
  return needed.length > 0 ? needed.map(([feature]) => feature) : undefined;
}

/**
 * What a virtual node declares, sorted as the API server demands. It has whatever any real node has, since Spillway then
 * matches the pod against each of those. A node that cannot be seen yet may have any feature that a pod is known to need.
 */
export function featuresOfVirtualNode(nodes: { features?: string[] }[], hasUnseenNodes: boolean): string[] {
  const declared = new Set([
    ...(hasUnseenNodes ? NEEDED_WHEN.map(([feature]) => feature) : []),
    ...nodes.flatMap(({ features }) => features ?? []),
  ]);
  declared.delete(OF_KUBELET_API);
  return [...declared]
    .filter((feature) => FEATURE_NAME.test(feature))
    .slice(0, MOST_FEATURES)
    .sort();
}
