import type { RemoteCluster } from '../api/remote-cluster.ts';
import { addTo, type Resources } from '../matching/requests.ts';
import { isTolerated } from '../matching/tolerations.ts';
import type { Inventory, NodeInfo } from './inventory/inventory.ts';
import { lentNodes } from './room.ts';

export interface FreeRoom {
  total: Resources;
  /** What is free on the node with the most CPU, on that with the most memory, and on that with the most of each device. */
  largestPods: Resources[];
}

const isRanked = (resource: string): boolean => resource === 'cpu' || resource === 'memory' || resource.includes('/');
const amountOn = (node: NodeInfo | undefined, resource: string): bigint => node?.free.get(resource) ?? 0n;

/** Of two nodes that have as much of the resource, the one with more CPU and then more memory takes the larger pod. */
function hasMore(node: NodeInfo, other: NodeInfo | undefined, resource: string): boolean {
  const decisive = [resource, 'cpu', 'memory'].find((each) => amountOn(node, each) !== amountOn(other, each));
  return decisive !== undefined && amountOn(node, decisive) > amountOn(other, decisive);
}

/** The room on the nodes that a pod with no tolerations of its own could be sent to. */
export function freeRoomOf(inventory: Inventory, cluster: RemoteCluster): FreeRoom {
  const isOpen = (node: NodeInfo) =>
    !node.cordoned &&
    amountOn(node, 'pods') > 0n &&
    node.hardTaints.every((taint) => isTolerated(taint, cluster.spec.podDefaults?.tolerations));
  const freeOn = ({ free }: NodeInfo): Resources => new Map([...free].filter(([, amount]) => amount > 0n));
  const total: Resources = new Map();
  const roomiest = new Map<string, NodeInfo>();
  for (const node of lentNodes(inventory, cluster)) {
    if (!isOpen(node)) continue;
    const free = freeOn(node);
    addTo(total, free);
    for (const resource of free.keys())
      if (isRanked(resource) && hasMore(node, roomiest.get(resource), resource)) roomiest.set(resource, node);
  }
  const largestPods = [...new Set(roomiest.values())].map(
    (node): Resources => new Map([...freeOn(node)].filter(([resource]) => isRanked(resource))),
  );
  return { total, largestPods };
}
