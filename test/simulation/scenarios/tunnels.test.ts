import { expect } from 'chai';
import { conditionOf, isHealthy } from '../../../src/api/objects.ts';
import {
  DisruptionBudgets,
  EndpointSlices,
  Namespaces,
  NetworkPolicies,
  Policies,
  Services,
} from '../../../src/kube/kinds.ts';
import { gatewayPortsOf } from '../../../src/translation/copy-endpoints.ts';
import { aDeployment, aJob, aNetworkPolicy, aNode, aPod, aService, NAMESPACE } from '../builders.ts';
import { isRelay } from '../stand-ins/gateways.ts';
import { aWorld } from '../world.ts';

const CALLS = { env: { URL: 'http://db' } };
const isOwn = ({ metadata }) => metadata.name.startsWith(`${NAMESPACE}-`);
const tunnelOf = (world) => conditionOf(world.remoteCluster('east'), 'TunnelReady');
const relaysIn = (world) => world.east.pods().filter(isRelay);
const slicesIn = (world) => world.home.list(EndpointSlices, NAMESPACE);
const saidOf = (world, pod) =>
  [world.home.get(pod).status.message, ...world.home.events(pod).map(({ message }) => message)].join('\n');

async function aTunnelWorld(nodes = [aNode()], options = {}) {
  const world = await aWorld({ east: nodes }, { network: 'Tunnel', ...options });
  await world.until(() => tunnelOf(world)?.reason !== 'Checking' && relaysIn(world).length === 0);
  world.home.create(aService({ name: 'db', app: 'db' }));
  // Pods and Services come through separate watches, so a pod of the same instant could be judged without its Service.
  await world.until(() => world.replicas.leader.replica.home.services.get(`${NAMESPACE}/db`));
  return world;
}

