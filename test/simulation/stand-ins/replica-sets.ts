import { controllerOf, isHealthy } from '../../../src/api/objects.ts';
import { Pods, ReplicaSets } from '../../../src/kube/kinds.ts';
import { isActive } from '../pods.ts';
import { PodCreator } from './pod-creator.ts';
import { reconciling } from './work-queue.ts';

const costOf = (pod) => Number(pod.metadata.annotations?.['controller.kubernetes.io/pod-deletion-cost'] ?? 0);
const progressOf = (pod) =>
  Number(!!pod.spec.nodeName) + Number(pod.status.phase === 'Running') + Number(isHealthy(pod));

export function runReplicaSetController(cluster) {
  const { server, podsByOwner } = cluster;
  const sync = reconciling(cluster, ReplicaSets, 100, (set) => {
    const pods = podsByOwner.get(set.metadata.uid).filter(isActive);
    const ready = pods.filter(isHealthy).length;
    const status = {
      replicas: pods.length,
      readyReplicas: ready,
      availableReplicas: ready,
      observedGeneration: set.metadata.generation,
    };
    server.setStatus(ReplicaSets, set, status);
    creator.create(set, set.spec.replicas - pods.length);
    const dearestFirst = pods.sort(
      (first, second) => progressOf(second) - progressOf(first) || costOf(second) - costOf(first),
    );
    for (const surplus of dearestFirst.slice(set.spec.replicas)) server.delete(Pods, surplus.metadata);
  });
  const creator = new PodCreator(cluster, sync);
  server.on(ReplicaSets, (set, previous) => set && set.spec !== previous?.spec && sync(set.metadata));
  server.on(Pods, (pod, previous) => {
    const owner = controllerOf(pod ?? previous);
    if (owner?.kind === 'ReplicaSet') sync({ namespace: (pod ?? previous).metadata.namespace, name: owner.name });
  });
}
