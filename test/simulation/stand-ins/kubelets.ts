import { isFinished } from '../../../src/api/objects.ts';
import { Nodes, Pods } from '../../../src/kube/kinds.ts';
import { isDeleted, SCRIPT, withConditions, withStatus } from '../pods.ts';
import { claimsOf } from './volume-binding.ts';

const scripted = (pod, field, standard) => Number(pod.metadata.annotations?.[SCRIPT[field]] ?? standard);
const readiness = (status, reason) => ['ContainersReady', 'Ready'].map((type) => ({ type, status, reason }));

function containersIn(pod, state) {
  const ready = !!state.running;
  return pod.spec.containers.map(({ name, image }) => ({
    name,
    image,
    imageID: image,
    ready,
    started: ready,
    restartCount: 0,
    state,
  }));
}

/** The kubelets of a cluster's physical nodes. A container does what its pod's `SCRIPT` annotations say. */
export class Kubelets {
  /** The longest that a stopped pod's object outlives its containers. */
  longestCleanupMs = 100;
  #cluster;
  /** The timers of each pod that has not finished, by UID. */
  #workers = new Map();

  constructor(cluster) {
    this.#cluster = cluster;
    const { server, usage } = cluster;
    server.on(Pods, (pod, previous) => {
      if (!pod) return this.#forget(previous);
      if (!pod.spec.nodeName || isFinished(pod)) return;
      if (!previous?.spec.nodeName && usage.get(pod.spec.nodeName)?.isVirtual === false) this.#admit(pod);
      if (pod.metadata.deletionTimestamp !== previous?.metadata.deletionTimestamp) this.#stop(pod);
    });
    server.on(Nodes, (node, previous) => {
      if (!node)
        for (const pod of server.list(Pods)) if (pod.spec.nodeName === previous.metadata.name) this.#forget(pod);
    });
  }

  /** Ends a running pod's container now. */
  exit(known, exitCode) {
    const { server, clock, random } = this.#cluster;
    const pod = server.latest(Pods, known);
    if (!pod || !this.#workers.has(pod.metadata.uid)) return;
    this.#forget(pod);
    const terminated = {
      exitCode,
      reason: exitCode ? 'Error' : 'Completed',
      startedAt: pod.status.startTime,
      finishedAt: clock.timestamp,
    };
    const ended = withStatus(pod, {
      phase: exitCode ? 'Failed' : 'Succeeded',
      containerStatuses: containersIn(pod, { terminated }),
    });
    server.commit(
      Pods,
      withConditions(ended, readiness('False', exitCode ? 'PodFailed' : 'PodCompleted'), clock.timestamp),
    );
    if (!isDeleted(pod)) return;
    clock.after(random.between(1, this.longestCleanupMs), () => {
      if (server.latest(Pods, pod)) server.delete(Pods, pod.metadata, { gracePeriodSeconds: 0 });
    });
  }

  #after(pod, delayMs, task) {
    this.#workers.get(pod.metadata.uid)?.push(this.#cluster.clock.after(delayMs, task));
  }

  #forget({ metadata: { uid } }) {
    for (const timer of this.#workers.get(uid) ?? []) this.#cluster.clock.cancel(timer);
    this.#workers.delete(uid);
  }

  #admit(pod) {
    this.#workers.set(pod.metadata.uid, []);
    this.#after(pod, this.#cluster.random.between(20, 300), () => this.#start(pod));
  }

  #start(known) {
    const { server, clock } = this.#cluster;
    const pod = server.latest(Pods, known);
    if (isDeleted(pod)) return;
    if (claimsOf(server, pod).some(({ claim }) => claim?.status.phase !== 'Bound'))
      return this.#after(pod, 500, () => this.#start(pod));
    const now = clock.timestamp;
    const running = withStatus(pod, {
      phase: 'Running',
      startTime: now,
      podIP: '10.0.0.1',
      containerStatuses: containersIn(pod, { running: { startedAt: now } }),
    });
    server.commit(Pods, withConditions(running, [{ type: 'Initialized', status: 'True' }, ...readiness('True')], now));
    const runMs = scripted(pod, 'runMs', Infinity);
    if (runMs < Infinity) this.#after(pod, runMs, () => this.exit(pod, scripted(pod, 'exitCode', 0)));
  }

  #stop(pod) {
    const [graceMs, stopMs] = [pod.metadata.deletionGracePeriodSeconds * 1000, scripted(pod, 'stopMs', 200)];
    const hasStarted = pod.status.phase === 'Running';
    const exitCode = hasStarted && stopMs <= graceMs ? scripted(pod, 'stopCode', 143) : 137;
    const reactionMs = this.#cluster.random.between(1, 500);
    this.#after(pod, reactionMs + (hasStarted ? Math.min(stopMs, graceMs) : 0), () => this.exit(pod, exitCode));
  }
}
