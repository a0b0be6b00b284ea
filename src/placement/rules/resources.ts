import type { NodeView } from '../inventory.ts';
import type { PodView } from '../pod-view.ts';
import type { Refusal, Shortage } from '../refusal.ts';

export function checkResources(pod: PodView, node: NodeView): Refusal | undefined {
  let short: Shortage[] | undefined;
  for (const [resource, wanted] of pod.requests) {
    const free = node.free.get(resource) ?? 0n;
    if (wanted <= free) continue;
    const shortage = { resource, wanted, free };
    short = short ? [...short, shortage] : [shortage];
  }
  return short && { rule: 'resources', short };
}
