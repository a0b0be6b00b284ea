import { controllerOf, isFinished } from '../../../src/api/objects.ts';
import { Jobs, Pods } from '../../../src/kube/kinds.ts';
import { Grouping } from '../grouping.ts';
import { isActive, isDeleted, isTrue, withConditions, withoutFinalizer } from '../pods.ts';
import { PodCreator } from './pod-creator.ts';
import { reconciling } from './work-queue.ts';

const TRACKING = 'batch.kubernetes.io/job-tracking';

export const hasEnded = (job) => isTrue(job, 'Complete') || isTrue(job, 'Failed');

/** Only rules about pod conditions that ignore a failure are understood. */
const isIgnored = (job, pod) =>
  job.spec.podFailurePolicy?.rules.some(
    ({ action, onPodConditions }) => action === 'Ignore' && onPodConditions?.some(({ type }) => isTrue(pod, type)),
  );

/** Without a podFailurePolicy, a pod counts as failed, and is replaced, as soon as it is being deleted. */
const isOver = (job, pod) => isFinished(pod) || (isDeleted(pod) && !job.spec.podFailurePolicy);

/** The Job controller, with the one that deletes a Job after its `ttlSecondsAfterFinished`. It has no back-off delay. */
export function runJobController(cluster) {
  const { server, clock } = cluster;
  const tracked = new Grouping(
    server,
    Pods,
    (pod) => pod.metadata.finalizers?.includes(TRACKING) && controllerOf(pod).uid,
  );
  const release = (pod) => server.commit(Pods, withoutFinalizer(pod, TRACKING));

  function end(job, type) {
    server.commit(Jobs, withConditions(job, [{ type, status: 'True' }], clock.timestamp));
    const { ttlSecondsAfterFinished: seconds } = job.spec;
    if (seconds !== undefined)
      clock.after(seconds * 1000, () => server.latest(Jobs, job) && server.delete(Jobs, job.metadata));
  }

  function reconcile(known) {
    const { parallelism = 1, completions = parallelism, backoffLimit = 6 } = known.spec;
    let { succeeded = 0, failed = 0 } = known.status;
    const unfinished = [];
    for (const pod of tracked.get(known.metadata.uid)) {
      if (!isOver(known, pod)) {
        unfinished.push(pod);
        continue;
      }
      if (pod.status.phase === 'Succeeded') succeeded++;
      else if (!isIgnored(known, pod)) failed++;
      release(pod);
    }
    const active = unfinished.filter(isActive);
    const job = server.setStatus(Jobs, known, {
      succeeded,
      failed,
      active: active.length,
      terminating: unfinished.length - active.length,
    });
    const hasFailed = failed > backoffLimit;
    if (hasFailed) for (const pod of active) server.delete(Pods, pod.metadata);
    if (hasEnded(job)) return;
    if (hasFailed || succeeded >= completions) return end(job, hasFailed ? 'Failed' : 'Complete');
    creator.create(job, Math.min(parallelism, completions - succeeded) - unfinished.length, [TRACKING]);
  }

  const sync = reconciling(cluster, Jobs, 300, reconcile);
  const creator = new PodCreator(cluster, sync);
  const releaseOrphans = (uid) => clock.after(50, () => tracked.get(uid).forEach(release));
  server.on(Jobs, (job, previous) => {
    if (!job) releaseOrphans(previous.metadata.uid);
    else if (job.spec !== previous?.spec || server.isRestoring) sync(job.metadata);
  });
  server.on(Pods, (pod, previous) => {
    const owner = controllerOf(pod ?? previous);
    if (server.isRestoring && owner?.kind === 'Job') sync({ ...(pod ?? previous).metadata, name: owner.name });
    if (!pod || isActive(pod) || !pod.metadata.finalizers?.includes(TRACKING)) return;
    const { name, uid } = controllerOf(pod);
    const ref = { namespace: pod.metadata.namespace, name };
    if (server.get(Jobs, ref)?.metadata.uid === uid) sync(ref);
    else releaseOrphans(uid);
  });
}
