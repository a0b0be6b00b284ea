import { HOSTNAME_LABEL } from '../../api/names.ts';
import { matchesTerm } from '../../matching/selectors.ts';
import type { Inventory } from '../inventory/inventory.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { DomainRule } from '../inventory/topology.ts';
import type { Refusal } from './refusal.ts';

export function checkVolumeTopology({ volumes }: PodInfo, node: NodeFacts): Refusal | undefined {
  const unmet = volumes?.topologies.find(({ terms }) => !terms.some((term) => matchesTerm(node, term)));
  return unmet && { rule: unmet.rule, claim: unmet.claim };
}

/** The names of the claims that the namespace's pods mount. */
export function claimsInUse(namespace: string, inventory: Inventory): Set<string> {
  const names = new Set<string>();
  for (const { claims } of inventory.groupsThatMayMatch(namespace, undefined))
    for (const name of claims) names.add(name);
  return names;
}

/** A `ReadWriteOncePod` claim of the pod's that another pod uses, or has room reserved for. */
export function exclusiveClaimInUse({ volumes, namespace }: PodInfo, inventory: Inventory): string | undefined {
  if (!volumes?.exclusive.length) return undefined;
  const inUse = claimsInUse(namespace, inventory);
  return volumes.exclusive.find((name) => inUse.has(name));
}

/** A `ReadWriteOncePod` claim that another pod uses rules out every node at once. */
export function prepareExclusiveClaims(pod: PodInfo, inventory: Inventory): DomainRule[] {
  const claim = exclusiveClaimInUse(pod, inventory);
  if (claim === undefined) return [];
  const refusal: Refusal = { rule: 'claimInUse', claim };
  return [{ key: HOSTNAME_LABEL, check: () => refusal }];
}
