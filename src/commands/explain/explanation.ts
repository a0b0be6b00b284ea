import { OFFLOADING_LABEL } from '../../api/names.ts';
import { isFinished, namespaceOf, uidOf, type Event, type Pod, type Ref } from '../../api/objects.ts';
import type { Policy } from '../../api/policy.ts';
import { jobToKeepTogether } from '../../cache/job-places.ts';
import { missingDataAmong } from '../../controllers/missing-data.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { Events, Pods, type Kind } from '../../kube/kinds.ts';
import { eligibilityFor, type Eligibility } from '../../placement/eligibility.ts';
import { withNodeHint } from '../../placement/node-hint.ts';
import { destinationOf, existsNow } from '../../placement/remote-info.ts';
import { sizeOf } from '../../placement/workload.ts';
import { copyOf } from '../../translation/copy.ts';
import { gangKeyOf } from '../../translation/gang.ts';
import { UntranslatableError } from '../../translation/originals.ts';
import { nominationOf } from '../../translation/preemption.ts';
import { referencesOf } from '../../translation/references.ts';
import { needing, PermissionError } from '../permissions.ts';
import { causeOfWaiting } from '../reasons.ts';
import { asCreated } from './arrival.ts';
import { changesBetween, type Change } from './changes.ts';
import { asUnplaced, liveGangOf, togetherAmong, type JudgedTogether } from './judged-together.ts';
import { explainAsRecorded } from './recorded.ts';
import { hasExtender, takeSnapshot, type Snapshot, type SnapshotOptions } from './snapshot.ts';
import type { Input, Subject } from './subjects.ts';
import { notesOnTiming } from './timing.ts';
import { place, type Assessment, type ClusterVerdict } from './verdicts.ts';
import { readWorkload } from './workloads.ts';

/** Where a pod that exists is now. */
export interface Current {
  phase: string;
  /** Unset until it is bound. */
  cluster?: string;
  remote?: boolean;
  node?: string;
  waiting?: string;
}

export interface Departure {
  remote: string;
  pod: Pod;
  changes: Change[];
  secrets: { name: string; optional: boolean }[];
  configMaps: { name: string; optional: boolean }[];
}

export interface Explanation {
  kind: string;
  namespace: string;
  name: string;
  /** The user may not read the clusters, so this is what has been recorded, and no cluster was judged anew. */
  recorded?: true;
  current?: Current;
  /** Null if it would not be placed. */
  destination: string | null;
  summary: string;
  /** It is set if several pods were judged. `gang` is the gang's name, if they start together or not at all. */
  together?: { pods: number; gang?: string };
  clusters: ClusterVerdict[];
  preemption?: Assessment['preemption'];
  /** Unset if no remote may have the pod. */
  copy?: Departure;
  notes: string[];
}

export interface Report {
  pods: Explanation[];
  notes: string[];
}

const DRY_RUNS_FIRST =
  'nothing is preempted unless the remote accepts its copy and claims in dry runs, which only the leader makes';

function currentOf({ home, remotes }: Snapshot, pod: Pod, events: Event[] | undefined): Current {
  const phase = pod.status?.phase ?? 'Pending';
  const cause = phase === 'Pending' ? causeOfWaiting(pod, events) : undefined;
  const waiting = cause?.message ?? cause?.reason;
  const { nodeName } = pod.spec;
  if (!nodeName) return { phase, waiting };
  const cluster = home.remoteOf(nodeName);
  if (cluster === undefined) return { phase, cluster: 'home', remote: false, node: nodeName, waiting };
  const [copy] = remotes.get(cluster)?.cache.copies.of(uidOf(pod)) ?? [];
  return { phase, cluster, remote: true, node: copy?.pod.spec.nodeName, waiting };
}

/** The copy for the best remote or, if none has room, for the first that may have the pod. */
function departureOf(
  { remotes, scheduler }: Snapshot,
  eligibility: Eligibility,
  { placements }: Assessment,
): Departure | undefined {
  const { pod, pinnedTo } = eligibility;
  if (pod.spec.nodeName && !pinnedTo) return undefined;
  const [best] = placements;
  for (const remote of [...remotes.values()].filter(({ name }) => !best || name === best.remote)) {
    const destination = destinationOf(eligibility, scheduler.infoOf(remote));
    if ('reason' in destination) continue;
    const plain = copyOf(pod, destination);
    const copy = best && existsNow(best.node) ? withNodeHint(plain, best.node.name, remote.cache.inventory) : plain;
    const referenced = (wanted: string) =>
      referencesOf(copy.spec).flatMap(({ kind, name, optional }) => (kind === wanted ? [{ name, optional }] : []));
    return {
      remote: remote.name,
      pod: copy,
      changes: changesBetween(pod, copy),
      secrets: referenced('Secret'),
      configMaps: referenced('ConfigMap'),
    };
  }
  return undefined;
}

