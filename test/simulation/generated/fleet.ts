// The clusters, policies and installation that a seed chooses.
import { deviceResourceOf } from '../../../src/api/devices.ts';
import { GPU } from '../../support/resource-claims.ts';
import { aNode, aPod } from '../builders.ts';
import { RACK_LABEL } from '../pods.ts';

const REMOTE_NAMES = ['east', 'west', 'south'];
export const POOL_LABEL = 'simulation.test/pool';
/** Some remotes refuse the pods that have this label. */
export const UNWELCOME_LABEL = 'simulation.test/unwelcome';

const times = (count, make) => Array.from({ length: count }, make);

function someDevices(random, probability) {
  if (!random.chance(probability)) return undefined;
  const memories = random.pick([['80Gi'], ['80Gi'], ['24Gi'], ['24Gi', '80Gi']]);
  return times(random.pick([1, 2, 4]), () => random.pick(memories));
}

export const aGeneratedNode = (random) =>
  aNode({
    cpu: random.pick(['4', '8', '8', '16']),
    labels: {
      [POOL_LABEL]: random.pick(['a', 'a', 'b']),
      ...(random.chance(0.9) && { [RACK_LABEL]: random.pick(['rack-1', 'rack-2']) }),
    },
    devices: someDevices(random, 0.6),
  });

function aBudget(random, probability) {
  if (!random.chance(probability)) return undefined;
  return random.pick([
    { cpu: String(random.between(8, 30)) },
    { cpu: String(random.between(12, 30)), pods: String(random.between(20, 60)) },
    { storage: `${random.between(4, 20)}Gi` },
    { [deviceResourceOf(GPU)]: String(random.between(1, 4)) },
    { cpu: String(random.between(12, 30)), storage: `${random.between(4, 20)}Gi` },
  ]);
}

function aPolicySpec(random) {
  const budget = aBudget(random, 0.3);
  return random.pick([
    { budget },
    { budget },
    { budget, returnAfter: random.pick(['10s', '30s']) },
    { budget, spillAfter: '3s', returnAfter: '20s' },
    { budget, preference: 'RemoteFirst' },
    { budget, podOffloadingStrategy: 'Remote' },
    { budget, podOffloadingStrategy: 'Remote' },
  ]);
}

const aRemoteSpec = (random, preempts) => ({
  cost: random.between(1, 3),
  budget: aBudget(random, 0.2),
  preemption: preempts && random.chance(0.8) ? 'LowerPriority' : 'Never',
  pendingTimeout: random.pick(['30s', '2m', '15m']),
  failoverAfter: random.pick(['20s', '5m']),
  // The oracles count on whole CPUs, so these relays ask for none.
  ...(random.chance(0.25) && { network: 'Tunnel', tunnel: { resources: { requests: { cpu: '0', memory: '64Mi' } } } }),
});

const someHouseRules = (random) => ({
  tokenLifetime: random.pick([undefined, '15m', '720h']),
  devicesApi: random.chance(0.15) ? random.pick(['absent', 'forbidden']) : undefined,
  largestClaim: random.chance(0.3) ? '5Gi' : undefined,
  quota: random.chance(0.15)
    ? { 'requests.cpu': String(random.between(8, 24)), 'requests.storage': '30Gi' }
    : undefined,
  refuses: random.chance(0.3) ? (pod) => pod.metadata.labels?.[UNWELCOME_LABEL] !== undefined : undefined,
});

/** The spec of a ClusterOffloading. */
export const aTeamSpec = (random) => ({
  policy: aPolicySpec(random),
  sharedBudget: aBudget(random, 0.8),
  weight: random.between(1, 3),
});

/** The two arguments of `aWorld`. Home is full or nearly so, or else has one more node that the workloads fill. */
export function aFleet(random) {
  const remoteNames = REMOTE_NAMES.slice(0, random.between(2, 3));
  const forEachRemote = (make) => Object.fromEntries(remoteNames.map((name) => [name, make()]));
  const mostNodes = random.pick([1, 2, 4]);
  const preempts = random.chance(0.7);
  const resident = (name, cpu) =>
    aPod({ name, namespace: 'default', cpu, priority: 10_000, spec: { nodeName: 'home-node' } });
  const home = [
    aNode({ name: 'home-node', cpu: '8' }),
    resident('resident', '4'),
    resident('lodger', random.pick(['4', '4', '3'])),
  ];
  // There the pods of a burst fill home again and again, and only the rest of them spill.
  if (random.chance(0.5))
    home.push(aNode({ name: 'home-spare', cpu: random.pick(['4', '8', '16']), devices: someDevices(random, 0.4) }));
  const policies = Object.fromEntries(
    times(random.between(2, 4), (_, index) => [`team-${index + 1}`, aPolicySpec(random)]),
  );
  return {
    objects: { home, ...forEachRemote(() => times(random.between(1, mostNodes), () => aGeneratedNode(random))) },
    options: {
      policies,
      remotes: forEachRemote(() => aRemoteSpec(random, preempts)),
      rules: forEachRemote(() => someHouseRules(random)),
      replicas: random.pick([1, 1, 2]),
      oneScheduler: random.chance(0.2),
    },
  };
}
