import { addTo, type Resources } from '../../matching/requests.ts';
import type { Eligibility } from '../eligibility.ts';
import { checkBudget, checkEverFits, type Budget } from '../filters/budget.ts';
import { quotaLedger } from '../filters/quota.ts';
import { withClaims } from '../filters/storage.ts';
import { checkVirtualNode } from '../filters/virtual-node.ts';
import { infoAtHome, obstacleAtHome } from '../home-fit.ts';
import type { Inventory } from '../inventory/inventory.ts';
import type { NewClaim } from '../inventory/pod-info.ts';
import { poolsOf } from '../inventory/templates.ts';
import { hasUnknownNodes, UNKNOWN_NODE } from '../one-namespace.ts';
import {
  budgetsOf,
  checkAvoidance,
  checkQuotasFor,
  checkTurn,
  copyInfoOn,
  existsNow,
  type Candidate,
  type RemoteInfo,
  type RemoteResult,
} from '../remote-fit.ts';
import type { Unschedulable } from '../scores/choice.ts';
import { scoreRemote } from '../scores/remote.ts';
import type { Lot } from './draft.ts';
import { largestFirst, pack, type Packing } from './packing.ts';
import { totalRequests } from './search.ts';

/** Members of a gang that would all get the same answer, and one that stands for them. */
export interface Members {
  eligibility: Eligibility;
  count: number;
}

export const sizeOf = (gang: { count: number }[]): number => gang.reduce((total, { count }) => total + count, 0);

/** A gang as `decide` takes it. One member that cannot run at home keeps them all from it, so it stands for the gang. */
export function gangCandidate(gang: Members[]): Candidate {
  const { eligibility } = gang.find((members) => members.eligibility.homeRefusal) ?? (gang[0] as Members);
  return { eligibility, gang };
}

function* eachMember(lots: Lot[]): Iterable<Lot> {
  for (const lot of lots) for (let index = 0; index < lot.count; index++) yield lot;
}

/** How many members pass the check, which is asked about one after another, and why the next does not. */
function countPassing(lots: Lot[], check: (lot: Lot) => Unschedulable | undefined) {
  let count = 0;
  for (const lot of eachMember(lots)) {
    const refusal = check(lot);
    if (refusal) return { count, refusal };
    count++;
  }
  return { count, refusal: undefined };
}

/** One pod can stand for several that are made from one template, each of which would get a claim of its own. */
function newClaimsOf(lots: Lot[]): NewClaim[] {
  return lots.flatMap(({ info, count }) =>
    (info.volumes?.newClaims ?? []).flatMap((claim) =>
      Array.from({ length: claim.isTemplate ? count : 1 }, (_, index) =>
        index ? { ...claim, key: `${claim.key}/${index}` } : claim,
      ),
    ),
  );
}

function withinQuotas(lots: Lot[], remote: RemoteInfo) {
  const namespace = lots[0]?.info.namespace ?? '';
  const ledgers = remote.quotas(namespace).map((quota) => quotaLedger(quota, remote.podsIn(namespace)));
  return countPassing(lots, ({ info }) => {
    const message = ledgers.map((charge) => charge(info)).find(Boolean);
    return message === undefined ? undefined : { reason: 'quota', message };
  });
}

function withinBudgets(lots: Lot[], budgets: Budget[]): number {
  const total: Resources = new Map();
  return countPassing(lots, ({ info }) => {
    addTo(total, info.requests);
    return budgets.map((budget) => checkBudget(total, budget)).find(Boolean);
  }).count;
}

function packOn(lots: Lot[], { cluster, inventory }: RemoteInfo): Packing {
  if (!hasUnknownNodes(cluster)) return pack(lots, inventory, poolsOf(cluster));
  return { nodes: lots.map(({ count }) => Array.from({ length: count }, () => UNKNOWN_NODE)), placed: sizeOf(lots) };
}

/** Runs every filter on all the members together, in the order in which `fitOn` runs them on one pod. */
export function gangFitOn(candidate: Candidate, gang: Members[], remote: RemoteInfo): RemoteResult {
  const { cluster, virtualNode } = remote;
  const { name } = cluster.metadata;
  const lots: Lot[] = [];
  for (const { eligibility, count } of gang) {
    const info = copyInfoOn(eligibility, remote);
    if ('reason' in info) return { remote: name, ...info };
    const barred = candidate.isCommitted ? undefined : remote.checkAtHome(eligibility);
    if (barred) return { remote: name, ...barred };
    lots.push({ info, count });
  }
  const order = largestFirst(lots);
  const claims = newClaimsOf(lots);
  const total = withClaims(totalRequests(lots), claims);
  const budgets = budgetsOf(candidate.eligibility, remote, claims);
  const quotas = withinQuotas(order, remote);
  const packing = packOn(lots, remote);
  const nodesOf = (index: number) => packing.nodes[index] ?? [];

  const closed = gang
    .map(({ eligibility: { pod } }, index) => {
      const node = nodesOf(index).find((each) => !existsNow(each)) ?? nodesOf(index)[0];
      const cordon = candidate.isCommitted ? undefined : checkVirtualNode(pod, name, virtualNode);
      return cordon ?? (node && checkAvoidance(pod, cluster, node));
    })
    .find(Boolean);
  const shortage =
    budgets.map((budget) => checkEverFits(total, budget, 'gang')).find(Boolean) ??
    quotas.refusal ??
    checkQuotasFor(claims, lots[0]?.info.namespace ?? '', remote) ??
    packing.leftOver?.refusal;
  if (closed && !shortage) return { remote: name, ...closed };
  // A spent budget comes last: a gang that is refused for it makes others wait, and so must be able to run.
  const refusal = shortage ?? budgets.map((budget) => checkBudget(total, budget)).find(Boolean);
  const fitting = Math.min(packing.placed, quotas.count, withinBudgets(order, budgets));
  if (refusal) return { remote: name, ...refusal, fitting };
  const turn = budgets.map((budget) => checkTurn(candidate, total, budget)).find(Boolean);
  if (turn) return { remote: name, ...turn };

  const members = lots.map(({ info }, index) => nodesOf(index).map((node) => ({ info, node })));
  const [largest = { info: (order[0] as Lot).info, node: UNKNOWN_NODE }] = members[lots.indexOf(order[0] as Lot)] ?? [];
  const choice = packing.choice ?? { node: largest.node, preference: 0, room: 0 };
  const hasRoomNow = packing.nodes.every((nodes) => nodes.every(existsNow));
  return {
    remote: name,
    ...largest,
    members,
    scores: scoreRemote(candidate.eligibility, remote, choice, total, hasRoomNow),
  };
}

export const lotsAtHome = (gang: Members[]): Lot[] =>
  gang.map(({ eligibility, count }) => ({ info: infoAtHome(eligibility.pod), count }));

/** Why home's own nodes cannot take the whole gang. */
export function gangRefusalAtHome(
  gang: Members[],
  inventory: Inventory,
): (Unschedulable & { fitting?: number }) | undefined {
  const barred = gang.map(({ eligibility }) => obstacleAtHome(eligibility)).find(Boolean);
  if (barred) return barred;
  const { leftOver, placed } = pack(lotsAtHome(gang), inventory, []);
  return leftOver && { ...leftOver.refusal, fitting: placed };
}

/** One cluster's refusal of a gang, as a clause that names the cluster. */
export function describeGangRefusal(
  cluster: string,
  { message, fitting }: { message: string; fitting?: number },
  size: number,
): string {
  return fitting === undefined
    ? `${cluster}: ${message}`
    : `${cluster} has room for ${fitting} of ${size} (${message})`;
}