function notesOn({ home, remotes }: Snapshot, pod: Pod): string[] {
  const { schedulingGates = [], schedulerName, runtimeClassName } = pod.spec;
  const namespace = namespaceOf(pod);
  return [
    [...remotes.keys()].length === 0 && 'there are no remotes: add one with "spillway remote add"',
    !home.namespaces.get(namespace) && `the namespace ${namespace} does not exist yet, and is judged without labels`,
    runtimeClassName &&
      !home.runtimeClasses.get(runtimeClassName) &&
      `home has no RuntimeClass ${runtimeClassName}, and refuses to create the pod until it does`,
    schedulingGates.length > 0 &&
      `it is not scheduled until these gates are removed: ${schedulingGates.map(({ name }) => name).join(', ')}`,
    !hasExtender(pod) &&
      `this assumes that the scheduler ${schedulerName} is not one of the chart's extender.schedulerNames`,
  ].flatMap((note) => (note ? [note] : []));
}

function eligibilityOf(
  { home }: Snapshot,
  { pod, source, isByUser, claims }: Subject,
  policy: Policy | undefined,
): Eligibility {
  try {
    const found = home.eligibilityOf(pod, {
      policy,
      claims,
      requester: isByUser ? { isDaemonSetController: false, isNode: false } : undefined,
    });
    const name = namespaceOf(pod);
    const labels = { 'kubernetes.io/metadata.name': name, [OFFLOADING_LABEL]: 'true' };
    return found.namespace ? found : eligibilityFor({ ...found, namespace: { metadata: { name, labels } } });
  } catch (cause) {
    if (!(cause instanceof UntranslatableError)) throw cause;
    throw new Error(`${source ?? pod.metadata.name}: ${cause.message}`, { cause });
  }
}

/** What else bears on one subject. */
interface Setting {
  /** The pod whose present state is shown. */
  live?: Pod;
  /** That pod's events. */
  events?: Event[];
  together?: JudgedTogether;
  policy?: Policy;
}

function explainSubject(
  snapshot: Snapshot,
  subject: Subject,
  { live, events, together, policy }: Setting,
): Explanation {
  const { kind, name, pod } = subject;
  const alone = eligibilityOf(snapshot, subject, policy);
  const members = together?.podSets.map((podSet) => ({
    eligibility: eligibilityOf(snapshot, podSet.subject, policy),
    count: podSet.count,
    pods: [podSet.subject.pod],
  }));
  const group = members && { members, isGang: together?.gang !== undefined && !!alone.policy && !alone.leftAlone };
  // The webhook would save this number on a pod of a Job that stays in one cluster.
  const parallelism = group && !group.isGang && jobToKeepTogether(pod) ? sizeOf(group.members) : alone.parallelism;
  const eligibility = { ...alone, parallelism };
  const existing = [...(live && !isFinished(live) ? [live] : []), ...(together?.live ?? [])];
  const assessment = snapshot.scheduler.supposing(existing, (supposition) =>
    place(snapshot, supposition, pod, eligibility, group),
  );
  const { clusters, summary, preemption } = assessment;
  const isIgnored = together?.gang !== undefined && !group?.isGang;
  const notes = isIgnored
    ? ['its pods would form no gang, because Spillway does not handle them']
    : (together?.notes ?? []);
  return {
    kind,
    namespace: namespaceOf(pod),
    name,
    current: live && currentOf(snapshot, live, events),
    destination: clusters.find(({ fits }) => fits)?.name ?? null,
    summary,
    together: group && { pods: sizeOf(group.members), gang: group.isGang ? together?.gang : undefined },
    clusters,
    preemption,
    copy: departureOf(snapshot, eligibility, assessment),
    notes: [
      ...notes,
      ...(preemption?.pods ? [DRY_RUNS_FIRST] : []),
      ...notesOn(snapshot, pod),
      ...notesOnTiming(snapshot.home, eligibility, live, !!group?.isGang),
    ],
  };
}

const readPod = (client: KubeClient, { namespace, name }: Ref) =>
  needing('get', Pods, namespace, client.get(Pods, { namespace, name }));

/** Most pods have Spillway's reason for waiting only as an event. A user who may not read events gets the scheduler's. */
async function eventsIfWaiting(client: KubeClient, pod: Pod | undefined): Promise<Event[] | undefined> {
  if (!pod || pod.spec.nodeName) return undefined;
  const fieldSelector = `involvedObject.uid=${uidOf(pod)}`;
  return client.list(Events, { namespace: namespaceOf(pod), fieldSelector }).catch(ignoring(403));
}

