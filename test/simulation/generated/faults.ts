// To add a fault, add a function to FAULTS. Each gets the scenario. One that lasts must end by `scenario.undoWithin`.
import { isFinished } from '../../../src/api/objects.ts';
import { Claims, Nodes, Pods, ResourceClaims } from '../../../src/kube/kinds.ts';
import { CALM } from '../api-server/link.ts';
import { KINDS } from '../api-server/server.ts';
import { aPod } from '../builders.ts';
import { gangKeyOf, homeUidOf, isActive, nominatedOn, priorityOf, remoteOf } from '../pods.ts';
import { isRelay } from '../stand-ins/gateways.ts';
import { CRASH_POINTS } from '../writes.ts';
import { aGeneratedNode } from './fleet.ts';
import { restoreHome } from './restore.ts';

const restart = (random) => ({ downFor: random.pick([100, 1000, 5000]), keepsIdentity: random.chance(0.6) });

function outageOf(scenario, cluster, longestMs) {
  if (cluster.link.outage) return;
  const mode = scenario.random.pick(['refused', 'silent']);
  scenario.world.note(cluster.name === 'home' ? 'outage of home' : 'outage of a remote', `${cluster.name} ${mode}`);
  cluster.disconnect(mode);
  scenario.undoWithin(longestMs, () => {
    scenario.world.trace?.note(`${cluster.name} is back`);
    cluster.reconnect();
  });
}

function badWeather(scenario, name, weather) {
  const { name: cluster, link } = scenario.random.pick(scenario.world.clusters);
  scenario.world.note(name, cluster);
  link.weather = { ...link.weather, ...weather };
  scenario.undoWithin(30_000, () => (link.weather = CALM));
}

/** Does something to a pod of the cluster. It prefers the rarer kinds to the many short ones. */
function toAnyPod({ world, random }, cluster, name, isWanted, act) {
  const candidates = cluster.pods().filter((pod) => isActive(pod) && isWanted(pod));
  const rare = candidates.filter((pod) => !pod.metadata.name.startsWith('batch'));
  const pod = random.pick(rare.length > 0 && random.chance(0.8) ? rare : candidates);
  if (!pod) return;
  world.note(name, pod.metadata.name);
  act(pod);
}

const isTenants = (world) => (pod) => world.offloaded.has(pod.metadata.namespace);

export const FAULTS = {
  crash: ({ world, random }) => world.crashLeader(restart(random)),
  'crash at a write': ({ world, random }) =>
    world.writes.crashLeaderAt(random.between(1, 100), random.pick(CRASH_POINTS), restart(random)),
  freeze: ({ world, random }) => world.freezeLeader(random.pick(['3s', '12s', '25s'])),
  'hand-over': ({ world }) => world.handOver(),
  'crash of a gateway': (scenario) => {
    const gateway = scenario.random.pick(scenario.world.gateways);
    scenario.world.note('crash of a gateway', gateway.address);
    gateway.isDown = true;
    scenario.undoWithin(40_000, () => (gateway.isDown = false));
  },
  'loss of a relay': (scenario) => {
    const remote = scenario.random.pick(scenario.world.remotes);
    toAnyPod(scenario, remote, 'loss of a relay', isRelay, (relay) => remote.delete(relay));
  },

  'outage of a remote': (scenario) => outageOf(scenario, scenario.random.pick(scenario.world.remotes), 70_000),
  'outage of home': (scenario) => outageOf(scenario, scenario.world.home, 20_000),
  'lost replies': (scenario) => badWeather(scenario, 'lost replies', { lostReply: scenario.random.pick([0.02, 0.3]) }),
  'lost replies about claims': (scenario) =>
    badWeather(scenario, 'lost replies about claims', { lostReply: 0.9, lossy: Claims.plural }),
  'lost replies about devices': (scenario) =>
    badWeather(scenario, 'lost replies about devices', { lostReply: 0.9, lossy: ResourceClaims.plural }),
  conflicts: (scenario) => badWeather(scenario, 'conflicts and errors', { conflict: 0.1, serverError: 0.03 }),
  'watch lag': (scenario) => badWeather(scenario, 'watch lag', { watchLagMs: 200, longLag: 0.1, latencyMs: 30 }),

  'dropped watches': ({ world, random }) => {
    const { name, link, server } = random.pick(world.clusters);
    world.note('dropped watches', name);
    link.dropWatches(0.7);
    if (random.chance(0.5)) world.clock.after(50, () => KINDS.forEach((kind) => server.table(kind).compact()));
  },

  'restore of home': restoreHome,

  'node comes or goes': ({ world, random }) => {
    const remote = random.pick(world.remotes);
    const nodes = remote.list(Nodes);
    if (nodes.length === 1 || random.chance(0.5))
      return world.note('node added', remote.create(aGeneratedNode(random)).metadata.name);
    const node = random.pick(nodes);
    world.note('node removed', node.metadata.name);
    return remote.delete(node);
  },

  'room at home': (scenario) => {
    const { world } = scenario;
    const lodger = world.home.pods().find((pod) => pod.metadata.name.startsWith('lodger') && !isFinished(pod));
    if (!lodger) return;
    world.note('room at home');
    world.home.delete(lodger);
    const next = aPod({ name: scenario.newName('lodger'), namespace: 'default', cpu: '3', priority: 10_000 });
    scenario.perhapsLater(0.5, () => world.home.create(next));
  },

  'pod evicted': (scenario) => {
    const { world } = scenario;
    toAnyPod(scenario, world.home, 'pod evicted', isTenants(world), (pod) => world.home.evict(pod));
  },

  'pod deleted by force': (scenario) => {
    const { world } = scenario;
    toAnyPod(scenario, world.home, 'pod deleted by force', isTenants(world), (pod) => world.home.delete(pod, 0));
  },

  'member fails': (scenario) => {
    const { world } = scenario;
    const isRunningMember = (pod) =>
      gangKeyOf(pod) && pod.status.phase === 'Running' && pod.spec.restartPolicy === 'Never';
    toAnyPod(scenario, world.home, 'member fails', isRunningMember, (pod) => world.exit(pod, 1));
  },

  'member succeeds as its gang is preempted': ({ world, random }) => {
    let isArmed = true;
    world.home.server.on(Pods, (pod) => {
      const remote = isArmed && pod && nominatedOn(pod);
      const isVictim = (other) => remoteOf(other) === remote && gangKeyOf(other) && priorityOf(other) < priorityOf(pod);
      const member =
        remote &&
        random.pick(
          world.home
            .pods()
            .filter((other) => isActive(other) && isVictim(other) && other.spec.restartPolicy === 'Never'),
        );
      if (!member) return;
      isArmed = false;
      world.note('member succeeds at a preemption', member.metadata.name);
      world.clock.after(random.between(0, 10), () => world.exit(member, 0));
    });
  },

  'copy deleted': (scenario) => {
    const remote = scenario.random.pick(scenario.world.remotes);
    toAnyPod(scenario, remote, 'copy deleted', homeUidOf, (copy) => remote.delete(copy));
  },

  'namespace deleted': (scenario) => {
    const { world, random, namespaces } = scenario;
    if (namespaces.length <= 2) return;
    const [name] = namespaces.splice(random.between(0, namespaces.length - 1), 1);
    world.note('namespace deleted', name);
    world.home.deleteNamespace(name);
  },
};
