// kube-scheduler's VolumeBinding plugin, for classes that wait for the first consumer.
import { controllerOf } from '../../../src/api/objects.ts';
import { Claims, Nodes, PersistentVolumes, Pods, StorageClasses } from '../../../src/kube/kinds.ts';
import { claimNameOf, claimNamesOf, isDeleted, withMetadata } from '../pods.ts';

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const CHECK_MS = 1000;
const TIMEOUT_MS = 600_000;

/** Why the pod cannot be tried on any node yet. */
export function whyClaimsWait(server, pod) {
  for (const volume of pod.spec.volumes) {
    const name = claimNameOf(pod, volume);
    if (!name) continue;
    const claim = server.get(Claims, { namespace: pod.metadata.namespace, name });
    const isForeign = claim && volume.ephemeral && controllerOf(claim)?.uid !== pod.metadata.uid;
    const problem = !claim
      ? 'not found'
      : isDeleted(claim)
        ? 'is being deleted'
        : isForeign && 'was not created for the pod';
    if (problem)
      return `0/${server.list(Nodes).length} nodes are available: persistentvolumeclaim "${name}" ${problem}.`;
  }
  return undefined;
}

/** The pod's claims, each with the node selector terms of its volume or, until it has one, of its class. */
export function claimsOf(server, pod) {
  return claimNamesOf(pod).map((name) => {
    const claim = server.get(Claims, { namespace: pod.metadata.namespace, name });
    const { volumeName, storageClassName } = claim?.spec ?? {};
    const allowedTerms = volumeName
      ? server.get(PersistentVolumes, { name: volumeName })?.spec.nodeAffinity?.required.nodeSelectorTerms
      : server.get(StorageClasses, { name: storageClassName })?.allowedTopologies?.map(({ matchLabelExpressions }) => ({
          matchExpressions: matchLabelExpressions.map((each) => ({ ...each, operator: 'In' })),
        }));
    return { claim, allowedTerms, selectedNode: claim?.metadata.annotations?.[SELECTED_NODE] };
  });
}

/** Selects the node on the pod's unbound claims. It calls back when they are bound, or with why they will not be. */
export function bindVolumes({ server, clock }, pod, nodeName, done) {
  if (!pod.spec.volumes) return done();
  const unbound = () => claimsOf(server, pod).filter(({ claim }) => claim?.status.phase !== 'Bound');
  for (const { claim, selectedNode } of unbound()) {
    if (claim && !selectedNode)
      server.commit(
        Claims,
        withMetadata(claim, { annotations: { ...claim.metadata.annotations, [SELECTED_NODE]: nodeName } }),
      );
  }
  const endMs = clock.nowMs + TIMEOUT_MS;
  // The real plugin polls once a second too.
  const check = () => {
    const waiting = unbound();
    const hasFailed = waiting.some(({ selectedNode }) => selectedNode !== nodeName) || !server.latest(Pods, pod);
    if (hasFailed || clock.nowMs > endMs)
      done('running PreBind plugin "VolumeBinding": binding volumes: provisioning failed');
    else if (waiting.length === 0) done();
    else clock.after(CHECK_MS, check);
  };
  check();
}
