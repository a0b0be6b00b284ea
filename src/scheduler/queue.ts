import { sameJson } from '../api/equality.ts';
import { namespaceOf, type Pod } from '../api/objects.ts';
import { Store, type Source } from '../kube/store.ts';
import { OTHER_CLUSTERS } from '../placement/filters/across-clusters.ts';
import type { RemoteRefusal } from '../placement/remote-fit.ts';
import { compareRanks, indexFor, type Rank } from './order.ts';

export interface QueuedPod {
  pod: Pod;
  readonly rank: Rank;
  readonly shape: Shape;
}

/** What the pods of one shape have in common. */
export interface Traits {
  readonly key: string;
  /** The remote whose virtual node they are on already, and so the only one that they can use. */
  readonly committedTo?: string;
  /** The remote that their gang is placed on, or on which pods are being preempted for them. */
  readonly onlyOn?: string;
  /** The entry stands for a whole gang. Its pod is the oldest member, and its rank has the gang's key as its UID. */
  readonly isGang?: boolean;
  /** They are behind the placement gate, so the leader also decides whether they go to home's scheduler. */
  readonly mayGoHome?: boolean;
  /** The arrival of another pod may make them fit. */
  readonly needsNeighbours: boolean;
  /** They hold their place at a budget: no pod behind them gets a resource that they wait for. */
  readonly queuesForBudgets: boolean;
}

/** Waiting pods that would all get the same answer. */
export interface Shape extends Traits {
  readonly namespace: string;
  /** The first is the next to go. */
  readonly pods: QueuedPod[];
  /** The refusals that still stand, by remote. A remote that has none here is asked again. */
  readonly refusals: Map<string, RemoteRefusal>;
}

/** A shape that fits nowhere, with each remote's reason. */
export interface ParkedShape {
  shape: Shape;
  refusals: RemoteRefusal[];
}

/** `podAdded` and `podRemoved` cover reservations too. `rulesChanged` is anything else that a decision reads. */
export type ClusterEvent = 'podAdded' | 'podRemoved' | 'rulesChanged';

const UNAFFECTED_BY_PODS = new Set([
  'policy',
  'unavailable',
  'runtimeClass',
  'exceedsBudget',
  'noNodes',
  'storageClass',
  'volumeLost',
  'version',
  OTHER_CLUSTERS,
]);

export const isAffectedByPods = ({ reason }: RemoteRefusal): boolean => !UNAFFECTED_BY_PODS.has(reason);

const firstRankOf = (shape: Shape): Rank => (shape.pods[0] as QueuedPod).rank;

/** Every pod that waits for a remote, grouped by shape, so that an event costs the same however many pods wait. */
export class WaitingQueue {
  readonly #pods = new Map<string, QueuedPod>();
  readonly #shapes = new Map<string, Shape>();
  readonly #parked = new Store<ParkedShape>();
  readonly #memberships = new Store<Shape>();
  /** What has happened on each remote since the last pass. */
  #events = new Map<string, Set<ClusterEvent>>();
  /** The first pod that waits for each resource of each budget. */
  #budgetHeads = new Map<string, Rank>();
  #dependsOnHome = false;

  get size(): number {
    return this.#pods.size;
  }

  get shapeCount(): number {
    return this.#shapes.size;
  }

  /** A shape shows here once it has been refused, and again whenever its reasons change. */
  get parked(): Source<ParkedShape> & Pick<Store<ParkedShape>, 'get'> {
    return this.#parked;
  }

  /** The shape of each waiting pod, by its UID. */
  get memberships(): Source<Shape> {
    return this.#memberships;
  }

  /** Whether a change to the pods at home could lift a refusal. */
  get dependsOnHome(): boolean {
    return this.#dependsOnHome;
  }

  get hasBudgetHeads(): boolean {
    return this.#budgetHeads.size > 0;
  }

  has(uid: string): boolean {
    return this.#pods.has(uid);
  }

  /** Why the pod waits, if it does and its shape has been decided. */
  refusalsOf(uid: string): RemoteRefusal[] | undefined {
    const queued = this.#pods.get(uid);
    return queued && this.#parked.get(queued.shape.key)?.refusals;
  }

  /** The first pod of each shape that can use only one remote, and has no refusal from it. */
  *undecidedOnOneRemote(): Iterable<QueuedPod> {
    for (const { onlyOn, refusals, pods } of this.#shapes.values())
      if (onlyOn !== undefined && refusals.size === 0) yield pods[0] as QueuedPod;
  }

  isBlockedByEarlierPod(rank: Rank, budgetKey: string): boolean {
    const head = this.#budgetHeads.get(budgetKey);
    return head !== undefined && compareRanks(head, rank) < 0;
  }

  /** Adds or updates the pod. Returns whether a shape has a new first pod, which calls for a pass. */
  add(pod: Pod, rank: Rank, traits: Traits): boolean {
    const queued = this.#pods.get(rank.uid);
    if (queued?.shape.key === traits.key && compareRanks(queued.rank, rank) === 0) {
      queued.pod = pod;
      return false;
    }
    const wasFirst = this.delete(rank.uid);
    const shape = this.#shapes.get(traits.key) ?? {
      ...traits,
      namespace: namespaceOf(pod),
      pods: [],
      refusals: new Map(),
    };
    const added = { pod, rank, shape };
    const index = indexFor(shape.pods, rank, (each) => each.rank);
    shape.pods.splice(index, 0, added);
    this.#shapes.set(shape.key, shape);
    this.#pods.set(rank.uid, added);
    this.#memberships.set(rank.uid, shape);
    return wasFirst || index === 0;
  }

