import type { NetworkPolicy, Service } from '../../api/objects.ts';
import type { Offer } from './offer.ts';

/** How a pod names a Service. */
export interface Call {
  service: Service;
  /**
   * `short` is the name alone, which means the pod's own namespace. `qualified` names a namespace too, and so does
   * `foreseen`, which is the name that a tool will give to pods that may not exist yet.
   */
  form: 'short' | 'qualified' | 'foreseen' | 'address';
  /** The hostname of one pod of a headless Service. */
  member?: string;
  /** The call to the Service that this one is an alias of. */
  target?: Call;
}

/** Something that a pod needs besides room. `evidence` is a clause that shows it, and never holds a variable's value. */
export type Need = { evidence: string } & (
  | ({
      kind: 'CallsService';
      /** The name stands where only a host can, as in a URL. */
      isCertain: boolean;
      /** A hook makes the call, and the kubelet reports the pod's address only once that has ended. */
      isInStartHook?: boolean;
      /** When the Secret or ConfigMap that holds the name was last changed, if one does. */
      changedMs?: number;
      /** Whether a pod that the Service selects runs on that remote, or would go there with this pod. */
      isServedOn: (call: Call, offer: Offer) => boolean;
      /** A NetworkPolicy that lets it call only certain peers. */
      guard?: string;
    } & Call)
  /** It has no Service if the pod is called at its own address. `guard` is a NetworkPolicy that admits only certain peers. */
  | { kind: 'IsCalled'; service?: Service; guard?: string }
  /** It is not certain if the only evidence is a role that another tenant has bound, or one of the account `default`. */
  | { kind: 'HomeApi'; isCertain: boolean }
  | { kind: 'CloudIdentity' }
  | { kind: 'Storage'; driver?: string }
  | { kind: 'NodeLabel'; key: string }
  | { kind: 'NetworkPolicy'; policy: NetworkPolicy }
);

export const NEED_KINDS = [
  'CallsService',
  'IsCalled',
  'HomeApi',
  'CloudIdentity',
  'Storage',
  'NodeLabel',
  'NetworkPolicy',
] as const satisfies Need['kind'][];

/** What is kept of a ServiceAccount that has any bearing on its pods' needs. */
export interface AccountFacts {
  automount?: boolean;
  /** The annotation that ties it to an identity in a cloud. */
  cloudAnnotation?: string;
}
