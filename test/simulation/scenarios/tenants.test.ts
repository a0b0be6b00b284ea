import { expect } from 'chai';
import { aJob, aNode, aPod, aSecret } from '../builders.ts';
import { UNWELCOME_LABEL } from '../generated/fleet.ts';
import { aWorld } from '../world.ts';

const REMOTE = { podOffloadingStrategy: 'Remote' };
const twoTenants = (cpu, options = {}) =>
  aWorld({ east: [aNode({ cpu })] }, { policies: { team: REMOTE, other: REMOTE }, ...options });
const statusOf = (world, pod) => world.home.get(pod)?.status;
const runs = (world, pod) => statusOf(world, pod)?.phase === 'Running';
const heldCpus = (world) => world.metric('remote_requests', { resource: 'cpu' });

describe('room that a pod cannot use', () => {
  it('is given up by a pod whose Secret is missing, which waits, and runs once the Secret and the room are there', async () => {
    const world = await twoTenants('8');
    const pod = world.home.create(aPod({ cpu: '8', secret: 'late' }));
    await world.until(() => statusOf(world, pod)?.reason === 'MissingDependency', '5s');
    expect(await heldCpus(world)).to.equal(0);
    const other = await world.run(aPod({ namespace: 'other', cpu: '8' }));
    world.crashLeader();
    world.east.disconnect();
    await world.advance('2m');
    world.east.reconnect();
    await world.advance('1h');
    expect(statusOf(world, pod)).to.include({ phase: 'Pending', reason: 'MissingDependency' });

    world.home.create(aSecret({ name: 'late' }));
    await world.advance('1h');
    expect(statusOf(world, pod)).to.include({ phase: 'Pending', reason: 'NoRemoteRoom' });
    world.home.delete(other);
    await world.until(() => runs(world, pod), '10s');
  });

  it('is given up by a pod whose scheduler does not exist, which is told so', async () => {
    const world = await twoTenants('8');
    const first = await world.run(aPod({ cpu: '8' }));
    const mistyped = aPod({ cpu: '8' });
    const pod = world.home.create({ ...mistyped, spec: { ...mistyped.spec, schedulerName: 'defualt' } });
    await world.advance('10s');
    world.home.delete(first);
    await world.advance('2m');
    expect(await heldCpus(world)).to.equal(0);
    const event = world.home.events(pod).find(({ reason }) => reason === 'NotScheduled');
    expect(event.message).to.include('defualt has not looked at it yet');
  });

  it('is not held by a pod, or a gang, that names a Secret with a slash, which no Secret has', async () => {
    const world = await twoTenants('8');
    world.home.create(aSecret({ name: 'real' }));
    const pod = world.home.create(aPod({ cpu: '4', secret: 'real/tls.crt' }));
    for (const secret of [undefined, 'other/db'])
      world.home.create(aPod({ namespace: 'other', cpu: '1', gang: 'g', gangSize: 2, secret }));
    await world.advance('1m');
    expect(statusOf(world, pod).reason).to.equal('MissingDependency');
    expect(statusOf(world, pod).message).to.include('no Secret can have the name real/tls.crt');
    expect(world.east.pods()).to.deep.equal([]);
    expect(await heldCpus(world)).to.equal(0);
  });

  it("is given up before any of the pod's other Secrets is sent, however far the cache is behind", async () => {
    const world = await twoTenants('8');
    await world.run(aPod({ cpu: '1' }));
    const sent = [];
    world.east.link.onWrite = (_process, { path }) => {
      if (path.includes('/secrets')) sent.push(path);
    };
    world.home.link.weather = { ...world.home.link.weather, longLag: 0.3 };
    for (let round = 0; round < 20; round++) {
      const pod = aPod({ cpu: '1', secret: `fresh-${round}` });
      pod.spec.containers[0].envFrom.push({ secretRef: { name: 'absent' } });
      world.home.create(aSecret({ name: `fresh-${round}` }));
      const created = world.home.create(pod);
      await world.until(() => statusOf(world, created)?.message?.includes('absent'), '1m');
      world.home.delete(created);
      await world.advance('2m');
    }
    expect(sent).to.deep.equal([]);
  });

  it('is given up with a reason on the pod, although the first write of that reason fails', async () => {
    const world = await twoTenants('8');
    let isFirst = true;
    world.home.link.onWrite = (_process, { body }) => {
      const isLost = isFirst && !!body?.includes('MissingDependency');
      isFirst &&= !isLost;
      return { isLost };
    };
    const pod = world.home.create(aPod({ cpu: '8', secret: 'absent' }));
    await world.until(() => statusOf(world, pod)?.reason === 'MissingDependency', '10s');
    await world.advance('1s');
    expect(isFirst).to.equal(false);
    expect(await world.metric('requeued_pods_total', { reason: 'MissingDependency' })).to.equal(1);
  });

  it('does not put that pod ahead of an urgent one when its Secret comes, under any leader', async () => {
    const world = await twoTenants('8');
    const pod = world.home.create(aPod({ cpu: '8', secret: 'late' }));
    await world.until(() => statusOf(world, pod)?.reason === 'MissingDependency', '5s');
    const first = await world.run(aPod({ namespace: 'other', cpu: '8' }));
    const urgent = world.home.create(aPod({ namespace: 'other', cpu: '8', priority: 1000 }));
    world.home.create(aSecret({ name: 'late' }));
    await world.advance('10s');
    world.crashLeader();
    await world.advance('30s');
    world.home.delete(first);
    await world.advance('10s');
    expect([runs(world, urgent), runs(world, pod)]).to.deep.equal([true, false]);
  });

  it('is given up by a pod that the remote refuses, which runs once the remote relents', async () => {
    const rules = { east: { refuses: (pod) => pod.metadata.labels?.[UNWELCOME_LABEL] } };
    const world = await twoTenants('8', { rules });
    const pod = world.home.create(aPod({ cpu: '8', labels: { [UNWELCOME_LABEL]: 'true' } }));
    await world.until(() => statusOf(world, pod)?.reason === 'RemoteRefused', '5s');
    await world.run(aPod({ namespace: 'other', cpu: '8', runsFor: '1m' }));
    await world.advance('30m');
    world.east.rules.refuses = undefined;
    await world.until(() => runs(world, pod), '70s');
  });

  it('is not taken by a gang of which one member lacks a Secret, and no member starts', async () => {
    const world = await twoTenants('8');
    const members = [undefined, 'late'].map((secret) =>
      world.home.create(aPod({ cpu: '4', gang: 'g', gangSize: 2, secret })),
    );
    await world.advance('1m');
    expect(world.east.pods()).to.deep.equal([]);
    expect(await heldCpus(world)).to.equal(0);
    world.home.create(aSecret({ name: 'late' }));
    await world.until(() => members.every((member) => runs(world, member)), '5s');
  });

  it("is taken from a copy that the remote never schedules, although its Job's last retry keeps it waiting", async () => {
    const world = await twoTenants('8');
    const stall = (_kind, object, old) =>
      object.kind === 'Pod' && !old && object.metadata.labels.app === 'stuck'
        ? { ...object, spec: { ...object.spec, schedulerName: 'absent' } }
        : undefined;
    world.east.server.admitters.push(stall);
    const job = world.home.create(aJob({ name: 'stuck', cpu: '8', backoffLimit: 0, ignoresDisruptions: false }));
    await world.advance('10s');
    const other = world.home.create(aPod({ namespace: 'other', cpu: '8' }));
    // Its tenant keeps editing it, which must not start its time anew.
    for (let minute = 0; minute < 18; minute += 0.5) {
      if (minute === 14) expect(runs(world, other)).to.equal(false);
      world.home.patch(world.home.pods(job)[0], { metadata: { annotations: { minute: String(minute) } } });
      await world.advance('30s');
    }
    expect(runs(world, other)).to.equal(true);
    expect(world.home.pods(job).map(({ status }) => status.phase)).to.deep.equal(['Pending']);
  });
});

