import { sameJson } from '../api/equality.ts';
import { HOME } from '../api/names.ts';
import { namespaceOf, type Pod } from '../api/objects.ts';
import { Store, type ReadOnlyStore } from '../kube/store.ts';
import type { ClusterChange } from '../placement/reasons.ts';
import type { RemoteRefusal } from '../placement/workload.ts';
import type { BudgetHeads } from './budget-heads.ts';
import { Changes, type Effect } from './changes.ts';
import type { Deadlines } from './deadlines.ts';
import { Lines } from './fair/lines.ts';
import type { Shares } from './fair/shares.ts';
import { compareRanks, indexFor, type Rank } from './order.ts';
import {
  contenderOf,
  emptyShape,
  firstRankOf,
  type ParkedShape,
  type QueuedPod,
  type Shape,
  type ShapeView,
  type Traits,
} from './shapes.ts';
import { SleepingShapes } from './sleeping-shapes.ts';
import { TurnOrder } from './turn-order.ts';

/** A costly shape that has passed over a change as unlikely to help it is tried again after this long all the same. */
const SECOND_LOOK_MS = 60_000;

/** Under Fair sharing, a pod that may run at home has a place at the remote's budget too. */
const holdsPlace = ({ queuesForBudgets }: Shape, { line }: RemoteRefusal): boolean => queuesForBudgets || !!line;

/** Every pod that waits for a remote, grouped by shape, so that an event costs the same however many pods wait. */
export class WaitingQueue {
  readonly #pods = new Map<string, QueuedPod>();
  readonly #shapes = new Map<string, Shape>();
  /** Each shape is in one of these two. Every cycle visits those that are awake. */
  readonly #awake = new Set<Shape>();
  readonly #sleeping = new SleepingShapes();
  readonly #parked = new Store<ParkedShape>();
  readonly #memberships = new Store<ShapeView>();
  readonly #deadlines: Deadlines;
  readonly #requestCycle: () => void;
  /** What has happened since the last cycle began. */
  #changes = new Changes();
  readonly budgetHeads: BudgetHeads;
  readonly lines: Lines;
  readonly #shares: Shares;
  readonly #dependOnHome = new Set<Shape>();
  /** It is set while a cycle is giving turns. */
  #turns: TurnOrder | undefined;

