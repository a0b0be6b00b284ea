// Finds devices for claims on one node, by the rules of kube-scheduler's DynamicResources plugin and in its order.
import { MOST_DEVICES_PER_CLAIM, type Alternative, type ClaimDemand, type Constraint } from './demand.ts';
import type { Device, NodeDevices } from './pools.ts';
import { attributeKeyOf } from './selectors/selector.ts';

/** A step is one device tried, or one of its attributes compared. */
const MOST_STEPS = 20_000;
const STEPS_PER_NODE = 200;

/** What is left of the steps that one pod's searches may take. Each node adds a few, which bounds the time for all. */
export interface Effort {
  steps: number;
}

export const newEffort = (): Effort => ({ steps: MOST_STEPS });

export interface Pick {
  alternative: Alternative;
  device: Device;
}

export type Outcome =
  /** The devices of each claim, and an upper bound on how many such pods the node has devices for. */
  | { picks: Pick[][]; room: number }
  /** The first request that cannot be satisfied even alone, if there is one. */
  | { unmet: Alternative[] | undefined }
  /** kube-scheduler gives up on the whole pod for this, whatever the other nodes have. */
  | Problem;

export interface Problem {
  problem: string;
  rule: 'deviceSelector' | 'devicePool';
  /** It comes from a limit of Spillway's own, which kube-scheduler does not have. */
  isOwnLimit?: boolean;
}

/** It ends the search from any depth. It is no Error, which would cost a stack trace for each node. */
class Abort {
  readonly problem: Problem;

  constructor(problem: string, details?: Partial<Problem>) {
    this.problem = { rule: 'deviceSelector', ...details, problem };
  }
}

class Search {
  readonly picks: Pick[][];
  readonly #requests: { claim: number; alternatives: Alternative[] }[];
  readonly #node: NodeDevices;
  readonly #isFree: (device: Device) => boolean;
  readonly #candidates = new Map<Alternative, Device[]>();
  readonly #kinds = new Map<Device, string>();
  readonly #taken = new Set<Device>();
  /** The value that the first device under each constraint had. */
  readonly #agreed = new Map<Constraint, string>();
  readonly #effort: Effort;

  constructor(claims: ClaimDemand[], node: NodeDevices, isFree: (device: Device) => boolean, effort: Effort) {
    this.#effort = effort;
    this.picks = claims.map(() => []);
    this.#requests = claims.flatMap((requests, claim) => requests.map((alternatives) => ({ claim, alternatives })));
    this.#node = node;
    this.#isFree = isFree;
  }

