// Workloads that use what Kubernetes has added since the versions that the lab runs.
import { aJob } from '../builders.ts';
import { aPodGroup, inGroup } from '../pod-groups.ts';
import { brief, gangJob } from './pod-options.ts';

export const NEWER_WORKLOADS = {
  'Job with a basic PodGroup': ({ world, random }, id) => {
    const spec = inGroup(world.home.create(aPodGroup(id)));
    world.home.create(aJob({ ...id, ...brief(random), parallelism: random.between(1, 4), spec, ttlSeconds: 5 }));
  },

  'gang of a PodGroup': ({ world, random }, id) => {
    const { gangSize: minCount, ...job } = gangJob(random, random.between(2, 5));
    const spec = inGroup(world.home.create(aPodGroup({ ...id, minCount })));
    world.home.create(aJob({ ...id, ...job, spec, ttlSeconds: 5 }));
  },

  'Job with a field that Spillway has never heard of': ({ world, random }, id) =>
    world.home.create(aJob({ ...id, ...brief(random), parallelism: 3, spec: { novelty: true }, ttlSeconds: 5 })),
};
