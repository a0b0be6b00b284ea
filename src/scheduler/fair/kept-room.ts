import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { addTo, type Resources } from '../../matching/requests.ts';
import { prepareFit } from '../../placement/filters/node-filters.ts';
import { checkResources } from '../../placement/filters/resources.ts';
import { emptyNode, type NodeInfo } from '../../placement/inventory/inventory.ts';
import type { PodInfo } from '../../placement/inventory/pod-info.ts';
import { realNodes } from '../../placement/room.ts';
import { roomOn } from '../../placement/scores/choice.ts';
import type { KeptNode } from '../../placement/workload.ts';
import { ownerOf } from '../../translation/remote-namespace.ts';
import type { Deadlines } from '../deadlines.ts';
import type { Contender } from '../order.ts';
import { contenderOf, firstRankOf, type Shape } from '../shapes.ts';
import { pendingTimeoutMsOn } from '../time-limits.ts';
import type { Lines } from './lines.ts';
import type { Shares } from './shares.ts';

/** If no node is worth keeping for a pod, none is sought for this long for a like pod of a team with that share. */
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

interface Hold extends KeptNode {
  shape: Shape;
  /** The UID of that shape's first pod. */
  uid: string;
  lineKey: string;
}

/**
 * Small pods would take each bit of room as it is freed, and a team with larger pods would never get its share. So on each
 * remote with Fair sharing, room for one pod is kept on one node, for the waiting team with the lowest share. A node that
 * has not come free within the remote's `pendingTimeout` is passed over for as long again.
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
  keptFrom(contender: Contender): ((remote: string) => KeptNode | undefined) | undefined {
    if (this.isEmpty) return undefined;
    const { lines, shares } = this.#parts;
    return (remote) => {
      const hold = this.#holds.get(remote);
      // The pod may just have got other room, and what has been saved up then passes to the next in its line.
      const first = hold && lines.firstIn(remote, hold.lineKey);
      return first && shares.compare(contenderOf(first), contender, remote) < 0 ? hold : undefined;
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
      if (hold?.nodeName === earlier?.nodeName && earlier && stillWaits(earlier)) continue;
      const patienceMs = pendingTimeoutMsOn(remotes, remote);
      if (!hold) deadlines.clear(`kept-room ${remote}`);
      else deadlines.after(`kept-room ${remote}`, patienceMs, () => this.#passOver(remote, hold.nodeName, patienceMs));
    }
  }

  #passOver(remote: string, nodeName: string, forMs: number): void {
    const { deadlines, requestCycle } = this.#parts;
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
      const { key = '', info } = shape.refusals.get(remote)?.line ?? {};
      const fruitlessKey = `fruitless ${remote} ${this.#shareOf(shape.namespace, remote)} ${key}`;
      if (!info || deadlines.has(fruitlessKey)) continue;
      const isSameHolder = earlier?.shape === shape && stillWaits(earlier);
      const nodeName = this.#nodeFor(shape, info, remote, isSameHolder ? earlier.nodeName : undefined);
      if (isSameHolder && nodeName === earlier.nodeName) return earlier;
      if (nodeName !== undefined) return { shape, uid: firstRankOf(shape).uid, lineKey: key, info, nodeName };
      deadlines.after(fruitlessKey, FRUITLESS_MS, () => {});
    }
    return undefined;
  }

  #shareOf(namespace: string, remote: string): number {
    const { shares } = this.#parts;
    return shares.standingOf(shares.teamOf(namespace), remote).weighted;
  }

  /** Of the nodes that would fit the pod once the teams with higher shares had left them, the one that is nearest to that. */
  #nodeFor(shape: Shape, info: PodInfo, name: string, present: string | undefined): string | undefined {
    const { home, remotes, deadlines } = this.#parts;
    const cache = remotes.get(name)?.cache;
    if (!cache) return undefined;
    const { inventory } = cache;
    const ownShare = this.#shareOf(shape.namespace, name);
    const check = prepareFit(info, inventory);
    const wouldFit = (node: NodeInfo) => {
      if (deadlines.has(passedOverKeyOf(name, node.name))) return false;
      const free: Resources = new Map(node.free);
      for (const { group } of node.occupants) {
        const there = cache.namespaceNamed(group.namespace);
        const homeNamespace = there && ownerOf(there, home.id);
        if (homeNamespace && this.#shareOf(homeNamespace, name) > ownShare) addTo(free, group.requests);
      }
      return !checkResources(info, { free, allocatable: node.allocatable }) && !check(emptyNode(node));
    };
    const kept = inventory.nodes.get(present ?? '');
    if (kept && wouldFit(kept)) return present;
    const nearestFirst = Array.from(realNodes(inventory), (node) => ({
      node,
      room: roomOn(info, node, inventory),
    })).sort((first, second) => second.room - first.room);
    return nearestFirst.find(({ node }) => wouldFit(node))?.node.name;
  }
}

const stillWaits = ({ shape, uid }: Hold): boolean => shape.pods[0]?.rank.uid === uid;

const passedOverKeyOf = (remote: string, nodeName: string): string => `passed-over ${remote} ${nodeName}`;
