// The entries of the queue.
import type { Pod } from '../api/objects.ts';
import type { RemoteRefusal } from '../placement/workload.ts';
import type { Changes } from './changes.ts';
import type { Contender, Rank } from './order.ts';

export interface QueuedPod {
  pod: Pod;
  readonly rank: Rank;
  readonly shape: Shape;
}

/** What the pods of one shape have in common. */
export interface Traits {
  readonly key: string;
  /** The remote whose virtual node they are on already, and so the only one that they can use. */
  readonly committedTo?: string;
  /** The remote that their gang is placed on, or on which pods are being preempted for them. */
  readonly onlyOn?: string;
  /** The entry stands for a whole gang. Its pod is the oldest member, and its rank has the gang's key as its UID. */
  readonly isGang?: boolean;
  /** How many of the gang's members need room. */
  readonly membersInNeed?: number;
  /** They are behind the placement gate, so the leader also decides whether they go to home's scheduler. */
  readonly mayGoHome?: boolean;

  /** They hold their place at a budget: no pod behind them gets a resource that they wait for. */
  queuesForBudgets: boolean;
}

/** Waiting pods that would all get the same answer. */
export interface Shape extends Traits {
  readonly namespace: string;
  /** The first is the next to go. */
  readonly pods: QueuedPod[];
  /** The refusals that still stand, by remote. A remote that has none here is asked again. */
  readonly refusals: Map<string, RemoteRefusal>;
  /** Those of its last refusals by which it holds a place at a budget, also while it is being asked again. */
  budgetWaits: RemoteRefusal[];
  /** It is set once the shape's turn has been interrupted, and collects the changes that the turn may not have seen. */
  missed?: Changes;
  isPaused?: boolean;
  /** The key of the deadline at which it is tried again, although nothing that is likely to help it has happened. */
  readonly secondLook: string;
}

export type ShapeView = Readonly<Pick<Shape, 'key' | 'committedTo'>> & {
  readonly pods: readonly Readonly<Pick<QueuedPod, 'pod' | 'rank'>>[];
};

/** A shape that fits nowhere, with each remote's reason. */
export interface ParkedShape {
  shape: ShapeView;
  refusals: RemoteRefusal[];
}

export const emptyShape = (traits: Traits, namespace: string): Shape => ({
  ...traits,
  namespace,
  pods: [],
  refusals: new Map(),
  budgetWaits: [],
  secondLook: `shape ${traits.key}`,
});

export const firstRankOf = (shape: Shape): Rank => (shape.pods[0] as QueuedPod).rank;

export const contenderOf = (shape: Shape): Contender => ({ rank: firstRankOf(shape), namespace: shape.namespace });
