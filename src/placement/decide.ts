import { HOME } from '../api/names.ts';
import type { Eligibility } from './eligibility.ts';
import { gangFitOn, gangRefusalAtHome } from './gangs/fit.ts';
import type { Inventory } from './inventory/inventory.ts';
import {
  fitOn,
  isPlacement,
  type Candidate,
  type Placement,
  type RemoteInfo,
  type RemoteRefusal,
  type RemoteResult,
} from './remote-fit.ts';
import { ranked } from './scores/remote.ts';

/** The clusters that a pod or gang could go to. `decide` leaves them as they were. */
export interface Clusters {
  /** Whether one of home's own nodes can take the pod. For a single pod, kube-scheduler is the judge of that. */
  hasRoomAtHome: boolean;
  /** Home's own nodes, for questions about several pods at once. Without them, a gang cannot go home. */
  home?: Inventory;
  remotes: Iterable<RemoteInfo>;
}

interface Findings {
  /** The remotes that have room, the best first. */
  placements: Placement[];
  /** For a gang, home's refusal is among them, under the name `HOME`. */
  refusals: RemoteRefusal[];
}

export type Decision = Findings & ({ kind: 'home' } | { kind: 'remote'; placement: Placement } | { kind: 'wait' });

/** Whether home wins over every remote, provided that it has room. */
export const prefersHome = ({ homeRefusalNow, policy }: Eligibility): boolean =>
  !homeRefusalNow && policy?.spec.preference !== 'RemoteFirst';

/** One remote's answer. */
export const resultOn = (candidate: Candidate, remote: RemoteInfo): RemoteResult =>
  candidate.gang ? gangFitOn(candidate, candidate.gang, remote) : fitOn(candidate, remote);

function compare(candidate: Candidate, { hasRoomAtHome, home, remotes }: Clusters): Decision {
  const { eligibility, gang } = candidate;
  const fitting: Placement[] = [];
  const homeRefusal = gang && home && gangRefusalAtHome(gang, home);
  const refusals: RemoteRefusal[] = homeRefusal ? [{ remote: HOME, ...homeRefusal }] : [];
  for (const remote of remotes) {
    const result = resultOn(candidate, remote);
    if (isPlacement(result)) fitting.push(result);
    else refusals.push(result);
  }
  const placements = ranked(fitting);
  const [best] = placements;
  const fitsAtHome = gang ? !!home && !homeRefusal : hasRoomAtHome && !eligibility.homeRefusalNow;
  if (fitsAtHome && (!best || prefersHome(eligibility))) return { kind: 'home', placements, refusals };
  return best ? { kind: 'remote', placement: best, placements, refusals } : { kind: 'wait', placements, refusals };
}

/** The first pod of a Job that stays in one cluster takes the others with it, so it prefers a cluster that fits them all. */
function withRoomForPeers(
  decision: Decision,
  candidate: Candidate,
  { hasRoomAtHome, home, remotes }: Clusters,
): Decision {
  const { eligibility } = candidate;
  const { placements, refusals } = decision;
  if (placements.length + Number(hasRoomAtHome) < 2) return decision;
  const withRoom = [...remotes].filter(({ cluster }) =>
    placements.some(({ remote }) => remote === cluster.metadata.name),
  );
  const whole = compare(
    { eligibility, gang: [{ eligibility, count: eligibility.parallelism ?? 1 }] },
    { hasRoomAtHome, home: hasRoomAtHome ? home : undefined, remotes: withRoom },
  );
  if (whole.kind !== 'remote') return whole.kind === 'home' ? { kind: 'home', placements, refusals } : decision;
  const placement = placements.find(({ remote }) => remote === whole.placement.remote) as Placement;
  const others = placements.filter((other) => other !== placement);
  return { kind: 'remote', placement, placements: [placement, ...others], refusals };
}

/**
 * Decides where a pod or a whole gang runs, or why it waits. The extender, the queue and `explain` all call this, and
 * add no rule.
 */
export function decide(candidate: Candidate, clusters: Clusters): Decision {
  const { parallelism = 1, peersAt } = candidate.eligibility;
  const leadsPeers = parallelism > 1 && !peersAt && !candidate.gang;
  const decision = compare(candidate, clusters);
  return leadsPeers ? withRoomForPeers(decision, candidate, clusters) : decision;
}
