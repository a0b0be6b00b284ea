// A tenant with the `edit` role tries to keep the remotes from everyone else, while it runs next to nothing. The invariant
// is that another tenant's pods still start. To add a trick, add a function to TRICKS.
import { CLUSTER_LABEL } from '../../../src/api/names.ts';
import { isFinished } from '../../../src/api/objects.ts';
import { Claims, Jobs, Pods, ReplicaSets } from '../../../src/kube/kinds.ts';
import { aClaim, aDeployment, aJob, aPod, aSecret } from '../builders.ts';
import { isRelay } from '../stand-ins/gateways.ts';
import { UNWELCOME_LABEL } from './fleet.ts';

const [HOSTILE, HONEST] = ['hostile', 'honest'];
const SIEGE_MS = 90_000;
/** A pod that cannot be bound keeps its room for 30 s. */
const LONGEST_WAIT_MS = 60_000;
/** Every generated node has a multiple of this, and so has each remote's budget during the siege. */
const BLOCK = '4';

/** Should one of these get to run after all, it has paid for its room, and soon gives it back. */
const block = (name, options) => ({ name, namespace: HOSTILE, cpu: BLOCK, runsFor: '1s', ...options });
const tiny = (name, options) => ({ name, namespace: HOSTILE, cpu: '10m', ...options });

/** Each gets the world, a name to use, and how many blocks would fill every remote several times over. */
export const TRICKS = {
  'pods whose Secret does not exist': ({ home }, name, count) =>
    home.create(aDeployment(block(name, { replicas: count, secret: 'absent' }))),

  'pods whose Secret comes and goes': ({ home, clock }, name, count) => {
    const secret = aSecret({ name, namespace: HOSTILE });
    home.create(aJob(block(name, { parallelism: count, secret: name })));
    clock.after(10_000, () => home.create(secret));
    clock.after(10_050, () => home.delete(secret));
  },

  'pods that the remotes refuse': ({ home }, name, count) =>
    home.create(aDeployment(block(name, { replicas: count, labels: { [UNWELCOME_LABEL]: 'true' } }))),

  'pods of a scheduler that does not exist': ({ home }, name, count) =>
    home.create(aJob(block(name, { parallelism: count, backoffLimit: 0, spec: { schedulerName: 'absent' } }))),

  'gangs of a scheduler that does not exist': ({ home }, name, count) => {
    const member = { cpu: '2', parallelism: 2, gangSize: 2, backoffLimit: 0, spec: { schedulerName: 'absent' } };
    for (let index = 0; index < Math.min(count, 6); index++) home.create(aJob(block(`${name}${index}x`, member)));
  },

  'pods whose claim does not exist': ({ home }, name, count) =>
    home.create(aDeployment(block(name, { replicas: count, claim: 'absent' }))),

  'a claim with an oddly written size': ({ home }, name) => {
    home.create(aClaim({ name, namespace: HOSTILE, storage: '1e0012' }));
    home.create(aPod(block(name, { claim: name })));
  },

  'gangs of which one member has no Secret': ({ home }, name, count) => {
    for (let index = 0; index < Math.min(count, 6); index++) {
      const shared = { gang: `${name}${index}x`, gangSize: 2, backoffLimit: 0 };
      home.create(aJob(tiny(`${name}${index}xtiny`, shared)));
      home.create(aJob(block(`${name}${index}xblock`, { ...shared, cpu: '3', secret: 'absent' })));
    }
  },

  'gangs that swap a tiny member for a large one': ({ home, clock }, name) => {
    const shared = { gang: name, gangSize: 2 };
    const [, second] = ['a', 'b'].map((suffix) => home.create(aPod(tiny(`${name}${suffix}`, shared))));
    clock.after(5000, () => {
      home.delete(second);
      home.create(aPod(block(`${name}c`, { ...shared, cpu: '3', secret: 'absent' })));
    });
  },

  'a tiny pod, and then the whole budget': ({ home, remotes, clock }, name) => {
    for (const remote of remotes) {
      const nodeSelector = { [CLUSTER_LABEL]: remote.name };
      home.create(aPod(tiny(`${name}${remote.name}`, { nodeSelector })));
      clock.after(2000, () => home.create(aPod(block(`${name}${remote.name}block`, { nodeSelector }))));
    }
  },
};

/** The other tenants leave, so that nothing but the hostile one could be in the honest one's way. */
async function vacate(world) {
  const ofTenants = (cluster, kind) =>
    cluster.list(kind).filter(({ metadata }) => cluster !== world.home || world.offloaded.has(metadata.namespace));
  for (const cluster of world.clusters)
    for (const kind of cluster === world.home ? [ReplicaSets, Jobs, Pods, Claims] : [ReplicaSets])
      for (const object of ofTenants(cluster, kind)) cluster.delete(object);
  await world.until(() =>
    world.remotes.every((remote) => remote.pods().every((pod) => isFinished(pod) || isRelay(pod))),
  );
}

/** Plays the named tricks, again and again, and notes a violation for each honest pod that does not start in time. */
export async function besiege(world, tricks, { hasBudgets = true } = {}) {
  const { home, clock } = world;
  await vacate(world);
  for (const remote of world.remotes) {
    remote.rules.refuses = (pod) => pod.metadata.labels?.[UNWELCOME_LABEL] !== undefined;
    home.patch(world.remoteCluster(remote.name), { spec: { budget: null } });
    if (hasBudgets) home.patch(world.remoteCluster(remote.name), { spec: { budget: { cpu: BLOCK, storage: '20Gi' } } });
  }
  for (const namespace of [HOSTILE, HONEST]) world.offload(namespace, { podOffloadingStrategy: 'Remote' });
  await world.advance('5s');

  const cpus = world.remotes
    .flatMap(({ usage }) => usage.nodes)
    .reduce((total, node) => total + node.allocatable.cpu / 1000, 0);
  const count = 4 * (hasBudgets ? world.remotes.length : Math.ceil(cpus / Number(BLOCK)));
  for (let round = 0; round * 15_000 < SIEGE_MS; round++) {
    if (round % 3 === 0)
      for (const [index, trick] of tricks.entries()) TRICKS[trick](world, `trick${round}x${index}x`, count);
    await world.advance('15s');
    const pod = home.create(aPod({ name: `honest${round}x`, namespace: HONEST, cpu: '3', runsFor: '1s' }));
    clock.after(LONGEST_WAIT_MS, () => {
      if ((home.get(pod)?.status.phase ?? 'Pending') === 'Pending')
        world.violate('tenant-starved', `${pod.metadata.name} does not start beside ${tricks.join(', ')}`, [
          pod.metadata.name,
        ]);
    });
  }
  await world.advance(LONGEST_WAIT_MS + 1000);
}
