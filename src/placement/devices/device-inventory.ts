import type { DeviceClass, ResourceClaimSpec } from '../../api/devices.ts';
import { boundedKey, Memo, perObject } from '../../api/memo.ts';
import type { Refusal } from '../filters/refusal.ts';
import type { Columns } from '../inventory/columns.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import { allocate, lacksForGood, newEffort, type Effort, type Pick } from './allocator.ts';
import { DemandError, demandsOf, type ClaimDemand } from './demand.ts';
import { ClaimedDevices, isInUse, planAheadOf, type ClaimUse, type ClaimState } from './claimed-devices.ts';
import { claimKeyOf, type ClaimNeed, type DeviceNeeds } from './needs.ts';
import { DevicePools, isSelected, reaches, type Device, type Slice } from './pools.ts';

const MOST_DEMANDS = 128;
/** The API server's limit on the pods that use one claim. */
const MOST_USERS = 256;

interface Answer {
  /** An upper bound on how many such pods the node has devices for. */
  room: number;
  refusal?: Refusal;
}

/** The pod that a reservation is for. */
export interface ClaimOwner {
  podUid: string;
  isNominated: boolean;
}

/** The answer of each slot to one set of claims. A room below zero marks a problem that rules out every node. */
interface Screen {
  answers: Answer[];
  rooms: number[];
  answeredAt: number[];
  effort: Effort;
}

const keyOfSpec = perObject(({ devices: { requests, constraints } = {} }: ResourceClaimSpec) =>
  boundedKey(JSON.stringify([requests, constraints])),
);

/** One cluster's devices, and which pods a node has them for. */
export class DeviceInventory {
  readonly pools: DevicePools;
  readonly classes: Map<string, DeviceClass>;
  readonly claimed = new ClaimedDevices((id) => {
    for (const { nodeName } of this.pools.withId(id)) this.#touch(nodeName);
  });
  /** Whether the cluster's classes, slices and claims have all been read. */
  isKnown = false;
  /** Home's scheduler has the last word at home, so no limit of Spillway's may keep a pod from it. */
  isHome = false;
  readonly #columns: Columns;
  readonly #demands = new Memo<{ key: string; claims: ClaimDemand[] } | DemandError>(MOST_DEMANDS);
  readonly #screens = new Memo<Screen>(MOST_DEMANDS);
  /** The version at which the devices of each slot last changed, and at which those of all slots did. */
  readonly #changedAt: number[] = [];
  #allChangedAt = 1;
  #version = 1;
  #replannedAt = 0;
  /** It numbers demands and trials, so that each has a key of its own. */
  #serial = 0;

  /** Given another inventory, it starts as a copy of that. */
  constructor(columns: Columns, original?: DeviceInventory) {
    this.#columns = columns;
    this.pools = original?.pools ?? new DevicePools();
    this.classes = original?.classes ?? new Map<string, DeviceClass>();
    if (!original) return;
    this.claimed.copyFrom(original.claimed);
    this.isHome = original.isHome;
    this.#serial = original.#serial;
  }

  setClass(name: string, deviceClass: DeviceClass | undefined): void {
    if (deviceClass) this.classes.set(name, deviceClass);
    else this.classes.delete(name);
    this.#demands.clear();
  }

  replaceSlice(name: string, slice: Slice | undefined, previous: Slice | undefined): void {
    this.pools.replace(name, slice, previous);
    for (const each of [slice, previous]) if (each) this.#touch(each.nodeName);
  }

  /** The node has come or changed. */
  noteNode(name: string): void {
    this.pools.forgetNode(name);
    this.#touch(name);
  }

  /** Equal claims get the same demands and key for as long as no class changes, and so share their answers. */
  demandsOf(specs: ResourceClaimSpec[]): { key: string; claims: ClaimDemand[] } | DemandError {
    return this.#demands.get(boundedKey(specs.map(keyOfSpec).join()), () => {
      try {
        return { key: String(++this.#serial), claims: demandsOf(specs, (name) => this.classes.get(name)) };
      } catch (error) {
        if (error instanceof DemandError) return error;
        throw error;
      }
    });
  }

