import type { NetworkPolicy, Service } from '../../api/objects.ts';

/** How a pod names a Service. */
export interface Call {
  service: Service;
  /** `short` is the name alone, which means the pod's own namespace. `qualified` names a namespace too. */
  form: 'short' | 'qualified' | 'address';
  /** The hostname of one pod of a headless Service. */
  member?: string;
  /** The call to the Service that this one is an alias of. */
  target?: Call;
}

/** Something that a pod needs besides room. `evidence` is a clause that shows it, and never holds a variable's value. */
export type Need = { evidence: string } & (
  | ({
      kind: 'CallsService';
      /** The name stands in a Secret or ConfigMap, which may have changed since the pod started. */
      isFromData: boolean;
      /** Whether a pod that the Service selects runs on that remote, or would go there with this pod. */
      isServedOn: (call: Call, remote: string) => boolean;
      /** A NetworkPolicy that lets it call only certain peers. */
      guard?: string;
    } & Call)
  /** It has no Service if the pod is called at its own address. `guard` is a NetworkPolicy that admits only certain peers. */
  | { kind: 'IsCalled'; service?: Service; guard?: string }
  /** `isFromOtherTenant` says that the only evidence is an object of another namespace, for which no pod is evicted. */
  | { kind: 'HomeApi'; isFromOtherTenant?: boolean }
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
