import { boundedKey } from '../../api/memo.ts';
import {
  namespaceOf,
  type Labels,
  type NodeSelectorTerm,
  type Pod,
  type PodAffinityTerm,
  type PodSpec,
  type Requirement,
  type Toleration,
} from '../../api/objects.ts';
import { requiredTermsOf } from '../../matching/node-affinity.ts';
import { isSidecar, podRequests, type Resources } from '../../matching/requests.ts';
import { requirementsOf } from '../../matching/selectors.ts';
import { featuresNeededBy } from '../../translation/declared-features.ts';
import { within, type Domains } from '../../translation/topology.ts';
import type { DeviceNeeds } from '../devices/needs.ts';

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
  /** The hash of the pod's template, which the replicas of one revision of a Deployment or StatefulSet share. */
  revision: string | undefined;
  /** The names of the claims that it mounts. */
  claims: readonly string[];
}

/** A claim that has to be made on a remote before its pod can run there. */
export interface NewClaim {
  /** The claim at home, and the one that would be made, each as `namespace/name`. */
  key: string;
  remoteKey: string;
  remote: string;
  homeNamespace: string;
  className: string | undefined;
  bytes: bigint;
  /** It does not exist at home yet, and each pod that is made from the same template gets its own. */
  isTemplate: boolean;
}

/** What a pod's claims ask of one remote. */
export interface VolumeNeeds {
  /** The remote claim behind each of the pod's volumes. */
  claimNames: Map<string, string>;
  /** A node must match one term of each. */
  topologies: { rule: 'volumeNode' | 'allowedTopologies'; claim: string; terms: NodeSelectorTerm[] }[];
  /** The remote claims that only one pod may use. */
  exclusive: string[];
  newClaims: NewClaim[];
}

/** A pod to place, prepared once before the loop over nodes. */
export interface PodInfo extends Footprint {
  pod: Pod;
  tolerations: Toleration[];
  nodeSelector: Requirement[];
  requiredTerms: NodeSelectorTerm[] | undefined;
  /** Equal for pods of which every empty node makes the same, apart from their requests. */
  nodeConstraints: string;
  volumes: VolumeNeeds | undefined;
  devices: DeviceNeeds | undefined;
  /** The topology domains that `pod` has been held to. */
  domains: Domains | undefined;
  /** The features that its node must declare. */
  features: string[] | undefined;
}

const NO_CLAIMS: readonly string[] = [];

function claimNamesOf({ spec: { volumes } }: Pod): readonly string[] {
  if (!volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim)) return NO_CLAIMS;
  return volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}

function hostPortsOf({ spec }: Pod): HostPort[] {
  const lasting = [...(spec.initContainers?.filter(isSidecar) ?? []), ...spec.containers];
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

export function footprintOf(pod: Pod, { requests, hostPorts } = demandsOf(pod)): Footprint {
  const labels = pod.metadata.labels ?? {};
  return {
    namespace: namespaceOf(pod),
    labels,
    requests,
    hostPorts,
    antiAffinity: pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [],
    revision: labels['pod-template-hash'] ?? labels['controller-revision-hash'],
    claims: claimNamesOf(pod),
  };
}

let latest: { tolerations: Toleration[]; parts: unknown[]; text: string } | undefined;

/**
 * Remembers its last answer, since a pod's copies for the different remotes nearly always share these constraints.
 * Handing back the same string also spares each remote from hashing it again.
 */
function nodeConstraintsOf(tolerations: Toleration[], { nodeSelector, affinity }: PodSpec): string {
  const parts = [nodeSelector, affinity?.nodeAffinity];
  const same = (first: unknown[], second: unknown[]) =>
    first.length === second.length && first.every((item, at) => item === second[at]);
  if (!latest || !same(latest.tolerations, tolerations) || !same(latest.parts, parts)) {
    latest = { tolerations, parts, text: boundedKey(JSON.stringify([tolerations, parts])) };
  }
  return latest.text;
}

export function podInfoOf(pod: Pod, volumes?: VolumeNeeds, devices?: DeviceNeeds): PodInfo {
  const { namespace, labels, requests, hostPorts, antiAffinity, revision, claims } = footprintOf(pod);
  const tolerations = pod.spec.tolerations ?? [];
  const constraints = nodeConstraintsOf(tolerations, pod.spec);
  const features = featuresNeededBy(pod);
  return {
    namespace,
    labels,
    requests,
    hostPorts,
    antiAffinity,
    revision,
    claims: volumes ? [...volumes.claimNames.values()] : claims,
    pod,
    tolerations,
    nodeSelector: requirementsOf(pod.spec.nodeSelector),
    requiredTerms: requiredTermsOf(pod.spec.affinity),
    nodeConstraints:
      features || volumes?.topologies.length
        ? constraints + boundedKey(JSON.stringify([features, volumes?.topologies]))
        : constraints,
    volumes,
    devices,
    domains: undefined,
    features,
  };
}

export const withDomains = (info: PodInfo, domains: Domains | undefined): PodInfo =>
  domains ? { ...podInfoOf(within(info.pod, domains), info.volumes, info.devices), domains } : info;