describe('an honest tenant that meets an obstacle', () => {
  const phasesOf = (world, pods) => [...new Set(pods.map((pod) => statusOf(world, pod).phase))];
  const many = (world, count, options) =>
    Array.from({ length: count }, () => world.home.create(aPod({ cpu: '4', ...options })));

  it('has its whole backlog run, although its Secret comes late', async () => {
    const world = await twoTenants('8');
    const job = world.home.create(
      aJob({ cpu: '4', parallelism: 12, runsFor: '10m', secret: 'late', backoffLimit: 20 }),
    );
    await world.advance('10s');
    expect(world.home.pods(job).filter(({ spec }) => spec.nodeName)).to.have.length(2);
    world.home.create(aSecret({ name: 'late' }));
    await world.advance('62m');
    expect(world.home.pods(job).map(({ status }) => status.phase)).to.deep.equal(Array(12).fill('Succeeded'));
  });

  it('has no more pods bound to a remote that refuses them than had room there at first', async () => {
    const options = { policy: REMOTE, rules: { east: { refuses: () => true } } };
    const world = await aWorld({ east: [aNode()], west: [aNode()] }, options);
    const pods = many(world, 12, { runsFor: '1m' });
    await world.advance('10m');
    expect(pods.filter((pod) => statusOf(world, pod).phase === 'Succeeded')).to.have.length(10);
  });

  it("keeps its place in the queue after a moment's refusal, and its reason while it waits", async () => {
    const world = await twoTenants('4', { rules: { east: { refuses: (pod) => pod.metadata.name === 'unlucky' } } });
    const pod = world.home.create(aPod({ name: 'unlucky', cpu: '4' }));
    await world.until(() => statusOf(world, pod)?.reason === 'RemoteRefused', '5s');
    many(world, 16, { namespace: 'other', runsFor: '2m' });
    const { resourceVersion } = world.home.get(pod).metadata;
    await world.advance('20m');
    expect(world.home.get(pod).metadata).to.include({ resourceVersion });
    world.east.rules.refuses = undefined;
    await world.until(() => runs(world, pod), '3m');
  });

  it("keeps its gang's room through a moment's refusal of one member", async () => {
    let asked = 0;
    const world = await twoTenants('8', {
      rules: { east: { refuses: (pod) => pod.metadata.name === 'b' && ++asked === 2 } },
    });
    const members = ['a', 'b'].map((name) =>
      world.home.create(
        aPod({
          name,
          cpu: '4',
          gang: 'g',
          gangSize: 2,
          spec: { containers: [{ name: 'main', image: name, resources: { requests: { cpu: '4' } } }] },
        }),
      ),
    );
    await world.until(() => members.every((member) => world.clusterOf(member)));
    many(world, 4, { namespace: 'other' });
    await world.advance('1m');
    expect(asked).to.be.above(2);
    expect(phasesOf(world, members)).to.deep.equal(['Running']);
  });
});

