import { expect } from 'chai';
import { NetworkPolicies, Services } from '../../../src/kube/kinds.ts';
import { policySelects } from '../../../src/matching/network-policies.ts';
import { aDeployment, aDisruptionBudget, aJob, aNetworkPolicy, aNode, aPod, aSecret, aService } from '../builders.ts';
import { activePods, conditionOn, phaseOf, runningPods, wordsOn } from '../observations.ts';
import { ISOLATED_LABEL } from '../pods.ts';
import { aWorld } from '../world.ts';

const FORCED = { runtimeClassName: 'spillway' };
const aFullHome = (options = {}) => aWorld({ home: [aNode({ cpu: '500m' })], east: [aNode()] }, options);
const aBinding = {
  kind: 'RoleBinding',
  metadata: { name: 'reader', namespace: 'team' },
  roleRef: { name: 'view' },
  subjects: [{ kind: 'ServiceAccount', name: 'app' }],
};
const AS_APP = { serviceAccountName: 'app' };

/** A list that grows by the name of each Secret that Spillway reads at home. */
function recordSecretReads({ home: { rest } }) {
  const [names, answer] = [[], rest.answer.bind(rest)];
  rest.answer = (request, target) => {
    if (request.method === 'GET' && target.plural === 'secrets' && target.namespace === 'team') names.push(target.name);
    return answer(request, target);
  };
  return names;
}

describe('a Secret that names a Service', () => {
  const secret = aSecret({ name: 'db', data: { URL: 'postgres://app:hunter2@pg/app' } });

  for (const [what, workload, options] of [
    ['pods', aJob({ secret: 'db', parallelism: 5 })],
    ["pods where home's scheduler calls the extender", aJob({ secret: 'db', parallelism: 5 }), { oneScheduler: true }],
    ['pods under RemoteFirst', aJob({ secret: 'db', parallelism: 5 }), { policy: { preference: 'RemoteFirst' } }],
    ['a gang', aJob({ secret: 'db', parallelism: 5, gangSize: 5 })],
  ] as const) {
    it(`is read once, keeps ${what} at home, and lets them leave once it is edited`, async () => {
      const world = await aFullHome(options);
      const reads = recordSecretReads(world);
      for (const object of [secret, aService({ app: 'pg' })]) world.home.create(object);
      const job = world.home.create(workload);
      await world.advance('2m');
      expect(world.home.pods(job).map((pod) => world.clusterOf(pod))).to.deep.equal(Array(5).fill(undefined));
      for (const pod of world.home.pods(job))
        expect(wordsOn(world, pod))
          .to.include('its variable URL, from the Secret db, names the Service team/pg')
          .and.not.include('hunter2');
      // A gang's Secrets are also checked for the keys that its members take.
      expect(reads).to.have.length(workload.spec.template.metadata.annotations['spillway.dev/gang-size'] ? 2 : 1);
      world.home.patch(secret, { data: { URL: btoa('postgres://db.example.com') } });
      await world.until(() => runningPods(world, job).length === 5, '30s');
    });
  }

  it('is not read for a pod that runs at home, or that fits nowhere', async () => {
    const world = await aFullHome();
    const reads = recordSecretReads(world);
    world.home.create(secret);
    await world.run(aPod({ secret: 'db', cpu: '100m' }));
    world.home.create(aPod({ secret: 'db', cpu: '100' }));
    await world.advance('1m');
    expect(reads).to.deep.equal([]);
  });

  it('has no pod preempted for one that it keeps at home', async () => {
    const world = await aFullHome({ preemption: 'LowerPriority' });
    await world.run(aDeployment({ replicas: 8 }));
    for (const object of [secret, aService({ app: 'pg' })]) world.home.create(object);
    const urgent = world.home.create(aPod({ secret: 'db', priority: 1000 }));
    await world.advance('2m');
    expect(world.evictions).to.deep.equal([]);
    expect(wordsOn(world, urgent)).to.include('names the Service team/pg');
  });
});

describe('a pod that waits for a need', () => {
  it('costs no writes, is counted, and leaves by itself once the policy meets that need', async () => {
    const world = await aFullHome();
    world.home.create(aBinding);
    const pod = world.home.create(aPod({ spec: AS_APP }));
    await world.advance('1m');
    expect(wordsOn(world, pod)).to.match(/the RoleBinding reader .* apiAccess/);
    expect(await world.metric('pods_kept_home', { need: 'HomeApi' })).to.equal(1);
    world.writes.clear();
    await world.advance('10m');
    expect(world.writes.all.filter(({ namespace }) => namespace === 'team')).to.deep.equal([]);
    world.home.patch(world.policyOf('team'), { spec: { apiAccess: 'Home' } });
    expect(await world.until(() => world.clusterOf(pod), '5s')).to.equal('east');
  });
});

