import {
  containersOf,
  namespaceOf,
  type Labels,
  type NodeSelectorTerm,
  type Pod,
  type PodAffinityTerm,
  type Requirement,
  type Toleration,
} from '../api/objects.ts';
import { isSidecar, podRequests, type Resources } from '../matching/requests.ts';
import { requirementsOf } from '../matching/selectors.ts';
import { requiredTermsOf } from '../translation/originals.ts';

export interface HostPort {
  address: string;
  protocol: string;
  port: number;
}

export const ANY_ADDRESS = '0.0.0.0';

/** All that a pod on a node means to the next pod. The replicas of a workload have equal ones, and share one. */
export interface Footprint {
  namespace: string;
  labels: Labels;
  requests: Resources;
  hostPorts: HostPort[];
  antiAffinity: PodAffinityTerm[];
}

/** A pod to place, prepared once before the loop over nodes. */
export interface PodView extends Footprint {
  pod: Pod;
  tolerations: Toleration[];
  nodeSelector: Requirement[];
  requiredTerms: NodeSelectorTerm[] | undefined;
}

function hostPortsOf({ spec }: Pod): HostPort[] {
  const lasting = containersOf(spec).filter((container) => isSidecar(container) || spec.containers.includes(container));
  return lasting
    .flatMap((container) => container.ports ?? [])
    .map(({ hostIP, protocol, hostPort, containerPort }) => ({
      address: hostIP || ANY_ADDRESS,
      protocol: protocol || 'TCP',
      port: hostPort || (spec.hostNetwork ? containerPort : 0),
    }))
    .filter(({ port }) => port > 0);
}

export function footprintOf(pod: Pod): Footprint {
  return {
    namespace: namespaceOf(pod),
    labels: pod.metadata.labels ?? {},
    requests: podRequests(pod),
    hostPorts: hostPortsOf(pod),
    antiAffinity: pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
  };
}

export function viewOf(pod: Pod): PodView {
  return {
    ...footprintOf(pod),
    pod,
    tolerations: pod.spec.tolerations ?? [],
    nodeSelector: requirementsOf(pod.spec.nodeSelector),
    requiredTerms: requiredTermsOf(pod.spec.affinity),
  };
}
