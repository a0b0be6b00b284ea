import { perObject } from '../../api/memo.ts';
import type { Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { readableInfoOf } from '../../cache/records.ts';
import { checkNode } from '../../placement/filters/node-filters.ts';
import { checkResources } from '../../placement/filters/resources.ts';
import { emptyNode, type NodeInfo } from '../../placement/inventory/inventory.ts';
import type { PodInfo } from '../../placement/inventory/pod-info.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted, LACKS_ROOM, schedulerRefusalOf } from '../../scheduler/standing.ts';
import { gangKeyOf } from '../../translation/gang.ts';

/** kube-scheduler retries a pod within 10 s of new room. One that has left room unused for this long lacks something else. */
const CHANCE_MS = 30_000;

/** The affinity that the webhook gave a remote-only pod matches none of home's own nodes, so the stored pod will do. */
const demandOf = perObject((pod: Pod) => {
  const info = readableInfoOf(pod);
  return info && { info, key: info.nodeConstraints + [...info.requests].join() };
});

/** Finds the nodes at home whose room is awaited by a pod of any namespace. */
export class AwaitedNodes {
  readonly #home: HomeCache;
  readonly #queue: Scheduler['queue'];
  /** Since when each kind of waiting pod has had a node with room. */
  #hasRoomSinceMs = new Map<string, number>();

  constructor(home: HomeCache, queue: Scheduler['queue']) {
    this.#home = home;
    this.#queue = queue;
  }

  at(nowMs: number): Set<string> {
    const nodes = [...this.#home.inventory.nodes.values()];
    const empty = perObject((node: NodeInfo) => emptyNode(node));
    const awaited = new Set<string>();
    const earlier = this.#hasRoomSinceMs;
    this.#hasRoomSinceMs = new Map();
    for (const [key, info] of this.#demands()) {
      const suitable = nodes.filter((node) => !checkNode(info, node) && !checkResources(info, empty(node)));
      const sinceMs = suitable.some((node) => !checkResources(info, node)) ? (earlier.get(key) ?? nowMs) : undefined;
      if (sinceMs !== undefined) this.#hasRoomSinceMs.set(key, sinceMs);
      if (nowMs < (sinceMs ?? nowMs) + CHANCE_MS) for (const { name } of suitable) awaited.add(name);
    }
    return awaited;
  }

  #demands(): Map<string, PodInfo> {
    const waiting = [...this.#home.unboundPods.values()].filter((pod) => isWanted(pod) && this.#waitsForRoom(pod));
    return new Map(waiting.flatMap((pod) => demandOf(pod) ?? []).map(({ key, info }) => [key, info]));
  }

  #waitsForRoom(pod: Pod): boolean {
    if (pod.spec.schedulingGates?.length) return this.#queue.has(gangKeyOf(pod) ?? '');
    const refusal = schedulerRefusalOf(pod);
    return refusal === undefined || LACKS_ROOM.test(refusal) || !!pod.status?.nominatedNodeName;
  }
}
