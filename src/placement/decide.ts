import type { Eligibility } from './eligibility.ts';
import { fitOn } from './fit.ts';
import { fitGangAtHome } from './home-fit.ts';
import type { Inventory } from './inventory/inventory.ts';
import type { RemoteInfo } from './remote-info.ts';
import { ranked } from './scores/remote.ts';
import type { Sliced } from './slices.ts';
import type { Transaction } from './transaction.ts';
import { gangWorkload, isPlacement, type Placement, type RemoteRefusal, type Workload } from './workload.ts';

/** The clusters that a workload could go to. */
export interface Clusters {
  /** Whether one of home's own nodes can take the pod. For a single pod, kube-scheduler is the judge of that. */
  hasRoomAtHome: boolean;
  /** Home's own nodes, for questions about several pods at once. Without them, a gang cannot go home. */
  home?: Inventory;
  remotes: RemoteInfo[];
}

interface Findings {
  /** The remotes that have room, the best first. */
  placements: Placement[];
  /** For a gang, home's refusal is among them, under the name `HOME`. */
  refusals: RemoteRefusal[];
}

export type Decision = Findings &
  /** For a gang, it has a node for each member. */
  (
    | ({ kind: 'home' } & Partial<Pick<Placement, 'assignments' | 'domains'>>)
    | { kind: 'remote'; placement: Placement }
    | { kind: 'wait' }
  );

/** Whether home wins over every remote, provided that it has room. */
export const prefersHome = ({ homeRefusalNow, policy }: Eligibility): boolean =>
  !homeRefusalNow && policy?.spec.preference !== 'RemoteFirst';

function* compare(
  workload: Workload,
  { hasRoomAtHome, home, remotes }: Clusters,
  transaction: Transaction,
): Sliced<Decision> {
  const { eligibility, isGang } = workload;
  const atHome = isGang && home ? yield* fitGangAtHome(workload, home, transaction) : undefined;
  const { assignments, domains } = atHome && 'assignments' in atHome ? atHome : {};
  const fitting: Placement[] = [];
  const refusals: RemoteRefusal[] = atHome && 'reason' in atHome ? [atHome] : [];
  for (const remote of remotes) {
    const result = yield* fitOn(workload, remote, transaction);
    if (isPlacement(result)) fitting.push(result);
    else refusals.push(result);
  }
  const placements = ranked(fitting);
  const [best] = placements;
  const fitsAtHome = isGang ? !!assignments : hasRoomAtHome && !eligibility.homeRefusalNow;
  if (fitsAtHome && (!best || prefersHome(eligibility)))
    return { kind: 'home', assignments, domains, placements, refusals };
  return best ? { kind: 'remote', placement: best, placements, refusals } : { kind: 'wait', placements, refusals };
}

/** The first pod of a Job that is a group takes the others with it, so it prefers a cluster that fits them all. */
function* withRoomForPeers(
  decision: Decision,
  { eligibility }: Workload,
  { hasRoomAtHome, home, remotes }: Clusters,
  transaction: Transaction,
): Sliced<Decision> {
  const { placements, refusals } = decision;
  if (placements.length + Number(hasRoomAtHome) < 2) return decision;
  const withRoom = remotes.filter(({ cluster }) => placements.some(({ remote }) => remote === cluster.metadata.name));
  const job = gangWorkload([{ eligibility, count: eligibility.parallelism ?? 1, pods: [] }]);
  const whole = yield* compare(
    job,
    { hasRoomAtHome, home: hasRoomAtHome ? home : undefined, remotes: withRoom },
    transaction,
  );
  if (whole.kind !== 'remote') return whole.kind === 'home' ? { kind: 'home', placements, refusals } : decision;
  const placement = placements.find(({ remote }) => remote === whole.placement.remote) as Placement;
  const others = placements.filter((other) => other !== placement);
  return { kind: 'remote', placement, placements: [placement, ...others], refusals };
}

/**
 * Decides where a workload runs, or why it waits. The extender, the queue and `explain` all call this, and add no rule.
 * It makes its trials in the transaction, and leaves that as it was.
 */
export function* decide(workload: Workload, clusters: Clusters, transaction: Transaction): Sliced<Decision> {
  const { parallelism = 1, group } = workload.eligibility;
  const leadsPeers = parallelism > 1 && !!group && !group.at && !workload.isGang;
  const decision = yield* compare(workload, clusters, transaction);
  return leadsPeers ? yield* withRoomForPeers(decision, workload, clusters, transaction) : decision;
}
