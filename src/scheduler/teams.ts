import type { HomeCache } from '../cache/home-cache.ts';
import { hasNewRules } from '../cache/teams.ts';
import type { Ledger } from '../placement/ledger.ts';

interface Parts {
  home: HomeCache;
  ledger: Ledger;
  rulesChanged(namespace?: string): void;
}

/** Keeps the ledger's totals and the shares in step with the ClusterOffloadings and their members. */
export function watchTeams(parts: Parts, signal: AbortSignal): void {
  const { home, ledger } = parts;
  const { memberships, clusterPolicies } = home.teams;
  for (const [namespace, team] of memberships.entries()) ledger.setMembership(namespace, team);
  memberships.changes.on((team, _, namespace) => {
    ledger.setMembership(namespace, team);
    // A namespace that runs pods remotely takes its part of a shared budget and of a share with it, which is news for all.
    parts.rulesChanged(ledger.usedBy(namespace) ? undefined : namespace);
  }, signal);
  clusterPolicies.changes.on((next, previous) => hasNewRules(next, previous) && parts.rulesChanged(), signal);
}
