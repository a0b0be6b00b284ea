import { HOME } from '../api/names.ts';
import { uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Clock } from '../kube/clock.ts';
import { decide, type Decision } from '../placement/decide.ts';
import { gangCandidate } from '../placement/gangs/fit.ts';
import type { NodeAssignment, RemoteInfo, RemoteRefusal } from '../placement/remote-fit.ts';
import { whatIfWithout, type Holding } from '../placement/what-if.ts';
import { messageOf } from '../telemetry/logger.ts';
import { UntranslatableError } from '../translation/originals.ts';
import { nominationOf } from '../translation/preemption.ts';
import { assignmentsOf, type Applicant } from './applicant.ts';
import type { Gang } from './gangs/gang.ts';
import { AWAITS_FIRST_PEER, awaitsFirstPeer, freeRoomAtHome, mustStayGated, waitsForAutoscaler } from './gated-pods.ts';
import { holdingOf } from './preemption/holdings.ts';
import type { Preemptor } from './preemption/preemptor.ts';
import { RecordedRoom, type Nominee } from './preemption/recorded-room.ts';
import type { QueuedPod, Shape } from './queue.ts';
import type { SchedulingState } from './state.ts';

const PREEMPTING = 'pods of lower priority have been preempted, and their room is reserved until they have stopped';

export interface PassParts {
  home: HomeCache;
  remotes: Remotes;
  clock: Clock;
  state: SchedulingState;
}

/** One pass over the queue: each pod or gang in turn gets room, has room made for it, or goes on waiting. */
export class Pass {
  readonly #parts: PassParts;
  readonly #state: SchedulingState;
  readonly #preemptor: Preemptor;
  readonly #recordedRoom = new RecordedRoom();
  /** The shapes for which the terminating pods at home free no more room. */
  readonly #spilling = new Set<Shape>();

  constructor(parts: PassParts) {
    this.#parts = parts;
    this.#state = parts.state;
    this.#preemptor = parts.state.newPreemptor();
  }

  /** Returns whether anything was left for another pass. */
  run(): boolean {
    try {
      this.#holdRecordedRoom();
      return this.#giveTurns();
    } finally {
      for (const key of this.#recordedRoom.keys()) this.#releaseRecordedRoom(key);
    }
  }

  #giveTurns(): boolean {
    const { queue } = this.#state;
    let isUnfinished = false;
    for (const queued of queue.inOrder()) {
      this.#releaseRecordedRoom(queued.rank.uid);
      const clusters = this.#clustersToAsk(queued);
      try {
        if (clusters.length === 0 && !queued.shape.mayGoHome) queue.park(queued.shape, []);
        else if (!this.#giveTurn(queued, clusters)) isUnfinished = true;
      } catch (error) {
        // An error refuses this one shape.
        if (!(error instanceof UntranslatableError)) this.#state.reportFault(error, queued.pod);
        const message = messageOf(error);
        queue.park(
          queued.shape,
          clusters.map((remote) => ({ remote, reason: 'policy', message })),
        );
      }
    }
    return isUnfinished;
  }

  #holdRecordedRoom(): void {
    try {
      const nominees = [...this.#state.queue.undecidedOnOneRemote()].flatMap((queued) => this.#asNominee(queued) ?? []);
      this.#recordedRoom.holdFor(nominees, (nominee) => this.#planFor(nominee));
    } catch {
      // The pod that is at fault meets the same error in its own turn, which reports it.
    }
  }

  #asNominee(queued: QueuedPod): Nominee | undefined {
    const remote = this.#parts.remotes.get(queued.shape.onlyOn ?? '');
    if (!remote || this.#state.nominations.source.get(queued.rank.uid)) return undefined;
    const applicant = this.#applicantOf(queued);
    const isNominee = !applicant.candidate.isCommitted && applicant.pods.flat().some(nominationOf);
    return isNominee ? { applicant, remote: this.#state.infoOf(remote) } : undefined;
  }

  #planFor({ applicant, remote }: Nominee): NodeAssignment[] | undefined {
    const decision = this.#decide(applicant, [remote.cluster.metadata.name]);
    const placement = decision.placements[0] ?? this.#preemptor.plan(applicant, decision.refusals)?.placement;
    return placement && assignmentsOf(applicant.pods, placement).map(([, assignment]) => assignment);
  }

  /** A pod that had its turn earlier may have been refused because of that room. */
  #releaseRecordedRoom(key: string): void {
    const remote = this.#recordedRoom.release(key);
    if (remote !== undefined) this.#state.roomChanged(remote, 'podRemoved');
  }