describe('a need that appears after a pod has spilled', () => {
  for (const [what, object] of Object.entries({
    'a Service that selects it': aService({ app: 'web' }),
    'a Service that it names': aService({ app: 'pg' }),
    'a role of its account': aBinding,
  })) {
    it(`has the pod replaced at home, if it is ${what}`, async () => {
      const world = await aFullHome();
      await world.run(aPod({ name: 'pg', cpu: '100m' }));
      const web = await world.run(aDeployment({ name: 'web', replicas: 2, env: { DB: 'pg:5432' }, spec: AS_APP }));
      world.home.create(object);
      await world.advance('10m');
      expect(world.evictions).to.have.length(2);
      expect(await world.metric('misplaced_pods_total', { reason: 'UnmetNeed' })).to.equal(2);
      expect(world.east.pods(web)).to.deep.equal([]);
      world.home.create(aNode());
      await world.until(() => runningPods(world, web).length === 2);
      expect(world.home.pods(web).map((pod) => world.clusterOf(pod))).to.deep.equal(['home', 'home']);
    });
  }

  for (const [what, workload, words, others = []] of [
    ['is bare', aPod({ name: 'web', spec: AS_APP }), 'may not work on east'],
    ['is remote-only', aDeployment({ name: 'web', spec: { ...FORCED, ...AS_APP } }), 'may not work on east'],
    [
      "has its Job's last retry",
      aJob({ name: 'web', backoffLimit: 0, ignoresDisruptions: false, spec: AS_APP }),
      'not evicted, because that would fail the Job',
    ],
    [
      'asks not to be disrupted',
      aDeployment({ name: 'web', annotations: { 'karpenter.sh/do-not-disrupt': 'true' }, spec: AS_APP }),
      'not evicted, because it has the annotation',
    ],
    [
      'has a disruption budget',
      aDeployment({ name: 'web', spec: AS_APP }),
      'not evicted, because home refuses',
      [aDisruptionBudget({ app: 'web' })],
    ],
    [
      'would have to rejoin its group',
      aDeployment({ name: 'web', labels: { 'spillway.dev/group': 'a' }, spec: AS_APP }),
      'may not work on east',
      [aPod({ labels: { 'spillway.dev/group': 'a' }, annotations: { 'spillway.dev/self-contained': 'true' } })],
    ],
  ] as const) {
    it(`only warns a pod that ${what}, until the need has gone`, async () => {
      const world = await aFullHome();
      for (const other of others) world.home.create(other);
      await world.run(workload);
      await world.advance('10s');
      const [pod] = world.home.pods(workload);
      world.home.create(aBinding);
      await world.advance('5m');
      expect([world.evictions, phaseOf(world, pod)]).to.deep.equal([[], 'Running']);
      expect(wordsOn(world, pod)).to.include(words);
      expect(await world.metric('pods_with_unmet_needs')).to.equal(1);
      world.home.delete(aBinding);
      await world.until(() => conditionOn(world, pod, 'spillway.dev/NeedsMet').status === 'True', '5s');
    });
  }

  const otherTenant = { kind: 'Namespace', metadata: { name: 'other' } };
  for (const [what, options, objects] of [
    [
      "another tenant's binding of its account",
      { spec: AS_APP },
      [
        {
          ...aBinding,
          metadata: { name: 'spite', namespace: 'other' },
          subjects: [{ ...aBinding.subjects[0], namespace: 'team' }],
        },
      ],
    ],
    [
      "another tenant's Service, whose name is one of its words",
      { env: { FEED: 'orders.other' } },
      [aService({ app: 'orders', namespace: 'other', selector: undefined })],
    ],
    ['a role of the account default', {}, [{ ...aBinding, subjects: [{ kind: 'ServiceAccount', name: 'default' }] }]],
    ['a Service that has no pod at home either', { env: { DB: 'pg:5432' } }, [aService({ app: 'pg' })]],
  ] as const) {
    it(`warns, and evicts nothing, if it is ${what}`, async () => {
      const world = await aFullHome();
      world.home.create(otherTenant);
      const web = await world.run(aDeployment(options));
      for (const object of objects) world.home.create(object);
      await world.advance('5m');
      expect(world.evictions).to.deep.equal([]);
      expect(wordsOn(world, world.home.pods(web)[0])).to.include('may not work on east');
    });
  }

  it("leaves a group's workers to finish after their master has", async () => {
    const world = await aFullHome();
    const labels = { 'training.kubeflow.org/job-name': 'train' };
    world.home.create(aService({ app: 'master', clusterIP: 'None' }));
    await world.run(aJob({ name: 'master', labels, runsFor: '30s' }));
    const workers = await world.run(aJob({ labels, runsFor: '5m', parallelism: 2, env: { MASTER_ADDR: 'master' } }));
    await world.advance('10m');
    expect([world.evictions, world.home.get(workers).status.succeeded]).to.deep.equal([[], 2]);
  });

  it("has a client replaced although one of its server's pods never finds room", async () => {
    const world = await aFullHome();
    const web = await world.run(aDeployment({ env: { DB: 'pg:5432' } }));
    world.home.create(aService({ app: 'pg' }));
    world.home.create(aDeployment({ name: 'pg', cpu: '400m', replicas: 2 }));
    await world.advance('3m');
    expect([world.evictions.length, world.east.pods(web)]).to.deep.equal([1, []]);
  });

  describe('in a Secret', () => {
    const naming = (URL) => aSecret({ name: 'db', data: { URL } });
    async function aHomeWithDatabase() {
      const world = await aFullHome();
      world.home.create(aService({ app: 'pg' }));
      await world.run(aPod({ name: 'pg', cpu: '100m' }));
      return world;
    }

    it('has the pod replaced if the Secret came after the pod was bound', async () => {
      const world = await aHomeWithDatabase();
      const web = world.home.create(aDeployment({ secret: 'db' }));
      await world.advance('20s');
      expect(world.clusterOf(world.home.pods(web)[0])).to.equal('east');
      world.home.create(naming('postgres://pg/app'));
      await world.advance('2m');
      expect([world.evictions.length, world.east.pods(web)]).to.deep.equal([1, []]);
    });

    it('spares a pod that started before the Secret was edited', async () => {
      const world = await aHomeWithDatabase();
      const secret = world.home.create(naming('postgres://db.example.com'));
      await world.run(aDeployment({ secret: 'db' }));
      await world.advance('10s');
      world.home.patch(secret, naming('postgres://pg/app'));
      await world.advance('5m');
      expect(world.evictions).to.deep.equal([]);
    });

    it('is found although the Secret was read before the Service existed', async () => {
      const world = await aFullHome();
      world.home.create(aSecret({ name: 'db', data: { DATABASE: 'pg.team' } }));
      await world.run(aPod({ secret: 'db' }));
      world.home.create(aService({ app: 'pg' }));
      await world.advance('1s');
      const later = world.home.create(aPod({ secret: 'db' }));
      await world.advance('1m');
      expect(world.clusterOf(later)).to.equal(undefined);
      expect(wordsOn(world, later)).to.include('names the Service team/pg');
    });
  });

  it("leaves a client beside its server while that is replaced, and keeps the Service's address", async () => {
    const world = await aFullHome();
    world.home.create(aService({ app: 'pg' }));
    const server = await world.run(aDeployment({ name: 'pg', spec: FORCED, stopsIn: '20s' }));
    await world.run(aDeployment({ env: { DB: 'pg:5432' } }));
    const [mirror] = world.east.list(Services);
    world.home.delete(activePods(world, server)[0]);
    await world.advance('5m');
    expect(world.evictions).to.deep.equal([]);
    expect(world.east.list(Services)).to.deep.equal([mirror]);
    await world.cleanUp();
  });
});

