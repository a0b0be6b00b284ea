// What a pod says about its gang: what its author asked for, what the webhook saved, and what the leader has decided.
import { perObject } from '../api/memo.ts';
import {
  GANG_CONDITION,
  GANG_LABEL,
  GANG_SIZE_ANNOTATION,
  HOME,
  MAX_GANG_SIZE,
  ORIGINALS_ANNOTATION,
  storedNameOf,
  type ClusterId,
} from '../api/names.ts';
import { conditionOf, controllerOf, namespaceOf, uidOf, type Job, type Pod, type PodStatus } from '../api/objects.ts';
import { excerpt } from '../api/text.ts';
import { labelOf } from '../matching/selectors.ts';
import { intactOriginalsOf, type Membership } from './originals.ts';
import { gangNameFromGroup } from './scheduling-groups.ts';
import { settingConditions, type Cause } from './status.ts';
import { decodeDomains, encodeDomains, type Domains } from './topology.ts';

/** The first of these that a pod has names its gang. The last two are Kueue's and LeaderWorkerSet's. */
const NAMING_LABELS = [GANG_LABEL, 'kueue.x-k8s.io/pod-group-name', 'leaderworkerset.sigs.k8s.io/group-key'];
const SHOWN_LENGTH = 40;

export const WITHDRAWN = 'GangWithdrawn';
const PLACED = 'Placed';

export const asksForGang = ({ metadata }: Pod): boolean => metadata.annotations?.[GANG_SIZE_ANNOTATION] !== undefined;

/**
 * The gang that a new pod asks to join, or else what is wrong with its request. `run` tells one run of a CronJob from
 * the next, since they all carry the same labels.
 */
export function gangAskedFor(pod: Pod, run?: string): Membership | string | undefined {
  const { annotations, labels } = pod.metadata;
  const text = annotations?.[GANG_SIZE_ANNOTATION];
  if (text === undefined) return undefined;
  const size = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
  if (!(size >= 1 && size <= MAX_GANG_SIZE)) {
    const shown = JSON.stringify(excerpt(text, SHOWN_LENGTH));
    return `the annotation ${GANG_SIZE_ANNOTATION} must be a whole number from 1 to ${MAX_GANG_SIZE}, such as "8", not ${shown}`;
  }
  const fromGroup = gangNameFromGroup(pod);
  if (fromGroup) return { name: fromGroup, size };
  const name = NAMING_LABELS.map((key) => labelOf(labels, key)).find(Boolean);
  if (name) return { name, size, instance: run };
  const owner = controllerOf(pod);
  if (owner) return { name: `${owner.kind.toLowerCase()}/${owner.name}`, size, instance: owner.uid };
  if (size === 1) return undefined;
  return `the pod has ${GANG_SIZE_ANNOTATION} and no controller, so its gang needs a name: give every member the same label ${GANG_LABEL}`;
}

const SCHEDULED_AT = 'batch.kubernetes.io/cronjob-scheduled-timestamp';

/** It is set for a Job that a CronJob made, and differs from run to run. */
export const runOf = (job: Job): string | undefined =>
  controllerOf(job)?.kind === 'CronJob' ? (job.metadata.annotations?.[SCHEDULED_AT] ?? uidOf(job)) : undefined;

/** The key of the gang that the Job's pods join, if they ask for one. */
export function gangKeyOfJob(job: Job): string | undefined {
  const { name } = job.metadata;
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: uidOf(job), controller: true }];
  const asked = gangAskedFor(
    { metadata: { ...job.spec?.template.metadata, name, ownerReferences }, spec: { containers: [] } },
    runOf(job),
  );
  return typeof asked === 'object' ? gangKeyFor(namespaceOf(job), asked) : undefined;
}

const savedGangOf = perObject((pod: Pod) => intactOriginalsOf(pod)?.gang);

/** The gang that the pod was admitted to. Later changes to its labels and annotations have no effect. */
export function gangOf(pod: Pod): Membership | undefined {
  // Most pods are in no gang, and this spares them the parsing.
  return pod.metadata.annotations?.[ORIGINALS_ANNOTATION]?.includes('"gang"') ? savedGangOf(pod) : undefined;
}

export const gangKeyFor = (namespace: string, { name, instance = '' }: Membership): string =>
  JSON.stringify([namespace, name, instance]);

export function gangKeyOf(pod: Pod): string | undefined {
  const gang = gangOf(pod);
  return gang && gangKeyFor(namespaceOf(pod), gang);
}

/** One decision about a gang. A gang that is withdrawn or preempted, and forms again, gets another. */
export interface GangPlacement {
  cluster: ClusterId;
  id: string;
  /** It is set if the gang asked for a topology. */
  domains?: Domains;
}

export const describeCluster = (cluster: ClusterId): string => (cluster === HOME ? 'at home' : `on ${cluster}`);

type GangRecord = GangPlacement & { nodeName: string; ending?: Cause };

/** A change to one member has the whole gang reviewed, so each member's record is read many times. */
const readRecord = perObject((pod: Pod): GangRecord => {
  const { reason = PLACED, message = '' } = conditionOf(pod, GANG_CONDITION) ?? {};
  const [remote, id = '', nodeName = '', encoded] = message.split('/');
  const domains = encoded === undefined ? undefined : decodeDomains(encoded);
  const cluster = remote || HOME;
  if (reason === PLACED) return { cluster, id, nodeName, domains };
  // Kubernetes clears a DisruptionTarget that no deletion follows within two minutes.
  const explanation = conditionOf(pod, 'DisruptionTarget')?.message || "the pod's gang is being stopped";
  return { cluster, id, nodeName, domains, ending: { reason, message: explanation } };
});

/** The decision that is recorded on the member, with the node that was meant for it, and why it has been ended if it has. */
export const gangRecordOf = (pod: Pod): GangRecord | undefined =>
  conditionOf(pod, GANG_CONDITION)?.status === 'True' ? readRecord(pod) : undefined;

/** Why the member must stop and fail, if its gang has been withdrawn. */
export function withdrawalOf(pod: Pod): Cause | undefined {
  const ending = gangRecordOf(pod)?.ending;
  return ending?.reason === WITHDRAWN ? ending : undefined;
}

export function placedStatus(pod: Pod, { cluster, id, domains }: GangPlacement, now: string, nodeName = ''): PodStatus {
  const condition = {
    type: GANG_CONDITION,
    status: 'True',
    reason: PLACED,
    message: [storedNameOf(cluster), id, nodeName, ...(domains ? [encodeDomains(domains)] : [])].join('/'),
  };
  return settingConditions(pod.status, [condition], now);
}

export function unplacedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  return settingConditions(pod.status, [{ type: GANG_CONDITION, status: 'False', ...cause }], now);
}

/** Marks a placed member, so that a new leader too knows that the decision has ended. */
export function endedStatus(pod: Pod, cause: Cause, now: string): PodStatus {
  const { message } = conditionOf(pod, GANG_CONDITION) ?? {};
  const conditions = [
    { type: GANG_CONDITION, status: 'True', reason: cause.reason, message },
    { type: 'DisruptionTarget', status: 'True', ...cause },
  ];
  return settingConditions(pod.status, conditions, now);
}
