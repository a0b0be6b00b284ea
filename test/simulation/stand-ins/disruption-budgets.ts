import { isHealthy } from '../../../src/api/objects.ts';
import { DisruptionBudgets, Pods } from '../../../src/kube/kinds.ts';
import { matchesSelector } from '../../../src/matching/selectors.ts';
import { budgetsOver } from '../api-server/pod-subresources.ts';
import { reconciling } from './work-queue.ts';

export const podsUnder = (server, { metadata, spec }) =>
  server.list(Pods, metadata.namespace).filter((pod) => matchesSelector(pod.metadata.labels, spec.selector));

/** The disruption controller. It understands only a `minAvailable` that is a number. */
export function runDisruptionController(cluster) {
  const { server } = cluster;
  const sync = reconciling(cluster, DisruptionBudgets, 100, (budget) => {
    const pods = podsUnder(server, budget);
    const [currentHealthy, desiredHealthy] = [pods.filter(isHealthy).length, budget.spec.minAvailable];
    server.setStatus(DisruptionBudgets, budget, {
      currentHealthy,
      desiredHealthy,
      expectedPods: pods.length,
      disruptionsAllowed: Math.max(0, currentHealthy - desiredHealthy),
      observedGeneration: budget.metadata.generation,
    });
  });
  server.on(DisruptionBudgets, (budget, previous) => budget && budget.spec !== previous?.spec && sync(budget.metadata));
  server.on(Pods, (pod, previous) => {
    if (pod && previous && isHealthy(pod) === isHealthy(previous)) return;
    for (const { metadata } of budgetsOver(server, pod ?? previous)) sync(metadata);
  });
}
