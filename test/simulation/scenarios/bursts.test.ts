import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { aJob, aNode, aPod } from '../builders.ts';
import { aWorld } from '../world.ts';

const policy = { podOffloadingStrategy: 'Remote' };
const isRunning = ({ status }) => status.phase === 'Running';

/** What would differ had the pods been replaced, restarted or deleted. */
const livesOf = (pods) =>
  pods.map(({ metadata, status }) => [
    metadata.uid,
    metadata.deletionTimestamp,
    status.phase,
    status.containerStatuses,
  ]);

describe('a leader that is killed in the middle of a burst', () => {
  it("leaves its successor to make exactly the copies that fit, from twice the remote's room", async () => {
    const room = 40;
    // This makes the virtual node large, so that every refusal is Spillway's and not kube-scheduler's.
    const reserved = aNode({ cpu: '100', taints: [{ key: 'reserved', effect: 'NoSchedule' }] });
    const world = await aWorld({ east: [aNode({ cpu: String(room / 10) }), reserved] }, { policy, replicas: 2 });
    let copiesMade = 0;
    world.east.server.on(Pods, (_, previous) => previous ?? copiesMade++);
    const standby = world.replicas.processes.find((replica) => replica !== world.replicas.leader);

    const job = world.home.create(aJob({ parallelism: room * 2, cpu: '100m' }));
    await world.until(() => copiesMade > 0);
    world.crashLeader({ downFor: '30s', keepsIdentity: true });
    expect(copiesMade).to.be.below(room);
    await world.until(() => world.replicas.leader === standby, '20s');
    await world.advance('80s');

    const pods = world.home.pods(job);
    const reasons = pods.map((pod) => pod.status.message ?? conditionOf(pod, 'PodScheduled')?.message ?? '');
    expect(pods.filter(isRunning)).to.have.length(room);
    expect(
      reasons.filter((reason) => reason.includes('less than 100m cpu')),
      reasons.join('\n'),
    ).to.have.length(room);
    await world.advance('1m');
    expect(copiesMade, 'the copies that were ever created').to.equal(room);
  });

  it('touches no running pod when it is back, and sends each pod of the burst once', async () => {
    const world = await aWorld({ east: [aNode({ cpu: '40' })] }, { policy });
    const { home, east } = world;
    const job = await world.run(aJob({ parallelism: 10 }));
    const livesOfJob = () => livesOf([...home.pods(job), ...east.pods(job)]);
    const lives = livesOfJob();

    const burst = Array.from({ length: 30 }, () => home.create(aPod()));
    const copies = () => burst.flatMap((pod) => east.pods(pod));
    await world.until(() => copies().length > 0);
    world.crashLeader({ keepsIdentity: true });
    await world.until(() => burst.every((pod) => home.pods(pod).some(isRunning)), '40s');
    await world.advance('1m');
    expect(await world.metric('leader')).to.equal(1);
    expect(copies()).to.have.length(30);
    expect(livesOfJob()).to.deep.equal(lives);
  });
});
