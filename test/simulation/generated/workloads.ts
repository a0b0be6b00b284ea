// To add a kind of workload, add a function to WORKLOADS. Each gets the scenario, and `{ name, namespace }` to use.
import { GROUP_LABEL } from '../../../src/api/names.ts';
import { aNetworkPolicy, aService, aClaim, aDeployment, aDisruptionBudget, aJob, aPod, aSecret } from '../builders.ts';
import { ISOLATED_LABEL, JOBSET_LABEL, NEEDS_HOME_LABEL } from '../pods.ts';
import { DEVICE_WORKLOADS } from './device-workloads.ts';
import { UNWELCOME_LABEL } from './fleet.ts';
import { LOST_HOME_WORKLOADS } from './lost-home-workloads.ts';
import { NEWER_WORKLOADS } from './newer-workloads.ts';
import { anyPod, brief, gangJob, someTopology, stopping, URGENT } from './pod-options.ts';

/** Most of a run's pods come from these Jobs. */
export function batchJob({ world, random }, id) {
  return world.home.create(
    aJob({
      ...id,
      ...stopping(random),
      cpu: random.pick(['100m', '250m', '250m', '500m']),
      runsFor: random.between(200, 1200),
      parallelism: random.between(8, 30),
      completions: random.between(30, 80),
      backoffLimit: 100,
      ttlSeconds: 1,
      ignoresDisruptions: random.chance(0.7),
    }),
  );
}

