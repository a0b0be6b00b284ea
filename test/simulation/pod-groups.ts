// Kubernetes' own groups of pods, which no version in the lab has.
import { PodGroups } from '../../src/kube/kinds.ts';
import { NAMESPACE } from './builders.ts';
import { gangSizeOf } from './pods.ts';

/** It has a gang policy if it is given a `minCount`, and the basic one otherwise. */
export const aPodGroup = ({ name, namespace = NAMESPACE, minCount = 0, ...spec }) => ({
  kind: 'PodGroup',
  metadata: { name, namespace },
  spec: { schedulingPolicy: minCount ? { gang: { minCount } } : { basic: {} }, ...spec },
});

/** The `spec` option of a workload whose pods name this group. */
export const inGroup = ({ metadata }) => ({ schedulingGroup: { podGroupName: metadata.name } });

/** A pod of a gang policy that was created while Spillway was down has joined no gang, and so can run only at home. */
export function hasMissedItsGang({ home }, pod) {
  const name = pod.spec.schedulingGroup?.podGroupName;
  const group = name && home.server.get(PodGroups, { namespace: pod.metadata.namespace, name });
  return !!group?.spec.schedulingPolicy.gang && !gangSizeOf(pod);
}
