// Home and the remotes keep the same compact records of their nodes and pods, and feed an inventory from them.
import { perObject } from '../api/memo.ts';
import { VIRTUAL_NODE } from '../api/names.ts';
import { isFinished, uidOf, type KubeObject, type Node, type Pod } from '../api/objects.ts';
import { isOversized } from '../api/pod-limits.ts';
import type { Source } from '../kube/store.ts';
import type { Inventory, Occupant } from '../placement/inventory/inventory.ts';
import { factsOf, signatureOf, type NodeFacts } from '../placement/inventory/node-facts.ts';
import { footprintOf, podInfoOf, type Footprint, type PodInfo } from '../placement/inventory/pod-info.ts';
import { claimKeysOf } from '../translation/device-claims.ts';

/** A virtual node has no room of its own, so it has no facts. After a mere heartbeat, the previous facts are returned. */
export function realNodeFacts(node: Node, previous: NodeFacts | undefined): NodeFacts | undefined {
  if (node.metadata.labels?.[VIRTUAL_NODE]) return undefined;
  const facts = factsOf(node);
  return previous && signatureOf(previous) === signatureOf(facts) ? previous : facts;
}

/** No node allows this many pods, and every pod needs one of its node's. */
const ALL_POD_SLOTS = 2n ** 32n;

/** A pod whose requests cannot be read may be using all of its node, so that node counts as full. */
function footprintOnNode(pod: Pod): Footprint {
  try {
    return footprintOf(pod);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return footprintOf(pod, { requests: new Map([['pods', ALL_POD_SLOTS]]), hostPorts: [] });
  }
}

/** Charges the pod to its node, if it takes room there. The caller removes the occupant when the record is replaced. */
export function occupy(inventory: Inventory, pod: Pod): Occupant | undefined {
  const { nodeName } = pod.spec;
  if (!nodeName || isFinished(pod)) return undefined;
  const claims = pod.spec.resourceClaims && [...new Set(claimKeysOf(pod))].map((key) => ({ key, podUid: uidOf(pod) }));
  return inventory.add(footprintOnNode(pod), nodeName, !!pod.metadata.deletionTimestamp, claims);
}

export const samePlace = (first: Occupant | undefined, second: Occupant | undefined): boolean =>
  first?.group === second?.group && first?.nodeName === second?.nodeName && first?.terminating === second?.terminating;

export function setNode(inventory: Inventory, name: string, facts: NodeFacts | undefined): void {
  if (facts) inventory.setNode(facts);
  else inventory.removeNode(name);
}

/** Affinity terms can select namespaces by their labels. */
export function trackNamespaceLabels(inventory: Inventory, namespaces: Source<KubeObject>): void {
  namespaces.changes.on((namespace, _, name) => {
    if (namespace) inventory.namespaceLabels.set(name, namespace.metadata.labels ?? {});
    else inventory.namespaceLabels.delete(name);
    inventory.tallies.clear();
  });
}

/** What a waiting pod needs. One that is past a limit, or whose requests cannot be read, is left out, and so holds up no other pod. */
export const readableInfoOf = perObject((pod: Pod): PodInfo | undefined => {
  try {
    return isOversized(pod) ? undefined : podInfoOf(pod);
  } catch {
    return undefined;
  }
});
