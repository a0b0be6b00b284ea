import { uidOf, type Node } from '../api/objects.ts';

const NODE_LEASE_SECONDS = 40;

/** A Lease's times have microseconds. */
export const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

/** A node's heartbeat. */
export function nodeLease(node: Node, nowMs: number) {
  const { name } = node.metadata;
  return {
    metadata: {
      name,
      namespace: 'kube-node-lease',
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid: uidOf(node) }],
    },
    spec: { holderIdentity: name, leaseDurationSeconds: NODE_LEASE_SECONDS, renewTime: microTime(nowMs) },
  };
}
