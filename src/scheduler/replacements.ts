import { HOME, virtualNodeName, type ClusterId } from '../api/names.ts';
import { controllerKeyOf, timestamp, uidOf, type Pod } from '../api/objects.ts';
import { replacementOf } from '../cache/pods-at-home.ts';
import { readableInfoOf } from '../cache/records.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { obstacleAtHome } from '../placement/home-fit.ts';
import type { PodInfo } from '../placement/inventory/pod-info.ts';
import type { RemoteInfo } from '../placement/remote-info.ts';
import { homeKeyOf } from '../placement/reservation.ts';
import { chooseRealNode } from '../placement/scores/scan.ts';
import type { Transaction } from '../placement/transaction.ts';
import type { NodeAssignment } from '../placement/workload.ts';
import { isWanted, schedulerRefusalOf } from '../scheduler/standing.ts';
import { decideFor } from './filter.ts';
import { reservationOn } from './reservations.ts';
import { LACKS_ROOM } from './standing.ts';
import type { SchedulingState } from './state.ts';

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

/** Places the replacements of pods in a transaction that is never committed, so that each is judged beside those before it. */
export class Replacements {
  readonly #state: SchedulingState;
  readonly #transaction: Transaction;
  /** The ReplicaSets of which a pod has found no room. Their other pods would fare no better. */
  readonly #withoutRoom = new Set<string | undefined>();
  /** Home's own scheduler gives its room to the pods that wait already. They are placed once the question arises. */
  #hasPlacedWaitingPods = false;

  constructor(state: SchedulingState, transaction: Transaction) {
    this.#state = state;
    this.#transaction = transaction;
  }

  /** Places the replacement of one pod or, all in one cluster, those of pods that stay together. Returns whether they fit. */
  place(pods: Pod[]): boolean {
    const [first] = pods;
    if (!first || this.#withoutRoom.has(controllerKeyOf(first))) return false;
    const all = [HOME, ...this.#state.remotes.keys()];
    const choices = pods.length > 1 ? all.map((name) => [name]) : [all];
    const fits = choices.some((clusters) => this.#placeAll(pods, clusters));
    if (!fits) this.#withoutRoom.add(controllerKeyOf(first));
    return fits;
  }

  #placeAll(pods: Pod[], clusters: ClusterId[]): boolean {
    const mark = this.#transaction.mark();
    let fits = false;
    try {
      for (const pod of pods) this.#leaveOut(pod);
      fits = pods.every((pod) => this.#placeOne(pod, clusters));
    } catch (error) {
      // A pod that cannot be judged is kept, and holds up no other.
      this.#state.blame(error, pods[0]);
    }
    if (!fits) this.#transaction.rollback(mark);
    return fits;
  }

  /** By the time of its replacement the pod has failed, so no budget, group, affinity or spread rule counts it. */
  #leaveOut(replaced: Pod): void {
    const { podsByUid, fleetPods, groups } = this.#state.home;
    this.#transaction.evict(uidOf(replaced));
    const pod = podsByUid.get(uidOf(replaced));
    if (!pod) return;
    this.#transaction.suppose(() => {
      for (const index of [fleetPods, groups]) index.delete(pod);
      return () => [fleetPods, groups].forEach((index) => index.add(pod));
    });
  }

  #placeOne(stored: Pod, clusters: ClusterId[]): boolean {
    const { home, clock } = this.#state;
    const transaction = this.#transaction;
    const pod = successorOf(stored, clock.nowMs());
    const eligibility = home.eligibilityOf(pod, { isUnbound: true });
    const atHome = clusters.includes(HOME) ? this.#roomAtHome(pod, eligibility) : undefined;
    const remotes = this.#state.infosOf(clusters);
    const decision = decideFor(pod, eligibility, { hasRoomAtHome: !!atHome, remotes }, transaction, this.#state);
    if (decision.kind === 'home' && atHome) transaction.occupy(home.inventory, atHome.info, atHome.node);
    if (decision.kind !== 'remote') return decision.kind === 'home';
    const { remote, info, node } = decision.placement;
    transaction.place(
      uidOf(pod),
      reservationOn(this.#state.infosOf([remote])[0] as RemoteInfo, pod, info, 'vacated'),
      node,
    );
    const bound = { ...pod, spec: { ...pod.spec, nodeName: virtualNodeName(remote) } };
    transaction.suppose(() => {
      home.fleetPods.add(bound);
      return () => home.fleetPods.delete(bound);
    });
    return true;
  }

  #roomAtHome(pod: Pod, eligibility: Eligibility): NodeAssignment | undefined {
    if (obstacleAtHome(eligibility)) return undefined;
    const info = replacementOf(this.#state.home, pod);
    const room = this.#nodeAtHomeFor(info);
    if (!room || this.#hasPlacedWaitingPods) return room;
    this.#placeWaitingPods();
    return this.#nodeAtHomeFor(info);
  }

  #placeWaitingPods(): void {
    const { home, ledger } = this.#state;
    this.#transaction.suppose(() => {
      this.#hasPlacedWaitingPods = true;
      return () => (this.#hasPlacedWaitingPods = false);
    });
    for (const pod of home.unboundPods.values()) {
      const isPlaced = ledger.get(uidOf(pod)) ?? ledger.get(homeKeyOf(uidOf(pod)));
      const info = !isPlaced && waitsForRoom(pod) && readableInfoOf(pod);
      const room = info && this.#nodeAtHomeFor(info);
      if (room) this.#transaction.occupy(home.inventory, room.info, room.node);
    }
  }

  #nodeAtHomeFor(info: PodInfo): NodeAssignment | undefined {
    const choice = chooseRealNode(info, this.#state.home.inventory);
    return Array.isArray(choice) ? undefined : { info, node: choice.node };
  }
}