describe('a Service on an Isolated remote', () => {
  it('is copied for a self-contained pod that names it, if it is an alias', async () => {
    const world = await aFullHome();
    world.home.create(
      aService({ app: 'rds', selector: undefined, type: 'ExternalName', externalName: 'db.example.com' }),
    );
    await world.run(aPod({ env: { DB_HOST: 'rds' }, annotations: { 'spillway.dev/self-contained': 'true' } }));
    await world.until(() => world.east.list(Services).length === 1, '5s');
  });

  it('draws no client while its pods are in the remote namespace of an earlier policy', async () => {
    const world = await aFullHome();
    world.home.create(aService({ app: 'pg' }));
    const server = await world.run(aDeployment({ name: 'pg', spec: FORCED }));
    const { kind, spec } = world.policyOf('team');
    world.home.delete(world.policyOf('team'));
    await world.advance('10s');
    const metadata = { name: 'offloading', namespace: 'team' };
    world.home.create({ kind, metadata, spec: { ...spec, namespaceMappingStrategy: 'EnforceSameName' } });
    await world.advance('10s');
    const client = world.home.create(aPod({ env: { DB_HOST: 'pg' } }));
    await world.advance('1m');
    expect(world.clusterOf(client)).to.equal(undefined);
    world.home.delete(activePods(world, server)[0]);
    expect(await world.until(() => world.clusterOf(client))).to.equal('east');
  });
});

