import { expect } from 'chai';
import { aClaim, aDeployment, aJob, aNode, aPod } from './builders.ts';
import { aWorld } from './world.ts';

describe('a simulated world', () => {
  for (const oneScheduler of [false, true]) {
    it(`spills a Job that does not fit at home, with ${oneScheduler ? 'one scheduler' : 'two schedulers'}`, async () => {
      const world = await aWorld({ home: [aNode({ cpu: '1' })], east: [aNode()] }, { oneScheduler, replicas: 2 });
      const job = await world.run(aJob({ parallelism: 3, runsFor: '1m' }));
      expect(world.home.pods(job).map((pod) => world.clusterOf(pod))).to.have.members(['home', 'east', 'east']);
      await world.settle();
      expect(world.home.get(job).status.succeeded).to.equal(3);
    });
  }

  it('sends a gang to the remote that has room for all of it', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '3' })], west: [aNode({ cpu: '4' })] });
    const job = await world.run(aJob({ parallelism: 4, gangSize: 4 }));
    expect(world.west.pods(job)).to.have.length(4);
  });

  it('preempts as few pods as an urgent one needs', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '8' })] }, { preemption: 'LowerPriority' });
    await world.run(aDeployment({ replicas: 8, cpu: '1' }));
    await world.run(aPod({ cpu: '2', priority: 1000 }));
    await world.settle();
    expect(world.evictions).to.have.length(2);
    expect(await world.metric('preempted_pods_total')).to.equal(2);
  });

  it('provisions a claim on the remote', async () => {
    const world = await aWorld({ east: [aNode()] });
    const claim = world.home.create(aClaim({ name: 'data' }));
    await world.run(aPod({ claim: 'data' }));
    expect(world.home.get(claim).status.phase).to.equal('Bound');
  });
});
