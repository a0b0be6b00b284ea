import { isHealthy } from '../../../src/api/objects.ts';
import { DisruptionBudgets, Pods } from '../../../src/kube/kinds.ts';
import { matchesSelector } from '../../../src/matching/selectors.ts';
import { isActive, isDeleted, withConditions, withSpec } from '../pods.ts';
import { conflict, Refusal } from './refusal.ts';

/** A UID or resourceVersion in `metadata` is a precondition. */
export function bind(server, metadata, nodeName) {
  const pod = server.require(Pods, metadata, metadata);
  const refuse = (why) => conflict('pods/binding', metadata.name, `pod ${metadata.name} ${why}`);
  if (isDeleted(pod)) throw refuse('is being deleted, cannot be assigned to a host');
  if (pod.spec.nodeName) throw refuse(`is already assigned to node "${pod.spec.nodeName}"`);
  if (pod.spec.schedulingGates?.length) throw refuse('has non-empty .spec.schedulingGates');
  const scheduled = { type: 'PodScheduled', status: 'True' };
  const bound = withConditions(withSpec(pod, { nodeName }), [scheduled], server.clock.timestamp);
  const annotations = metadata.annotations && { annotations: { ...pod.metadata.annotations, ...metadata.annotations } };
  return server.commit(Pods, { ...bound, metadata: { ...bound.metadata, ...annotations } });
}

export const budgetsOver = (server, { metadata }) =>
  server
    .list(DisruptionBudgets, metadata.namespace)
    .filter(({ spec }) => matchesSelector(metadata.labels, spec.selector));

function chargeBudget(server, pod, dryRun) {
  const [budget, another] = budgetsOver(server, pod);
  if (another)
    throw new Refusal(
      500,
      '',
      'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
    );
  if (!budget) return;
  const { currentHealthy, desiredHealthy, disruptionsAllowed, observedGeneration = 0 } = budget.status;
  const isMet = currentHealthy >= desiredHealthy && desiredHealthy > 0;
  if (!isHealthy(pod) && (isMet || budget.spec.unhealthyPodEvictionPolicy === 'AlwaysAllow')) return;
  if (observedGeneration < budget.metadata.generation || disruptionsAllowed <= 0) {
    const message = "Cannot evict pod as it would violate the pod's disruption budget.";
    throw new Refusal(429, 'TooManyRequests', message, { causes: [{ reason: 'DisruptionBudget' }] });
  }
  if (!dryRun) server.setStatus(DisruptionBudgets, budget, { disruptionsAllowed: disruptionsAllowed - 1 });
}

export function evict(server, ref, options = {}) {
  const pod = server.require(Pods, ref, options.preconditions);
  if (isActive(pod) && pod.status.phase !== 'Pending') chargeBudget(server, pod, options.dryRun);
  if (options.dryRun) return;
  const mark = {
    type: 'DisruptionTarget',
    status: 'True',
    reason: 'EvictionByEvictionAPI',
    message: 'Eviction API: evicting',
  };
  server.commit(Pods, withConditions(pod, [mark], server.clock.timestamp));
  server.delete(Pods, ref, { gracePeriodSeconds: options.gracePeriodSeconds });
}
