import { expect } from 'chai';
import { clusterPolicySpec } from '../../src/api/cluster-policy.ts';
import { inheritedPolicy } from '../../src/translation/inheritance.ts';
import { Random } from '../simulation/random.ts';
import { aScheduler } from '../support/clusters.ts';

const SEEDS = 10;
const STEPS = 150;
const SLOTS = 12;
/** The first two namespaces are one team. */
const WEIGHTS = { 'ci-1': 3, 'ci-2': 3, a: 1, b: 1, c: 1 };
const teamOf = (namespace) => namespace.split('-')[0];

function aFairRemote(isBudgeted) {
  const clusters = aScheduler({});
  const nodes = Array.from({ length: isBudgeted ? 8 : 4 }, () => ({ cpu: '3' }));
  clusters.setRemote('east', nodes, { sharing: 'Fair', budget: isBudgeted ? { cpu: String(SLOTS) } : undefined });
  const spec = clusterPolicySpec.parse({
    namespaceSelector: {},
    policy: { podOffloadingStrategy: 'Remote' },
    weight: 3,
  });
  const ci = clusters.put(clusters.home.teams.clusterPolicies, { metadata: { name: 'ci', uid: 'ci' }, spec });
  for (const namespace of Object.keys(WEIGHTS)) {
    clusters.setPolicy({}, namespace);
    if (teamOf(namespace) === 'ci') clusters.put(clusters.home.policies, inheritedPolicy(ci, namespace));
  }
  return clusters;
}

describe('Fair sharing, under random arrivals, ends and changes of leader', () => {
  for (const isBudgeted of [false, true]) {
    it(`gives each freed bit of ${isBudgeted ? 'the budget' : 'room'} to the highest priority, and then the lowest share`, () => {
      for (let seed = 1; seed <= SEEDS; seed++) {
        const [random, clusters] = [new Random(seed), aFairRemote(isBudgeted)];
        const [waiting, running] = [new Map(), new Map()];
        const granted: string[] = [];
        const listen = () =>
          clusters.scheduler.reservations.changes.on((next, previous, name) => next && !previous && granted.push(name));
        const shareOf = ({ namespace }) =>
          [...running.values()].filter((pod) => teamOf(pod.namespace) === teamOf(namespace)).length /
          WEIGHTS[namespace];
        listen();

        for (let step = 0; step < STEPS; step++) {
          // Several events may come before the next cycle.
          for (let events = random.between(1, 4); events > 0; events--) {
            const pods = random.chance(0.1) ? waiting : running;
            const name = random.pick([...pods.keys()]);
            if (name && random.chance(0.6)) {
              clusters.delete(name);
              pods.delete(name);
            }
          }
          const startGranted = () => {
            clusters.clock.advance();
            const names = granted.splice(0);
            for (const name of names) {
              const pod = waiting.get(name);
              const isAhead = (other) =>
                other.priority > pod.priority ||
                (other.priority === pod.priority && shareOf(other) < shareOf(pod) - 1e-9);
              expect([...waiting.values()].filter(isAhead), `seed ${seed}: passed over for ${name}`).to.deep.equal([]);
              waiting.delete(name);
              running.set(name, pod);
            }
            for (const name of names) {
              clusters.bind(name);
              clusters.send(name);
            }
            expect(running.size, `seed ${seed}: in use`).to.equal(Math.min(SLOTS, running.size + waiting.size));
          };
          startGranted();
          if (random.chance(0.03)) {
            clusters.elect();
            listen();
          }
          for (let arrivals = random.between(0, 3); arrivals > 0; arrivals--) {
            const name = `pod-${step}-${arrivals}`;
            const pod = { namespace: random.pick(Object.keys(WEIGHTS)), priority: random.chance(0.1) ? 5 : 0 };
            clusters.create(name, { ...pod, cpu: '1', labels: { app: random.pick(['x', 'y']) } });
            if (!clusters.pod(name).spec.schedulingGates) clusters.markUnschedulable(name);
            waiting.set(name, pod);
            startGranted();
          }
        }
        expect(clusters.faults).to.deep.equal([]);
      }
    });
  }
});
