// The three things that can be explained: a pod, a workload in the cluster, and the objects of a file.
import { namespaceOf, uidOf, type Event, type Pod, type Ref } from '../../api/objects.ts';
import { missingDataAmong } from '../../controllers/missing-data.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { Events, Pods, type Kind } from '../../kube/kinds.ts';
import { gangKeyOf } from '../../translation/gang.ts';
import { nominationOf } from '../../translation/preemption.ts';
import { needing, PermissionError } from '../permissions.ts';
import { asCreated } from './arrival.ts';
import { assumeContext, assumePolicy } from './context.ts';
import { explainSubject, type Report } from './explanation.ts';
import { asUnplaced, liveGangOf, togetherAmong } from './judged-together.ts';
import { readVariables } from './needs.ts';
import { judgeBesideEachOther, leaveGroups } from './neighbours.ts';
import { explainAsRecorded } from './recorded.ts';
import { inGroupOf } from './scheduling-groups.ts';
import { takeSnapshot, type Snapshot, type SnapshotOptions } from './snapshot.ts';
import type { Input, Subject } from './subjects.ts';
import { readWorkload } from './workloads.ts';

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
  const members = setting.together?.podSets.map((podSet) => podSet.subject.pod) ?? [];
  await readVariables(client, snapshot, [live, ...members]);
  leaveGroups(snapshot.home, setting.together?.live ?? []);
  return { pods: [explainSubject(snapshot, subject, setting)], notes: snapshot.notes };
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
  const subject = { ...found.subject, pod: await asCreated(client, snapshot.home, inGroupOf(live, found.subject.pod)) };
  await refuseIfDataIsMissing(client, snapshot, live);
  const together = (live && liveGangOf(snapshot, live)) ?? togetherAmong(subject, [subject], found.live);
  const events = await eventsIfWaiting(client, live);
  await readVariables(client, snapshot, [subject.pod]);
  leaveGroups(snapshot.home, found.live);
  return { pods: [explainSubject(snapshot, subject, { live, events, together })], notes: snapshot.notes };
}

/** Each subject is judged against the clusters as they are now. Only the members of one gang take room from each other. */
export async function explainInput(client: KubeClient, input: Input, options: SnapshotOptions): Promise<Report> {
  const snapshot = await takeSnapshot(client, options, (home) => {
    assumeContext(home, input.context);
    for (const policy of input.policies.values()) assumePolicy(home, policy);
  });
  const { home } = snapshot;
  const namesakes = new Map<Subject, { live?: Pod; events?: Event[] }>();
  for (const given of input.subjects) {
    const pod = await asCreated(client, home, given.pod, input.context);
    // These have a name that is known, and replace their namesake instead of joining it.
    const hasKnownName = !given.template && ['Pod', 'StatefulSet'].includes(given.kind);
    const live = hasKnownName ? await readPod(client, pod.metadata) : undefined;
    namesakes.set({ ...given, pod }, { live, events: await eventsIfWaiting(client, live) });
    leaveGroups(home, live ? [live] : []);
  }
  const subjects = [...namesakes.keys()];
  await readVariables(
    client,
    snapshot,
    subjects.map(({ pod }) => pod),
  );
  const judge = (subject: Subject) => {
    const { live, events } = namesakes.get(subject) ?? {};
    const together = togetherAmong(subject, subjects, (live && liveGangOf(snapshot, live)?.live) ?? []);
    return explainSubject(snapshot, subject, { live, events, together });
  };
  const pods = judgeBesideEachOther(
    home,
    subjects,
    judge,
    ({ clusters }) => clusters.find(({ fits }) => fits),
    ({ together }) => together?.gang === undefined,
  );
  return { pods, notes: [...input.notes, ...snapshot.notes] };
}