  run(): Outcome {
    const requests = this.#requests.map(({ alternatives }) => alternatives);
    for (const alternative of requests.flat()) this.#candidates.set(alternative, this.#candidatesFor(alternative));
    for (const claim of this.picks.keys()) {
      if (this.#fewestFor(claim, 0) > MOST_DEVICES_PER_CLAIM)
        throw new Abort(`one of its claims asks for more than ${MOST_DEVICES_PER_CLAIM} devices`);
    }
    const rooms = requests.map((alternatives) => alternatives.reduce((sum, each) => sum + this.#roomFor(each), 0));
    const unmet = requests.find((alternatives) => alternatives.every((each) => this.#roomFor(each) < 1));
    if (unmet && !this.#mayAbort()) return { unmet };
    return this.#satisfy(0) ? { picks: this.picks, room: Math.max(1, Math.min(...rooms)) } : { unmet };
  }

  /** Whether the search could meet a problem, which counts even on a node that has too few devices. */
  #mayAbort(): boolean {
    return [...this.#candidates].some(
      ([{ count, constraints, selects }, devices]) =>
        (count === undefined && constraints.length > 0) ||
        devices.some(({ properties }) => selects(properties) !== true),
    );
  }

  #spend(steps: number): void {
    if ((this.#effort.steps -= steps) < 0)
      throw new Abort('its claims allow too many combinations of devices to try', { isOwnLimit: true });
  }

  /**
   * A device on which a selector fails stays a candidate, since that matters only if the search gets as far as it. A
   * request for all devices has those that are in use among its candidates too.
   */
  #candidatesFor({ name, count, selects }: Alternative): Device[] {
    const { devices, incompletePool } = this.#node;
    if (count !== undefined) return devices.filter((device) => this.#isUsable(device) && selects(device.properties));
    if (incompletePool)
      throw new Abort(`the request ${name} asks for all devices, and the pool ${incompletePool} is being updated`, {
        rule: 'devicePool',
      });
    return devices.filter(({ properties }) => {
      const verdict = selects(properties);
      if (typeof verdict === 'object') throw new Abort(verdict.problem, verdict);
      return verdict;
    });
  }

  #isUsable(device: Device): boolean {
    return !device.unsupported && this.#isFree(device);
  }

  #countOf(alternative: Alternative): number {
    return alternative.count ?? (this.#candidates.get(alternative) as Device[]).length;
  }

  /** The fewest devices that the claim's requests from this index on can take. */
  #fewestFor(claim: number, from: number): number {
    let fewest = 0;
    for (const [index, request] of this.#requests.entries()) {
      if (index >= from && request.claim === claim)
        fewest += Math.min(...request.alternatives.map((each) => this.#countOf(each)));
    }
    return fewest;
  }

  #roomFor(alternative: Alternative): number {
    const candidates = this.#candidates.get(alternative) as Device[];
    if (alternative.count !== undefined) return candidates.length / alternative.count;
    return Number(candidates.length > 0 && candidates.every((device) => this.#isUsable(device)));
  }

  #satisfy(index: number): boolean {
    const request = this.#requests[index];
    if (!request) return true;
    const picks = this.picks[request.claim] as Pick[];
    const most = MOST_DEVICES_PER_CLAIM - picks.length - this.#fewestFor(request.claim, index + 1);
    return request.alternatives.some((alternative) => {
      const count = this.#countOf(alternative);
      return count > 0 && count <= most && this.#pick(alternative, count, 0, picks, () => this.#satisfy(index + 1));
    });
  }

  /** Picks `left` more devices among the candidates from `from` on, in such a way that `rest` then succeeds. */
  #pick(alternative: Alternative, left: number, from: number, picks: Pick[], rest: () => boolean): boolean {
    if (left === 0) return rest();
    const candidates = this.#candidates.get(alternative) as Device[];
    const wantsAll = alternative.count === undefined;
    let failed: Set<string> | undefined;
    for (let at = from; at < (wantsAll ? from + 1 : candidates.length); at++) {
      const device = candidates[at] as Device;
      if (wantsAll && !this.#isUsable(device)) return false;
      if (this.#taken.has(device) || failed?.has(this.#kindOf(device))) continue;
      const verdict = alternative.selects(device.properties);
      if (typeof verdict === 'object') throw new Abort(verdict.problem, verdict);
      this.#spend(1 + alternative.constraints.length);
      const settled = this.#agreeOn(device, alternative.constraints);
      if (!settled && wantsAll)
        throw new Abort(
          `the request ${alternative.name} asks for all devices, and ${device.id} breaks its matchAttribute`,
        );
      if (settled) {
        this.#taken.add(device);
        picks.push({ alternative, device });
        if (this.#pick(alternative, left - 1, at + 1, picks, rest)) return true;
        picks.pop();
        this.#taken.delete(device);
        for (const constraint of settled) this.#agreed.delete(constraint);
      }
      (failed ??= new Set()).add(this.#kindOf(device));
    }
    return false;
  }

  /** Returns the constraints whose value the device has settled, or nothing if it breaks one. */
  #agreeOn({ properties }: Device, constraints: Constraint[]): Constraint[] | undefined {
    const values = constraints.map(({ attribute }) => attributeKeyOf(properties, attribute));
    const agrees = (each: Constraint, at: number) =>
      values[at] !== undefined && (this.#agreed.get(each) ?? values[at]) === values[at];
    if (!constraints.every(agrees)) return undefined;
    return constraints.filter((each, at) => !this.#agreed.has(each) && this.#agreed.set(each, values[at] as string));
  }

  /** Devices of one kind can take each other's places, so where one has failed the others need no try. */
  #kindOf(device: Device): string {
    let kind = this.#kinds.get(device);
    if (kind === undefined) {
      const { properties } = device;
      for (const { constraints } of this.#candidates.keys()) this.#spend(1 + constraints.length);
      const traits = Array.from(this.#candidates.keys(), ({ selects, constraints }) => [
        selects(properties),
        constraints.map(({ attribute }) => attributeKeyOf(properties, attribute)),
      ]);
      this.#kinds.set(device, (kind = JSON.stringify(traits)));
    }
    return kind;
  }
}

/** Whether the node has too few devices for the request, even if all of them were free. */
export const lacksForGood = (alternatives: Alternative[], devices: Device[]): boolean =>
  alternatives.every(
    ({ count = 1, selects }) => devices.filter((each) => !each.unsupported && selects(each.properties)).length < count,
  );

export function allocate(
  claims: ClaimDemand[],
  node: NodeDevices,
  isFree: (device: Device) => boolean,
  effort = newEffort(),
): Outcome {
  effort.steps = Math.min(MOST_STEPS, Math.max(0, effort.steps) + STEPS_PER_NODE);
  try {
    return new Search(claims, node, isFree, effort).run();
  } catch (error) {
    if (error instanceof Abort) return error.problem;
    throw error;
  }
}