  /** Those whose refusal of this shape may no longer stand. Only for a gang does Spillway judge home. */
  #clustersToAsk({ shape }: QueuedPod): string[] {
    const only = shape.committedTo ?? shape.onlyOn;
    const usable = only === undefined ? [...(shape.isGang ? [HOME] : []), ...this.#parts.remotes.keys()] : [only];
    // A refusal that no longer stands would send a gated pod to home's scheduler, which cannot be taken back.
    return shape.mayGoHome ? usable : usable.filter((name) => !shape.refusals.has(name));
  }

  /** Returns false if the turn has been put off. */
  #giveTurn(queued: QueuedPod, clusters: string[]): boolean {
    const { queue } = this.#state;
    const applicant = this.#applicantOf(queued);
    const { mayGoHome } = queued.shape;
    const decision = mayGoHome
      ? this.#decideGated(queued, applicant, clusters)
      : this.#decideInTurn(queued, applicant, clusters);
    if (!decision) return true;
    if (decision.kind !== 'wait') {
      if (!this.#awaitsTerminatingPods(queued, applicant)) this.#reserve(applicant, decision, this.#gangOf(queued));
      return true;
    }
    const outcome = applicant.candidate.isCommitted ? 'none' : this.#preemptor.attempt(applicant, decision.refusals);
    const asPreempting = ({ remote }: RemoteRefusal) => ({ remote, reason: 'preempting', message: PREEMPTING });
    if (outcome === 'nominated') this.#state.resync(applicant.key);
    else if (outcome === 'underWay') queue.park(queued.shape, decision.refusals.map(asPreempting));
    else if (outcome === 'none') queue.park(queued.shape, decision.refusals);
    return outcome !== 'later';
  }

