import { expect } from 'chai';
import { START_STAGES } from '../../../src/api/names.ts';
import { aDeployment, aNode, aPod, aSecret } from '../builders.ts';
import { aWorld } from '../world.ts';

const byStage = async (world, part) =>
  Object.fromEntries(
    await Promise.all(
      START_STAGES.map(async (stage) => [stage, await world.metric(`pod_start_stage_seconds_${part}`, { stage })]),
    ),
  );
const countsIn = async (world) => Object.values(await byStage(world, 'count'));
const whenRunning = (world, pod) => world.until(() => world.home.get(pod).status.phase === 'Running');

describe("the histogram of a start's stages", () => {
  it('tells the spillAfter from the wait for room, although the leader changed in between', async () => {
    const world = await aWorld(
      { home: [aNode({ cpu: '1' })], east: [aNode({ cpu: '2' })] },
      { policy: { spillAfter: '30s' } },
    );
    const blocker = await world.run(aPod({ cpu: '2' }));
    const pod = world.home.create(aPod({ cpu: '2' }));
    await world.advance('40s');
    world.crashLeader();
    await world.advance('60s');
    world.exit(blocker);
    await whenRunning(world, pod);
    await world.advance('5s');

    expect(await countsIn(world), 'the new leader has counted only the pod that it started').to.deep.equal([
      1, 1, 1, 1, 1,
    ]);
    const seconds = await byStage(world, 'sum');
    expect(seconds.WaitingAtHome).to.be.closeTo(30, 2);
    expect(seconds.WaitingForRoom).to.be.closeTo(70, 3);
    expect(seconds.Sending + seconds.Scheduling + seconds.Starting).to.be.below(5);
  });

  it("counts the time behind another controller's gate as waiting at home", async () => {
    const world = await aWorld({ home: [aNode({ cpu: '1' })], east: [aNode()] });
    const pod = world.home.create(aPod({ cpu: '2', spec: { schedulingGates: [{ name: 'example.com/queue' }] } }));
    await world.advance('2m');
    world.home.patch(pod, { spec: { schedulingGates: null } });
    await whenRunning(world, pod);
    await world.advance('5s');
    const seconds = await byStage(world, 'sum');
    expect(seconds.WaitingAtHome).to.be.closeTo(120, 2);
    expect(seconds.WaitingForRoom).to.be.below(3);
  });

  it('counts the wait for a Secret as being sent, and no wait at home for a remote-only pod', async () => {
    const world = await aWorld({ east: [aNode()] }, { policy: { podOffloadingStrategy: 'Remote' } });
    const pod = world.home.create(aPod({ secret: 'late' }));
    await world.advance('20s');
    world.home.create(aSecret({ name: 'late' }));
    await whenRunning(world, pod);
    await world.advance('5s');
    expect(await countsIn(world)).to.deep.equal([0, 1, 1, 1, 1]);
    expect((await byStage(world, 'sum')).Sending).to.be.closeTo(21, 3);
  });

  it('counts each pod once, whether it runs on or has ended', async () => {
    const world = await aWorld({ east: [aNode()] }, { policy: { podOffloadingStrategy: 'Remote' } });
    await world.run(aDeployment({ replicas: 3 }));
    await world.run(aPod({ runsFor: '1ms', exitCode: 1 }));
    await world.run(aPod({ runsFor: '10s' }));
    await world.advance('1m');
    expect(await countsIn(world)).to.deep.equal([0, 5, 5, 5, 5]);
  });
});