  constructor(deadlines: Deadlines, requestCycle: () => void, budgetHeads: BudgetHeads, shares: Shares) {
    this.budgetHeads = budgetHeads;
    this.lines = new Lines(shares, (shape, remote) => this.#promote(shape, remote));
    this.#shares = shares;
    this.#deadlines = deadlines;
    this.#requestCycle = requestCycle;
  }

  get size(): number {
    return this.#pods.size;
  }

  get shapeCount(): number {
    return this.#shapes.size;
  }

  /** A shape shows here once it has been refused, and again whenever its reasons change. */
  get parked(): ReadOnlyStore<ParkedShape> {
    return this.#parked;
  }

  /** The shape of each waiting pod, by its UID. */
  get memberships(): ReadOnlyStore<ShapeView> {
    return this.#memberships;
  }

  /** Whether a change to the pods at home could lift a refusal. */
  get dependsOnHome(): boolean {
    return this.#dependOnHome.size > 0;
  }

  has(uid: string): boolean {
    return this.#pods.has(uid);
  }

  /** Whether the pod is still the next of the same shape to go. */
  isNext({ rank, shape }: QueuedPod): boolean {
    return shape.pods[0]?.rank.uid === rank.uid;
  }

  /** Why the pod waits, if it does and its shape has been decided. */
  refusalsOf(uid: string): RemoteRefusal[] | undefined {
    const queued = this.#pods.get(uid);
    return queued && this.#parked.get(queued.shape.key)?.refusals;
  }

  /** The first pod of each shape that can use only one remote, and has no refusal from it. */
  *undecidedOnOneRemote(): Iterable<QueuedPod> {
    for (const { onlyOn, refusals, pods } of this.#awake)
      if (onlyOn !== undefined && refusals.size === 0) yield pods[0] as QueuedPod;
  }

  /** Adds or updates the pod. Returns whether a shape has a new first pod, which calls for a cycle. */
  add(pod: Pod, rank: Rank, traits: Traits): boolean {
    const queued = this.#pods.get(rank.uid);
    if (queued?.shape.key === traits.key && compareRanks(queued.rank, rank) === 0) {
      queued.pod = pod;
      return false;
    }
    const wasFirst = this.delete(rank.uid);
    const shape = this.#shapes.get(traits.key) ?? emptyShape(traits, namespaceOf(pod));
    const added = { pod, rank, shape };
    const index = indexFor(shape.pods, rank, (each) => each.rank);
    shape.pods.splice(index, 0, added);
    if (!this.#shapes.has(shape.key)) this.#awake.add(shape);
    this.#shapes.set(shape.key, shape);
    this.#pods.set(rank.uid, added);
    this.#memberships.set(rank.uid, shape);
    if (index === 0) this.lines.noteFirstPod(shape);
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
    if (index === 0) this.lines.noteFirstPod(shape);
    this.#memberships.set(uid, undefined);
    if (shape.pods.length === 0) {
      this.#shapes.delete(shape.key);
      this.#awake.delete(shape);
      this.#sleeping.delete(shape);
      this.#dependOnHome.delete(shape);
      this.#deadlines.clear(shape.secondLook);
      this.#parked.set(shape.key, undefined);
    }
    return index === 0;
  }

  noteChange(change: ClusterChange): void {
    this.#changes.add(change);
  }

  /** Clears these namespaces' cached refusals, so that the next cycle retries them. */
  requeue(isAffected: (namespace: string) => boolean): void {
    for (const shape of this.#shapes.values()) if (isAffected(shape.namespace)) this.#retry(shape);
  }

  /** Clears the cached refusals of this pod or gang. */
  retry(key: string): void {
    const { shape } = this.#pods.get(key) ?? {};
    if (shape) this.#retry(shape);
  }

  /**
   * Yields the first pod of each shape, by priority and then age. The caller either deletes the pod, and the next of its
   * shape then takes its proper place, or parks or pauses the shape, which is not yielded again in this cycle.
   */
  *inOrder(): Iterable<QueuedPod> {
    const changes = this.#changes;
    this.#changes = new Changes();
    this.budgetHeads.beginCycle();
    const turns = (this.#turns = new TurnOrder(this.#shares));
    try {
      for (const shape of this.#dueAfter(changes)) turns.add(shape);
      yield* this.#takeTurns(turns, changes);
    } finally {
      if (this.#turns === turns) this.#turns = undefined;
    }
    this.budgetHeads.endCycle();
  }

  /** Whether the shape whose turn it is must let a team with a lower share try that cluster first. It then gets another turn. */
  defers(shape: Shape, cluster: string): boolean {
    return this.#turns?.defers(shape, cluster) ?? false;
  }

  *#takeTurns(turns: TurnOrder, changes: Changes): Iterable<QueuedPod> {
    for (let shape = turns.next(); shape; shape = turns.next()) {
      // An earlier turn may have emptied the shape, by placing the gang that its pods belong to.
      const [first] = shape.pods;
      if (!first) continue;
      if (shape.isPaused) {
        shape.missed?.addAll(changes);
        this.#holdPlaceAtBudgets(shape);
        continue;
      }
      this.#dropLiftedRefusals(shape, shape.missed?.addAll(changes) ?? changes);
      shape.missed = undefined;
      yield first;
      const [next] = shape.pods;
      if (next !== first) turns.add(shape);
    }
  }

  /** Other work is about to run in the middle of the shape's turn. A retry that it asks for must outlast that turn. */
  interrupt(shape: Shape): void {
    shape.missed ??= new Changes();
  }

  /** The shape's turn goes on beside the cycle, which passes over it until `unpause`. */
  pause(shape: Shape): void {
    shape.isPaused = true;
    if (shape.pods.length > 0) this.#dependOnHome.add(shape);
    this.#holdPlaceAtBudgets(shape);
  }

  unpause(shape: Shape): void {
    shape.isPaused = false;
    this.#requestCycle();
  }

  /** Leaves the shape waiting, with the refusals of the clusters that were asked again. */
  park(shape: Shape, renewed: RemoteRefusal[]): void {
    if (shape.pods.length === 0) return;
    for (const refusal of renewed) shape.refusals.set(refusal.remote, refusal);
    const standing = [...shape.refusals.values()];
    if (standing.some(({ remote, reason }) => remote === HOME || reason === 'otherClusters'))
      this.#dependOnHome.add(shape);
    else this.#dependOnHome.delete(shape);
    shape.budgetWaits = standing.filter(({ awaits }) => awaits);
    this.#holdPlaceAtBudgets(shape);
    this.lines.assign(shape, this.#linesFor(shape, standing));
    const earlier = this.#parked.get(shape.key)?.refusals;
    if (renewed.length === 0 && earlier?.length === shape.refusals.size) return;
    const refusals = standing
      .map(({ isWorthRetrying, retryGroup, usedByOthers, line, ...shown }) => shown)
      .sort((first, second) => (first.remote < second.remote ? -1 : 1));
    if (!sameJson(refusals, earlier)) this.#parked.set(shape.key, { shape, refusals });
  }

  /** A shape that is held up by a cause of its own must not keep others asleep behind it. */
  #linesFor(shape: Shape, refusals: RemoteRefusal[]): Map<string, string> {
    const { isLast, isCommitted } = firstRankOf(shape);
    const isBehindOwn = (budgetKey: string) => this.budgetHeads.isBehindOwn(contenderOf(shape), budgetKey);
    const keys = new Map<string, string>();
    for (const { remote, line, awaits } of isLast || isCommitted ? [] : refusals)
      if (line && !awaits?.some(isBehindOwn)) keys.set(remote, line.key);
    return keys;
  }

  /** The shape has come to the front of its line, so that remote is asked again, in this cycle if one is under way. */
  #promote(shape: Shape, remote: string): void {
    this.#wake(shape);
    shape.refusals.delete(remote);
    shape.missed?.noteEverything();
    if (this.#turns && !shape.isPaused) this.#turns.add(shape);
    else this.#requestCycle();
  }

  /** Wakes the shapes that need a turn after these changes, and returns them. All others sleep. */
  #dueAfter(changes: Changes): Shape[] {
    const woken = this.#sleeping.concernedBy(changes, (shape) => !this.#isUnaffected(shape, changes));
    for (const shape of this.#awake) {
      if (!this.#isUnaffected(shape, changes)) continue;
      this.#awake.delete(shape);
      this.#sleeping.add(shape, this.#deadlines.has(shape.secondLook));
    }
    for (const shape of woken) this.#wake(shape);
    return [...this.#awake];
  }

  #wake(shape: Shape): void {
    this.#sleeping.delete(shape);
    this.#awake.add(shape);
  }

  /** Whether the shape is parked, none of the changes concerns it, and it is first at no budget and in no line. */
  #isUnaffected(shape: Shape, changes: Changes): boolean {
    const { key, refusals, missed, mayGoHome } = shape;
    if (missed || mayGoHome || refusals.size !== this.#parked.get(key)?.refusals.length) return false;
    for (const refusal of refusals.values()) {
      const isAlwaysDue = (refusal.awaits ?? refusal.line) && !this.lines.isBehind(shape, refusal.remote);
      const effect = isAlwaysDue ? 'likely' : this.#effectOn(refusal, shape, changes);
      if (effect !== 'none' && !(effect === 'unlikely' && this.#deadlines.has(shape.secondLook))) return false;
    }
    return refusals.size > 0;
  }

  #retry(shape: Shape): void {
    this.#wake(shape);
    shape.refusals.clear();
    shape.missed?.noteEverything();
    this.#requestCycle();
  }

  #holdPlaceAtBudgets(shape: Shape): void {
    for (const refusal of shape.pods.length > 0 ? shape.budgetWaits : [])
      if (holdsPlace(shape, refusal)) this.budgetHeads.hold(contenderOf(shape), refusal);
  }

  #dropLiftedRefusals(shape: Shape, changes: Changes): void {
    for (const [cluster, refusal] of shape.refusals) {
      const effect = this.#effectOn(refusal, shape, changes);
      if (effect === 'rules' || effect === 'likely') shape.refusals.delete(cluster);
      else if (effect === 'unlikely' && !this.#deadlines.has(shape.secondLook))
        this.#deadlines.after(shape.secondLook, SECOND_LOOK_MS, () => this.#retry(shape));
    }
  }

  #effectOn(refusal: RemoteRefusal, shape: Shape, changes: Changes): Effect {
    const effect = changes.effectOn(refusal, shape);
    const { awaits, remote, isWorthRetrying } = refusal;
    if (effect !== 'rules' && this.lines.isBehind(shape, remote)) return 'none';
    if (!awaits || effect === 'rules') return effect;
    // Only the first in a budget's queue is asked again, so a long queue costs no more than a short one.
    const isBlockedAt = holdsPlace(shape, refusal) && this.budgetHeads.blockerOf(firstRankOf(shape), shape.namespace);
    if (isBlockedAt && awaits.every(isBlockedAt)) return 'none';
    // The pod that it waited behind may have left the queue, which is no change in any cluster.
    const mayHaveItsTurn = holdsPlace(shape, refusal) || (shape.committedTo ?? shape.onlyOn) !== undefined;
    return mayHaveItsTurn && (isWorthRetrying?.({ cluster: remote, kind: 'podRemoved' }) ?? true) ? 'likely' : effect;
  }
}