describe('a NetworkPolicy', () => {
  const labels = { [ISOLATED_LABEL]: 'true' };
  const namesOn = ({ east }) => east.list(NetworkPolicies).map(({ metadata }) => metadata.name);

  it('is on the remote before each copy that it selects, and goes with the last', async () => {
    const world = await aFullHome({ rules: { east: { tokenLifetime: '720h' } } });
    for (const app of ['work', 'other']) world.home.create(aNetworkPolicy({ app }));
    await world.advance('1s');
    const job = await world.run(aJob({ name: 'work', labels, completions: 20, runsFor: 50 }));
    await world.settle();
    expect(world.home.get(job).status.succeeded).to.equal(20);
    expect(namesOn(world)).to.deep.equal([]);
  });

  it('follows edits, and leaves no gap when another takes its place', async () => {
    const world = await aFullHome();
    const first = world.home.create(aNetworkPolicy({ app: 'work', name: 'first' }));
    await world.run(aPod({ name: 'work', labels }));
    world.home.patch(first, { spec: { egress: [{ to: [{ ipBlock: { cidr: '10.0.0.0/8' } }, { podSelector: {} }] }] } });
    await world.advance('5s');
    expect(world.east.list(NetworkPolicies)[0].spec.egress[0].to).to.have.length(1);
    expect(world.home.events(first)[0].message).to.include('spec.egress[0].to[0] holds private');
    world.crashLeader({ downFor: '5s', keepsIdentity: true });
    world.home.create(aNetworkPolicy({ app: 'work', name: 'second' }));
    world.home.delete(first);
    await world.advance('1m');
    expect(namesOn(world)).to.deep.equal(['spillway-home-second']);
  });

  it('isolates a copy that runs already, even by a label that the copy lacks', async () => {
    const world = await aFullHome();
    const matchLabels = { 'azure.workload.identity/use': 'true' };
    await world.run(aPod({ name: 'work', labels: matchLabels }));
    await world.run(aPod({ name: 'other' }));
    world.home.create(aNetworkPolicy({ app: 'work', podSelector: { matchLabels } }));
    await world.advance('5s');
    const [mirror] = world.east.list(NetworkPolicies);
    const selected = world.east.pods().filter(({ metadata }) => policySelects(mirror, metadata.labels));
    expect(selected.map(({ metadata }) => metadata.name)).to.deep.equal(['work']);
  });

  it("undoes none of the remote's own policies", async () => {
    const world = await aFullHome();
    world.home.create(aNetworkPolicy({ app: 'work', name: 'open', egress: [{}] }));
    await world.run(aPod({ name: 'work', labels }));
    const { namespace } = world.east.pods()[0].metadata;
    const opensAll = () =>
      world.east.list(NetworkPolicies).some(({ spec }) => spec.egress?.some(({ to }) => !to?.length));
    expect(opensAll()).to.equal(true);
    const theirs = world.east.create(aNetworkPolicy({ app: 'work', name: 'open', namespace }));
    await world.until(() => !opensAll(), '5s');
    expect(world.east.get(theirs).spec).to.deep.equal(theirs.spec);
  });
});

describe('activeDeadlineSeconds', () => {
  const spec = { activeDeadlineSeconds: 60 };

  it('fails each pod whose Secret never comes, as a kubelet would', async () => {
    const world = await aFullHome();
    const pods = [];
    for (let count = 0; count < 2; count++) {
      pods.push(world.home.create(aPod({ secret: 'never', spec })));
      await world.advance('20s');
    }
    expect(pods.map((pod) => phaseOf(world, pod))).to.deep.equal(['Pending', 'Pending']);
    await world.advance('50s');
    for (const pod of pods) {
      expect(world.home.get(pod).status).to.include({ phase: 'Failed', reason: 'DeadlineExceeded' });
      expect(conditionOn(world, pod, 'DisruptionTarget')).to.equal(undefined);
    }
  });

  it('gives the copy only the time that is left', async () => {
    const world = await aFullHome();
    const pod = world.home.create(aPod({ secret: 'late', spec }));
    await world.advance('40s');
    world.home.create(aSecret({ name: 'late' }));
    await world.until(() => phaseOf(world, pod) === 'Running');
    expect(world.east.pods()[0].spec.activeDeadlineSeconds).to.be.within(18, 22);
  });
});