describe('a remote with a tunnel', () => {
  it('gets a copy only once its relay is up, keeps two relays for ten minutes after the last, and is left clean', async () => {
    const world = await aTunnelWorld();
    expect(tunnelOf(world)).to.include({ status: 'True' });
    const job = world.home.create(aJob({ ...CALLS, runsFor: '30s' }));
    const copy = await world.until(() => world.east.pods(job)[0]);
    expect(relaysIn(world).filter(isHealthy)).to.not.have.length(0);
    const resolver = world.east.list(Services).find(({ metadata }) => metadata.name.startsWith('spillway-relay-'));
    expect(copy.spec).to.deep.include({
      dnsPolicy: 'None',
      dnsConfig: {
        nameservers: [resolver.spec.clusterIP],
        searches: ['team.svc.cluster.local', 'svc.cluster.local', 'cluster.local'],
        options: [{ name: 'ndots', value: '5' }],
      },
    });
    await world.advance('10s');
    expect(world.east.list(DisruptionBudgets)).to.have.length(1);

    await world.advance('10m');
    expect([
      relaysIn(world).length,
      world.east.list(Services).length,
      world.east.list(DisruptionBudgets).length,
    ]).to.deep.equal([2, 2, 0]);
    await world.advance('1m');
    expect([...relaysIn(world), ...world.east.list(Services)]).to.deep.equal([]);
    await world.cleanUp();
  });

  it('counts the relay as room before it exists', async () => {
    const world = await aTunnelWorld([aNode({ cpu: '4' })]);
    const deployment = world.home.create(aDeployment({ ...CALLS, replicas: 4 }));
    await world.advance('1m');
    expect(world.home.pods(deployment).filter(({ spec }) => spec.nodeName)).to.have.length(3);
    expect(world.east.pods().map(({ status }) => status.phase)).to.deep.equal(Array(5).fill('Running'));
  });

  it('refuses a pod that leaves no room for the relay that it needs, and takes one that needs none', async () => {
    const world = await aTunnelWorld([aNode({ cpu: '4' })]);
    const client = world.home.create(aPod({ ...CALLS, cpu: '4' }));
    await world.advance('30s');
    expect(saidOf(world, client)).to.include("there is no room for the namespace's relay");
    const batch = await world.run(aJob({ cpu: '4' }));
    expect(world.east.pods().map(({ spec }) => spec.dnsPolicy)).to.deep.equal([undefined]);
    expect(world.home.pods(batch)[0].spec.nodeName).to.equal('spillway-east');
  });

  it('counts the relay against a quota, and preempts for its room too', async () => {
    const limited = await aTunnelWorld([aNode()], { rules: { east: { quota: { 'requests.cpu': '2' } } } });
    const client = limited.home.create(aPod({ ...CALLS, cpu: '2' }));
    await limited.advance('30s');
    expect(saidOf(limited, client)).to.match(/no room for the namespace's relay: the ResourceQuota/);

    const world = await aTunnelWorld([aNode({ cpu: '4' })], {
      preemption: 'LowerPriority',
      policies: { team: {}, batch: {} },
    });
    await world.run(aDeployment({ namespace: 'batch', cpu: '1990m', replicas: 2 }));
    await world.run(aJob({ ...CALLS, cpu: '1990m', priority: 1000 }));
    expect(world.evictions).to.have.length(2);
  });

  it('leaves the place of a second relay to the pods of a small quota', async () => {
    const world = await aTunnelWorld([aNode()], { rules: { east: { quota: { pods: '3' } } } });
    await world.run(aJob(CALLS));
    await world.advance('1m');
    await world.run(aJob(CALLS));
    expect(relaysIn(world)).to.have.length(1);
  });

  it("gives a relay a LimitRange's minimum", async () => {
    const world = await aTunnelWorld();
    const { name: namespace } = (await world.until(() => world.east.list(Namespaces).find(isOwn))).metadata;
    const limits = [{ type: 'Container', min: { cpu: '200m', memory: '1Mi' } }];
    world.east.create({
      apiVersion: 'v1',
      kind: 'LimitRange',
      metadata: { namespace, name: 'floor' },
      spec: { limits },
    });
    await world.advance('5s');
    await world.run(aJob(CALLS));
    expect(relaysIn(world)[0].spec.containers[0].resources.requests).to.deep.equal({ cpu: '200m', memory: '64Mi' });
  });

  it('sends a pod that needs no tunnel past a like one that is bound and waits for a refused relay', async () => {
    let refuses = false;
    const world = await aTunnelWorld([aNode()], { rules: { east: { refuses: (pod) => refuses && isRelay(pod) } } });
    refuses = true;
    const client = world.home.create(aPod(CALLS));
    await world.advance('1m');
    expect(world.home.get(client).spec.nodeName).to.equal('spillway-east');
    expect(saidOf(world, client)).to.include('the remote refuses the relay');
    const plain = world.home.create(aPod());
    await world.advance('10s');
    expect(world.home.get(plain).status.phase).to.equal('Running');
  });

  it('keeps open to running pods what their deleted policy had opened, through a change of leader', async () => {
    const world = await aTunnelWorld([aNode()], { policies: { team: { services: [{ namespace: 'default' }] } } });
    world.home.create(aService({ namespace: 'default', name: 'pg' }));
    const isCopied = () => world.east.list(Services).some(({ metadata }) => metadata.name.includes('pg-default'));
    const job = await world.run(aJob(CALLS));
    await world.until(isCopied);
    world.home.delete(world.home.list(Policies)[0]);
    world.crashLeader();
    await world.advance('2m');
    expect(isCopied()).to.equal(true);
    world.home.delete(job);
    await world.advance('12m');
    expect([isCopied(), world.remoteCluster('east').status.tunnel.opened]).to.deep.equal([false, undefined]);
  });

  it('says that it refuses the relay, sends no pod that needs one, and goes on once it accepts it', async () => {
    let refuses = true;
    const world = await aTunnelWorld([aNode()], { rules: { east: { refuses: (pod) => refuses && isRelay(pod) } } });
    expect(tunnelOf(world)).to.include({ status: 'False', reason: 'RelayFailed' });
    const client = world.home.create(aPod(CALLS));
    await world.run(aJob());
    await world.advance('1m');
    expect(world.clusterOf(client)).to.equal(undefined);
    expect(saidOf(world, client)).to.match(/the pod needs the tunnel, and the remote refuses the relay: .*house-rules/);
    expect(await world.metric('tunnel_up')).to.equal(0);

    world.writes.clear();
    await world.advance('2m');
    expect(world.writes.all.filter(({ plural }) => ['remoteclusters', 'events'].includes(plural))).to.deep.equal([]);
    refuses = false;
    await world.until(() => world.home.get(client).status.phase === 'Running', '1m');
  });

  it("moves a copy's endpoint off a gateway that has died, and reads not Ready while there is none", async () => {
    const world = await aTunnelWorld();
    world.home.create(aService({ app: 'web' }));
    const web = await world.run(aDeployment({ name: 'web', replicas: 6, cpu: '500m' }));
    const addresses = () => slicesIn(world).map(({ endpoints }) => endpoints[0].addresses[0]);
    await world.advance('5s');
    expect(addresses()).to.have.length(6);
    const [first, second] = world.gateways;
    first.isDown = true;
    await world.advance('10s');
    expect(addresses()).to.deep.equal(Array(6).fill(second.address));

    second.isDown = true;
    await world.advance('12s');
    expect(addresses()).to.deep.equal([]);
    expect(world.home.pods(web).map((pod) => conditionOf(pod, 'Ready').reason)).to.deep.equal(
      Array(6).fill('TunnelDown'),
    );
    expect(tunnelOf(world)).to.include({ reason: 'NoGateway' });
    await world.advance('10m');
    first.isDown = false;
    await world.until(() => addresses().length === 6 && world.home.pods(web).every(isHealthy), '5s');
    expect(world.evictions).to.deep.equal([]);
  });

  it("changes no endpoint, port or relay when the leader changes or home's API server is down", async () => {
    const world = await aTunnelWorld();
    world.home.create(aService({ app: 'web' }));
    await world.run(aDeployment({ name: 'web', replicas: 2 }));
    world.home.create(aPod({ ports: [8888] }));
    await world.advance('30s');
    const state = () => [
      world.home.list(EndpointSlices),
      world.home.list(Services),
      world.east.list(Services),
      relaysIn(world),
    ];
    const before = state();
    expect(before[0]).to.have.length(3);
    world.crashLeader();
    await world.advance('1m');
    for (const duration of ['8s', '40s']) {
      world.home.disconnect();
      await world.advance(duration);
      world.home.reconnect();
      await world.advance('1m');
    }
    expect(state()).to.deep.equal(before);
  });

  it("gives a bare pod its address with its first Running status, and takes it out of the pod's status for a Service", async () => {
    const world = await aTunnelWorld();
    const pod = world.home.create(aPod({ name: 'notebook', ports: [8888] }));
    await world.until(() => world.home.get(pod)?.status.phase === 'Running');
    const [own] = world.home.list(Services, 'spillway-system');
    expect(world.home.get(pod).status.podIP).to.equal(own.spec.clusterIP);

    world.home.create(aService({ app: 'notebook', ports: [{ port: 80, targetPort: 8888 }] }));
    await world.advance('5s');
    expect(world.home.get(pod).status).to.not.have.property('podIP');
    expect(slicesIn(world).map(({ ports }) => ports[0].port)).to.deep.equal([
      gatewayPortsOf(world.home.get(pod)).get(8888),
    ]);
    expect(world.home.list(Services, 'spillway-system')).to.deep.equal([]);
    await world.cleanUp();
  });

  it("gives one namespace at most 250 of home's addresses, and tells the pod that gets none", async () => {
    const world = await aTunnelWorld([aNode({ pods: '300' })]);
    const pods = Array.from({ length: 251 }, () => world.home.create(aPod({ ports: [80], cpu: '1m' })));
    await world.advance('20s');
    expect(world.home.list(Services, 'spillway-system')).to.have.length(250);
    const waiting = pods.filter((pod) => world.home.get(pod).status.phase === 'Pending');
    expect(waiting).to.have.length(1);
    expect(saidOf(world, waiting[0])).to.include('at most 250 pods of a namespace');
    world.home.delete(pods.find((pod) => pod !== waiting[0]));
    await world.until(() => world.home.get(waiting[0]).status.podIP, '2m');
  });

  it('leads a Service to its ready copies there and otherwise to the relay, at one address, and opens a mirror to the relay', async () => {
    const world = await aTunnelWorld();
    world.home.create(
      aNetworkPolicy({ app: 'client', egress: [{ to: [{ podSelector: { matchLabels: { app: 'db' } } }] }] }),
    );
    await world.run(aJob({ name: 'client', ...CALLS }));
    const copy = () => world.east.list(Services).find(({ metadata }) => metadata.name === 'db').spec;
    const relayed = copy();
    expect(relayed.selector).to.have.property('spillway.dev/relay');
    const { egress, ingress } = world.east.list(NetworkPolicies)[0].spec;
    expect(egress.at(-1)).to.deep.equal({
      to: [{ podSelector: { matchLabels: relayed.selector } }],
      ports: [{ protocol: 'TCP', port: 10_000, endPort: 21_999 }],
    });
    expect(ingress).to.deep.equal([]);

    const db = await world.run(aDeployment({ name: 'db' }));
    await world.advance('2s');
    expect(copy()).to.include({ clusterIP: relayed.clusterIP }).and.nested.include({ 'selector.app': 'db' });
    world.home.delete(db);
    await world.advance('5s');
    expect(copy()).to.deep.equal(relayed);
  });

  it("replaces relays one by one for a new image, and keeps a copy's resolver after the network has changed", async () => {
    const world = await aTunnelWorld();
    const job = await world.run(aJob({ runsFor: '20m' }));
    await world.advance('15s');
    const own = () => relaysIn(world).filter(({ metadata }) => metadata.namespace.startsWith('team'));
    world.home.patch(world.remoteCluster('east'), { spec: { tunnel: { image: 'next' } } });
    await world.until(() => {
      expect(own().filter(isHealthy)).to.not.have.length(0);
      return (
        own()
          .map(({ spec }) => spec.containers[0].image)
          .join() === 'next,next'
      );
    }, '1m');

    world.home.patch(world.remoteCluster('east'), { spec: { network: 'Isolated' } });
    await world.advance('15m');
    expect(own()).to.have.length(2);
    expect(tunnelOf(world)).to.equal(undefined);
    await world.until(() => world.home.pods(job)[0].status.phase === 'Succeeded');
    await world.advance('5s');
    expect([...relaysIn(world), ...world.east.list(Services)]).to.deep.equal([]);
  });
});
