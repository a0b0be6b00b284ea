import { conditionOf, namespaceOf, timestamp } from '../../api/objects.ts';
import type { Policy, PolicyStatus } from '../../api/policy.ts';
import { stamped, type Condition } from '../../api/schema-parts.ts';
import { namesItsRemotes } from '../../placement/one-namespace.ts';
import { namespaceProblem, readyNamespaceOf, type RemoteInfo } from '../../placement/remote-info.ts';
import { namespaceOn, remoteNamespaceName } from '../../translation/remote-namespace.ts';

/** A remote that the policy may use. */
export interface SelectedRemote {
  name: string;
  info: RemoteInfo;
  /** The reason for which it is known to be down, if it is. */
  problem: string | undefined;
  /** The remote's reason for refusing to create the namespace. */
  refusal: string | undefined;
}

export interface PolicyFacts {
  homeId: string;
  nowMs: number;
  usage: PolicyStatus['usage'];
  shares?: PolicyStatus['shares'];
  holdings: PolicyStatus['holdings'];
  selected: SelectedRemote[];
}

type Obstacle = { reason: string; message: string };

function obstacleAt({ info, refusal }: SelectedRemote, policy: Policy): Obstacle | undefined {
  if (readyNamespaceOf(policy, info)) return undefined;
  const name = namespaceOn(info.cluster, policy, info.homeId);
  const taken = namespaceProblem(namespaceOf(policy), name, info);
  if (taken) return { reason: 'NamespaceNotOwned', message: taken };
  return refusal
    ? { reason: 'NamespaceRefused', message: refusal }
    : { reason: 'Creating', message: `creating the namespace ${name}` };
}

/** A remote's one namespace may be named after the team that has it, so no other is told that name. */
const isOpenTo = (policy: Policy, { info }: SelectedRemote): boolean =>
  !info.cluster.spec.namespace || info.tenant() === namespaceOf(policy);

/** A policy that selects every remote is not at fault when one of them is kept for another team. */
function remotesToReport(policy: Policy, { selected }: PolicyFacts): SelectedRemote[] {
  const open = selected.filter((remote) => isOpenTo(policy, remote));
  return (namesItsRemotes(policy) || open.length === 0 ? selected : open).toSorted((first, second) =>
    first.name < second.name ? -1 : 1,
  );
}

/** A namespace that was taken over keeps its name, which counts here if the policy uses no other. */
function commonNamespaceOf(policy: Policy, { selected, homeId }: PolicyFacts): string {
  const clusters = selected.map(({ info }) => info.cluster).filter(({ spec }) => !spec.namespace);
  const [only, ...others] = new Set(clusters.map((cluster) => namespaceOn(cluster, policy, homeId)));
  return only && others.length === 0 ? only : remoteNamespaceName(policy, homeId);
}

/** There is no status while a selected remote is neither usable nor known to be down, as just after a start. */
export function policyStatus(policy: Policy, facts: PolicyFacts): PolicyStatus | undefined {
  const selected = remotesToReport(policy, facts);
  if (selected.some(({ info, problem }) => info.unavailable && !problem)) return undefined;
  const reachable = selected.filter(({ info }) => !info.unavailable);
  const obstacles = reachable.flatMap((remote) => {
    const obstacle = obstacleAt(remote, policy);
    return obstacle ? [{ ...obstacle, message: `${remote.name}: ${obstacle.message}` }] : [];
  });

  const names = (remotes: SelectedRemote[]) => remotes.map((remote) => remote.name).join(', ');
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
    remoteNamespaceName: commonNamespaceOf(policy, facts),
    usage: facts.usage,
    shares: facts.shares,
    holdings: facts.holdings,
    returns: policy.status?.returns,
    clusters: selected.map((remote) => ({
      name: remote.name,
      namespace: isOpenTo(policy, remote) ? namespaceOn(remote.info.cluster, policy, facts.homeId) : '',
      prices: remote.info.cluster.spec.prices,
      problem: remote.problem ?? (remote.info.virtualNode?.cordoned ? 'Cordoned' : undefined),
    })),
    conditions: [stamped(condition, conditionOf(policy, 'Ready'), timestamp(facts.nowMs))],
  };
}
