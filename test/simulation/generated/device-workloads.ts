// The workloads that claim devices. Each gets what those in workloads.ts get.
import { aClaimTemplate, aResourceClaim, claiming, withMemoryOf } from '../../support/resource-claims.ts';
import { aDeployment, aJob, aPod } from '../builders.ts';
import { anyPod, brief, gangJob, someTopology, URGENT } from './pod-options.ts';

const aRequest = (random) => ({
  count: random.pick([1, 1, 1, 2]),
  selectors: random.chance(0.4) ? [withMemoryOf('40Gi')] : undefined,
});

/** Creates a template, and returns the fields of a pod that uses it. */
const viaTemplate = (cluster, random, id) => claiming(cluster.create(aClaimTemplate({ ...id, ...aRequest(random) })));

export const DEVICE_WORKLOADS = {
  'Job with devices': ({ world, random }, id) => {
    const spec = viaTemplate(world.home, random, id);
    world.home.create(
      aJob({ ...id, ...brief(random), spec, runsFor: 2000, parallelism: 3, completions: 6, ttlSeconds: 1 }),
    );
  },

  'Deployment with devices': (scenario, id) => {
    const { world, random } = scenario;
    const spec = viaTemplate(world.home, random, id);
    const deployment = world.home.create(
      aDeployment({ ...id, ...anyPod(random), spec, replicas: random.between(1, 4) }),
    );
    scenario.perhapsLater(0.7, () => world.home.delete(deployment));
  },

  'urgent pod with devices': ({ world, random }, id) =>
    world.home.create(aPod({ ...id, ...brief(random), spec: viaTemplate(world.home, random, id), priority: URGENT })),

  'gang with devices': ({ world, random }, id) => {
    const annotations = random.chance(0.3) ? someTopology(random) : undefined;
    const spec = viaTemplate(world.home, random, id);
    world.home.create(aJob({ ...id, ...gangJob(random, random.between(2, 3)), spec, annotations, ttlSeconds: 5 }));
  },

  'Job whose pods share devices': ({ world, random }, id) => {
    const spec = claiming(world.home.create(aResourceClaim({ ...id, ...aRequest(random) })));
    const counts = { parallelism: random.between(1, 3), completions: 4 };
    world.home.create(aJob({ ...id, ...brief(random), ...counts, spec, cpu: '500m', runsFor: 3000, ttlSeconds: 1 }));
  },

  'pod that is deleted as it gets devices': ({ world, random }, id) => {
    const pod = world.home.create(aPod({ ...id, ...anyPod(random), spec: viaTemplate(world.home, random, id) }));
    world.clock.after(random.between(10, 1500), () => world.home.delete(pod));
  },

  'pod that waits for a template of devices': (scenario, id) => {
    const { world, random } = scenario;
    const template = aClaimTemplate({ ...id, ...aRequest(random) });
    world.home.create(aPod({ ...id, ...brief(random), spec: claiming(template) }));
    scenario.undoWithin(30_000, () => world.policyOf(id.namespace) && world.home.create(template));
  },

  "a remote's own tenant with devices": (scenario, { name }) => {
    const { world, random } = scenario;
    const [remote, id] = [random.pick(world.remotes), { name, namespace: 'tenant' }];
    if (remote.rules.devicesApi === 'absent') return;
    const spec = viaTemplate(remote, random, id);
    const deployment = remote.create(aDeployment({ ...id, spec, cpu: '100m', replicas: random.between(1, 3) }));
    scenario.perhapsLater(0.9, () => remote.delete(deployment));
  },
};