export const WORKLOADS = {
  'bare pod': ({ world, random }, id) =>
    world.home.create(aPod({ ...id, ...brief(random), exitCode: random.pick([0, 0, 1]) })),

  'urgent pod': ({ world, random }, { name, namespace }) => {
    for (const suffix of ['a', 'b'].slice(0, random.between(1, 2)))
      world.home.create(
        aPod({
          name: `${name}${suffix}`,
          namespace,
          ...brief(random),
          cpu: random.pick(['1', '2', '4']),
          priority: URGENT,
        }),
      );
  },

  'failing Job': ({ world, random }, id) =>
    world.home.create(
      aJob({ ...id, ...brief(random), runsFor: 1000, parallelism: 2, exitCode: 1, backoffLimit: 3, ttlSeconds: 5 }),
    ),

  'Job with a Secret': ({ world, random }, id) => {
    world.home.create(aSecret(id));
    world.home.create(aJob({ ...id, ...brief(random), parallelism: 3, secret: id.name, ttlSeconds: 5 }));
  },

  'pod whose Secret comes late': (scenario, id) => {
    const { world, random } = scenario;
    world.home.create(aPod({ ...id, ...brief(random), secret: id.name }));
    scenario.undoWithin(60_000, () => world.policyOf(id.namespace) && world.home.create(aSecret(id)));
  },

  'gang whose Secret comes late': (scenario, id) => {
    const { world, random } = scenario;
    world.home.create(aJob({ ...id, ...gangJob(random, 2), secret: id.name, ttlSeconds: 5 }));
    scenario.undoWithin(60_000, () => world.policyOf(id.namespace) && world.home.create(aSecret(id)));
  },

  Deployment: (scenario, id) => {
    const { world, random } = scenario;
    const replicas = random.between(2, 8);
    const deployment = world.home.create(
      aDeployment({ ...id, ...anyPod(random), replicas, onePerNode: random.chance(0.15) }),
    );
    if (random.chance(0.5)) world.home.create(aDisruptionBudget({ ...id, app: id.name, minAvailable: replicas - 1 }));
    scenario.perhapsLater(0.5, () => world.home.scale(deployment, random.between(1, 10)));
    scenario.perhapsLater(0.7, () => world.home.delete(deployment));
  },

  // Preemption needs full remotes, which chance alone seldom brings about.
  'Deployments that fill the remotes': (scenario, { name, namespace }) => {
    const { world, random } = scenario;
    const nodes = world.remotes.flatMap(({ usage }) => usage.nodes);
    let freeCpus = nodes.reduce(
      (total, { allocatable, used }) => total + Math.floor((allocatable.cpu - (used.cpu ?? 0)) / 1000),
      0,
    );
    for (let part = 1; freeCpus > 0; part++) {
      const [cpu, replicas] = [freeCpus > 30 ? 2 : 1, random.between(2, 6)];
      const id = { name: `${name}${part}x`, namespace };
      const deployment = world.home.create(aDeployment({ ...id, ...stopping(random), cpu: String(cpu), replicas }));
      if (random.chance(0.4)) world.home.create(aDisruptionBudget({ ...id, app: id.name, minAvailable: replicas - 1 }));
      scenario.perhapsLater(0.8, () => world.home.delete(deployment));
      freeCpus -= cpu * replicas;
    }
  },

  'gang of one Job': ({ world, random }, id) => {
    const size = random.between(2, 6);
    world.home.create(aJob({ ...id, ...gangJob(random, size), ttlSeconds: 5 }));
  },

  'gang of a launcher and workers': ({ world, random }, { name, namespace }) => {
    const workers = random.between(2, 4);
    const shared = { ...gangJob(random, workers), namespace, gang: name, gangSize: workers + 1 };
    world.home.create(aJob({ ...shared, name: `${name}workers` }));
    world.home.create(
      aJob({ ...shared, name: `${name}launcher`, parallelism: 1, cpu: '500m', runsFor: shared.runsFor + 30_000 }),
    );
  },

  'gang of a Deployment': (scenario, id) => {
    const { world, random } = scenario;
    const deployment = world.home.create(
      aDeployment({ ...id, ...anyPod(random), replicas: 4, gang: id.name, gangSize: 4 }),
    );
    scenario.perhapsLater(0.6, () => world.home.scale(deployment, random.pick([2, 2, 5])));
    scenario.perhapsLater(0.5, () => world.home.delete(deployment));
  },

  'gang of a Job in racks': ({ world, random }, id) =>
    world.home.create(
      aJob({ ...id, ...gangJob(random, random.between(2, 6)), annotations: someTopology(random), ttlSeconds: 5 }),
    ),

  'gang of a Deployment in racks': (scenario, id) => {
    const { world, random } = scenario;
    const gang = { replicas: 3, gang: id.name, gangSize: 3, annotations: someTopology(random) };
    const deployment = world.home.create(aDeployment({ ...id, ...anyPod(random), ...gang }));
    scenario.perhapsLater(0.5, () => world.home.scale(deployment, random.pick([2, 5])));
    scenario.perhapsLater(0.6, () => world.home.delete(deployment));
  },

  'gang with scratch volumes': ({ world, random }, id) =>
    world.home.create(
      aJob({
        ...id,
        ...gangJob(random, random.between(2, 3)),
        scratch: random.pick(['1Gi', '2Gi', '6Gi']),
        ttlSeconds: 5,
      }),
    ),

  'Job with scratch volumes': ({ world, random }, id) =>
    world.home.create(
      aJob({ ...id, ...brief(random), runsFor: 2000, parallelism: 2, completions: 4, scratch: '1Gi', ttlSeconds: 1 }),
    ),

  // Only a gang of this size is packed in several slices, and waits for a likely event before it is tried again.
  'large gang': ({ world, random }, id) =>
    world.home.create(
      aJob({
        ...id,
        ...gangJob(random, random.pick([20, 40, 70])),
        cpu: '100m',
        runsFor: random.between(1000, 4000),
        ttlSeconds: 5,
      }),
    ),

  'pod with a claim': (scenario, id) => {
    const { world, random } = scenario;
    const claim = world.home.create(aClaim({ ...id, storage: '1Gi' }));
    const pod = world.home.create(aPod({ ...id, ...anyPod(random), claim: id.name }));
    const resize = (storage) =>
      world.home.get(claim)?.status.phase === 'Bound' &&
      world.home.patch(claim, { spec: { resources: { requests: { storage } } } });
    scenario.perhapsLater(0.4, () => {
      if (random.chance(0.3) && resize('100Ti')) world.clock.after(5000, () => resize('2Gi'));
      else resize('2Gi');
    });
    const remove = () => [pod, claim].forEach((object) => world.home.delete(object));
    if (random.chance(0.2)) world.clock.after(random.between(10, 1500), remove);
    else scenario.perhapsLater(0.7, remove);
  },

  'urgent pod with a large claim': ({ world, random }, id) =>
    world.home.create(aPod({ ...id, ...brief(random), cpu: '4', priority: URGENT, scratch: '10Gi' })),

  'group of two Jobs': (scenario, { name, namespace }) => {
    const { world, random } = scenario;
    const labels = { [random.pick([GROUP_LABEL, JOBSET_LABEL])]: name };
    for (const role of ['head', 'workers']) {
      const parallelism = role === 'head' ? 1 : random.between(2, 4);
      const gangSize = role === 'workers' && random.chance(0.25) ? parallelism : undefined;
      const job = aJob({
        name: `${name}${role}`,
        namespace,
        ...brief(random),
        labels,
        parallelism,
        gangSize,
        backoffLimit: 1000,
        ttlSeconds: 5,
      });
      world.clock.after(random.pick([0, 0, 20, 900]), () => world.policyOf(namespace) && world.home.create(job));
    }
  },
  'group of a Deployment': (scenario, id) => {
    const { world, random } = scenario;
    const labels = { [random.pick([GROUP_LABEL, JOBSET_LABEL])]: id.name };
    const deployment = world.home.create(
      aDeployment({ ...id, ...anyPod(random), labels, replicas: random.between(2, 4) }),
    );
    scenario.perhapsLater(0.5, () => world.home.scale(deployment, random.between(1, 6)));
    scenario.perhapsLater(0.7, () => world.home.delete(deployment));
  },
  'Deployment that needs a Service': (scenario, id) => {
    const { world, random } = scenario;
    const url = { URL: `http://${id.name}` };
    const how = random.pick(['is called', 'calls', 'calls by a Secret']);
    const needs = { 'is called': {}, calls: { env: url }, 'calls by a Secret': { secret: id.name } }[how];
    // A Service with no selector stands for a database that only home reaches.
    const service = aService({ ...id, app: id.name, ...(how !== 'is called' && { selector: undefined }) });
    if (needs.secret) world.home.create(aSecret({ ...id, data: url }));
    const deployment = world.home.create(
      aDeployment({ ...id, ...anyPod(random), ...needs, labels: { [NEEDS_HOME_LABEL]: 'true' }, replicas: 2 }),
    );
    if (random.chance(0.5)) world.home.create(service);
    else scenario.undoWithin(20_000, () => world.policyOf(id.namespace) && world.home.create(service));
    scenario.perhapsLater(0.7, () => world.home.delete(deployment));
  },
  'bare pod with a port': ({ world, random }, id) =>
    world.home.create(aPod({ ...id, ...brief(random), ports: [8888], labels: { [NEEDS_HOME_LABEL]: 'true' } })),

  'Job under a NetworkPolicy': ({ world, random }, id) => {
    world.home.create(aNetworkPolicy({ ...id, app: id.name }));
    const job = aJob({
      ...id,
      ...brief(random),
      runsFor: 1000,
      labels: { [ISOLATED_LABEL]: 'true' },
      parallelism: 2,
      completions: 6,
      ttlSeconds: 1,
    });
    // A policy takes effect once it has been seen, as it does in one cluster.
    const isSeen = ({ replica }) => replica?.home.evidence.networkPolicies.get(`${id.namespace}/${id.name}`);
    const createOnceSeen = () => {
      if (!world.policyOf(id.namespace)) return;
      if (world.replicas.processes.every(isSeen)) world.home.create(job);
      else world.clock.after(100, createOnceSeen);
    };
    createOnceSeen();
  },
  'pod that some remotes refuse': (scenario, id) => {
    const { world, random } = scenario;
    const pod = world.home.create(
      aPod({ ...id, ...brief(random), priority: random.pick([0, URGENT]), labels: { [UNWELCOME_LABEL]: 'true' } }),
    );
    scenario.perhapsLater(0.7, () => world.home.delete(pod));
  },

  'pod of a scheduler that does not exist': (scenario, id) => {
    const { world, random } = scenario;
    const pod = world.home.create(
      aPod({ ...id, cpu: random.pick(['1', '2', '4']), spec: { schedulerName: 'absent' } }),
    );
    scenario.perhapsLater(0.6, () => world.home.delete(pod));
  },

  "a remote's own tenant": (scenario, { name }) => {
    const { world, random } = scenario;
    const remote = random.pick(world.remotes);
    const deployment = remote.create(
      aDeployment({ name, namespace: 'tenant', replicas: random.pick([2, 4, 12, 30]), cpu: '1' }),
    );
    scenario.perhapsLater(0.9, () => remote.delete(deployment));
  },

  ...DEVICE_WORKLOADS,
  ...LOST_HOME_WORKLOADS,
  ...NEWER_WORKLOADS,
};
