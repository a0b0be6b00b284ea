// Situations that take several steps in the right order, and so hardly ever arise among workloads and faults that are
// drawn one at a time. The seed still chooses their sizes and their timing, and whatever else is in the clusters.
import { ReplicaSets } from '../../../src/kube/kinds.ts';
import { aClaim, aDeployment, aDisruptionBudget, aJob, aPod } from '../builders.ts';
import { FAULTS } from './faults.ts';
import { URGENT } from './pod-options.ts';
import { WORKLOADS } from './workloads.ts';

async function emptyTheRemotes({ world }) {
  for (const deployment of world.home.list(ReplicaSets)) world.home.delete(deployment);
  await world.advance('20s');
}

async function fillTheRemotes(scenario) {
  WORKLOADS['Deployments that fill the remotes'](scenario, scenario.idFor('filler'));
  await scenario.world.advance('25s');
}

export const SQUEEZES = {
  async 'a gang shrinks on full remotes'(scenario) {
    const { world, random } = scenario;
    await emptyTheRemotes(scenario);
    const id = scenario.idFor('shrinking');
    const gang = world.home.create(aDeployment({ ...id, cpu: '1', replicas: 4, gang: id.name, gangSize: 4 }));
    await world.advance('10s');
    await fillTheRemotes(scenario);
    world.home.scale(gang, random.between(1, 3));
    world.home.create(aDeployment({ ...scenario.idFor('heir'), cpu: '1', replicas: 8 }));
  },

  async 'urgent pods arrive together, where the youngest pods have a disruption budget'(scenario) {
    const { world, random } = scenario;
    await emptyTheRemotes(scenario);
    await fillTheRemotes(scenario);
    const [first] = world.home.list(ReplicaSets);
    if (!first) return;
    world.home.delete(first);
    await world.advance('15s');
    const id = scenario.idFor('guarded');
    const { replicas } = first.spec;
    world.home.create(aDeployment({ ...id, cpu: '1', replicas }));
    world.home.create(aDisruptionBudget({ ...id, app: id.name, minAvailable: replicas - 1 }));
    await world.advance('10s');
    const urgent = { ...scenario.idFor('rush'), cpu: '1', priority: URGENT, runsFor: 5000, ttlSeconds: 1 };
    world.home.create(aJob({ ...urgent, parallelism: random.between(2, 5) }));
  },

  async 'claims are given up while their replies are lost'(scenario) {
    const { world, random } = scenario;
    await emptyTheRemotes(scenario);
    for (let count = 0; count < 4; count++) {
      FAULTS['lost replies about claims'](scenario);
      const id = scenario.idFor('hasty');
      const objects = [aClaim({ ...id, storage: '1Gi' }), aPod({ ...id, cpu: '2', claim: id.name })];
      const created = objects.map((object) => world.home.create(object));
      await world.advance(random.between(100, 1500));
      for (const object of created) world.home.delete(object);
    }
  },

  async 'the leader stops in the midst of a burst'(scenario) {
    const { world, random } = scenario;
    await emptyTheRemotes(scenario);
    const burst = { ...scenario.idFor('burst'), cpu: '1', runsFor: 20_000, ttlSeconds: 1 };
    world.home.create(aJob({ ...burst, parallelism: random.between(10, 40) }));
    await world.advance(random.between(20, 400));
    if (random.chance(0.5)) world.freezeLeader('25s');
    else world.crashLeader({ downFor: '100ms', keepsIdentity: true });
  },
};