  /** Whether the node can serve the claims. */
  answerFor(needs: DeviceNeeds, node: NodeFacts): Answer {
    const { wanted, key, inUse } = this.#partition(needs);
    const refusal = needs.refusal ?? inUse.map((claim) => this.#checkInUse(claim, node)).find(Boolean);
    if (refusal) return { room: 0, refusal };
    const slot = this.#columns.slotOf(node.name);
    const screen = this.#screenFor(key);
    if (slot === undefined) return this.#answer(wanted, node, screen.effort);
    if (this.#isStale(screen, slot)) this.#refresh(screen, slot, wanted);
    return screen.answers[slot] as Answer;
  }

  /**
   * Lowers the room of each open slot to what its devices allow. Returns a refusal if one of those slots has a problem
   * for which kube-scheduler would give up on the pod.
   */
  limitRooms(needs: DeviceNeeds, rooms: Float64Array, preferences: Float64Array): Refusal | undefined {
    if (needs.refusal) return needs.refusal;
    const { wanted, key, inUse } = this.#partition(needs);
    const screen = this.#screenFor(key);
    const { nodes } = this.#columns;
    for (const claim of inUse)
      for (const [slot, node] of nodes.entries()) if (node && this.#checkInUse(claim, node)) rooms[slot] = 0;
    for (let slot = 0; slot < nodes.length; slot++) {
      if ((rooms[slot] as number) < 1 || Number.isNaN(preferences[slot])) continue;
      if (this.#isStale(screen, slot)) this.#refresh(screen, slot, wanted);
      const room = screen.rooms[slot] as number;
      if (room < 0) return screen.answers[slot]?.refusal;
      if (room < (rooms[slot] as number)) rooms[slot] = room;
    }
    return undefined;
  }

  /** The devices for each claim that has none yet, even if the node has too few that are free. */
  picksFor(needs: DeviceNeeds, node: NodeFacts): Map<ClaimNeed, Pick[]> {
    const { wanted } = this.#partition(needs);
    const picks = this.#pick(demandsIn(wanted), node);
    return new Map(wanted.map((claim, index) => [claim, picks[index] ?? []]));
  }

  /** The pod's uses of its claims on that node, each with the devices to keep for it. Without an owner, it is a trial. */
  plan(needs: DeviceNeeds, node: NodeFacts, owner?: ClaimOwner): ClaimUse[] {
    const { podUid = `trial/${++this.#serial}`, isNominated = false } = owner ?? {};
    const picks = this.picksFor(needs, node);
    return needs.claims.map((claim) => {
      const key = claimKeyOf(claim, podUid);
      const allocation = claim.isShared ? undefined : this.claimed.get(key)?.allocation;
      const deviceIds = allocation?.deviceIds ?? picks.get(claim)?.map(({ device }) => device.id);
      return { key, plan: deviceIds && { demand: claim.demand, node, deviceIds, isNominated } };
    });
  }

  readonly isFree = ({ id }: Device): boolean => this.claimed.isFree(id);

  /**
   * A cluster's scheduler may give one claim the device that was kept for another, which must then keep a different one.
   * A preemptor's plan moves to its victims' devices in the same way.
   */
  settle(): void {
    if (this.#replannedAt === this.#version) return;
    this.claimed.replanOverbooked(({ demand, node }, earlier) =>
      (this.#pick([demand], node, earlier)[0] ?? []).map(({ device }) => device.id),
    );
    this.#replannedAt = this.#version;
  }

  /** Devices for claims that are counted on the node whether it has enough or not. The free ones come first, and then the `earlier` ones. */
  #pick(claims: ClaimDemand[], node: NodeFacts, earlier: string[] = []): Pick[][] {
    const view = this.pools.on(node);
    const rankOf = (device: Device) => (this.isFree(device) ? 0 : earlier.includes(device.id) ? 1 : 2);
    const devices = view.devices.toSorted((first, second) => rankOf(first) - rankOf(second));
    for (const isFree of [this.isFree, () => true]) {
      const outcome = allocate(claims, { devices }, isFree);
      if ('picks' in outcome) return outcome.picks;
    }
    return claims.map(() => []);
  }

  /** A shared claim that holds devices already needs no more, but only a node that reaches them. */
  #partition({ key, claims }: DeviceNeeds): { wanted: ClaimNeed[]; inUse: ClaimNeed[]; key: string } {
    this.settle();
    const inUse = claims.filter((claim) => claim.isShared && isInUse(this.claimed.get(claim.key) ?? { users: 0 }));
    if (inUse.length === 0) return { wanted: claims, inUse, key };
    const wanted = claims.filter((claim) => !inUse.includes(claim));
    return { wanted, inUse, key: `${key}/${wanted.map((claim) => claims.indexOf(claim)).join()}` };
  }

  #checkInUse({ key, name: claim }: ClaimNeed, node: NodeFacts): Refusal | undefined {
    const state = this.claimed.get(key) as ClaimState;
    const plan = planAheadOf(state);
    if (state.users >= MOST_USERS) return { rule: 'deviceClaimUsers', claim };
    // A victim's claim would never be deallocated if the victim's replacement could join it.
    const isContested = plan
      ? this.claimed.isOverbooked(plan)
      : state.allocation && this.claimed.isAwaited(state.allocation);
    if (isContested) return { rule: 'deviceClaimAwaited', claim };
    const reachesPlanned = (id: string) => [...this.pools.withId(id)].some((device) => reaches(node, device));
    const isNear = plan
      ? plan.node.name === node.name || plan.deviceIds.every(reachesPlanned)
      : isSelected(node, state.allocation?.nodeSelector);
    return isNear ? undefined : { rule: 'deviceClaimNode', claim };
  }

  #answer(wanted: ClaimNeed[], node: NodeFacts, effort: Effort): Answer {
    const view = this.pools.on(node);
    const outcome = allocate(demandsIn(wanted), view, this.isFree, effort);
    if ('picks' in outcome) return { room: outcome.room };
    if ('problem' in outcome)
      return outcome.isOwnLimit && this.isHome ? { room: Infinity } : { room: 0, refusal: outcome };
    const { unmet } = outcome;
    const isForGood = !!unmet && lacksForGood(unmet, view.devices);
    const shortage = { claims: demandsIn(wanted), unmet, isForGood, devices: view.devices, inventory: this };
    return { room: 0, refusal: { rule: 'devices', shortage } };
  }

  #screenFor(key: string): Screen {
    return this.#screens.get(key, () => ({ answers: [], rooms: [], answeredAt: [], effort: newEffort() }));
  }

  #isStale({ answeredAt }: Screen, slot: number): boolean {
    const at = answeredAt[slot] ?? 0;
    return at < this.#allChangedAt || at < (this.#changedAt[slot] as number);
  }

  #refresh({ answers, rooms, answeredAt, effort }: Screen, slot: number, wanted: ClaimNeed[]): void {
    // An array with holes is several times slower to scan.
    while (rooms.length <= slot) for (const column of [rooms, answeredAt]) column.push(0);
    const answer = (answers[slot] = this.#answer(wanted, this.#columns.nodes[slot] as NodeFacts, effort));
    rooms[slot] = answer.refusal && 'problem' in answer.refusal ? -1 : answer.room;
    answeredAt[slot] = this.#version;
  }

  /** Without a name, the devices of every node may have changed. */
  #touch(nodeName: string | undefined): void {
    this.#version++;
    const slot = this.#columns.slotOf(nodeName ?? '');
    if (slot !== undefined) this.#changedAt[slot] = this.#version;
    else if (!nodeName) this.#allChangedAt = this.#version;
  }
}

const demandsIn = (claims: ClaimNeed[]): ClaimDemand[] => claims.map(({ demand }) => demand);
