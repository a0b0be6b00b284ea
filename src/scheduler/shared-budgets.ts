import type { HomeCache } from '../cache/home-cache.ts';
import { sharedBudget, type Budget } from '../placement/filters/budget.ts';
import type { Ledger } from '../placement/ledger.ts';

/** The budget that the namespace shares with the others of its ClusterOffloading, if there is one. */
export function sharedBudgetOf(namespace: string, { teams }: HomeCache, ledger?: Ledger): Budget[] {
  const team = teams.clusterPolicyOf(namespace);
  if (!team?.spec.sharedBudget) return [];
  const { name } = team.metadata;
  return [
    sharedBudget(name, team.spec.sharedBudget, {
      used: ledger?.usedByMembersOf(name),
      share: { namespace, used: ledger?.usedBy(namespace) },
      covers: ({ homeNamespace }) => teams.memberships.get(homeNamespace) === name,
    }),
  ];
}
