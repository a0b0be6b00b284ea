import { pickKeys } from '../api/equality.ts';
import { boundedKey } from '../api/memo.ts';
import { namespaceOf, uidOf, type Container, type Pod } from '../api/objects.ts';
import { groupOf } from '../translation/groups.ts';
import { recentFieldsOf } from '../translation/recent-fields.ts';
import { referencesOf } from '../translation/references.ts';
import { isApiAccessVolume } from '../translation/tokens.ts';
import { topologyOf } from '../translation/topology.ts';
import type { Eligibility } from './eligibility.ts';
import { beyondBaseline } from './filters/pod-security.ts';
import { mentionsOf } from './needs/mentions.ts';
import { isSelfContained } from './needs/needs.ts';
import { isTimeToYield, type Sliced } from './slices.ts';

/** Controllers give each pod of a workload its own value of these labels. */
const PER_POD_LABELS = [
  'batch.kubernetes.io/job-completion-index',
  'apps.kubernetes.io/pod-index',
  'statefulset.kubernetes.io/pod-name',
];

/** What a container runs has no bearing on where it fits. What it needs, and the Secrets that it names, are added separately. */
function withoutProgram({ image, command, args, env, envFrom, workingDir, volumeMounts, ...rest }: Container): object {
  return rest;
}

/**
 * It is equal for pods that `decide` would give the same answer. The labels and the spec count, less the fields that
 * `withoutProgram` drops. A new rule that reads one of those, or an annotation, must add it here.
 */
export function shapeOf({
  pod,
  pinnedTo,
  leftAlone,
  remoteRefusal,
  needs,
  claims,
  deviceClaims,
  isInGang,
}: Eligibility): string {
  const { hostname, schedulingGates, containers, initContainers, volumes, ...rest } = pod.spec;
  const constraints = JSON.stringify(rest);
  const shape = JSON.stringify([
    namespaceOf(pod),
    pinnedTo,
    leftAlone,
    remoteRefusal,
    recentFieldsOf(pod.spec),
    pickKeys(pod.metadata.labels, (key) => !PER_POD_LABELS.includes(key) || constraints.includes(key)),
    groupOf(pod),
    isInGang && topologyOf(pod),
    needs?.().map((need) =>
      need.kind === 'CallsService' ? [need.evidence, need.form, need.member, need.isInStartHook] : need.evidence,
    ),
    // A need may yet be found in one of these, which would then be that of every pod that takes the same variables.
    isSelfContained(pod) ? undefined : mentionsOf(pod).sources,
    containers.map(withoutProgram),
    initContainers?.map(withoutProgram),
    volumes?.map((volume) => (isApiAccessVolume(volume) ? volume.projected : volume)),
    // Pods with like ephemeral volumes share a shape, until one's claim has been given a remote.
    claims?.map(({ claim, remote, problem }) => [remote && claim.metadata.name, remote, problem]),
    deviceClaims?.map(({ isAwaited, ...claim }) => claim),
    referencesOf(pod.spec),
    beyondBaseline(pod),
    constraints,
  ]);
  return boundedKey(shape);
}

/** Whether the arrival of another pod can make this one fit. */
export const needsNeighbours = ({ spec }: Pod): boolean =>
  !!(spec.affinity?.podAffinity ?? spec.topologySpreadConstraints);

/** Groups the pods that would get the same answer. */
export function* byShape(pods: Pod[], eligibilityOf: (pod: Pod) => Eligibility): Sliced<Pod[][]> {
  const groups = new Map<string, Pod[]>();
  for (const [index, pod] of pods.entries()) {
    // Members of one shape share what is reserved for them, which would include the claim of an ephemeral volume.
    const shape = pod.spec.volumes?.some(({ ephemeral }) => ephemeral) ? uidOf(pod) : shapeOf(eligibilityOf(pod));
    if (!groups.get(shape)?.push(pod)) groups.set(shape, [pod]);
    if (isTimeToYield(index)) yield;
  }
  return [...groups.values()];
}
