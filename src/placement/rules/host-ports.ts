import type { NodeView } from '../inventory.ts';
import { ANY_ADDRESS, type HostPort, type PodView } from '../pod-view.ts';
import type { Refusal } from '../refusal.ts';

const collide = (first: HostPort, second: HostPort): boolean =>
  first.port === second.port &&
  first.protocol === second.protocol &&
  (first.address === second.address || first.address === ANY_ADDRESS || second.address === ANY_ADDRESS);

export function checkHostPorts(pod: PodView, node: NodeView): Refusal | undefined {
  for (const port of pod.hostPorts) {
    for (const { group } of node.occupants) {
      if (group.hostPorts.some((used) => collide(port, used))) return { rule: 'hostPort', port };
    }
  }
  return undefined;
}
