import type { Resources } from '../../matching/requests.ts';
import type { Refusal } from '../filters/refusal.ts';
import type { ClaimDemand } from './demand.ts';

/** One claim of a pod, as it would be in one cluster. */
export interface ClaimNeed {
  /** Its name at home or, if the pod gets one of its own, the name under which the pod lists it. */
  name: string;
  /** Other pods may use the same claim. */
  isShared: boolean;
  /** Its `namespace/name` in that cluster. For a claim of the pod's own, the pod's UID has yet to be appended. */
  key: string;
  demand: ClaimDemand;
  /** What it counts against a budget, and is priced by. */
  charges: Resources;
  /** What it counts against a ResourceQuota. */
  quotaCharges: () => Resources;
}

/** What a pod's claims ask of one cluster's devices. Pods that are made from one template can share this. */
export interface DeviceNeeds {
  /** It is equal for pods to which a node would give the same devices. */
  key: string;
  claims: ClaimNeed[];
  /** It is set if no node can serve them, whichever devices are free. */
  refusal?: Refusal;
}

export const claimKeyOf = ({ key, isShared }: ClaimNeed, podUid: string): string => (isShared ? key : key + podUid);

export const sharedNeedsOf = (needs: DeviceNeeds | undefined): ClaimNeed[] =>
  needs?.claims.filter(({ isShared }) => isShared) ?? [];

export const sharesClaim = (needs: DeviceNeeds | undefined): boolean =>
  !!needs?.claims.some(({ isShared }) => isShared);
