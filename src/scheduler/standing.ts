// Where a pod stands between admission and its virtual node. All of it is read from the pod and the caches, so that a
// new leader comes to the same conclusions as the last one.
import { BUDGET_GATE, GANG_GATE, RESERVATION_GATE, ROOM_GATE, VIRTUAL_NODE } from '../api/names.ts';
import {
  conditionOf,
  hasGate,
  isFinished,
  namespaceOf,
  type Node,
  type NodeSelectorTerm,
  type Pod,
} from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { requiredTermsOf } from '../matching/node-affinity.ts';
import { labelOf, matchesTerm } from '../matching/selectors.ts';
import { gangOf } from '../translation/gang.ts';
import { wasRewritten } from '../translation/originals.ts';

/** Tells whether the scheduler that a pod names calls Spillway's extender. */
export type HasExtender = (pod: Pod) => boolean;

const OWN_GATES = new Set([BUDGET_GATE, RESERVATION_GATE, ROOM_GATE, GANG_GATE]);

export const isOwnGate = ({ name }: { name: string }): boolean => OWN_GATES.has(name);
export const hasOwnGate = ({ spec }: Pod): boolean => spec.schedulingGates?.some(isOwnGate) ?? false;
export const hasOtherGate = ({ spec }: Pod): boolean => spec.schedulingGates?.some((gate) => !isOwnGate(gate)) ?? false;

export const isWanted = (pod: Pod): boolean => !isFinished(pod) && !pod.metadata.deletionTimestamp;

/** What kube-scheduler said when it last found no node for the pod. */
export function schedulerRefusalOf(pod: Pod | undefined): string | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  return scheduled?.reason === 'Unschedulable' && !pod?.spec.nodeName ? (scheduled.message ?? '') : undefined;
}

/** The reason that Spillway has given a pod behind the room gate, in place of the API server's own message. */
export function gateReasonOf(pod: Pod | undefined): string | undefined {
  const message = pod && hasGate(pod, ROOM_GATE) ? conditionOf(pod, 'PodScheduled')?.message : undefined;
  return message?.startsWith('Scheduling is blocked') ? undefined : message;
}

/** Whether the pod was admitted under `spillAfter`, so that it can reach a virtual node only if the leader binds it. */
export function isKeptOffVirtualNodes(pod: Pod): boolean {
  const admitsVirtual = ({ matchExpressions }: NodeSelectorTerm) =>
    !matchExpressions?.some(({ key, operator }) => key === VIRTUAL_NODE && operator === 'DoesNotExist');
  return wasRewritten(pod) && requiredTermsOf(pod.spec.affinity)?.some(admitsVirtual) === false;
}

/** The one node that an unbound pod of a scheduler without the extender was narrowed to when its gate was lifted. */
export function narrowedNodeOf(pod: Pod, hasExtender: HasExtender): string | undefined {
  const { nodeName, schedulingGates, affinity } = pod.spec;
  if (nodeName || schedulingGates?.length || hasExtender(pod) || !wasRewritten(pod)) return undefined;
  const named = requiredTermsOf(affinity)?.map(
    ({ matchFields }) => matchFields?.findLast(({ operator }) => operator === 'In')?.values?.[0],
  );
  return new Set(named).size === 1 ? named?.[0] : undefined;
}

/** The remote that the pod can no longer leave, because it is bound or narrowed to that virtual node. */
export function committedRemoteOf(pod: Pod, home: HomeCache, hasExtender: HasExtender): string | undefined {
  return home.remoteOf(pod.spec.nodeName || narrowedNodeOf(pod, hasExtender));
}

/** Rules about other pods that kube-scheduler applies across home and its virtual nodes, and `decide` cannot. */
function hasRulesAcrossClusters(pod: Pod, virtualNodes: Node[]): boolean {
  const { spec } = pod;
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const attractions = podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  // A single pod may seek pods at home. A gang has been packed on the remote with its members' affinity to each other.
  if (attractions.length > 0 && !gangOf(pod)) return true;
  const terms = [
    ...attractions,
    ...(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === 'DoNotSchedule') ?? []),
  ];
  return terms.some(({ topologyKey }) =>
    virtualNodes.some((node) => labelOf(node.metadata.labels, topologyKey) !== undefined),
  );
}

/** Whether kube-scheduler's volume rules would pass the claim on every virtual node, whichever other pods use it. */
function isUsableEverywhere(claimKey: string, home: HomeCache, virtualNodes: Node[]): boolean {
  const claim = home.storage.claims.get(claimKey);
  const volume = home.storage.volumes.get(claim?.spec?.volumeName ?? '');
  if (!claim || !volume || claim.metadata.deletionTimestamp || claim.status?.phase !== 'Bound') return false;
  const terms = volume.spec?.nodeAffinity?.required?.nodeSelectorTerms;
  const reaches = ({ metadata: { name, labels = {} } }: Node) =>
    terms?.some((term) => matchesTerm({ name, labels }, term)) ?? true;
  return !claim.spec?.accessModes?.includes('ReadWriteOncePod') && virtualNodes.every(reaches);
}

/** Whether one of the pod's claims has yet to be provisioned, or to be bound to its new volume. */
export const awaitsClaims = (pod: Pod, home: HomeCache): boolean =>
  home.storage.remoteClaimsOf(pod).some(({ isBound, problem }) => !isBound && !problem);

/** Whether the leader may post the pod's Binding itself. Any other pod is left to its scheduler. */
export function leaderMayBind(pod: Pod, home: HomeCache, hasExtender: HasExtender): boolean {
  if (!wasRewritten(pod) || !hasExtender(pod) || pod.status?.nominatedNodeName) return false;
  const virtualNodes = [...home.nodes.values()].filter(({ metadata }) => home.remoteOf(metadata.name));
  // `decide` applies the rules for the claims that Spillway provisions.
  const provisioned = home.storage.remoteClaimsOf(pod).map(({ volume }) => volume);
  const claims = (pod.spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim }) =>
    provisioned.includes(name) ? [] : (persistentVolumeClaim?.claimName ?? []),
  );
  return (
    !hasRulesAcrossClusters(pod, virtualNodes) &&
    claims.every((name) => isUsableEverywhere(`${namespaceOf(pod)}/${name}`, home, virtualNodes))
  );
}
