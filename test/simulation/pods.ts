// Small readers and writers of pods, which the stand-ins and the invariants share.
import * as names from '../../src/api/names.ts';
import { conditionOf, controllerOf, isFinished } from '../../src/api/objects.ts';

/** The annotations that tell a simulated kubelet what a pod's container does. They travel with a copy. */
export const SCRIPT = {
  runMs: 'simulation.test/run-ms',
  exitCode: 'simulation.test/exit-code',
  stopMs: 'simulation.test/stop-ms',
  stopCode: 'simulation.test/stop-code',
};

export const isDeleted = (object) => object.metadata.deletionTimestamp !== undefined;
export const isActive = (pod) => !!pod && !isFinished(pod) && !isDeleted(pod);
export const isTrue = (object, type) => conditionOf(object, type)?.status === 'True';
export const isVirtual = (node) => node.metadata.labels?.[names.VIRTUAL_NODE] !== undefined;
export const priorityOf = (pod) => pod.spec.priority ?? 0;
export const homeUidOf = (object) => object.metadata.annotations?.[names.HOME_UID_ANNOTATION];
export const remoteOf = (pod) => names.remoteNameOf(pod.spec.nodeName);
export const gangSizeOf = (pod) => Number(pod.metadata.annotations?.[names.GANG_SIZE_ANNOTATION] ?? 0);

export const REQUIRED_TOPOLOGY = 'spillway.dev/required-topology';
export const PREFERRED_TOPOLOGY = 'spillway.dev/preferred-topology';
export const RACK_LABEL = 'simulation.test/rack';
export const requiredTopologyOf = (pod) => pod.metadata.annotations?.[REQUIRED_TOPOLOGY];

export const isPreempted = (pod) =>
  !!pod && isTrue(pod, 'DisruptionTarget') && conditionOf(pod, 'DisruptionTarget').reason === 'PreemptionBySpillway';

/** The remote on which pods are being preempted for this one. */
export function nominatedOn(pod) {
  const condition = pod && isActive(pod) && !pod.spec.nodeName && conditionOf(pod, names.NOMINATED_CONDITION);
  return condition?.status === 'True' ? condition.message.split('/')[0] : undefined;
}

export function gangKeyOf(pod) {
  if (!gangSizeOf(pod)) return undefined;
  return `${pod.metadata.namespace}/${pod.metadata.labels?.[names.GANG_LABEL] ?? controllerOf(pod)?.name}`;
}

/** The node for which Spillway has given a pod a preference. */
export function preferredNodeOf(pod) {
  const preference =
    pod.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.at(-1)?.preference;
  return (preference?.matchFields ?? preference?.matchExpressions)?.[0]?.values?.[0];
}

export const claimNameOf = (pod, volume) =>
  volume.ephemeral ? `${pod.metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;

export const claimNamesOf = (pod) => pod.spec.volumes?.flatMap((volume) => claimNameOf(pod, volume) ?? []) ?? [];

export const withMetadata = (object, fields) => ({ ...object, metadata: { ...object.metadata, ...fields } });
export const withSpec = (object, fields) => ({ ...object, spec: { ...object.spec, ...fields } });
export const withStatus = (object, fields) => ({ ...object, status: { ...object.status, ...fields } });

export function withoutFinalizer(object, finalizer) {
  const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer);
  return withMetadata(object, { finalizers: finalizers?.length ? finalizers : undefined });
}

/** A condition keeps its time for as long as its status stays the same. */
export function withConditions(object, changes, now) {
  const conditions = [...(object.status?.conditions ?? [])];
  for (const change of changes) {
    const index = conditions.findIndex(({ type }) => type === change.type);
    const lastTransitionTime = conditions[index]?.status === change.status ? conditions[index].lastTransitionTime : now;
    conditions[index < 0 ? conditions.length : index] = { ...change, lastTransitionTime };
  }
  return withStatus(object, { conditions });
}

/** The label by which a test says that a pod needs something which only home has. */
export const NEEDS_HOME_LABEL = 'simulation.test/needs-home';
/** The label by which a test says that Spillway has seen a NetworkPolicy which selects the pod. */
export const ISOLATED_LABEL = 'simulation.test/isolated';
export const JOBSET_LABEL = 'jobset.sigs.k8s.io/jobset-name';

/** The pods that name one ResourceClaim are a group too. No simulated pod is in two. */
export function groupKeyOf({ metadata: { namespace, labels }, spec }) {
  const shared = spec.resourceClaims?.find((entry) => entry.resourceClaimName)?.resourceClaimName;
  const name = labels?.[names.GROUP_LABEL] ?? labels?.[JOBSET_LABEL] ?? (shared && `claim/${shared}`);
  return name && `${namespace}/${name}`;
}

/** The webhook fails open for the pods of a tool's group, and records every one that it admits. */
export const gotPastWebhook = (pod) => !pod.metadata.annotations?.[names.ORIGINALS_ANNOTATION];
