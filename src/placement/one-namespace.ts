import { namespaceOf, timeMs, type ResourceQuota } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { resourcesOf, type Resources } from '../matching/requests.ts';
import { limitsOf } from './filters/budget.ts';
import { emptyNode } from './inventory/inventory.ts';
import { factsOf } from './inventory/node-facts.ts';

// A remote whose credential covers one namespace cannot read nodes.

/** With no templates either, nothing is known of its nodes, and only budgets and quotas can refuse a pod. */
export const hasUnknownNodes = ({ spec }: RemoteCluster): boolean => !!spec.namespace && !spec.nodeTemplates?.length;

export const UNKNOWN_NODE = emptyNode(factsOf({ metadata: { name: 'unknown:node' } }));

const PLENTY = { cpu: '100000', memory: '1Pi', 'ephemeral-storage': '1Pi', pods: '100000' };

/** Enough that the scheduler leaves the verdict to the extender. Other resources are those that a limit names. */
export function unknownAllocatable(cluster: RemoteCluster, quotas: ResourceQuota[]): Resources {
  const requestLimits = quotas
    .flatMap(({ spec }) => Object.entries(spec?.hard ?? {}))
    .filter(([name]) => /^requests\.(.+\/|hugepages-)/.test(name));
  return new Map([
    ...limitsOf(Object.fromEntries(requestLimits)),
    ...limitsOf(cluster.spec.budget ?? {}),
    ...resourcesOf(PLENTY),
  ]);
}

export const namesItsRemotes = (policy: Policy): boolean => !!policy.spec.clusterSelector?.nodeSelectorTerms.length;

/** The namespace that gets a one-namespace remote: a policy with a `clusterSelector` goes first, and then the oldest. */
export function firstClaimant(policies: Policy[]): string | undefined {
  const [first] = policies.toSorted(
    (one, other) =>
      Number(namesItsRemotes(other)) - Number(namesItsRemotes(one)) ||
      timeMs(one.metadata.creationTimestamp) - timeMs(other.metadata.creationTimestamp) ||
      (namespaceOf(one) < namespaceOf(other) ? -1 : 1),
  );
  return first && namespaceOf(first);
}
