// Kubernetes' own groups of pods, which no version in the lab has.
import { NAMESPACE } from './builders.ts';

/** It has a gang policy if it is given a `minCount`, and the basic one otherwise. */
export const aPodGroup = ({ name, namespace = NAMESPACE, minCount = 0, ...spec }) => ({
  kind: 'PodGroup',
  metadata: { name, namespace },
  spec: { schedulingPolicy: minCount ? { gang: { minCount } } : { basic: {} }, ...spec },
});

/** The `spec` option of a workload whose pods name this group. */
export const inGroup = ({ metadata }) => ({ schedulingGroup: { podGroupName: metadata.name } });
