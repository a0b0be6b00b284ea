import { extended } from '../api/equality.ts';
import { HOME } from '../api/names.ts';
import { uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { jobToKeepTogether } from '../cache/job-places.ts';
import type { Remote } from '../cache/remote.ts';
import { podRequests } from '../matching/requests.ts';
import { decide, type Clusters, type Decision } from '../placement/decide.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { checkBudget, clusterBudget, namespaceBudget } from '../placement/filters/budget.ts';
import { withStorage, withStorageUsed } from '../placement/filters/storage.ts';
import { withRemedy } from '../placement/remedies.ts';
import { budgetsOf, destinationOf, type RemoteInfo, type RemoteRefusal } from '../placement/remote-fit.ts';
import { checkResize } from '../placement/resize.ts';
import type { Destination } from '../translation/copy.ts';
import { describeCluster, gangOf } from '../translation/gang.ts';
import { afterResize } from '../translation/resize.ts';
import type { Cause } from '../translation/status.ts';
import type { VolumeRecord } from '../translation/volumes.ts';
import { AWAITS_TERMINATING_PODS } from './home-room.ts';
import { rankOf } from './order.ts';
import { Pass } from './pass.ts';
import { sameDemands } from './pod-tracker.ts';
import type { FilterAnswer, FilterRequest } from './protocol.ts';
import { reservationKeyOf } from './reservations.ts';
import { leaderMayBind } from './standing.ts';
import { ASSUMED_FOR_MS, SchedulingState, type StateOptions } from './state.ts';

const EXPIRY_CHECK_MS = 1000;
/** After a pass the queue rests this many times as long, which leaves most of the time to the extender. */
const REST_FACTOR = 4;

export interface SchedulerOptions extends StateOptions {
  /** Hears each remote's answer to a request from kube-scheduler: `fits`, or the reason for refusing. */
  onAnswer?: (remote: string, reason: string) => void;
}

/** What the pod controller needs in order to copy a pod, or else why the pod waits, once that is known. */
export type Assignment =
  | { kind: 'send'; eligibility: Eligibility; destination: Destination; nodeName: string | undefined }
  | { kind: 'wait'; refusal: RemoteRefusal | undefined };

/** Promises room on remotes. Only the leader has one, so no room is ever promised twice. */
export class Scheduler {
  readonly state: SchedulingState;

  readonly #options: SchedulerOptions;
  readonly #home: HomeCache;
  #isRunning = false;
  #isPassDue = false;
  #restUntilMs = 0;
  #cancelPass: (() => void) | undefined;

  constructor(options: SchedulerOptions) {
    this.#options = options;
    this.#home = options.home;
    this.state = new SchedulingState(options, () => this.#requestPass());
  }

  start(signal: AbortSignal): void {
    if (signal.aborted) return;
    const { clock } = this.#options;
    const expire = () => {
      cancelExpiry = clock.after(EXPIRY_CHECK_MS, expire);
      this.state.expire(clock.nowMs());
    };
    let cancelExpiry = clock.after(EXPIRY_CHECK_MS, expire);
    this.#isRunning = true;
    signal.addEventListener('abort', () => {
      this.#isRunning = false;
      cancelExpiry();
      this.#cancelPass?.();
    });
    this.state.follow(signal);
  }

  /** Gives room to the waiting pods that can use it, by priority and then age. It does nothing if nothing has changed. */
  admitWaitingPods(): void {
    if (!this.#isPassDue || !this.#isRunning) return;
    const { clock } = this.#options;
    const startMs = clock.nowMs();
    this.state.prepareForPass();
    this.#cancelPass?.();
    this.#isPassDue = false;
    const isUnfinished = new Pass({ ...this.#options, state: this.state }).run();
    this.#restUntilMs = clock.nowMs() + (clock.nowMs() - startMs) * REST_FACTOR;
    if (isUnfinished) this.#requestPass();
  }

  /** Decides about a pod that kube-scheduler is placing, and reserves room if it is to go to a remote. */
  filter(request: FilterRequest): FilterAnswer {
    const { state } = this;
    const { pod, hasRoomAtHome } = request;
    const uid = reservationKeyOf(pod);
    if (gangOf(pod)) return this.#answerForMember(request);
    // A new pod must not take room that an earlier one can use now.
    this.admitWaitingPods();
    const eligibility = state.eligibilityOf(pod);
    const { homeRefusalNow } = eligibility;
    if (state.reservations.get(uid)?.state === 'nominated') {
      const why = `pods of lower priority are being preempted for it on ${state.reservations.get(uid)?.remote}`;
      return onlyOn(undefined, request, why, homeRefusalNow);
    }
    const standing = this.#standingReservationFor(request, eligibility);
    if (standing) {
      const why = `room is reserved for the pod on ${standing}`;
      // The other pods of a Job that stays together may have followed the reservation already.
      return onlyOn(standing, request, why, homeRefusalNow ?? (jobToKeepTogether(pod) && why));
    }

    const hadTurn = state.reservations.get(uid) !== undefined;
    state.reservations.forget(uid);
    const decision = this.decide(
      pod,
      { hasRoomAtHome, remotes: this.#infosOf(request.remotes) },
      { eligibility, hadTurn },
    );
    if (decision.kind === 'remote' && !hasRoomAtHome && this.#awaitsTerminatingPods(eligibility))
      return onlyOn(undefined, request, AWAITS_TERMINATING_PODS, homeRefusalNow);
    if (decision.kind === 'remote') state.assume(pod, decision.placement.remote, decision.placement, false);
    else if (decision.kind === 'home') state.promisePlace(pod, HOME);
    else if (!leaderMayBind(pod, this.#options.hasExtender)) state.noteRefusalOutsideQueue();
    state.endBackOff(uid);
    return this.#answerOf(decision, request, homeRefusalNow);
  }

  /** Ranks the remotes that a pod has passed, and reserves nothing. */
  rank({ pod, remotes }: FilterRequest): string[] {
    const reserved = this.state.reservations.get(reservationKeyOf(pod))?.remote;
    const others = this.#infosOf(remotes.filter((name) => name !== reserved));
    const { placements } = this.decide(pod, { hasRoomAtHome: false, remotes: others });
    return [...remotes.filter((name) => name === reserved), ...placements.map(({ remote }) => remote)];
  }

  /** Calls `decide` with the pod's place in the queue. It reserves nothing. */
  decide(pod: Pod, clusters: Clusters, known: { eligibility?: Eligibility; hadTurn?: boolean } = {}): Decision {
    const { state } = this;
    const { eligibility = state.eligibilityOf(pod), hadTurn } = known;
    const isBlockedByEarlierPod = state.queue.hasBudgetHeads && !hadTurn ? state.turnOf(rankOf(pod, false)) : undefined;
    return decide({ eligibility, isBlockedByEarlierPod }, extended(clusters, { home: this.#home.inventory }));
  }

  /** For a pod that is bound to the remote's virtual node and has no copy. */
  assignmentOf(pod: Pod, remote: Remote): Assignment {
    const { reservations, queue } = this.state;
    const uid = uidOf(pod);
    if (!reservations.get(uid)) this.admitWaitingPods();
    const reservation = reservations.get(uid);
    if (reservation?.state !== 'confirmed') return { kind: 'wait', refusal: queue.refusalsOf(uid)?.[0] };
    // The policy may have changed since the room was found.
    const eligibility = this.state.eligibilityOf(pod);
    const destination = destinationOf(eligibility, this.state.infoOf(remote));
    if (!('reason' in destination))
      return { kind: 'send', eligibility, destination, nodeName: reservation.occupant?.nodeName };
    this.state.reconsider(uid);
    return { kind: 'wait', refusal: { remote: remote.name, ...destination } };
  }

  /** Charges the budgets for the resize that a running pod asks for, or says why the resize must wait. */
  admitResize(pod: Pod, copy: Pod, remote: Remote): Cause | undefined {
    this.admitWaitingPods();
    const { reservations, queue } = this.state;
    const wanted = podRequests(afterResize(pod, copy));
    const charged = reservations.get(uidOf(pod))?.requests ?? podRequests(copy);
    const budgets = budgetsOf(this.state.eligibilityOf(pod), this.state.infoOf(remote));
    const rank = rankOf(pod, false);
    const refusal = checkResize(wanted, charged, budgets, (budgetKey) => queue.isBlockedByEarlierPod(rank, budgetKey));
    if (!refusal) reservations.grantResize(pod, wanted);
    return refusal;
  }

  /** Why a budget does not let the volume grow by that many bytes. */
  refusalOfGrowth({ homeNamespace }: VolumeRecord, bytes: bigint, remote: Remote): string | undefined {
    const policy = this.#home.policyFor(homeNamespace, remote.cluster);
    if (!policy)
      return 'the namespace may no longer use this remote, so its volumes there cannot grow: offload it again';
    const budgets = [
      ...namespaceBudget(homeNamespace, policy.spec.budget, undefined),
      ...clusterBudget(remote.name, remote.cluster.spec.budget, new Map()),
    ].map((budget) => withStorageUsed(budget, [], this.state.infoOf(remote).storage));
    const spent = budgets.map((budget) => checkBudget(withStorage(undefined, bytes), budget)).find(Boolean);
    return spent && `${spent.message}. The volume grows when others are deleted, or an admin raises the budget`;
  }

  #requestPass(): void {
    if (this.#isPassDue || !this.#isRunning) return;
    const { clock } = this.#options;
    this.#isPassDue = true;
    const wake = () => {
      const restMs = this.#restUntilMs - clock.nowMs();
      if (restMs > 0) this.#cancelPass = clock.after(restMs, wake);
      else this.admitWaitingPods();
    };
    this.#cancelPass = clock.after(0, wake);
  }

  #awaitsTerminatingPods(eligibility: Eligibility): boolean {
    const { homeRoom } = this.state;
    return homeRoom.mayAwait(eligibility) && homeRoom.awaitTerminatingPods(eligibility);
  }

  #infosOf(names: Iterable<string>): RemoteInfo[] {
    const remotes = [...names].map((name) => this.#options.remotes.get(name));
    return remotes.filter((remote) => remote !== undefined).map(this.state.infoOf);
  }

  /** A member is never decided alone. It passes the remote on which its gang has reserved room for it. */
  #answerForMember(request: FilterRequest): FilterAnswer {
    const { state } = this;
    const uid = reservationKeyOf(request.pod);
    if (!state.reservations.get(uid)) this.admitWaitingPods();
    const { homeRefusalNow, gangAt } = state.eligibilityOf(request.pod);
    const reservation = state.reservations.get(uid);
    const hasRoom = reservation && reservation.remote === gangAt && reservation.state !== 'nominated';
    if (!hasRoom) state.noteRefusalOutsideQueue();
    const why =
      hasRoom || gangAt === HOME ? `its gang is placed ${describeCluster(gangAt)}` : 'its gang waits for room';
    return onlyOn(hasRoom ? gangAt : undefined, request, why, homeRefusalNow);
  }

  /** The remote of a reservation that kube-scheduler must not move, because the binder may be acting on it right now. */
  #standingReservationFor({ pod, remotes }: FilterRequest, eligibility: Eligibility): string | undefined {
    const { reservations } = this.state;
    const uid = reservationKeyOf(pod);
    const reservation = reservations.get(uid);
    if (reservation?.state !== 'assumed') return reservation?.remote;
    const [remote] = this.#infosOf([reservation.remote]);
    const canBeUsed = remotes.includes(reservation.remote) || leaderMayBind(pod, this.#options.hasExtender);
    if (!reservation.isFromQueue || !remote || !canBeUsed || !sameDemands(reservation.pod ?? pod, pod))
      return undefined;
    if ('reason' in destinationOf(eligibility, remote)) return undefined;
    reservations.extend(uid, this.#options.clock.nowMs() + ASSUMED_FOR_MS);
    return reservation.remote;
  }

  #answerOf(decision: Decision, request: FilterRequest, homeRefusal: string | undefined): FilterAnswer {
    const { onAnswer, remotes } = this.#options;
    for (const { remote } of decision.placements) onAnswer?.(remote, 'fits');
    for (const { remote, reason } of decision.refusals) onAnswer?.(remote, reason);
    const unknown = request.remotes.filter((name) => !remotes.get(name));
    const refusals = [
      ...decision.refusals.map((refusal): [string, string] => [refusal.remote, withRemedy(refusal)]),
      ...unknown.map((name): [string, string] => [name, 'there is no such RemoteCluster']),
    ];
    const ranked = decision.placements.map(({ remote }) => remote);
    const makesClaims = decision.kind === 'remote' && !!decision.placement.info.volumes?.newClaims.length;
    if (decision.kind === 'wait' || !(makesClaims || jobToKeepTogether(request.pod)))
      return { ranked, refusals, homeRefusal };

    // The pod's claims or its Job's next pod will follow this choice, so it cannot be left to kube-scheduler's scores.
    const together = makesClaims
      ? 'its claims are being provisioned on another remote'
      : 'its Job sets spec.subdomain, and stays in one cluster';
    const chosen = decision.kind === 'remote' ? decision.placement.remote : undefined;
    const answer = onlyOn(chosen, { ...request, remotes: ranked }, together, homeRefusal ?? (chosen && together));
    return { ...answer, refusals: [...refusals, ...answer.refusals] };
  }
}

function onlyOn(
  chosen: string | undefined,
  { remotes }: FilterRequest,
  why: string,
  homeRefusal?: string,
): FilterAnswer {
  return {
    ranked: remotes.filter((name) => name === chosen),
    refusals: remotes.filter((name) => name !== chosen).map((name) => [name, why]),
    homeRefusal,
  };
}
