import { namespaceOf, refOf, timeMs, uidOf, type Pod, type ReplicaSet } from '../../api/objects.ts';
import type { ReturnBackOff } from '../../api/policy.ts';
import { policyAt, type HomeCache } from '../../cache/home-cache.ts';
import { replacementOf } from '../../cache/pods-at-home.ts';
import type { Remotes } from '../../cache/remotes.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import type { Controller } from '../../kube/controller.ts';
import { ApiError, hasCode } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { evict } from '../../kube/eviction.ts';
import { Pods, Policies, ReplicaSets } from '../../kube/kinds.ts';
import { matchesSelector } from '../../matching/selectors.ts';
import { returnDelayMs } from '../../placement/returning.ts';
import { chooseAmong } from '../../placement/scores/choice.ts';
import { chooseRealNode } from '../../placement/scores/scan.ts';
import type { NodeAssignment } from '../../placement/workload.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { AwaitedNodes } from './awaited.ts';
import { backOffOf, nextBackOff, withBackOff } from './back-off.ts';
import { duePods, firstToReturn } from './candidates.ts';
import { canSpare, readPodsOf, readWorkloadOf } from './workload.ts';

const LOOK_EVERY_MS = 1000;
/** A workload that cannot spare a pod is read again after this long, and then ever less often. */
const FIRST_REST_MS = 1000;
const LONGEST_REST_MS = 15_000;
/** A replacement that is not bound by then no longer keeps its room. */
const PATIENCE_MS = 120_000;

interface Parts {
  home: HomeCache;
  homeClient: KubeClient;
  remotes: Remotes;
  scheduler: Scheduler;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
}

/** A pod has been evicted, and room at home is reserved for its replacement. */
interface Move {
  replicaSet: ReplicaSet;
  remote: string;
  earlierPods: Set<string>;
  untilMs: number;
}

/** Moves offloaded ReplicaSet pods home under `returnAfter`. Its keys are ReplicaSets, each as `namespace/uid`. */
export function returnController(parts: Parts): Controller {
  const returns = new Returns(parts);
  return {
    name: 'returns',
    watches: [],
    // What a return waits for is mostly time, and objects that Spillway does not watch.
    resync: { keys: () => returns.survey(), everyMs: LOOK_EVERY_MS },
    concurrency: 4,
    objectOf: (key) => policyAt(parts.home, refOf(key).namespace ?? ''),
    reconcile: (key) => returns.reconcile(key),
  };
}

