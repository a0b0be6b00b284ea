// Which nodes of a remote with Fair sharing are worth saving up room on, for a pod or a gang that waits.
import type { Team } from '../../api/cluster-policy.ts';
import { addTo, type Resources } from '../../matching/requests.ts';
import { prepareFit } from '../../placement/filters/node-filters.ts';
import { checkResources } from '../../placement/filters/resources.ts';
import { emptyNode, type Inventory, type NodeInfo, type Occupant } from '../../placement/inventory/inventory.ts';
import { largestFirst, type PodSetInfo } from '../../placement/packing/pod-sets.ts';
import { realNodes } from '../../placement/room.ts';
import { roomOn } from '../../placement/scores/choice.ts';
import type { KeptNodes } from '../../placement/workload.ts';

/** Shares are fractions, so two sums that should be equal may differ by this much. */
const ROUNDING = 1e-9;

/** How the teams that run on the remote stand towards the one that waits. */
export interface Rivals {
  /** It is undefined for a pod that is not of this home. */
  teamOf: (occupant: Occupant) => Team | undefined;
  /** How much of its weighted share the team can lose to the one that waits. */
  leadOf: (team: Team) => number;
  /** How much of the team's weighted share those requests stand for. */
  lossOf: (team: Team, requests: Resources) => number;
}

/** A node as it would be once some of its pods had ended, and the waiting ones had taken their place. */
interface Prospect {
  free: Resources;
  staying: Set<Occupant>;
}

class Saving {
  readonly kept: KeptNodes = new Map();
  readonly #rivals: Rivals;
  readonly #prospects = new Map<NodeInfo, Prospect>();
  /** The weighted share that each team has lost so far. */
  #losses = new Map<Team, number>();

  constructor(rivals: Rivals) {
    this.#rivals = rivals;
  }

  /** Keeps room for one more pod on the node, if enough would come free there and stay free. */
  keep(requests: Resources, node: NodeInfo): boolean {
    const { teamOf, leadOf, lossOf } = this.#rivals;
    const earlier = this.#prospects.get(node) ?? { free: node.free, staying: node.occupants };
    const [free, staying, losses] = [new Map(earlier.free), new Set(earlier.staying), new Map(this.#losses)];
    const lacking = () => [...requests.keys()].filter((name) => (requests.get(name) ?? 0n) > (free.get(name) ?? 0n));
    for (const occupant of earlier.staying) {
      const [team, freed] = [teamOf(occupant), occupant.group.requests];
      if (team === undefined || !lacking().some((name) => freed.get(name))) continue;
      const [lead, loss] = [leadOf(team), (losses.get(team) ?? 0) + lossOf(team, freed)];
      if (lead <= 0 || loss > lead + ROUNDING) continue;
      losses.set(team, loss);
      staying.delete(occupant);
      addTo(free, freed);
    }
    if (checkResources({ requests }, { free, allocatable: node.allocatable })) return false;
    this.#losses = losses;
    this.#prospects.set(node, { free: addTo(free, requests, -1n), staying });
    this.kept.set(node.name, addTo(this.kept.get(node.name) ?? new Map<string, bigint>(), requests));
    return true;
  }
}

/** The nodes that are being kept already come first, and the others are sorted only if those do not suffice. */
function* nearestFirst({ info }: PodSetInfo, inventory: Inventory, present: string[]): Iterable<NodeInfo> {
  yield* present.flatMap((name) => inventory.nodes.get(name) ?? []);
  const ranked = Array.from(realNodes(inventory), (node) => ({ node, room: roomOn(info, node, inventory) }));
  for (const { node } of ranked.sort((first, second) => second.room - first.room)) yield node;
}

/** Room for all the pods, on the nodes that are nearest to having it once the teams with higher shares give some up. */
export function nodesToKeep(
  podSets: PodSetInfo[],
  inventory: Inventory,
  rivals: Rivals,
  { present, isPassedOver }: { present: string[]; isPassedOver: (nodeName: string) => boolean },
): KeptNodes | undefined {
  const saving = new Saving(rivals);
  for (const podSet of largestFirst(podSets)) {
    const check = prepareFit(podSet.info, inventory);
    let left = podSet.count;
    for (const node of nearestFirst(podSet, inventory, present)) {
      if (isPassedOver(node.name) || check(emptyNode(node))) continue;
      while (left > 0 && saving.keep(podSet.info.requests, node)) left--;
      if (left === 0) break;
    }
    if (left > 0) return undefined;
  }
  return saving.kept;
}
