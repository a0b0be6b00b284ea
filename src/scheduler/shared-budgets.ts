import type { HomeCache } from '../cache/home-cache.ts';
import type { Ledger } from '../placement/ledger.ts';

export const sharedBudgetOf = (namespace: string, { teams }: HomeCache, ledger: Ledger) =>
  teams.sharedBudgetOf(namespace, ledger);
