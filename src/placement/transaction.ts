import { extended } from '../api/equality.ts';
import type { Resources } from '../matching/requests.ts';
import type { ClaimOwner } from './devices/device-inventory.ts';
import type { Inventory } from './inventory/inventory.ts';
import { type NodeInfo, type Occupant } from './inventory/inventory.ts';
import type { Footprint, PodInfo } from './inventory/pod-info.ts';
import { uidOfKey, type Reservation, type ReservationChange } from './reservation.ts';

/** What a transaction needs of its ledger. */
export interface Books {
  get(key: string): Reservation | undefined;
  set(key: string, next: Reservation | undefined): void;
  publish(...change: ReservationChange): void;
  open?: Transaction;
  isClosed?: boolean;
}

/** It makes one change, and returns the function that undoes it. */
type Step = () => () => void;

interface LogEntry {
  step: Step;
  undo: () => void;
  /** The reservation that the step changes. A step without one only supposes something, and cannot be committed. */
  key: string | undefined;
  /** That reservation before the step. */
  previous: Reservation | undefined;
}

export type Mark = number;

type Occupier = Footprint & Partial<Pick<PodInfo, 'devices'>>;

const NOTHING: Resources = new Map();

/**
 * Takes the pod's room on the node, and devices for its claims. A node that an autoscaler has yet to add is in the
 * inventory for as long as it has an occupant.
 */
export function occupy(inventory: Inventory, info: Occupier, node: NodeInfo, owner?: ClaimOwner): Occupant {
  if (node.template !== undefined && !inventory.nodes.has(node.name)) inventory.setNode(node, node.template);
  return inventory.add(info, node.name, false, info.devices && inventory.devices.plan(info.devices, node, owner));
}

/**
 * Changes to the ledger and to the inventories, with an undo log. They take effect at once, so that the next question
 * meets them, and nobody else sees them unless they are committed.
 */
export class Transaction {
  readonly #books: Books;
  #log: LogEntry[] = [];

  constructor(books: Books) {
    this.#books = books;
    this.resume();
  }

  /** Puts the reservation, on the node if one is given, in the place of any that has its key. */
  place(key: string, reservation: Reservation, node: NodeInfo | undefined): void {
    this.release(key);
    this.#apply(key, () => {
      const { inventory, info } = reservation;
      const owner = info.devices && { podUid: uidOfKey(key), isNominated: reservation.phase === 'nominated' };
      const occupant = node && occupy(inventory, info, node, owner);
      this.#books.set(key, extended(reservation, { occupant }));
      return () => {
        this.#books.set(key, undefined);
        if (occupant) inventory.remove(occupant);
      };
    });
  }

  /** Changes the reservation, and leaves it on its node. */
  update(key: string, changes: Partial<Reservation>): void {
    this.#apply(key, () => {
      const earlier = this.#books.get(key);
      this.#books.set(key, earlier && (extended(earlier, changes) as Reservation));
      return () => this.#books.set(key, earlier);
    });
  }

  release(key: string): void {
    this.#apply(key, () => {
      const earlier = this.#books.get(key);
      const putBack = earlier?.occupant && earlier.inventory.setAside(earlier.occupant);
      this.#books.set(key, undefined);
      return () => {
        this.#books.set(key, earlier);
        putBack?.();
      };
    });
  }

  /** Supposes that the pod with this reservation has stopped, so that it takes nothing on a node, in a budget or in a quota. */
  evict(key: string): void {
    this.suppose(() => {
      const earlier = this.#books.get(key);
      if (!earlier || earlier.isLeaving) return () => {};
      const { inventory, occupant } = earlier;
      const ofCopy = earlier.occupantOfCopy?.();
      const putBack = [occupant && inventory.setAside(occupant), ofCopy && inventory.setAside(ofCopy)];
      if (earlier.info.devices) putBack.push(inventory.devices.claimed.supposeUnusedFreed());
      this.#books.set(key, extended(earlier, { occupant: undefined, requests: NOTHING, isLeaving: true }));
      return () => {
        this.#books.set(key, earlier);
        for (const step of putBack) step?.();
      };
    });
  }

  /** Supposes that a pod which a cache has put on a node is not there. */
  vacate(inventory: Inventory, occupant: Occupant): void {
    this.suppose(() => inventory.setAside(occupant));
  }

  /** Supposes that the cluster has deallocated Spillway's unused claims, as it soon will. */
  freeUnusedDevices({ devices }: Inventory): void {
    this.suppose(() => devices.claimed.supposeUnusedFreed());
  }

  /** Supposes that the pod is on the node, and charges nothing else. */
  occupy(inventory: Inventory, info: Occupier, node: NodeInfo): void {
    this.suppose(() => {
      const occupant = occupy(inventory, info, node);
      return () => inventory.remove(occupant);
    });
  }

  /** Adds any other change to the undo log. It must be rolled back before the transaction is committed. */
  suppose(step: Step): void {
    this.#apply(undefined, step);
  }

  mark(): Mark {
    return this.#log.length;
  }

  rollback(to: Mark): void {
    while (this.#log.length > to) this.#log.pop()?.undo();
  }

  /** Takes every change out of sight, so that other transactions can run until `resume` makes them all again. */
  suspend(): void {
    for (const { undo } of this.#log.toReversed()) undo();
    this.#books.open = undefined;
  }

  resume(): void {
    if (this.#books.open) throw new Error('another transaction is open');
    this.#books.open = this;
    for (const entry of this.#log) {
      entry.previous = entry.key === undefined ? undefined : this.#books.get(entry.key);
      entry.undo = entry.step();
    }
  }

  commit(): void {
    if (this.#books.isClosed) return this.abort();
    const changes = new Map<string, ReservationChange>();
    for (const { key, previous } of this.#log) {
      if (key === undefined) throw new Error('a transaction that only supposes something cannot be committed');
      if (!changes.has(key)) changes.set(key, [this.#books.get(key), previous, key]);
    }
    this.#log = [];
    this.#books.open = undefined;
    for (const change of changes.values()) if (change[0] !== change[1]) this.#books.publish(...change);
  }

  /** Undoes all that has not been committed, and ends the transaction. */
  abort(): void {
    if (this.#books.open === this) {
      this.rollback(0);
      this.#books.open = undefined;
    }
    this.#log = [];
  }

  #apply(key: string | undefined, step: Step): void {
    if (this.#books.open !== this) throw new Error('the transaction is not open');
    const previous = key === undefined ? undefined : this.#books.get(key);
    this.#log.push({ step, key, previous, undo: step() });
  }
}
