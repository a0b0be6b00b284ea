// The options that a seed chooses for a workload's pods.
import { PREFERRED_TOPOLOGY, RACK_LABEL, REQUIRED_TOPOLOGY } from '../pods.ts';
import { POOL_LABEL } from './fleet.ts';

export const URGENT = 1000;

/** How a container ends when it is told to. Many exit with 0, which must never pass for success. */
export const stopping = (random) => ({ stopsIn: random.pick([100, 100, 2000, 8000]), stopCode: random.pick([0, 143]) });

export const anyPod = (random) => ({
  cpu: random.pick(['500m', '1', '1', '2']),
  priority: random.pick([0, 0, 0, 100]),
  nodeSelector: random.chance(0.1) ? { [POOL_LABEL]: 'b' } : undefined,
  ...stopping(random),
});

export const brief = (random) => ({ ...anyPod(random), runsFor: random.between(2000, 20_000) });

/** A gang's Job never runs out of retries, so that the gang always has a right way to end. */
export const gangJob = (random, size) => ({
  ...brief(random),
  parallelism: size,
  gangSize: size,
  backoffLimit: 1000,
  priority: random.pick([0, 0, 100, URGENT]),
  onePerNode: size <= 3 && random.chance(0.3),
});

export const someTopology = (random) => ({
  [random.pick([REQUIRED_TOPOLOGY, REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY])]: RACK_LABEL,
});
