import { conditionOf, controllerOf, isHealthy, namespaceOf, uidOf } from '../../api/objects.ts';
import type { Pod, ReplicaSet } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Pods, ReplicaSets } from '../../kube/kinds.ts';
import { describeSelector } from '../../matching/selectors.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { SERVICE_UNREACHABLE } from '../../translation/services.ts';

/** A ReplicaSet as the API server has it just now. Spillway watches none, and keeps no pod that runs at home whole. */
export interface Workload {
  replicaSet: ReplicaSet;
  /** The other ReplicaSets of the same Deployment. */
  siblings: ReplicaSet[];
  /** Its pods that are neither finished nor being deleted. */
  pods: Pod[];
}

export async function readPodsOf(client: KubeClient, replicaSet: ReplicaSet): Promise<Pod[]> {
  const labelSelector = describeSelector(replicaSet.spec?.selector, Infinity);
  const selected = await client.list(Pods, { namespace: namespaceOf(replicaSet), labelSelector });
  return selected.filter((pod) => controllerOf(pod)?.uid === uidOf(replicaSet) && isWanted(pod));
}

/** The workload that the pod names as its controller, if that exists. */
export async function readWorkloadOf(client: KubeClient, pod: Pod): Promise<Workload | undefined> {
  const all = await client.list(ReplicaSets, { namespace: namespaceOf(pod) });
  const replicaSet = all.find((each) => uidOf(each) === controllerOf(pod)?.uid);
  if (!replicaSet) return undefined;
  const parent = controllerOf(replicaSet)?.uid;
  const siblings = parent ? all.filter((each) => each !== replicaSet && controllerOf(each)?.uid === parent) : [];
  return { replicaSet, siblings, pods: await readPodsOf(client, replicaSet) };
}

/** Such a pod can never become Ready where it is, so it is the first to return, and holds up no other. */
export const isCutOff = (pod: Pod): boolean => conditionOf(pod, 'Ready')?.reason === SERVICE_UNREACHABLE;

/**
 * Whether the workload is at rest, and can spare the pod. A replacement that is not Ready yet makes this false, so one
 * pod moves at a time, whichever leader began the last move.
 */
export function canSpare({ replicaSet, siblings, pods }: Workload, pod: Pod): boolean {
  const { metadata, spec, status } = replicaSet;
  const isRollingOut = siblings.some((each) => each.spec?.replicas || each.status?.replicas);
  // A Ready pod becomes available only after the workload's minReadySeconds.
  const isAvailable = (status?.availableReplicas ?? 0) >= pods.filter(isHealthy).length;
  const isAtRest = pods.length === spec?.replicas && pods.every((each) => isHealthy(each) || isCutOff(each));
  const live = pods.find((each) => uidOf(each) === uidOf(pod));
  if (!live || metadata.deletionTimestamp || isRollingOut || !isAvailable || !isAtRest) return false;
  return !isHealthy(live) || pods.some((other) => other !== live && isHealthy(other));
}
