import type { NodeInfo } from '../inventory/inventory.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { Refusal, Shortage } from './refusal.ts';

export function checkResources(
  pod: Pick<PodInfo, 'requests'>,
  node: Pick<NodeInfo, 'free' | 'allocatable'>,
): Refusal | undefined {
  let short: Shortage[] | undefined;
  let isTooSmall = false;
  for (const [resource, wanted] of pod.requests) {
    const free = node.free.get(resource) ?? 0n;
    if (wanted <= free) continue;
    isTooSmall ||= wanted > (node.allocatable.get(resource) ?? 0n);
    const shortage = { resource, wanted, free };
    if (!short?.push(shortage)) short = [shortage];
  }
  return short && { rule: 'resources', short, isTooSmall };
}
