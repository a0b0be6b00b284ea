// What must come true once the faults have stopped.
import * as names from '../../../src/api/names.ts';
import { conditionOf, isFinished, timeMs } from '../../../src/api/objects.ts';
import { Claims, Jobs, PersistentVolumes, Pods } from '../../../src/kube/kinds.ts';
import { amountOf, storageOf } from '../amounts.ts';
import { gangKeyOf, gangSizeOf, isActive, isDeleted, nominatedOn, remoteOf, SCRIPT } from '../pods.ts';
import { hasEnded } from '../stand-ins/jobs.ts';
import { judgeResourceClaims } from './devices.ts';
import { confinementOf, whyMisplaced } from './needs.ts';
import { awaitNoComplaint } from './patience.ts';
import { hasScheduler, Room } from './room.ts';

const BUSY = { subject: 'work' };
/** A gang that is placed and withdrawn again and again has new pods each time, so a complaint is about the gang. */
const subjectOf = (object) => gangKeyOf(object)?.split('/')[1] ?? object.metadata.name;
const complaint = (name, object, message, patienceMs) => ({ name, subject: subjectOf(object), message, patienceMs });
const willEnd = (pod) => pod.metadata.annotations?.[SCRIPT.runMs] !== undefined;

/** Spillway's word on why the pod waits, wherever `kubectl describe` would show it. */
function reasonOf(world, pod) {
  const gang = conditionOf(pod, names.GANG_CONDITION);
  if (gang?.status === 'False') return gang;
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (world.remotes.some(({ name }) => scheduled?.message?.includes(`${name}: `))) return scheduled;
  if (scheduled?.message?.includes('persistentvolumeclaim')) return scheduled;
  const byAge = (first, second) =>
    timeMs(first.lastTimestamp) - timeMs(second.lastTimestamp) ||
    first.metadata.resourceVersion - second.metadata.resourceVersion;
  return world.home.events(pod).sort(byAge).at(-1);
}

function judgeOffloaded(world, pod, room) {
  const remote = world[remoteOf(pod)];
  const copy = remote.copies.first(pod.metadata.uid);
  if (copy?.spec.schedulingGates?.length)
    return complaint('copy-stays-gated', pod, 'has a copy that is never let through');
  if (copy && copy.status.phase !== pod.status.phase)
    return complaint('status-stale', pod, `reads ${pod.status.phase}, and its copy ${copy.status.phase}`);
  if (copy?.spec.nodeName) return (willEnd(pod) || copy.status.phase === 'Pending') && BUSY;
  if (!pod.status.reason) return complaint('no-reason', pod, `waits on ${remote.name}, and does not say why`);
  return (
    !copy &&
    room.clusterFor([pod], remote.name) &&
    complaint('copy-missing', pod, `has room on ${remote.name}, and says: ${pod.status.message}`)
  );
}

/** A Job makes no pod again for work that has succeeded, so those members will never come. */
function succeededIn(world, key) {
  const isOfGang = ({ metadata: { namespace, name }, spec: { template } }) =>
    gangKeyOf({ metadata: { ...template.metadata, namespace, ownerReferences: [{ controller: true, name }] } }) === key;
  return world.home
    .list(Jobs)
    .filter(isOfGang)
    .reduce((total, job) => total + (job.status.succeeded ?? 0), 0);
}

