import { expect } from 'chai';
import { podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { nextNodes, poolsOf } from '../../../src/placement/inventory/templates.ts';
import { aPod } from '../../support/builders.ts';
import { aCluster } from '../../support/objects.ts';
import { packNow } from '../../support/packing.ts';
import { inventoryOf } from './remote-facts.ts';

const aPodSet = (count, options) => ({ count, info: podInfoOf(aPod(options)) });
const near = (topologyKey, role) => ({
  podAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector: { matchLabels: { role } } }],
  },
});

describe('the packing of a gang', () => {
  // These gangs are too large for the exhaustive search of test/properties/packing.test.ts.
  it('lets a small member with few nodes to choose from go before a hundred large ones', () => {
    const inventory = inventoryOf({ cpu: '2', labels: { role: 'head' } }, { cpu: '100' }, { cpu: '100' });
    const podSets = [aPodSet(100, { cpu: '2' }), aPodSet(1, { cpu: '1', nodeSelector: { role: 'head' } })];
    expect(packNow(podSets, inventory, [])).to.include({ placed: 101, leftOver: undefined });
  });

  it('packs a gang that is too large to be tried in place, beside the pods that are there', () => {
    const inventory = inventoryOf(...Array.from({ length: 6 }, () => ({ cpu: '100' })));
    inventory.add(aPodSet(1, { cpu: '10' }).info, 'n0');
    expect(packNow([aPodSet(600, { cpu: '1' })], inventory).placed).to.equal(590);

    const pools = poolsOf(aCluster({ nodeTemplates: [{ allocatable: { cpu: '5' }, maxNodes: 9 }] }));
    const { nodes, placed } = packNow([aPodSet(600, { cpu: '1' })], inventory, pools);
    expect(placed).to.equal(600);
    expect(inventory.nodes.size).to.equal(6);
    expect(nodes[0].map(({ name }) => name)).not.to.include(nextNodes(pools[0], inventory)[0].name);
  });

  const LEADS = [0, 601, 602];
  const leads = { topologyKey: 'zone', labelSelector: { matchLabels: { role: 'lead' } } };
  const KEEPING_LEADS_APART = {
    'anti-affinity': { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [leads] } } },
    'a spread constraint': {
      topologySpreadConstraints: [{ ...leads, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' }],
    },
  };
  for (const [rule, options] of Object.entries(KEEPING_LEADS_APART)) {
    it(`tells a huge gang's members apart by a label that ${rule} selects`, () => {
      const inventory = inventoryOf(...'abcdefghi'.split('').map((zone) => ({ cpu: '100', labels: { zone } })));
      const podSets = Array.from({ length: 603 }, (_, rank) =>
        aPodSet(1, {
          cpu: '1',
          labels: { rank: String(rank), role: LEADS.includes(rank) ? 'lead' : 'worker' },
          ...options,
        }),
      );
      const { nodes, placed } = packNow(podSets, inventory);
      expect(placed).to.equal(603);
      expect(new Set(LEADS.map((rank) => nodes[rank][0].name)).size).to.equal(3);
    });
  }

  it('finds the one zone that holds all the members that must be together', () => {
    const inventory = inventoryOf(...['a', 'b', 'c', 'c'].map((zone) => ({ cpu: '50', labels: { zone } })));
    const { nodes } = packNow(
      [aPodSet(100, { cpu: '1', labels: { role: 'w' }, affinity: near('zone', 'w') })],
      inventory,
      [],
    );
    expect(nodes[0].map(({ labels }) => labels.zone)).to.deep.equal(Array(100).fill('c'));
  });

  it('places a small member first if the large ones must be near it', () => {
    const inventory = inventoryOf({ cpu: '201', labels: { zone: 'a' } });
    const podSets = [
      aPodSet(100, { cpu: '2', affinity: near('zone', 'head') }),
      aPodSet(1, { cpu: '1', labels: { role: 'head' } }),
    ];
    expect(packNow(podSets, inventory, []).placed).to.equal(101);
  });

  it('counts the members that fit, and says why the next does not', () => {
    const { placed, refusal } = packNow([aPodSet(5, { cpu: '3' })], inventoryOf({}, { cpu: '7' }), []);
    expect([placed, refusal.message]).to.deep.equal([3, '0/2 nodes fit: 2 have less than 3 cpu free (most: 1)']);
  });
});
