// Small gangs and racks, and an exhaustive search that shares no code with the packer.
import { expect } from 'chai';
import { Inventory } from '../../src/placement/inventory/inventory.ts';
import { factsOf } from '../../src/placement/inventory/node-facts.ts';
import { podInfoOf } from '../../src/placement/inventory/pod-info.ts';
import { Ledger } from '../../src/placement/ledger.ts';
import { packByTopology } from '../../src/placement/packing/topology.ts';
import { finish } from '../../src/placement/slices.ts';
import { Dice } from '../support/dice.ts';
import { aContainer, aNode, aPod } from '../support/objects.ts';

const CASES = 1500;
const GPU = 'example.com/gpu';

/** The largest member asks for the most of everything, so there is no doubt about which that is. */
function aCase(seed, mostRacks) {
  const dice = new Dice(`topology/${seed}`);
  const largest = { cpu: 2 + dice.below(3), gpu: 1 + dice.below(2), count: 1 + dice.below(4) };
  const kinds = [largest, ...(dice.chance(40) ? [{ cpu: 1, gpu: 0, count: 1 + dice.below(2) }] : [])];
  const racks = 2 + dice.below(mostRacks - 1);
  const nodes = dice.several(3, racks + 3, () => {
    const rack = dice.below(racks);
    const labels = dice.chance(90) ? { rack: `r${rack}`, block: `b${rack % 2}` } : {};
    return { cpu: 1 + dice.below(9), gpu: dice.below(5), labels };
  });
  return { kinds, nodes };
}

function canFit(members, nodes) {
  const [member, ...rest] = members;
  if (!member) return true;
  return nodes.some((node, index) => {
    const left = { cpu: node.cpu - member.cpu, gpu: node.gpu - member.gpu };
    return left.cpu >= 0 && left.gpu >= 0 && canFit(rest, nodes.with(index, left));
  });
}

const valuesOf = (nodes, key) => [...new Set(nodes.flatMap(({ labels }) => labels[key] ?? []))];
const among = (nodes, key, values) => nodes.filter(({ labels }) => values.includes(labels[key]));
const subsetsOf = (items) => items.reduce((found, item) => [...found, ...found.map((each) => [...each, item])], [[]]);
const fitsAmong = ({ kinds }, nodes) =>
  canFit(
    kinds.flatMap((kind) => Array(kind.count).fill(kind)),
    nodes,
  );

/** How many of the largest member the nodes have room for. */
const roomOf = ({ kinds: [{ cpu, gpu }] }, nodes) =>
  nodes.reduce((total, node) => total + Math.floor(Math.min(node.cpu / cpu, node.gpu / gpu)), 0);

/** The nodes that the packer gives the members, or nothing if it refuses the gang. */
function packed(given, topology) {
  const inventory = new Inventory();
  for (const [index, { cpu, gpu, labels }] of given.nodes.entries())
    inventory.setNode(factsOf(aNode(`${index}`, { labels, allocatable: { cpu: `${cpu}`, [GPU]: `${gpu}` } })));
  const podSets = given.kinds.map(({ cpu, gpu, count }) => ({
    info: podInfoOf(aPod({ containers: [aContainer({ cpu: `${cpu}`, [GPU]: `${gpu}` })] })),
    count,
  }));
  const packing = finish(packByTopology(podSets, topology, inventory, [], new Ledger().begin()));
  expect(inventory.groups.size, 'what the packer has left behind').to.equal(0);
  if (packing.refusal) return undefined;
  const nodes = packing.nodes.map((each) => each.map(({ name }) => given.nodes[name]));
  for (const node of given.nodes) {
    const used = (resource) =>
      given.kinds.reduce((sum, kind, at) => sum + kind[resource] * nodes[at].filter((each) => each === node).length, 0);
    expect(used('cpu') <= node.cpu && used('gpu') <= node.gpu, 'every node has room for its members').to.equal(true);
  }
  return nodes.flat();
}

function forEachCase(mostRacks, check) {
  const outcomes = Array.from({ length: CASES }, (_, seed) => check(aCase(seed, mostRacks), `seed ${seed}`));
  return (outcome) => outcomes.filter((each) => each === outcome).length;
}

describe("a gang's topology, compared with an exhaustive search", () => {
  it('takes the tightest rack that holds it under a requirement, and waits if none does', () => {
    const countOf = forEachCase(5, (given, seed) => {
      const racks = valuesOf(given.nodes, 'rack').map((rack) => among(given.nodes, 'rack', [rack]));
      const fitting = racks.filter((rack) => fitsAmong(given, rack));
      const nodes = packed(given, { required: ['rack'] });
      expect(!!nodes, seed).to.equal(fitting.length > 0);
      if (!nodes) return fitsAmong(given, given.nodes) ? 'fits only across racks' : 'fits nowhere';
      const [rack] = valuesOf(nodes, 'rack');
      expect(among(nodes, 'rack', [rack]), seed).to.have.length(nodes.length);
      const tightest = Math.min(...fitting.map((each) => roomOf(given, each)));
      expect(roomOf(given, among(given.nodes, 'rack', [rack])), seed).to.equal(tightest);
      return fitting.length > 1 ? 'has a choice' : 'has one rack';
    });
    for (const outcome of ['fits only across racks', 'fits nowhere', 'has a choice', 'has one rack'])
      expect(countOf(outcome), outcome).to.be.above(100);
  });

  for (const mostRacks of [5, 10]) {
    it(`takes the fewest of up to ${mostRacks} racks under a preference, and never waits for it`, () => {
      const countOf = forEachCase(mostRacks, (given, seed) => {
        const fewest = subsetsOf(valuesOf(given.nodes, 'rack'))
          .sort((first, second) => first.length - second.length)
          .find((racks) => fitsAmong(given, among(given.nodes, 'rack', racks)));
        const nodes = packed(given, { required: [], preferred: 'rack' });
        expect(!!nodes, seed).to.equal(fitsAmong(given, given.nodes));
        if (!fewest) return nodes ? 'needs a node without the label' : 'fits nowhere';
        expect(valuesOf(nodes, 'rack'), seed).to.have.length(fewest.length);
        expect(
          nodes.every(({ labels }) => labels.rack),
          seed,
        ).to.equal(true);
        return fewest.length > 1 ? 'spans racks' : 'has one rack';
      });
      for (const outcome of ['needs a node without the label', 'fits nowhere', 'spans racks', 'has one rack'])
        expect(countOf(outcome), outcome).to.be.above(10);
    });
  }

  it('takes the fewest racks within one required block', () => {
    const countOf = forEachCase(6, (given, seed) => {
      const [fewest] = valuesOf(given.nodes, 'block')
        .flatMap((block) => subsetsOf(valuesOf(among(given.nodes, 'block', [block]), 'rack')))
        .filter((racks) => fitsAmong(given, among(given.nodes, 'rack', racks)))
        .sort((first, second) => first.length - second.length);
      const nodes = packed(given, { required: ['block'], preferred: 'rack' });
      expect(nodes && [valuesOf(nodes, 'block').length, valuesOf(nodes, 'rack').length], seed).to.deep.equal(
        fewest && [1, fewest.length],
      );
      return fewest?.length;
    });
    for (const racks of [undefined, 1, 2]) expect(countOf(racks), `${racks} racks`).to.be.above(50);
  });
});