describe("a gang's new member", () => {
  const member = (name, cpu) => aPod({ name, cpu, gang: 'g', gangSize: 2 });

  /** The gang runs on a full remote, and an urgent pod of another tenant waits for the filler's room. */
  async function aCrowdedGang(cpus) {
    const world = await twoTenants('10');
    const members = cpus.map((cpu, index) => world.home.create(member(`member-${index}`, cpu)));
    await world.until(() => members.every((each) => runs(world, each)));
    const filler = await world.run(aPod({ namespace: 'other', cpu: '9' }));
    const urgent = world.home.create(aPod({ namespace: 'other', cpu: '9', priority: 1000 }));
    await world.advance('5s');
    return { world, members, filler, urgent };
  }

  it('queues if it is larger than the member that it follows', async () => {
    const { world, members, filler, urgent } = await aCrowdedGang(['10m', '10m']);
    world.home.delete(members[1]);
    const large = world.home.create(member('large', '9'));
    await world.advance('10s');
    world.home.delete(filler);
    await world.advance('10s');
    expect([runs(world, urgent), runs(world, large)]).to.deep.equal([true, false]);
  });

  it('is the only one to pass the queue at a budget for one vacancy', async () => {
    const world = await twoTenants('20', { budget: { cpu: '10' } });
    const members = ['a', 'b'].map((name) => world.home.create(member(name, '1')));
    await world.until(() => members.every((each) => runs(world, each)));
    await world.run(aPod({ namespace: 'other', cpu: '1' }));
    world.home.create(aPod({ namespace: 'other', cpu: '8', priority: 1000 }));
    await world.advance('5s');
    const later = ['c', 'd', 'e'].map((name) => world.home.create(member(name, '1')));
    await world.advance('5s');
    world.home.delete(members[1]);
    await world.advance('10s');
    expect(later.filter((each) => runs(world, each))).to.have.length(1);
  });

  const resizeRefused = (world, pod, cpu) => {
    const [container] = world.home.get(pod).spec.containers;
    world.home.patch(pod, { spec: { containers: [{ ...container, resources: { requests: { cpu } } }] } });
    return world.until(() => statusOf(world, pod).conditions.some(({ type }) => type === 'PodResizePending'), '10s');
  };

  it('finds the room that its predecessor ran in, and not what a refused resize asked for', async () => {
    const world = await twoTenants('10', { policies: { team: { ...REMOTE, budget: { cpu: '3' } }, other: REMOTE } });
    const members = ['a', 'b'].map((name) => world.home.create(member(name, '1')));
    await world.until(() => members.every((each) => runs(world, each)));
    await resizeRefused(world, members[1], '9');
    world.home.delete(members[1]);
    await world.advance('10s');
    expect(await heldCpus(world)).to.equal(2);
    await world.run(aPod({ namespace: 'other', cpu: '8' }));
  });
});

