import { LRUCache } from 'lru-cache';
import { clusterPolicyTeam, namespaceTeam, type Team } from '../../api/cluster-policy.ts';
import { isSharedFairly } from '../../api/remote-cluster.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { Listeners } from '../../kube/listeners.ts';
import { addTo, sameAmounts, type Resources } from '../../matching/requests.ts';
import { capacityOf, dominantShareOf, type DominantShare } from '../../placement/fair-sharing.ts';
import { addUnder, type Ledger } from '../../placement/ledger.ts';
import type { Reservation } from '../../placement/reservation.ts';
import { compareRanks, compareUrgency, type Contender } from '../order.ts';

/** A team that is forgotten counts as one that has never been served. */
const MOST_TEAMS_REMEMBERED = 20_000;

export interface Share extends DominantShare {
  /** The fraction divided by the team's weight. The lowest goes first. */
  weighted: number;
}

/** What decides between two teams on one remote. */
export interface TeamStanding {
  weighted: number;
  /** It rises with each pod that is given room there, so that teams with equal shares take turns. */
  lastServed: number;
}

interface FairRemote {
  capacity: Resources;
  /** It has only the teams that use something. */
  shares: Map<Team, Share>;
  /** What the budgets still count for copies that have ended. Their room is free already, so they are no part of a share. */
  ended: Map<Team, Resources>;
  lastServed: LRUCache<Team, number>;
}

const hasEnded = ({ phase }: Reservation): boolean => phase === 'charged';

export const compareStandings = (first: TeamStanding, second: TeamStanding): number =>
  first.weighted - second.weighted || first.lastServed - second.lastServed;

/** Each team's share of each remote with Fair sharing. It follows what the ledger has committed, and sees no trial. */
export class Shares {
  /** Without a team, every share of that remote may have changed. */
  readonly changes = new Listeners<[remote: string, team?: Team]>();
  /** It rises with every change. */
  version = 0;
  readonly #parts: { home: HomeCache; remotes: Remotes; ledger: Ledger };
  readonly #remotes = new Map<string, FairRemote>();
  /** The remotes whose capacity has to be counted again, and whether their teams or weights may have changed too. */
  readonly #stale = new Map<string, boolean>();

  constructor(parts: { home: HomeCache; remotes: Remotes; ledger: Ledger }) {
    this.#parts = parts;
  }

  isFair(remote: string | undefined): remote is string {
    return remote !== undefined && this.#remotes.has(remote);
  }

  fairRemotes(): Iterable<string> {
    return this.#remotes.keys();
  }

  teamOf(namespace: string): Team {
    const clusterPolicy = this.#parts.home.teams.memberships.get(namespace);
    return clusterPolicy === undefined ? namespaceTeam(namespace) : clusterPolicyTeam(clusterPolicy);
  }

  on(remote: string): ReadonlyMap<Team, Share> {
    return this.#remotes.get(remote)?.shares ?? new Map<Team, Share>();
  }

  standingOf(team: Team, remote: string): TeamStanding {
    const { shares, lastServed } = this.#remotes.get(remote) ?? {};
    return { weighted: shares?.get(team)?.weighted ?? 0, lastServed: lastServed?.peek(team) ?? 0 };
  }

  /** How much of the team's weighted share those requests stand for. */
  lossOf(requests: Resources, team: Team, remote: string): number {
    const fair = this.#remotes.get(remote);
    const { resource = '', fraction = 0, weighted = 0 } = fair?.shares.get(team) ?? {};
    const whole = fair?.capacity.get(resource);
    return whole ? (Number(requests.get(resource) ?? 0n) / Number(whole)) * (weighted / fraction) : 0;
  }

  /** The most that those requests would add to the weighted share of the namespace's team. */
  gainOf(requests: Resources, namespace: string, remote: string): number {
    const capacity = this.#remotes.get(remote)?.capacity;
    return capacity ? dominantShareOf(requests, capacity).fraction / this.#weightOf(namespace) : 0;
  }

