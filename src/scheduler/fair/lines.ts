import type { Team } from '../../api/cluster-policy.ts';
import { compareRanks, indexWhere } from '../order.ts';
import { firstRankOf, type Shape } from '../shapes.ts';
import { compareStandings, type Shares, type TeamStanding } from './shares.ts';

/** One team's shapes in one line. */
interface Place extends TeamStanding {
  readonly line: Line;
  readonly team: Team;
  /** It tells apart teams that have never been served. */
  readonly arrival: number;
  readonly shapes: Set<Shape>;
}

interface Line {
  readonly remote: string;
  readonly key: string;
  /** The lowest share comes first. */
  readonly places: Place[];
  first: Shape | undefined;
}

interface RemoteLines {
  readonly lines: Map<string, Line>;
  readonly placesByTeam: Map<Team, Map<Line, Place>>;
  readonly placeByShape: Map<Shape, Place>;
}

const comparePlaces = (first: Place, second: Place): number =>
  compareStandings(first, second) || first.arrival - second.arrival;

const indexOf = (place: Place): number => indexWhere(place.line.places, (each) => comparePlaces(each, place) >= 0);

/**
 * The shapes that wait for room or for the budget of a remote with Fair sharing. Those of one line ask the same of it, so
 * while the first is refused the others would be too, and they can sleep. That keeps a hand-over of room as cheap among a
 * thousand teams as among ten.
 */
export class Lines {
  readonly #shares: Shares;
  readonly #onPromoted: (shape: Shape, remote: string) => void;
  readonly #remotes = new Map<string, RemoteLines>();
  #arrivals = 0;

  /** `onPromoted` hears of a shape that has come to the front, and has missed the changes until then. */
  constructor(shares: Shares, onPromoted: (shape: Shape, remote: string) => void) {
    this.#shares = shares;
    this.#onPromoted = onPromoted;
    shares.changes.on((remote, team) => this.#reorder(remote, team));
  }

  isBehind(shape: Shape, remote: string): boolean {
    const place = this.#remotes.get(remote)?.placeByShape.get(shape);
    return !!place && place.line.first !== shape;
  }

  firstIn(remote: string, key: string): Shape | undefined {
    return this.#remotes.get(remote)?.lines.get(key)?.first;
  }

  firstsOn(remote: string): Shape[] {
    return Array.from(this.#remotes.get(remote)?.lines.values() ?? [], ({ first }) => first as Shape);
  }

  hasTeam(team: Team, remote: string): boolean {
    return !!this.#remotes.get(remote)?.placesByTeam.has(team);
  }

  /** Puts a shape that has just been refused in these lines, whose keys are given by remote, and in no others. */
  assign(shape: Shape, keys: ReadonlyMap<string, string>): void {
    const team = keys.size > 0 ? this.#shares.teamOf(shape.namespace) : '';
    for (const [remote, { placeByShape }] of this.#remotes) {
      const place = placeByShape.get(shape);
      if (place && (place.line.key !== keys.get(remote) || place.team !== team)) this.#leave(shape, place);
    }
    for (const [remote, key] of keys)
      if (!this.#remotes.get(remote)?.placeByShape.has(shape)) this.#join(shape, team, remote, key);
  }

  /** The shape has another first pod, which may change its place among its team's shapes, or it has no pods left. */
  noteFirstPod(shape: Shape): void {
    for (const { placeByShape } of this.#remotes.values()) {
      const place = placeByShape.get(shape);
      if (place && shape.pods.length === 0) this.#leave(shape, place);
      else if (place) this.#findFirst(place.line);
    }
  }

  #join(shape: Shape, team: Team, remote: string, key: string): void {
    const all: RemoteLines = this.#remotes.get(remote) ?? {
      lines: new Map(),
      placesByTeam: new Map(),
      placeByShape: new Map(),
    };
    const line = all.lines.get(key) ?? { remote, key, places: [], first: undefined };
    const places = all.placesByTeam.get(team) ?? new Map<Line, Place>();
    let place = places.get(line);
    if (!place) {
      place = { ...this.#shares.standingOf(team, remote), line, team, arrival: ++this.#arrivals, shapes: new Set() };
      line.places.splice(indexOf(place), 0, place);
    }
    place.shapes.add(shape);
    this.#remotes.set(remote, all);
    all.lines.set(key, line);
    all.placesByTeam.set(team, places.set(line, place));
    all.placeByShape.set(shape, place);
    this.#findFirst(line, shape);
  }

  #leave(shape: Shape, place: Place): void {
    const { line, team, shapes } = place;
    const { lines, placesByTeam, placeByShape } = this.#remotes.get(line.remote) as RemoteLines;
    placeByShape.delete(shape);
    shapes.delete(shape);
    if (shapes.size === 0) {
      line.places.splice(indexOf(place), 1);
      const places = placesByTeam.get(team);
      if (places?.delete(line) && places.size === 0) placesByTeam.delete(team);
    }
    if (line.places.length > 0) return this.#findFirst(line);
    lines.delete(line.key);
    if (lines.size === 0) this.#remotes.delete(line.remote);
  }

  #reorder(remote: string, team: Team | undefined): void {
    const all = this.#remotes.get(remote);
    if (team === undefined) {
      for (const line of all?.lines.values() ?? []) {
        for (const place of line.places) Object.assign(place, this.#shares.standingOf(place.team, remote));
        line.places.sort(comparePlaces);
        this.#findFirst(line);
      }
      return;
    }
    for (const [line, place] of all?.placesByTeam.get(team) ?? []) {
      line.places.splice(indexOf(place), 1);
      Object.assign(place, this.#shares.standingOf(team, remote));
      line.places.splice(indexOf(place), 0, place);
      this.#findFirst(line);
    }
  }

  #findFirst(line: Line, justRefused?: Shape): void {
    const earlier = line.first;
    let first: Shape | undefined;
    for (const shape of (line.places[0] as Place).shapes)
      if (!first || compareRanks(firstRankOf(shape), firstRankOf(first)) < 0) first = shape;
    line.first = first;
    if (first && first !== earlier && first !== justRefused) this.#onPromoted(first, line.remote);
  }
}