  /** Returns whether the pod was the first of its shape. */
  delete(uid: string): boolean {
    const queued = this.#pods.get(uid);
    if (!queued) return false;
    const { shape, rank } = queued;
    const index = indexFor(shape.pods, rank, (each) => each.rank);
    shape.pods.splice(index, 1);
    this.#pods.delete(uid);
    this.#memberships.set(uid, undefined);
    if (shape.pods.length === 0) {
      this.#shapes.delete(shape.key);
      this.#parked.set(shape.key, undefined);
    }
    return index === 0;
  }

  noteEvent(remote: string, event: ClusterEvent): void {
    this.#events.set(remote, (this.#events.get(remote) ?? new Set<ClusterEvent>()).add(event));
  }

  /** Has every remote asked again about the shapes of these namespaces. */
  requeue(isAffected: (namespace: string) => boolean): void {
    for (const shape of this.#shapes.values()) if (isAffected(shape.namespace)) shape.refusals.clear();
  }

  /**
   * One pass: yields the first pod of each shape, by priority and then age. The caller either deletes the pod, and the
   * next of its shape then takes its proper place, or parks the shape, which is not yielded again in this pass.
   */
  *inOrder(): Iterable<QueuedPod> {
    const events = this.#events;
    this.#events = new Map();
    this.#budgetHeads = new Map();
    this.#dependsOnHome = false;
    const isAnyRemoved = [...events.values()].some((each) => each.has('podRemoved'));
    const turns = [...this.#shapes.values()]
      .map((shape) => ({ shape, rank: firstRankOf(shape) }))
      .sort((first, second) => compareRanks(first.rank, second.rank));
    for (let turn = turns.shift(); turn; turn = turns.shift()) {
      const { shape } = turn;
      for (const [remote, refusal] of shape.refusals) {
        const mayBeLifted =
          refusal.reason === OTHER_CLUSTERS
            ? events.size > 0
            : this.#mayBeLifted(refusal, shape, events.get(remote), isAnyRemoved);
        if (mayBeLifted) shape.refusals.delete(remote);
      }
      // An earlier turn may have emptied the shape, by placing the gang that its pods belong to.
      const [first] = shape.pods;
      if (first) yield first;
      const [next] = shape.pods;
      if (next && next !== first)
        turns.splice(
          indexFor(turns, next.rank, ({ rank }) => rank),
          0,
          { shape, rank: next.rank },
        );
    }
  }

  /** Leaves the shape waiting, with the refusals of the remotes that were asked again. */
  park(shape: Shape, renewed: RemoteRefusal[]): void {
    if (shape.pods.length === 0) return;
    for (const refusal of renewed) shape.refusals.set(refusal.remote, refusal);
    for (const { reason } of shape.refusals.values()) this.#dependsOnHome ||= reason === OTHER_CLUSTERS;
    for (const key of shape.queuesForBudgets ? renewed.flatMap(({ awaits }) => awaits ?? []) : []) {
      if (!this.#budgetHeads.has(key)) this.#budgetHeads.set(key, firstRankOf(shape));
    }
    const earlier = this.#parked.get(shape.key)?.refusals;
    if (renewed.length === 0 && earlier?.length === shape.refusals.size) return;
    const refusals = [...shape.refusals.values()].sort((first, second) => (first.remote < second.remote ? -1 : 1));
    if (!sameJson(refusals, earlier)) this.#parked.set(shape.key, { shape, refusals });
  }

  /** Whether the remote must be asked again, given what has happened there since the last pass. */
  #mayBeLifted(
    { reason, awaits = [] }: RemoteRefusal,
    shape: Shape,
    events: Set<ClusterEvent> | undefined,
    isAnyRemoved: boolean,
  ): boolean {
    if (events?.has('rulesChanged')) return true;
    if (reason === 'budget') {
      // Only the first in a budget's queue is asked again, so a long queue costs no more than a short one.
      if (shape.queuesForBudgets) return !awaits.every((key) => this.#budgetHeads.has(key));
      // A namespace's budget spans the remotes.
      return isAnyRemoved || (shape.committedTo ?? shape.onlyOn) !== undefined;
    }
    if (reason === 'preempting') return isAnyRemoved;
    if (!events || UNAFFECTED_BY_PODS.has(reason)) return false;
    return events.has('podRemoved') || shape.needsNeighbours;
  }
}
