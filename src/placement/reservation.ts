import { HOME, type ClusterId } from '../api/names.ts';
import type { Pod } from '../api/objects.ts';
import type { Resources } from '../matching/requests.ts';
import type { Inventory } from './inventory/inventory.ts';
import type { Occupant } from './inventory/inventory.ts';
import type { PodInfo } from './inventory/pod-info.ts';

/** Room that is promised to one pod in one cluster: on a node and, on a remote, in the budgets and the quotas. */
export interface Reservation {
  readonly cluster: ClusterId;
  /**
   * - `assumed`: the pod has passed, and is not bound yet. The reservation expires unless that happens soon.
   * - `confirmed`: the pod is bound to the virtual node, and may be copied.
   * - `copied`: it has a running copy. Once the copy is bound, the inventory counts the copy and not the reservation.
   * - `charged`: its copy has ended or cannot be seen. It counts against the budgets, but may not be copied.
   * - `nominated`: the pod waits for its victims to stop. Until they have, the room is counted twice.
   * - `vacated`: a member of a gang has failed, and its room is kept for its replacement.
   * - `relay`: the room is for a relay that has no node yet. It counts against no budget.
   */
  readonly phase: 'assumed' | 'confirmed' | 'copied' | 'charged' | 'nominated' | 'vacated' | 'relay';
  readonly homeNamespace: string;
  readonly controllerKey: string | undefined;
  /** The group whose other pods must follow this one to its cluster, for as long as this one is not bound. */
  readonly leadsGroup?: string;
  /** The copy as it is foreseen or, once it exists, as it is. At home it is the pod itself. */
  readonly info: PodInfo;
  /** What counts against the budgets: the copy's requests, its own claims' devices, and a resize that is on its way there. */
  readonly requests: Resources;
  /** The home pod as it was when the room was found, or when a resize was granted. */
  readonly pod?: Pod;
  readonly copy?: Pod;
  readonly inventory: Inventory;
  /** Its room on a node. */
  readonly occupant?: Occupant;
  /** The room of the copy itself, which the remote's cache keeps once the copy is bound. */
  readonly occupantOfCopy?: () => Occupant | undefined;
  /** The queue found the room, so the binder has to act. Otherwise kube-scheduler is about to bind the pod. */
  readonly isFromQueue?: boolean;
  /** A relay's room that is free only once the victims of the preemptor with this UID have stopped. */
  readonly nominatedWith?: string;
  /** Within a transaction only: the question is what would fit once this pod has gone. */
  readonly isLeaving?: boolean;
}

export type ReservationChange = [next: Reservation | undefined, previous: Reservation | undefined, key: string];

/** A pod's room on a remote has the pod's UID as its key. Its room at home, which it may have too, has this one. */
export const homeKeyOf = (uid: string): string => `${HOME}/${uid}`;

export const uidOfKey = (key: string): string => (key.startsWith(homeKeyOf('')) ? key.slice(HOME.length + 1) : key);
