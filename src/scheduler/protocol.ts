import { keyOf, type Pod } from '../api/objects.ts';

export const NO_LEADER =
  'Spillway has no leader just now, so no room can be promised. The pod is tried again when a replica takes over';

/** The extender's question to the leader, about the remotes whose virtual nodes kube-scheduler has offered. */
export interface FilterRequest {
  pod: Pod;
  remotes: string[];
  hasRoomAtHome: boolean;
}

export interface FilterAnswer {
  /** The remotes that pass, the best first. Room is reserved on the first, unless the pod is to stay at home. */
  ranked: string[];
  refusals: [remote: string, message: string][];
  /** It is set if the pod may not run on home's own nodes. */
  homeRefusal?: string;
}

/** The leader's scheduler, in this process or in another. Both methods resolve to undefined while there is no leader. */
export interface Leader {
  filter(request: FilterRequest): Promise<FilterAnswer | undefined>;
  rank(request: FilterRequest): Promise<string[] | undefined>;
}

/** A pod in a hand-made request to the extender may have no UID. */
export const reservationKeyOf = ({ metadata }: Pod): string => metadata.uid || keyOf(metadata);
