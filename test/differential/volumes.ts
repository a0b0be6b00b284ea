// The cases in which a claim decides. Bound claims reach Spillway as mapped ones, and unbound claims as ones to provision.
import { expect } from 'chai';
import { Claims, PersistentVolumes, StorageClasses } from '../../src/kube/kinds.ts';
import { HOST_PATH_CLASS } from '../../src/lab/provisioner.ts';
import { aPod } from '../support/builders.ts';
import { claimSpec, mounting } from '../support/volumes.ts';
import { eventually } from '../support/waiting.ts';
import { World, WORLD_LABEL } from './world.ts';

const PATIENCE = { timeoutMs: 40_000 };

function volumeTerms({ dice, zoneKey, hostKey, nodes }: World) {
  const requirement = () =>
    dice.pick([
      { key: zoneKey, operator: dice.pick(['In', 'In', 'NotIn']), values: dice.pick([['x'], ['y', 'z']]) },
      { key: hostKey, operator: 'In', values: dice.several(1, 3, () => dice.pick(nodes).metadata.name) },
      { key: 'disk', operator: dice.pick(['Exists', 'DoesNotExist']) },
    ]);
  const byName = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['another'] }] };
  return dice.several(1, dice.chance(30) ? 2 : 1, () =>
    dice.chance(8) ? byName : { matchExpressions: [requirement()] },
  );
}

/** Each gives the fields of the claim's volume or, for an unbound claim, of its class. */
export const VOLUME_FEATURES = {
  'bound volumes': (world) => ({ volume: { nodeAffinity: { required: { nodeSelectorTerms: volumeTerms(world) } } } }),
  'allowed topologies': ({ dice, zoneKey }) => ({
    storageClass: {
      allowedTopologies: dice.pick([[['x']], [['y', 'z']], [['x'], ['z']]]).map((values) => ({
        matchLabelExpressions: [
          { key: zoneKey, values },
          ...(dice.chance(25) ? [{ key: 'disk', values: ['ssd', 'hdd'] }] : []),
        ],
      })),
    },
  }),
  ReadWriteOncePod: ({ dice }) => ({
    volume: {},
    accessModes: ['ReadWriteOncePod'],
    holder: dice.pick(['running', 'terminating', 'finished', undefined]),
  }),
};

function caseIn(world: World, feature: string, index: number) {
  const { volume, storageClass, accessModes = ['ReadWriteOnce'], holder } = VOLUME_FEATURES[feature](world);
  const [name, namespace] = [`${world.name}-v${index}`, world.namespaces.own];
  if (holder) {
    const options = { name: `${name}-holder`, namespace, nodeName: world.nodeName('bare'), ...mounting(name) };
    world.residents.push({ pod: aPod(options), state: holder });
  }
  const pin = world.dice.maybe(80, { [world.hostKey]: world.nodeName(world.dice.pick(['plain', 'busy', 'bare'])) });
  const source = { csi: { driver: 'none.test', volumeHandle: name }, claimRef: { namespace, name } };
  return {
    world,
    feature,
    pod: aPod({ name, namespace, nodeSelector: { [WORLD_LABEL]: world.name, ...pin }, ...mounting(name) }),
    claim: {
      metadata: { namespace, name },
      spec: claimSpec({ accessModes, storageClassName: volume ? '' : name, volumeName: volume && name }),
    },
    volume: volume && { metadata: { name }, spec: { accessModes, capacity: { storage: '1Gi' }, ...source, ...volume } },
    storageClass: storageClass && { ...HOST_PATH_CLASS, metadata: { name }, ...storageClass },
  };
}

async function stageStorage({ client }, view, cases): Promise<void> {
  const create = (kind, objects) => Promise.all(objects.filter(Boolean).map((object) => client.create(kind, object)));
  await create(
    StorageClasses,
    cases.map(({ storageClass }) => storageClass),
  );
  await create(
    PersistentVolumes,
    cases.map(({ volume }) => volume),
  );
  // A claim that arrives before the controller has seen its volume is bound only at a resync.
  await eventually(
    async () => (await client.list(PersistentVolumes)).every(({ status }) => status.phase !== 'Pending'),
    PATIENCE,
  );
  await create(
    Claims,
    cases.map(({ claim }) => claim),
  );
  await eventually(() => {
    for (const {
      claim: { metadata },
      volume,
    } of cases)
      expect(view.claims.get(`${metadata.namespace}/${metadata.name}`)?.status.phase).to.equal(
        volume ? 'Bound' : 'Pending',
      );
  }, PATIENCE);
}

/** One case of each feature in each world. */
export async function playVolumes(cluster, oracle, extender, round: number, slots: number) {
  const worlds = Array.from({ length: slots }, (_, slot) => new World(1000 + round, slot));
  const turns = Object.keys(VOLUME_FEATURES).map((feature, index) =>
    worlds.map((world) => caseIn(world, feature, index)),
  );
  await stageStorage(cluster, extender.cache, turns.flat());
  await oracle.stage(worlds);
  const results = [];
  for (const cases of turns) {
    for (const { claim, volume } of cases) extender.offer(claim, !!volume);
    const answers = await Promise.all(cases.map(({ pod }) => oracle.ask(pod)));
    await oracle.forget(answers.map(({ stored }) => stored));
    for (const [index, { world, feature, pod, ...objects }] of cases.entries()) {
      const { nodeName, message } = answers[index];
      const nodeSelector = { ...pod.spec.nodeSelector, ...(nodeName && { [world.hostKey]: nodeName }) };
      const ours = await extender.filter({ ...pod, spec: { ...pod.spec, nodeSelector } });
      const said = `kube-scheduler: ${nodeName ?? message}\nSpillway: ${ours.nodeName ?? ours.message}\n${JSON.stringify(objects)}`;
      const refused = !nodeName && /claim/.test(ours.message);
      results.push({
        feature,
        scheduled: !!nodeName,
        refused,
        disagreement: ours.nodeName === nodeName ? undefined : said,
      });
    }
  }
  return results;
}