class Returns {
  readonly #parts: Parts;
  readonly #moves = new Map<string, Move>();
  readonly #rests = new Map<string, { untilMs: number; forMs: number }>();
  readonly #awaitedNodes: AwaitedNodes;
  #due = new Map<string, Pod[]>();
  /** It is worked out at most once for each survey, and only if a pod would fit. */
  #awaited: Set<string> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#awaitedNodes = new AwaitedNodes(parts.home, parts.scheduler.queue);
  }

  survey(): string[] {
    const { home, remotes, clock } = this.#parts;
    this.#due = duePods(home, remotes, clock.nowMs());
    this.#awaited = undefined;
    for (const key of this.#rests.keys()) if (!this.#due.has(key)) this.#rests.delete(key);
    return [...this.#due.keys(), ...this.#moves.keys()];
  }

  async reconcile(key: string): Promise<void> {
    const { home, clock } = this.#parts;
    const move = this.#moves.get(key);
    if (move) return this.#follow(key, move);
    const { namespace = '', name: uid } = refOf(key);
    const rest = this.#rests.get(key);
    const notBeforeMs = timeMs(backOffOf(home.policyOf(namespace), uid)?.notBefore) || 0;
    if (clock.nowMs() < Math.max(notBeforeMs, rest?.untilMs ?? 0)) return;
    const pod = firstToReturn(home, this.#due.get(key) ?? []);
    if (!pod || !this.#roomFor(pod) || this.#hasOverlappingBudgets(pod)) return;
    const forMs = rest ? Math.min(rest.forMs * 2, LONGEST_REST_MS) : FIRST_REST_MS;
    this.#rests.set(key, { untilMs: clock.nowMs() + forMs, forMs });
    await this.#begin(key, pod);
  }

  /** The node at home that the pod's replacement would fit on, unless another pod waits for that room. */
  #roomFor(stored: Pod): NodeAssignment | undefined {
    const { home, clock, events } = this.#parts;
    const { inventory } = home;
    const info = replacementOf(home, stored);
    const choice = chooseRealNode(info, inventory);
    if (Array.isArray(choice)) return undefined;
    this.#awaited ??= this.#awaitedNodes.at(clock.nowMs());
    // kube-scheduler chooses the replacement's node, so it is not enough that some node which nobody awaits has room too.
    const awaited = [...this.#awaited].flatMap((name) => inventory.nodes.get(name) ?? []);
    if (Array.isArray(chooseAmong(awaited, info, inventory))) return { info, node: choice.node };
    const message =
      'home has room for the pod, but other pods are waiting for that room. It returns once they have been scheduled';
    events.record(Pods, stored, { type: 'Normal', reason: 'ReturnBlocked', message }, 1);
    return undefined;
  }

  /** The Eviction API answers 500 for such a pod, which would count as a fault of the API server. */
  #hasOverlappingBudgets(pod: Pod): boolean {
    const { home, events } = this.#parts;
    const names = home.disruptionBudgets
      .inNamespace(namespaceOf(pod))
      .filter(({ spec }) => matchesSelector(pod.metadata.labels, spec?.selector))
      .map(({ metadata }) => metadata.name);
    if (names.length < 2) return false;
    const message = `home has room for the pod, but Kubernetes evicts no pod that has more than one disruption budget. Let only one of ${names.toSorted().join(', ')} select it`;
    events.record(Pods, pod, { type: 'Warning', reason: 'ReturnBlocked', message }, 1);
    return true;
  }

  async #begin(key: string, pod: Pod): Promise<void> {
    const { home, homeClient, scheduler, clock, events } = this.#parts;
    const workload = await readWorkloadOf(homeClient, pod);
    if (!workload || !canSpare(workload, pod) || !(await this.#evict(pod, true))) return;
    // The room and the policy may have changed while the API server was being asked.
    const room = this.#roomFor(pod);
    const policy = home.policyOf(namespaceOf(pod));
    const delayMs = returnDelayMs(policy);
    if (!room || delayMs === undefined) return;
    const { replicaSet, pods } = workload;
    const uid = uidOf(replicaSet);
    const earlier = backOffOf(policy, uid);
    const remote = home.remoteOf(pod.spec.nodeName) ?? '';
    scheduler.holdForReturn(key, room);
    try {
      await this.#record(key, nextBackOff(earlier, { ...replicaSet.metadata, uid }, delayMs, clock.nowMs()));
      if (!(await this.#evict(pod, false))) return await this.#record(key, earlier);
      const earlierPods = new Set(pods.map(uidOf));
      this.#moves.set(key, { replicaSet, remote, earlierPods, untilMs: clock.nowMs() + PATIENCE_MS });
    } finally {
      if (!this.#moves.has(key)) scheduler.holdForReturn(key, undefined);
    }
    this.#rests.delete(key);
    const message = `the pod has run on ${remote} for the policy's returnAfter (${policy?.spec.returnAfter}) and ${room.node.name} has room, so it is evicted to be replaced at home`;
    events.record(Pods, pod, { type: 'Normal', reason: 'Returning', message });
  }

  /** Returns false if the API server refuses, as it does while a disruption budget has nothing to spare. */
  async #evict(pod: Pod, isDryRun: boolean): Promise<boolean> {
    try {
      await evict(this.#parts.homeClient, pod, isDryRun);
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const message = `home has room for the pod, but refuses its eviction: ${error.message}`;
      const notice = { type: 'Warning', reason: 'ReturnBlocked', message } as const;
      if (!hasCode(error, 404, 409)) this.#parts.events.record(Pods, pod, notice, 1);
      return false;
    }
  }

  /** Waits for the replacement to be bound, and notes where. */
  async #follow(key: string, { replicaSet, remote, earlierPods, untilMs }: Move): Promise<void> {
    const { home, homeClient, scheduler, clock, events, metrics } = this.#parts;
    const pods = await readPodsOf(homeClient, replicaSet);
    const placed = pods.filter((pod) => !earlierPods.has(uidOf(pod)) && pod.spec.nodeName);
    if (placed.length === 0 && clock.nowMs() < untilMs) return;
    const isHome = placed.length > 0 && placed.every(({ spec }) => home.remoteOf(spec.nodeName) === undefined);
    if (isHome) await this.#record(key, undefined);
    this.#moves.delete(key);
    scheduler.holdForReturn(key, undefined);
    metrics.count('returns_total', { remote, result: isHome ? 'home' : 'failed' });
    if (isHome) return;
    const until = backOffOf(home.policyOf(namespaceOf(replicaSet)), uidOf(replicaSet))?.notBefore;
    const message = `a pod was evicted from ${remote} to return home, but its replacement did not get there. No other is moved before ${until}`;
    events.record(ReplicaSets, replicaSet, { type: 'Warning', reason: 'ReturnFailed', message });
  }

  async #record(key: string, backOff: ReturnBackOff | undefined): Promise<void> {
    const { home, homeClient, clock } = this.#parts;
    const { namespace = '', name: uid } = refOf(key);
    const policy = home.policyOf(namespace);
    if (!policy) return;
    home.policies.assume(
      await homeClient.replace(Policies, withBackOff(policy, uid, backOff, clock.nowMs()), 'status'),
    );
  }
}