describe("the queue at a remote's budget", () => {
  const withBudget = () => twoTenants('20', { budget: { cpu: '10' } });

  it('lets other namespaces pass a pod that waits for its own', async () => {
    const world = await withBudget();
    const small = await world.run(aPod({ cpu: '10m' }));
    const whole = world.home.create(aPod({ cpu: '10' }));
    await world.advance('5s');
    const [own, other] = ['team', 'other'].map((namespace) => world.home.create(aPod({ namespace, runsFor: '10s' })));
    await world.advance('5s');
    expect([runs(world, own), runs(world, other)]).to.deep.equal([false, true]);
    world.home.delete(small);
    await world.until(() => runs(world, whole), '20s');
  });

  it("keeps a large pod's place for as long as the others' pods go on ending", async () => {
    const world = await withBudget();
    for (const runsFor of ['10m', '20m', '30m']) await world.run(aPod({ namespace: 'other', runsFor }));
    const whole = world.home.create(aPod({ cpu: '10' }));
    await world.advance('5s');
    const later = world.home.create(aPod({ namespace: 'other' }));
    await world.until(() => runs(world, whole), '31m');
    expect(runs(world, later)).to.equal(false);
  });

  it('does not start that time anew for a pod that takes the place of a deleted one', async () => {
    const world = await withBudget();
    await world.run(aPod({ namespace: 'other' }));
    const first = world.home.create(aPod({ cpu: '10' }));
    await world.advance('14m');
    world.home.delete(first);
    await world.advance('5s');
    world.home.create(aPod({ cpu: '10' }));
    await world.advance('5s');
    const later = world.home.create(aPod({ namespace: 'other' }));
    await world.until(() => runs(world, later), '1m');
  });

  it('lets other namespaces pass a large pod once nothing has ended for a pendingTimeout', async () => {
    const world = await withBudget();
    await world.run(aPod({ namespace: 'other' }));
    world.home.create(aPod({ cpu: '10' }));
    await world.advance('5s');
    const later = world.home.create(aPod({ namespace: 'other' }));
    await world.advance('14m');
    expect(runs(world, later)).to.equal(false);
    await world.until(() => runs(world, later), '2m');
  });
});
