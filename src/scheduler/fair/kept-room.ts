import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { sameAmounts } from '../../matching/requests.ts';
import { totalRequests, type PodSetInfo } from '../../placement/packing/pod-sets.ts';
import type { KeptNodes } from '../../placement/workload.ts';
import { ownerOf } from '../../translation/remote-namespace.ts';
import type { Deadlines } from '../deadlines.ts';
import type { Contender } from '../order.ts';
import { contenderOf, firstRankOf, type Shape } from '../shapes.ts';
import { pendingTimeoutMsOn } from '../time-limits.ts';
import type { Lines } from './lines.ts';
import { nodesToKeep, type Rivals } from './saving.ts';
import type { Shares } from './shares.ts';

/** A search that finds no node worth keeping is not repeated for this long, unless the demands or the team's share differ. */
const FRUITLESS_MS = 10_000;

interface Parts {
  home: HomeCache;
  remotes: Remotes;
  shares: Shares;
  lines: Lines;
  deadlines: Deadlines;
  requestCycle: () => void;
  /** Room on that remote that was kept from some pods no longer is. */
  onReleased: (remote: string) => void;
}

interface Hold {
  nodes: KeptNodes;
  shape: Shape;
  /** The UID of that shape's first pod. */
  uid: string;
  lineKey: string;
}

/**
 * Small pods would take each bit of room as it is freed, and a team with larger pods or with gangs would never get its
 * share. So on each remote with Fair sharing, room for one pod or gang is kept for the waiting team with the lowest share.
 * Nodes that have not come free within the remote's `pendingTimeout` are passed over for as long again.
 */
export class KeptRoom {
  readonly #parts: Parts;
  readonly #holds = new Map<string, Hold>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get isEmpty(): boolean {
    return this.#holds.size === 0;
  }

  /** Tells `decide` which room a pod has to leave to one that is ahead of it. */
  keptFrom(contender: Contender): ((remote: string) => KeptNodes | undefined) | undefined {
    if (this.isEmpty) return undefined;
    const { lines, shares } = this.#parts;
    return (remote) => {
      const hold = this.#holds.get(remote);
      // The pod may just have got other room, and what has been saved up then passes to the next in its line.
      const first = hold && lines.firstIn(remote, hold.lineKey);
      return first && shares.compare(contenderOf(first), contender, remote) < 0 ? hold.nodes : undefined;
    };
  }

  /** Chooses whom room is kept for, once a cycle has found who has to wait. */
  review(): void {
    const { shares, deadlines, remotes, onReleased } = this.#parts;
    for (const remote of new Set([...shares.fairRemotes(), ...this.#holds.keys()])) {
      const [earlier, hold] = [this.#holds.get(remote), this.#choose(remote)];
      if (hold === earlier) continue;
      if (hold) this.#holds.set(remote, hold);
      else this.#holds.delete(remote);
      if (earlier) onReleased(remote);
      // The time runs for as long as the same node is kept, whoever it is kept for, unless that pod has been served.
      if (earlier && stillWaits(earlier) && namesOf(hold).some((name) => earlier.nodes.has(name))) continue;
      const patienceMs = pendingTimeoutMsOn(remotes, remote);
      if (!hold) deadlines.clear(`kept-room ${remote}`);
      else deadlines.after(`kept-room ${remote}`, patienceMs, () => this.#passOver(remote, patienceMs));
    }
  }

  #passOver(remote: string, forMs: number): void {
    const { deadlines, requestCycle } = this.#parts;
    for (const nodeName of namesOf(this.#holds.get(remote)))
      deadlines.after(passedOverKeyOf(remote, nodeName), forMs, requestCycle);
    requestCycle();
  }

  #choose(remote: string): Hold | undefined {
    const { shares, lines, deadlines } = this.#parts;
    const earlier = this.#holds.get(remote);
    const candidates = (shares.isFair(remote) ? lines.firstsOn(remote) : [])
      .filter((shape) => shape.refusals.get(remote)?.causes?.includes('resources'))
      .sort((first, second) => shares.compare(contenderOf(first), contenderOf(second), remote));
    for (const shape of candidates) {
      const { key = '', podSets } = shape.refusals.get(remote)?.line ?? {};
      if (!podSets) continue;
      const isSameHolder = earlier?.shape === shape && stillWaits(earlier);
      const share = this.#shareOf(shape.namespace, remote);
      const leaving = (floor: number): KeptNodes | undefined => {
        const fruitlessKey = `fruitless ${remote} ${share} ${floor} ${key}`;
        if (deadlines.has(fruitlessKey)) return undefined;
        const found = this.#nodesFor(podSets, remote, floor, isSameHolder ? namesOf(earlier) : []);
        if (!found) deadlines.after(fruitlessKey, FRUITLESS_MS, () => {});
        return found;
      };
      // Room is sought first among the teams that would still have the higher share afterwards. Otherwise two teams with
      // low shares could pass one node back and forth for ever, while a third kept all the others.
      const nodes = leaving(share + shares.gainOf(totalRequests(podSets), shape.namespace, remote)) ?? leaving(share);
      if (isSameHolder && nodes && sameNodes(nodes, earlier.nodes)) return earlier;
      if (nodes) return { shape, uid: firstRankOf(shape).uid, lineKey: key, nodes };
    }
    return undefined;
  }

  #shareOf(namespace: string, remote: string): number {
    const { shares } = this.#parts;
    return shares.standingOf(shares.teamOf(namespace), remote).weighted;
  }

  /** It counts on no room whose loss would take a waiting team's weighted share below the floor. */
  #nodesFor(podSets: PodSetInfo[], remote: string, floor: number, present: string[]): KeptNodes | undefined {
    const { home, remotes, deadlines, shares, lines } = this.#parts;
    const cache = remotes.get(remote)?.cache;
    if (!cache) return undefined;
    const rivals: Rivals = {
      teamOf({ group }) {
        const there = cache.namespaceNamed(group.namespace);
        const homeNamespace = there && ownerOf(there, home.id);
        return homeNamespace ? shares.teamOf(homeNamespace) : undefined;
      },
      leadOf(team) {
        const lead = shares.standingOf(team, remote).weighted - floor;
        // A team that has nothing waiting takes nothing back.
        return lead > 0 && !lines.hasTeam(team, remote) ? Infinity : lead;
      },
      lossOf: (team, requests) => shares.lossOf(requests, team, remote),
    };
    const isPassedOver = (nodeName: string) => deadlines.has(passedOverKeyOf(remote, nodeName));
    return nodesToKeep(podSets, cache.inventory, rivals, { present, isPassedOver });
  }
}

const namesOf = (hold: Hold | undefined): string[] => [...(hold?.nodes.keys() ?? [])];

const sameNodes = (first: KeptNodes, second: KeptNodes): boolean =>
  first.size === second.size && [...first].every(([name, kept]) => sameAmounts(kept, second.get(name) ?? new Map()));

const stillWaits = ({ shape, uid }: Hold): boolean => shape.pods[0]?.rank.uid === uid;

const passedOverKeyOf = (remote: string, nodeName: string): string => `passed-over ${remote} ${nodeName}`;
