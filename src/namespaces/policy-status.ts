import { conditionOf, namespaceOf, timestamp, type KubeObject } from '../api/objects.ts';
import type { Policy, PolicyStatus } from '../api/policy.ts';
import { stamped, type Condition } from '../api/schema-parts.ts';
import type { Remote } from '../clusters/remote.ts';
import { whyNotSelected } from '../placement/eligibility.ts';
import { ownershipProblem, remoteNamespaceName } from '../translation/remote-namespace.ts';

export interface PolicyFacts {
  homeId: string;
  namespace: KubeObject | undefined;
  remotes: Remote[];
  /** The remote's reason for refusing to create the namespace. */
  refusalAt: (remote: Remote) => string | undefined;
}

type Obstacle = { reason: string; message: string };

function obstacleAt(
  remote: Remote,
  name: string,
  policy: Policy,
  { homeId, refusalAt }: PolicyFacts,
): Obstacle | undefined {
  const existing = remote.namespace(name);
  const taken = existing && ownershipProblem(existing, homeId, namespaceOf(policy));
  if (taken) return { reason: 'NamespaceNotOwned', message: taken };
  if (existing && !existing.metadata.deletionTimestamp) return undefined;
  const refusal = refusalAt(remote);
  return refusal
    ? { reason: 'NamespaceRefused', message: refusal }
    : { reason: 'Creating', message: `creating the namespace ${name}` };
}

/** Nothing while a selected remote is neither usable nor known to be down, as just after a start. */
export function policyStatus(policy: Policy, facts: PolicyFacts): PolicyStatus | undefined {
  const name = remoteNamespaceName(policy, facts.homeId);
  const selected = facts.remotes
    .filter((remote) => !whyNotSelected(policy, facts.namespace, remote.cluster))
    .sort((first, second) => (first.name < second.name ? -1 : 1));
  if (selected.some((remote) => remote.unavailable && !remote.connection.problem)) return undefined;
  const reachable = selected.filter((remote) => !remote.unavailable);
  const obstacles = reachable.flatMap((remote) => {
    const obstacle = obstacleAt(remote, name, policy, facts);
    return obstacle ? [{ ...obstacle, message: `${remote.name}: ${obstacle.message}` }] : [];
  });

  const names = (remotes: Remote[]) => remotes.map((remote) => remote.name).join(', ');
  let ready: Omit<Condition, 'type'> = {
    status: 'True',
    reason: 'Ready',
    message: `pods may run on ${names(reachable)}`,
  };
  if (obstacles.length > 0) {
    const { reason } = obstacles.find((obstacle) => obstacle.reason !== 'Creating') ?? { reason: 'Creating' };
    ready = { status: 'False', reason, message: obstacles.map((obstacle) => obstacle.message).join('; ') };
  } else if (reachable.length === 0) {
    const message =
      selected.length > 0 ? `no selected remote is usable just now: ${names(selected)}` : 'no remote is selected';
    ready = { status: 'True', reason: 'NoRemotes', message };
  }
  const condition = { type: 'Ready', ...ready, observedGeneration: policy.metadata.generation };
  return {
    remoteNamespaceName: name,
    clusters: selected.map((remote) => ({ name: remote.name, namespace: name })),
    conditions: [stamped(condition, conditionOf(policy, 'Ready'), timestamp(Date.now()))],
  };
}
