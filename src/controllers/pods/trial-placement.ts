import { perObject } from '../../api/memo.ts';
import { HOME, virtualNodeName } from '../../api/names.ts';
import { controllerKeyOf, namespaceOf, timestamp, uidOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import type { Clock } from '../../kube/clock.ts';
import { addTo, type Resources } from '../../matching/requests.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import { obstacleAtHome } from '../../placement/home-fit.ts';
import { podInfoOf, type PodInfo } from '../../placement/inventory/pod-info.ts';
import type { NodeAssignment, RemoteInfo } from '../../placement/remote-fit.ts';
import { chooseRealNode } from '../../placement/scores/scan.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted, schedulerRefusalOf } from '../../scheduler/standing.ts';
import { LACKS_ROOM } from '../returns/awaited.ts';
import { replacementOf } from '../returns/candidates.ts';

export interface TrialParts {
  home: HomeCache;
  remotes: Remotes;
  scheduler: Scheduler;
  clock: Clock;
}

const infoOfWaiting = perObject((pod: Pod) => podInfoOf(pod));

function waitsForRoom(pod: Pod): boolean {
  const refusal = schedulerRefusalOf(pod);
  return isWanted(pod) && !pod.spec.schedulingGates?.length && (refusal === undefined || LACKS_ROOM.test(refusal));
}

/** The pod that a ReplicaSet would make in the place of this one. */
function successorOf({ metadata, spec }: Pod, nowMs: number): Pod {
  return {
    metadata: { ...metadata, uid: `failover/${metadata.uid}`, creationTimestamp: timestamp(nowMs) },
    spec: { ...spec, nodeName: undefined },
  };
}

/**
 * Reserves room for the replacements of pods, so that each is judged beside those before it. The real replacements
 * could not use these reservations, so the caller must `undo` them before it yields.
 */
export class TrialPlacement {
  readonly #parts: TrialParts;
  readonly #undoSteps: (() => void)[] = [];
  /** By namespace, the share of its budget that the replaced pods give back when they fail. */
  readonly #released = new Map<string, Resources>();
  /** The ReplicaSets of which a pod has found no room. Their other pods would fare no better. */
  readonly #withoutRoom = new Set<string | undefined>();
  /** Home's own scheduler gives its room to the pods that wait already. They are placed once the question arises. */
  #hasPlacedWaitingPods = false;

  constructor(parts: TrialParts) {
    this.#parts = parts;
  }

  /** Places the replacement of one pod or, all in one cluster, those of pods that stay together. Returns whether they fit. */
  replace(pods: Pod[]): boolean {
    const [first] = pods;
    if (!first || this.#withoutRoom.has(controllerKeyOf(first))) return false;
    const remotes = [...this.#parts.remotes.keys()];
    const choices = pods.length > 1 ? [HOME, ...remotes].map((name) => [name]) : [[HOME, ...remotes]];
    const fits = choices.some((clusters) => this.#placeAll(pods, clusters));
    if (!fits) this.#withoutRoom.add(controllerKeyOf(first));
    return fits;
  }

  undo(mark = 0): void {
    for (const step of this.#undoSteps.splice(mark).reverse()) step();
  }

  #placeAll(pods: Pod[], clusters: string[]): boolean {
    const mark = this.#undoSteps.length;
    let fits = false;
    try {
      for (const pod of pods) {
        this.#releaseBudgetOf(pod);
        this.#leaveOut(pod);
      }
      fits = pods.every((pod) => this.#place(pod, clusters));
    } catch (error) {
      // A pod that cannot be judged is kept, and holds up no other.
      this.#parts.scheduler.state.reportFault(error, pods[0]);
    }
    if (!fits) this.undo(mark);
    return fits;
  }

  #releaseBudgetOf(pod: Pod): void {
    const requests = this.#parts.scheduler.state.reservations.get(uidOf(pod))?.requests;
    if (!requests) return;
    const released = addTo(this.#released.get(namespaceOf(pod)) ?? new Map(), requests, 1n);
    this.#released.set(namespaceOf(pod), released);
    this.#undoSteps.push(() => addTo(released, requests, -1n));
  }

  /** By the time of its replacement the pod has failed, and no affinity or spread rule counts it. */
  #leaveOut(replaced: Pod): void {
    const { podsByUid, fleetPods } = this.#parts.home;
    const pod = podsByUid.get(uidOf(replaced));
    if (!pod) return;
    fleetPods.delete(pod);
    this.#undoSteps.push(() => fleetPods.add(pod));
  }

  #place(stored: Pod, clusters: string[]): boolean {
    const { home, remotes, scheduler, clock } = this.#parts;
    const { reservations, infoOf } = scheduler.state;
    const pod = successorOf(stored, clock.nowMs());
    const eligibility = home.eligibilityOf(pod, { isUnbound: true });
    const atHome = clusters.includes(HOME) ? this.#roomAtHome(pod, eligibility) : undefined;
    const infos = clusters.flatMap((name) => remotes.get(name) ?? []).map(infoOf);
    const choice = { hasRoomAtHome: !!atHome, remotes: infos.map((info) => this.#withReleasedBudgets(info)) };
    const decision = scheduler.decide(pod, choice, { eligibility });
    if (decision.kind === 'home' && atHome) this.#reserveAtHome(uidOf(pod), atHome);
    if (decision.kind !== 'remote') return decision.kind === 'home';
    const { placement } = decision;
    const chosen = infos.find(({ cluster }) => cluster.metadata.name === placement.remote) as RemoteInfo;
    reservations.keep(uidOf(pod), pod, placement, chosen, 'vacated');
    const bound = { ...pod, spec: { ...pod.spec, nodeName: virtualNodeName(placement.remote) } };
    home.fleetPods.add(bound);
    this.#undoSteps.push(
      () => reservations.forget(uidOf(pod)),
      () => home.fleetPods.delete(bound),
    );
    return true;
  }

  #withReleasedBudgets(info: RemoteInfo): RemoteInfo {
    const usedBy: RemoteInfo['usedBy'] = (namespace) =>
      addTo(new Map(info.usedBy(namespace)), this.#released.get(namespace) ?? new Map(), -1n);
    return { ...info, usedBy };
  }

  #roomAtHome(pod: Pod, eligibility: Eligibility): NodeAssignment | undefined {
    if (obstacleAtHome(eligibility)) return undefined;
    const info = replacementOf(this.#parts.home, pod);
    const room = this.#nodeAtHomeFor(info);
    if (!room || this.#hasPlacedWaitingPods) return room;
    this.#placeWaitingPods();
    return this.#nodeAtHomeFor(info);
  }

  #placeWaitingPods(): void {
    const { home, scheduler } = this.#parts;
    this.#hasPlacedWaitingPods = true;
    this.#undoSteps.push(() => (this.#hasPlacedWaitingPods = false));
    for (const pod of home.unboundPods.values()) {
      const isPlaced =
        scheduler.state.reservations.get(uidOf(pod)) ?? scheduler.state.reservations.nodeAtHome(uidOf(pod));
      const room = !isPlaced && waitsForRoom(pod) && this.#nodeAtHomeFor(infoOfWaiting(pod));
      if (room) this.#reserveAtHome(`failover/${uidOf(pod)}`, room);
    }
  }

  #nodeAtHomeFor(info: PodInfo): NodeAssignment | undefined {
    const choice = chooseRealNode(info, this.#parts.home.inventory);
    return Array.isArray(choice) ? undefined : { info, node: choice.node };
  }

  #reserveAtHome(key: string, room: NodeAssignment): void {
    const { home, scheduler } = this.#parts;
    scheduler.state.reservations.assumeAtHome(key, room, home.inventory);
    this.#undoSteps.push(() => scheduler.state.reservations.forgetAtHome(key));
  }
}