/** Nothing is preempted for a pod that lacks a Secret or ConfigMap. A user who may not read those is not told of it. */
async function refuseIfDataIsMissing(client: KubeClient, snapshot: Snapshot, live: Pod | undefined): Promise<void> {
  const { home, remotes, scheduler } = snapshot;
  const key = live && (gangKeyOf(live) ?? uidOf(live));
  const nomination = key && scheduler.preemptions.nominations.get(key);
  if (!live || !nomination || nominationOf(live)) return;
  const members = nomination.reserved.flatMap((uid) => home.podsByUid.get(uid) ?? []);
  const message = (await missingDataAmong(client, [live, ...members]).catch(ignoring(403)))?.cause;
  for (const uid of message ? nomination.reserved : [])
    for (const remote of remotes.keys()) scheduler.setRefusal(remote, uid, message);
}

const snapshotIfPermitted = (client: KubeClient, options: SnapshotOptions): Promise<Snapshot | PermissionError> =>
  takeSnapshot(client, options).catch((error: unknown) => {
    if (error instanceof PermissionError) return error;
    throw error;
  });

/** A user who may not even read the namespace's own objects is told of every permission that a full answer needs. */
async function asRecorded(
  client: KubeClient,
  subject: { kind: string } & Required<Ref>,
  pods: Pod[],
  refusal: PermissionError,
): Promise<Report> {
  const explanation = await explainAsRecorded(client, subject, pods).catch((error: unknown) => {
    throw error instanceof PermissionError ? refusal : error;
  });
  // Whoever lacks only a few is an admin, who would want to know which.
  return { pods: [explanation], notes: refusal.lacking.length <= 3 ? [refusal.message] : [] };
}

/** A pod that is bound is judged as if it were being placed again, and a gang's member together with the others. */
export async function explainPod(client: KubeClient, ref: Required<Ref>, options: SnapshotOptions): Promise<Report> {
  const live = await readPod(client, ref);
  if (!live) throw new Error(`there is no pod ${ref.name} in the namespace ${ref.namespace}`);
  const snapshot = await snapshotIfPermitted(client, options);
  if (snapshot instanceof PermissionError) return asRecorded(client, { kind: 'Pod', ...ref }, [live], snapshot);
  await refuseIfDataIsMissing(client, snapshot, live);
  const subject = { kind: 'Pod', name: ref.name, pod: asUnplaced(live) };
  const setting = { live, events: await eventsIfWaiting(client, live), together: liveGangOf(snapshot, live) };
  return { pods: [explainSubject(snapshot, subject, setting)], notes: [] };
}

/** A workload is judged as if all its pods were being placed again. The state shown is that of one that waits, if any does. */
export async function explainWorkload(
  client: KubeClient,
  kind: Kind,
  ref: Required<Ref>,
  options: SnapshotOptions,
): Promise<Report> {
  const found = await readWorkload(client, kind, ref);
  const snapshot = await snapshotIfPermitted(client, options);
  if (snapshot instanceof PermissionError) return asRecorded(client, { kind: kind.kind, ...ref }, found.live, snapshot);
  const live = found.live.find(({ status }) => status?.phase === 'Pending') ?? found.live[0];
  const subject = { ...found.subject, pod: await asCreated(client, snapshot.home, found.subject.pod) };
  await refuseIfDataIsMissing(client, snapshot, live);
  const together = (live && liveGangOf(snapshot, live)) ?? togetherAmong(subject, [subject], found.live);
  const events = await eventsIfWaiting(client, live);
  return { pods: [explainSubject(snapshot, subject, { live, events, together })], notes: [] };
}

/** Each subject is judged against the clusters as they are now. Only the members of one gang take room from each other. */
export async function explainInput(client: KubeClient, input: Input, options: SnapshotOptions): Promise<Report> {
  const snapshot = await takeSnapshot(client, options);
  const namesakes = new Map<Subject, Pod | undefined>();
  for (const given of input.subjects) {
    const pod = await asCreated(client, snapshot.home, given.pod);
    // These have a name that is known, and replace their namesake instead of joining it.
    const live = ['Pod', 'StatefulSet'].includes(given.kind) ? await readPod(client, pod.metadata) : undefined;
    namesakes.set({ ...given, pod }, live);
  }
  const subjects = [...namesakes.keys()];
  const pods = [...namesakes].map(async ([subject, live]) => {
    const together = togetherAmong(subject, subjects, (live && liveGangOf(snapshot, live)?.live) ?? []);
    const policy = input.policies.get(namespaceOf(subject.pod));
    return explainSubject(snapshot, subject, { live, events: await eventsIfWaiting(client, live), together, policy });
  });
  return { pods: await Promise.all(pods), notes: input.notes };
}
