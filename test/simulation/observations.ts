// What tests ask about a world: what a pod says, which containers started, and how much Spillway decided.
import { conditionOf } from '../../src/api/objects.ts';
import { Pods } from '../../src/kube/kinds.ts';
import { homeUidOf, isActive } from './pods.ts';

export const nameOf = (object) => object.metadata.name;

export const phaseOf = (world, pod) => world.home.get(pod)?.status.phase;

export const conditionOn = (world, pod, type) => conditionOf(world.home.get(pod), type);

export const activePods = (world, workload) => world.home.pods(workload).filter(isActive);

export const runningPods = (world, workload) =>
  activePods(world, workload).filter(({ status }) => status.phase === 'Running');

/** The name of the workload of each pod that Spillway has evicted. */
export const evictedApps = (world) => world.evictions.map(({ metadata }) => metadata.labels.app);

/** All that `kubectl describe` shows about the object at home: the messages of its conditions and of its events. */
export const wordsOn = (world, object) =>
  [...(world.home.get(object).status.conditions ?? []), ...world.home.events(object)]
    .flatMap(({ message }) => message ?? [])
    .join('\n');

/** A list that grows by `{ cluster, app, homeUid }` whenever a copy starts on a remote. */
export function recordStarts(world) {
  const starts = [];
  for (const { name, server } of world.remotes) {
    server.on(Pods, (pod, previous) => {
      if (pod?.status.phase === 'Running' && previous?.status.phase !== 'Running' && homeUidOf(pod))
        starts.push({ cluster: name, app: pod.metadata.labels.app, homeUid: homeUidOf(pod) });
    });
  }
  return starts;
}

/**
 * A list that grows by the pod's workload whenever the present leader judges a pod for a remote. It covers each remote
 * from the first pod that is sent there after this call.
 */
export function recordDecisions(world) {
  const scheduler = world.replicas.leader.replica.scheduler();
  const assignmentOf = scheduler.assignmentOf.bind(scheduler);
  const covered = new Set();
  const apps = [];
  scheduler.assignmentOf = (sent, remote) => {
    const info = scheduler.infoOf(remote);
    if (!covered.has(info)) {
      const { refusalOf } = info;
      covered.add(info);
      info.refusalOf = (pod) => {
        apps.push(pod.metadata.labels.app);
        return refusalOf(pod);
      };
    }
    return assignmentOf(sent, remote);
  };
  return apps;
}