  /** Returns nothing if the pod has gone to home's scheduler, or has been parked behind another pod of its Job. */
  #decideGated({ pod, shape }: QueuedPod, applicant: Applicant, clusters: string[]): Decision | undefined {
    const { home, remotes } = this.#parts;
    const { queue, homeRoom } = this.#state;
    const { eligibility } = applicant.candidate;
    if (awaitsFirstPeer(eligibility, home, homeRoom)) {
      const asWaiting = (remote: string) => ({ remote, reason: 'policy', message: AWAITS_FIRST_PEER });
      queue.park(shape, [...remotes.keys()].map(asWaiting));
      return undefined;
    }
    const room = freeRoomAtHome(eligibility, home);
    const decision = this.#decide(applicant, waitsForAutoscaler(eligibility, home) ? [] : clusters, !!room);
    if (decision.kind === 'remote' || mustStayGated(eligibility, home)) return decision;
    if (room) this.#state.promisePlace(pod, HOME);
    homeRoom.release(pod, room);
    return undefined;
  }

  /** Whether a single pod that is about to spill now waits for room at home instead. */
  #awaitsTerminatingPods({ shape }: QueuedPod, { candidate: { eligibility } }: Applicant): boolean {
    const { homeRoom } = this.#state;
    const hasChoice = !shape.isGang && (shape.committedTo ?? shape.onlyOn) === undefined;
    if (!hasChoice || this.#spilling.has(shape) || !homeRoom.mayAwait(eligibility)) return false;
    if (homeRoom.awaitTerminatingPods(eligibility)) return true;
    this.#spilling.add(shape);
    return false;
  }

  #gangOf({ shape, rank }: QueuedPod): Gang | undefined {
    return shape.isGang ? this.#state.gangs.get(rank.uid) : undefined;
  }

  #applicantOf(queued: QueuedPod): Applicant {
    const gang = this.#gangOf(queued);
    return gang ? this.#gangApplicant(gang, queued) : this.#podApplicant(queued);
  }

  #podApplicant({ pod, rank, shape }: QueuedPod): Applicant {
    const { gangs } = this.#state;
    const gang = gangs.of(rank.uid);
    const vacancy = gang && gangs.vacancies.keyFor(gang, pod);
    const candidate = {
      eligibility: this.#state.eligibilityOf(pod),
      isCommitted: shape.committedTo !== undefined,
      // The member that it replaces has had its turn.
      isBlockedByEarlierPod: vacancy?.isSameSize ? undefined : this.#state.turnOf(rank),
    };
    return { key: rank.uid, pods: [[pod]], candidate, vacancy: vacancy?.key };
  }

  #gangApplicant(gang: Gang, { rank }: QueuedPod): Applicant {
    const { gangs } = this.#state;
    const pods = [...gangs.byShape(gangs.inNeed(gang)).values()];
    const members = pods.map((group) => ({
      eligibility: this.#state.eligibilityOf(group[0] as Pod),
      count: group.length,
    }));
    const isCommitted = gang.status.placement !== undefined;
    const isBlockedByEarlierPod = this.#state.turnOf(rank);
    return { key: gang.key, pods, candidate: { ...gangCandidate(members), isCommitted, isBlockedByEarlierPod } };
  }

  #decideInTurn({ rank }: QueuedPod, applicant: Applicant, clusters: string[]): Decision {
    const ask = () => this.#decide(applicant, clusters);
    const decision = ask();
    // A preemptor's room counts twice until its victims stop, which must not displace a pod that had room before it.
    const mayBeDisplaced = decision.kind === 'wait' && rank.hadRoom && !this.#recordedRoom.isEmpty;
    return mayBeDisplaced ? this.#recordedRoom.setAsideFor(ask) : decision;
  }

  #decide(applicant: Applicant, clusters: string[], hasRoomAtHome = false): Decision {
    const { home, remotes } = this.#parts;
    const asked = clusters.flatMap((name) => remotes.get(name) ?? []);
    const decideOn = (infos: RemoteInfo[]) =>
      decide(applicant.candidate, {
        hasRoomAtHome,
        home: hasRoomAtHome || clusters.includes(HOME) ? home.inventory : undefined,
        remotes: infos,
      });
    const [only] = asked;
    const own = only && asked.length === 1 ? this.#ownRoom(applicant, only) : [];
    return only && own.length > 0
      ? whatIfWithout(this.#state.infoOf(only), own, ({ remote }) => decideOn([remote]))
      : decideOn(asked.map(this.#state.infoOf));
  }

  /** The room that is being kept for this applicant, and so does not stand in its way. */
  #ownRoom({ key, vacancy }: Applicant, remote: Remote): Holding[] {
    const { reservations, nominations } = this.#state;
    const holdingsOf = (keys: string[]) =>
      keys
        .flatMap((each) => reservations.get(each) ?? [])
        .filter((reservation) => reservation.remote === remote.name)
        .map((reservation) => holdingOf(reservation, remote));
    const nomination = nominations.source.get(key);
    if (!nomination) return holdingsOf(vacancy ? [vacancy] : []);
    // Preemptors use a budget in their order, as it becomes free. Otherwise each would wait for the others' victims too.
    const others = [...nominations.source.values()].flatMap((other) => (other === nomination ? [] : other.reserved));
    const charges = others
      .flatMap((each) => reservations.get(each) ?? [])
      .map((charge) => ({ charge, isElsewhere: charge.remote !== remote.name }));
    return [...holdingsOf(nomination.reserved), ...charges];
  }

  #reserve({ key, pods, vacancy }: Applicant, decision: Decision, gang: Gang | undefined): void {
    const { gangs, nominations } = this.#state;
    nominations.drop(key);
    if (vacancy) gangs.vacancies.close(vacancy);
    const placement = decision.kind === 'remote' ? decision.placement : undefined;
    for (const [pod, assignment] of placement ? assignmentsOf(pods, placement) : [])
      this.#state.assume(pod, placement?.remote ?? HOME, assignment, true);
    if (gang) gangs.place(gang, placement?.remote ?? HOME);
    else gangs.unsettle(gangs.of(uidOf(pods[0]?.[0] as Pod)));
    this.#preemptor.forgetSurveys();
  }
}
