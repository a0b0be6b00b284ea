import { uidOf, type Node } from '../api/objects.ts';

const NODE_LEASE_SECONDS = 40;

/** A Lease's times have microseconds. */
export const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

/** A node's heartbeat, as of now. */
export function nodeLease(node: Node) {
  const { name } = node.metadata;
  return {
    metadata: {
      name,
      namespace: 'kube-node-lease',
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid: uidOf(node) }],
    },
    spec: { holderIdentity: name, leaseDurationSeconds: NODE_LEASE_SECONDS, renewTime: microTime() },
  };
}
