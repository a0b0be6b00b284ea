// The ClusterOffloadings and the teams' shares, as `status` shows them.
import { clusterPolicyTeam, namespaceTeam, type ClusterPolicy, type Team } from '../api/cluster-policy.ts';
import { conditionOf, namespaceOf, type Labels, type Quantities } from '../api/objects.ts';
import type { Policy, Shares } from '../api/policy.ts';
import { describeSelector } from '../matching/selectors.ts';
import type { Cause } from './reasons.ts';
import { readinessOf } from './waiting.ts';

export interface ClusterPolicySummary extends Cause {
  name: string;
  ready: string;
  selector: string;
  strategy: string;
  namespaces?: number;
  usage: Labels;
  sharedBudget?: Quantities;
  weight: number;
  /** The selected namespaces in which another policy wins. */
  overridden?: string;
}

export interface TeamShare extends Omit<Shares[0], 'cluster'> {
  remote: string;
  team: Team;
  weight: number;
}

export function summarizeClusterPolicy(clusterPolicy: ClusterPolicy): ClusterPolicySummary {
  const { metadata, spec, status } = clusterPolicy;
  const { status: ready, ...cause } = readinessOf(clusterPolicy);
  return {
    name: metadata.name,
    ready,
    ...cause,
    selector: describeSelector(spec.namespaceSelector),
    strategy: spec.policy.podOffloadingStrategy,
    namespaces: status?.namespaces,
    usage: status?.usage ?? {},
    sharedBudget: spec.sharedBudget,
    weight: spec.weight,
    overridden: conditionOf(clusterPolicy, 'Overridden')?.message,
  };
}

/** By remote, and then with the largest weighted share first. */
export function teamSharesOf(policies: Policy[], clusterPolicies: ClusterPolicy[]): TeamShare[] {
  const rowsOf = (team: string, weight: number, shares: Shares = []) =>
    shares.map(({ cluster, ...share }) => ({ remote: cluster, team, weight, ...share }));
  return [
    ...clusterPolicies.flatMap(({ metadata, spec, status }) =>
      rowsOf(clusterPolicyTeam(metadata.name), spec.weight, status?.shares),
    ),
    ...policies.flatMap((policy) => rowsOf(namespaceTeam(namespaceOf(policy)), 1, policy.status?.shares)),
  ].sort(
    (first, second) =>
      first.remote.localeCompare(second.remote) || second.percent / second.weight - first.percent / first.weight,
  );
}
