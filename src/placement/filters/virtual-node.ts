import { VIRTUAL_NODE, virtualNodeName } from '../../api/names.ts';
import type { Pod } from '../../api/objects.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { Unschedulable } from '../reasons.ts';
import { checkCordon } from './cordon.ts';
import { describeRefusal } from './refusal.ts';
import { checkTaints } from './taints.ts';

/** Every virtual node has the first. A cloud adds the second when it finds no machine to route to, which no pod there needs. */
const HARMLESS_TAINTS = [VIRTUAL_NODE, 'node.kubernetes.io/network-unavailable'];

/** The cordon and the taints of the remote's node at home. */
export function checkVirtualNode(pod: Pod, remote: string, node: NodeFacts | undefined): Unschedulable | undefined {
  if (!node) {
    const message = `there is no virtual node ${virtualNodeName(remote)}: is Spillway running?`;
    return { reason: 'virtualNode', message };
  }
  if (!node.cordoned && node.hardTaints.every(({ key }) => HARMLESS_TAINTS.includes(key))) return undefined;
  const tolerant = {
    tolerations: [...(pod.spec.tolerations ?? []), ...HARMLESS_TAINTS.map((key) => ({ key, operator: 'Exists' }))],
  };
  // No toleration passes the cordon, or a drain would evict the same pod's replacements for ever.
  const refusal = checkCordon({ tolerations: [] }, node) ?? checkTaints(tolerant, node);
  return refusal && { reason: 'virtualNode', message: `the virtual node ${node.name} ${describeRefusal(refusal)}` };
}