  /** It is negative if the first goes first on that remote: by priority, then by share if the remote is Fair, then by age. */
  compare(first: Contender, second: Contender, remote: string | undefined): number {
    if (!this.isFair(remote)) return compareRanks(first.rank, second.rank);
    const standingOf = ({ namespace }: Contender) => this.standingOf(this.teamOf(namespace), remote);
    return (
      compareUrgency(first.rank, second.rank) ||
      compareStandings(standingOf(first), standingOf(second)) ||
      compareRanks(first.rank, second.rank)
    );
  }

  noteReservation(next: Reservation | undefined, previous: Reservation | undefined): void {
    if (this.#remotes.size === 0) return;
    const isNew = next?.cluster !== previous?.cluster;
    if (
      next &&
      previous &&
      !isNew &&
      hasEnded(next) === hasEnded(previous) &&
      sameAmounts(next.requests, previous.requests)
    )
      return;
    if (previous) this.#noteEnded(previous, -1);
    if (next) this.#noteEnded(next, 1);
    if (previous && isNew) this.#recount(previous, false);
    if (next) this.#recount(next, isNew && next.requests.size > 0);
  }

  noteNewCapacity(remote: string): void {
    if (!this.#stale.has(remote)) this.#stale.set(remote, false);
  }

  /** The remotes' settings may have changed, or the teams' members or weights. */
  noteNewRules(): void {
    for (const remote of [...this.#remotes.keys(), ...this.#parts.remotes.keys()]) this.#stale.set(remote, true);
  }

  /** Takes in the new capacities and rules. No transaction may be open. */
  refresh(): void {
    const { remotes, ledger } = this.#parts;
    for (const [name, hasNewTeams] of this.#stale) {
      this.#stale.delete(name);
      const [remote, earlier] = [remotes.get(name), this.#remotes.get(name)];
      if (!remote || !isSharedFairly(remote.cluster)) {
        this.#remotes.delete(name);
        continue;
      }
      const capacity = capacityOf(remote.cache.inventory, remote.cluster);
      if (earlier && !hasNewTeams && sameAmounts(capacity, earlier.capacity)) continue;
      const lastServed = earlier?.lastServed ?? new LRUCache<Team, number>({ max: MOST_TEAMS_REMEMBERED });
      const fair = { capacity, shares: new Map<Team, Share>(), ended: new Map<Team, Resources>(), lastServed };
      this.#remotes.set(name, fair);
      const reservations = Array.from(ledger.on(name), ([, reservation]) => reservation);
      for (const reservation of reservations) this.#noteEnded(reservation, 1);
      for (const namespace of new Set(reservations.map(({ homeNamespace }) => homeNamespace)))
        this.#count(namespace, name, fair);
      this.version++;
      this.changes.emit(name);
    }
  }

  #weightOf(namespace: string): number {
    return this.#parts.home.teams.clusterPolicyOf(namespace)?.spec.weight ?? 1;
  }

  #noteEnded(reservation: Reservation, change: 1 | -1): void {
    const { cluster, homeNamespace, requests } = reservation;
    const fair = this.#remotes.get(cluster);
    if (fair && hasEnded(reservation)) addUnder(fair.ended, this.teamOf(homeNamespace), requests, change);
  }

  #recount({ cluster, homeNamespace }: Reservation, isServed: boolean): void {
    const fair = this.#remotes.get(cluster);
    if (!fair) return;
    const team = this.#count(homeNamespace, cluster, fair);
    this.version++;
    if (isServed) fair.lastServed.set(team, this.version);
    this.changes.emit(cluster, team);
  }

  #count(namespace: string, remote: string, { capacity, shares, ended }: FairRemote): Team {
    const { home, ledger } = this.#parts;
    const [team, clusterPolicy] = [this.teamOf(namespace), home.teams.memberships.get(namespace)];
    const used =
      clusterPolicy === undefined ? ledger.usedBy(namespace, remote) : ledger.usedByMembersOf(clusterPolicy, remote);
    const { resource, fraction } = dominantShareOf(addTo(new Map(used), ended.get(team) ?? new Map(), -1n), capacity);
    if (used) shares.set(team, { resource, fraction, weighted: fraction / this.#weightOf(namespace) });
    else shares.delete(team);
    return team;
  }
}
