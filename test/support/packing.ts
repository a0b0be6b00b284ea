// Small gangs and clusters, and an exhaustive search that shares no code with the packer.
import { Inventory } from '../../src/placement/inventory/inventory.ts';
import { factsOf } from '../../src/placement/inventory/node-facts.ts';
import { podInfoOf } from '../../src/placement/inventory/pod-info.ts';
import { poolsOf } from '../../src/placement/inventory/templates.ts';
import { Ledger } from '../../src/placement/ledger.ts';
import { pack } from '../../src/placement/packing/pack.ts';
import { finish } from '../../src/placement/slices.ts';
import { Dice } from './dice.ts';
import { aCluster, aContainer, aNode, aPod } from './objects.ts';

export const packNow = (podSets, inventory, pools = []) =>
  finish(pack(podSets, inventory, pools, new Ledger().begin()));

const GPU = 'example.com/gpu';
const HOSTNAME = 'kubernetes.io/hostname';

/** The nodes are made by cutting room to the members' measure and then shuffling some, so most cases are tight. */
function aCase(seed) {
  const dice = new Dice(`packing/${seed}`);
  const kinds = dice.several(1, 4, (index) => ({
    role: `role-${index}`,
    cpu: 1 + dice.below(7),
    gpu: dice.below(3),
    disk: dice.maybe(15, 'ssd'),
    isApart: dice.chance(15),
    count: 1 + dice.below(3),
  }));
  const members = kinds.flatMap((kind) => Array(kind.count).fill(kind)).slice(0, 8);
  const nodes = dice.several(2, 4, () => ({
    cpu: dice.below(2),
    gpu: dice.below(2),
    zone: dice.pick(['a', 'b']),
    disk: dice.maybe(60, 'ssd'),
  }));
  for (const { cpu, gpu } of members) {
    const node = dice.pick(nodes);
    node.cpu += cpu;
    (dice.chance(90) ? node : dice.pick(nodes)).gpu += gpu;
  }
  // The last node may be one that the autoscaler has yet to add.
  return { kinds, members, nodes, isInOneZone: dice.chance(20), hasTemplate: dice.chance(25) };
}

/** Whether the members, each on the node with that index, break no rule. */
function isValid({ members, nodes, isInOneZone }, places) {
  const on = (index) => members.filter((_, member) => places[member] === index);
  const isHappy = (node, index) =>
    ['cpu', 'gpu'].every(
      (resource) => on(index).reduce((total, each) => total + each[resource], 0) <= node[resource],
    ) &&
    on(index).every(
      (each) =>
        (!each.disk || node.disk) && (!each.isApart || on(index).filter((other) => other === each).length === 1),
    );
  return nodes.every(isHappy) && (!isInOneZone || new Set(places.map((index) => nodes[index].zone)).size <= 1);
}

function canFit(given, places = []) {
  if (!isValid(given, places)) return false;
  return places.length === given.members.length || given.nodes.some((_, index) => canFit(given, [...places, index]));
}

/** The index of the node that the packer gives each member, or nothing if it refuses the gang. */
function packed({ kinds, members, nodes, isInOneZone, hasTemplate }) {
  const inventory = new Inventory();
  const described = nodes.map(({ cpu, gpu, zone, disk }, index) => ({
    labels: { index: String(index), zone, ...(disk && { disk }) },
    allocatable: { cpu: String(cpu), [GPU]: String(gpu) },
  }));
  const nodeTemplates = hasTemplate ? [{ ...described.pop(), maxNodes: 1 }] : [];
  for (const [index, node] of described.entries()) inventory.setNode(factsOf(aNode(`n${index}`, node)));
  const near = (topologyKey, matchLabels) => ({
    requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector: { matchLabels } }],
  });
  const podSets = kinds
    .filter((kind) => members.includes(kind))
    .map((kind) => {
      const { role, cpu, gpu, disk, isApart } = kind;
      const pod = aPod({
        metadata: { labels: { gang: 'g', role } },
        containers: [aContainer({ cpu: String(cpu), [GPU]: String(gpu) })],
        nodeSelector: disk && { disk },
        affinity: {
          podAffinity: isInOneZone ? near('zone', { gang: 'g' }) : undefined,
          podAntiAffinity: isApart ? near(HOSTNAME, { role }) : undefined,
        },
      });
      return { info: podInfoOf(pod), count: members.filter((each) => each === kind).length };
    });
  const packing = packNow(podSets, inventory, poolsOf(aCluster({ nodeTemplates })));
  const isUntouched = inventory.nodes.size === described.length && inventory.groups.size === 0;
  if (!isUntouched) throw new Error('the packer has left something in the inventory');
  return packing.leftOver ? undefined : packing.nodes.flat().map(({ labels }) => Number(labels.index));
}

/** Counts the cases by outcome, and lists the seeds of those on which the packer and the search disagree. */
export function comparePackings(cases) {
  const result = { fitting: 0, unfitting: 0, missed: [], invalid: [] };
  for (let seed = 0; seed < cases; seed++) {
    const given = aCase(seed);
    const [fits, places] = [canFit(given), packed(given)];
    result[fits ? 'fitting' : 'unfitting']++;
    if (places && !(places.length === given.members.length && isValid(given, places))) result.invalid.push(seed);
    if (fits && !places) result.missed.push(seed);
  }
  return result;
}
