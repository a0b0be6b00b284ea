import { expect } from 'chai';
import { isHealthy } from '../../../src/api/objects.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { aDeployment, aDisruptionBudget, aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

const CYCLES = 3;
const [SMALL, LARGE] = [3, 6];

describe("a Deployment that scales up and down while home's room comes and goes", () => {
  it('settles each time, moves no pod back and forth, and keeps its disruption budget', async () => {
    const world = await aWorld(
      { home: [aNode({ cpu: '5' })], east: [aNode({ cpu: String(LARGE) })] },
      { policy: { spillAfter: '1s', returnAfter: '1s' } },
    );
    const { home } = world;
    const budget = home.create(aDisruptionBudget({ app: 'web', minAvailable: SMALL - 1 }));
    const web = await world.run(aDeployment({ name: 'web', replicas: SMALL }));
    const readyPods = () => home.pods(web).filter(isHealthy);
    const readyByCluster = () => {
      const counts = {};
      for (const cluster of readyPods().map((pod) => world.clusterOf(pod)))
        counts[cluster] = (counts[cluster] ?? 0) + 1;
      return counts;
    };
    expect(readyByCluster()).to.deep.equal({ home: SMALL });

    let [created, fewestReady] = [0, SMALL];
    home.server.on(Pods, (pod, previous) => {
      if (!previous && pod.metadata.labels.app === 'web') created++;
      fewestReady = Math.min(fewestReady, readyPods().length);
    });

    /** The budget always lets one pod be unavailable. */
    function scale(replicas) {
      home.scale(web, replicas);
      home.patch(budget, { spec: { minAvailable: replicas - 1 } });
    }

    async function expectSettled(counts, expected) {
      await world.advance('40s');
      expect(readyByCluster()).to.deep.equal(counts);
      await world.advance('2m');
      expect(readyByCluster()).to.deep.equal(counts);
      expect(created, 'the pods that were created').to.equal(expected.created);
      expect(fewestReady, 'the fewest Ready pods').to.be.at.least(expected.leastReady);
      [created, fewestReady] = [0, Infinity];
    }

    for (let cycle = 0; cycle < CYCLES; cycle++) {
      const batch = await world.run(aPod({ cpu: '2' }));
      expect(world.clusterOf(batch)).to.equal('home');
      scale(LARGE);
      await expectSettled({ home: 3, east: 3 }, { created: 3, leastReady: SMALL });
      home.delete(batch);
      await expectSettled({ home: 5, east: 1 }, { created: 2, leastReady: LARGE - 1 });
      scale(SMALL);
      await expectSettled({ home: SMALL }, { created: 0, leastReady: SMALL });
    }
    const returns = (await world.metrics()).filter(
      ({ name, labels }) => name === 'returns_total' && labels.remote === 'east',
    );
    expect(Object.fromEntries(returns.map(({ labels, value }) => [labels.result, value]))).to.include({
      home: 2 * CYCLES,
      failed: 0,
    });
  });
});