function judgeWaiting(world, pods, room) {
  const [pod] = pods;
  if (!world.policyOf(pod.metadata.namespace) || !hasScheduler(pod)) return undefined;
  const { reason, message = '' } = reasonOf(world, pod) ?? {};
  const says = `says ${reason}: ${message}`;
  if (nominatedOn(pod))
    return complaint(
      'nomination-stalls',
      pod,
      `is nominated on ${nominatedOn(pod)}, and nothing comes of it`,
      4 * 60_000,
    );

  const key = gangKeyOf(pod);
  const placed = world.gangs.get(key).find((member) => isActive(member) && member.spec.nodeName);
  if (key && !placed && pods.length + (succeededIn(world, key) % gangSizeOf(pod)) < gangSizeOf(pod))
    return reason !== 'GangIncomplete' && complaint('false-reason', pod, `lacks members, and ${says}`);
  if (reason === 'GangIncomplete')
    return complaint('gang-waits-for-nobody', pod, `has all the members that will ever come, and ${says}`);

  const { together = pods, only } = confinementOf(world, pod);
  const cluster = room.clusterFor(together, placed ? (remoteOf(placed) ?? 'home') : only);
  if (cluster)
    return complaint(key ? 'gang-room-unused' : 'room-unused', pod, `has room on ${cluster.name}, and ${says}`);
  if (!reason) return complaint('no-reason', pod, 'waits, and Spillway does not say why');
  const blamesBudget = reason === 'WaitingForBudget' || /budget .* is spent/.test(message);
  return (
    blamesBudget &&
    !room.isAnyBudgetSpent(pods) &&
    complaint('false-reason', pod, `is held back by no budget, and ${says}`)
  );
}

/** A volume is never charged more than its claim asks for. */
function judgeClaim({ home }, claim) {
  const volume = home.server.get(PersistentVolumes, { name: claim.spec.volumeName });
  const charged = volume?.metadata.annotations?.[names.REQUESTED_ANNOTATION];
  const isOvercharged =
    charged && amountOf(charged) > Math.max(storageOf(claim), amountOf(volume.spec.capacity.storage));
  return (
    isOvercharged &&
    complaint(
      'volume-overcharged',
      claim,
      `asks for ${claim.spec.resources.requests.storage}, and is charged ${charged}`,
      120_000,
    )
  );
}

function judgeJob({ home }, job) {
  const hasPods = home.podsByOwner.get(job.metadata.uid).some((pod) => !isFinished(pod));
  return !hasEnded(job) && !hasPods && complaint('job-stalls', job, 'has not ended, and has no pods');
}

function inspect(world) {
  const pods = world.home.list(Pods);
  // The oracle is costly, and has nothing to say while room is still being freed.
  if (
    world.home.admitting > 0 ||
    pods.some((pod) => willEnd(pod) && pod.status.phase === 'Running' && isRunning(world, pod))
  )
    return [BUSY];
  const workloads = new Map();
  for (const pod of pods.filter((each) => isActive(each) && !each.spec.nodeName)) {
    const key = gangKeyOf(pod) ?? pod.metadata.uid;
    workloads.set(key, [...(workloads.get(key) ?? []), pod]);
  }
  const waiting = [...workloads.values()];
  const room = new Room(world, waiting);
  return [
    ...pods.filter(isDeleted).map((pod) => complaint('deletion-stalls', pod, 'is deleted, and does not go')),
    ...pods.filter((pod) => isActive(pod) && remoteOf(pod)).map((pod) => judgeOffloaded(world, pod, room)),
    ...pods
      .filter((pod) => isActive(pod) && pod.spec.nodeName && !remoteOf(pod) && pod.status.phase === 'Pending')
      .map(() => BUSY),
    ...pods
      .filter((pod) => isActive(pod) && pod.spec.nodeName && whyMisplaced(world, pod))
      .map((pod) => complaint('misplaced', pod, whyMisplaced(world, pod))),
    ...waiting.map((workload) => judgeWaiting(world, workload, room)),
    ...world.home.list(Claims).map((claim) => judgeClaim(world, claim)),
    ...world.remotes.flatMap((remote) => judgeResourceClaims(world, remote)),
    ...world.home.list(Jobs).map((job) => judgeJob(world, job)),
  ].filter(Boolean);
}

/** Whether the pod's container really runs, whatever its status at home says. */
const isRunning = (world, pod) =>
  !remoteOf(pod) || world[remoteOf(pod)].copies.first(pod.metadata.uid)?.status.phase === 'Running';

export const awaitSettled = (world) => awaitNoComplaint(world, () => inspect(world));
