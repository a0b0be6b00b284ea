import {
  containersOf,
  namespaceOf,
  type Labels,
  type NodeSelectorTerm,
  type Pod,
  type PodAffinityTerm,
  type PodSpec,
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
  /** The same for the replicas of a Deployment or StatefulSet. */
  revision: string | undefined;
}

/** A pod to place, prepared once before the loop over nodes. */
export interface PodView extends Footprint {
  pod: Pod;
  tolerations: Toleration[];
  nodeSelector: Requirement[];
  requiredTerms: NodeSelectorTerm[] | undefined;
  /** Equal for pods of which every empty node makes the same, apart from their requests. */
  nodeConstraints: string;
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

let last: { spec: PodSpec; requests: Resources; hostPorts: HostPort[] } | undefined;

/** A pod's copies for the different remotes are judged one after another, and nearly always share these parts. */
function demandsOf(pod: Pod): Pick<Footprint, 'requests' | 'hostPorts'> {
  const [now, before] = [pod.spec, last?.spec];
  const isSame =
    now.containers === before?.containers &&
    now.initContainers === before.initContainers &&
    now.resources === before.resources &&
    now.overhead === before.overhead &&
    now.hostNetwork === before.hostNetwork;
  if (last && isSame && !pod.status) return last;
  const demands = { spec: now, requests: podRequests(pod), hostPorts: hostPortsOf(pod) };
  if (!pod.status) last = demands;
  return demands;
}

export function footprintOf(pod: Pod): Footprint {
  const { requests, hostPorts } = demandsOf(pod);
  const labels = pod.metadata.labels ?? {};
  return {
    namespace: namespaceOf(pod),
    labels,
    requests,
    hostPorts,
    antiAffinity: pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    revision: labels['pod-template-hash'] ?? labels['controller-revision-hash'],
  };
}

export function viewOf(pod: Pod): PodView {
  const { tolerations, nodeSelector, affinity } = pod.spec;
  return Object.assign(footprintOf(pod), {
    pod,
    tolerations: tolerations ?? [],
    nodeSelector: requirementsOf(nodeSelector),
    requiredTerms: requiredTermsOf(affinity),
    nodeConstraints: JSON.stringify([tolerations, nodeSelector, affinity?.nodeAffinity]),
  });
}
