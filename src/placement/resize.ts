import type { Resources } from '../matching/requests.ts';
import type { Cause } from '../translation/status.ts';
import { budgetKeyOf, checkBudget, checkEverFits, checkSpent, type Budget } from './filters/budget.ts';

/** What the pod would request beyond what it is charged for now. */
function growthOf(wanted: Resources, charged: Resources): Resources {
  const differences = [...wanted].map(([name, amount]) => [name, amount - (charged.get(name) ?? 0n)] as const);
  return new Map(differences.filter(([, amount]) => amount > 0n));
}

/** Why a budget does not let a running pod grow. The reasons are those that a kubelet gives for a pending resize. */
export function checkResize(
  wanted: Resources,
  charged: Resources,
  budgets: Budget[],
  isBlockedByEarlierPod: (budgetKey: string) => boolean,
): Cause | undefined {
  const growth = growthOf(wanted, charged);
  const grown = new Map([...wanted].filter(([name]) => growth.has(name)));
  const never = budgets.map((budget) => checkEverFits(grown, budget)).find(Boolean);
  if (never)
    return { reason: 'Infeasible', message: `${never.message}. Ask for less, or have an admin raise the budget.` };
  const spent = budgets
    .map(
      (budget) =>
        checkBudget(growth, budget) ??
        checkSpent(growth, budget, (name) => isBlockedByEarlierPod(budgetKeyOf(budget, name))),
    )
    .find(Boolean);
  return spent && { reason: 'Deferred', message: `${spent.message}. The pod is resized when other pods finish.` };
}
