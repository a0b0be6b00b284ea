import { expect } from 'chai';
import { prepareFit } from '../../../src/placement/filters/node-filters.ts';
import { Inventory } from '../../../src/placement/inventory/inventory.ts';
import { factsOf } from '../../../src/placement/inventory/node-facts.ts';
import { footprintOf, podInfoOf } from '../../../src/placement/inventory/pod-info.ts';
import { summarize } from '../../../src/placement/filters/refusal.ts';
import { aContainer, aNode, aPod, aTerm, oneOf, requiring } from '../../support/objects.ts';

/** The refusals of a node in zone a, which runs the resident, and of an empty one in zone b. */
function refusals({ pod = {}, node = {}, resident = {} }) {
  const inventory = new Inventory();
  inventory.setNode(factsOf(aNode('a', { labels: { zone: 'a' }, ...node })));
  inventory.setNode(factsOf(aNode('b', { labels: { zone: 'b' } })));
  inventory.add(footprintOf(aPod(resident)), 'a');
  return [...inventory.nodes.values()].map(prepareFit(podInfoOf(aPod(pod)), inventory));
}

const web = { metadata: { labels: { app: 'web' } } };
const byZone = { topologyKey: 'zone', labelSelector: { matchLabels: { app: 'web' } } };
const near = (kind) => ({ affinity: { [kind]: { requiredDuringSchedulingIgnoredDuringExecution: [byZone] } } });
const spread = (more = {}) => ({
  ...web,
  topologySpreadConstraints: [{ ...byZone, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', ...more }],
});
const asking = (requests) => ({ containers: [aContainer(requests)] });
const port = (more = {}) => ({ containers: [aContainer({}, { ports: [{ hostPort: 80, ...more }] })] });
const tainted = (effect) => ({ taints: [{ key: 'gpu', effect }] });

describe('placement rules', () => {
  for (const [name, given, rules] of [
    ['a cordon', { node: { unschedulable: true } }, 'cordon fits'],
    ['a taint', { node: tainted('NoExecute') }, 'taint fits'],
    ['a soft taint', { node: tainted('PreferNoSchedule') }, 'fits fits'],
    ['a tolerated taint', { node: tainted('NoSchedule'), pod: { tolerations: [{ key: 'gpu' }] } }, 'fits fits'],
    ['a selector', { pod: { nodeSelector: { zone: 'b' } } }, 'nodeAffinity fits'],
    ['node affinity', { pod: { affinity: requiring({}, aTerm(oneOf('zone', 'a'))) } }, 'fits nodeAffinity'],
    ['an exact fit', { pod: asking({ cpu: '4' }), resident: asking({ cpu: '1m' }) }, 'resources fits'],
    ['an absent resource', { pod: asking({ 'x/gpu': 1 }), node: { allocatable: { 'x/gpu': 1 } } }, 'fits resources'],
    ['the pod limit', { node: { allocatable: { pods: 1 } } }, 'resources fits'],
    ['a used host port', { pod: port({ hostIP: '127.0.0.1' }), resident: port() }, 'hostPort fits'],
    ['another protocol', { pod: port({ protocol: 'UDP' }), resident: port() }, 'fits fits'],
    ['pod affinity', { pod: near('podAffinity'), resident: web }, 'fits podAffinity'],
    ['the first of a set', { pod: { ...web, ...near('podAffinity') } }, 'fits fits'],
    ['anti-affinity', { pod: near('podAntiAffinity'), resident: web }, 'podAntiAffinity fits'],
    [
      'another namespace',
      { pod: near('podAntiAffinity'), resident: { metadata: { ...web.metadata, namespace: 'x' } } },
      'fits fits',
    ],
    ["a resident's anti-affinity", { pod: web, resident: near('podAntiAffinity') }, 'repelled fits'],
    ['spread', { pod: spread(), resident: web }, 'spread fits'],
    ['soft spread', { pod: spread({ whenUnsatisfiable: 'ScheduleAnyway' }), resident: web }, 'fits fits'],
    ['a missing topology label', { pod: spread(), node: { labels: {} } }, 'topologyKey fits'],
  ] as const) {
    it(`judges ${name}`, () =>
      expect(
        refusals(given)
          .map((each) => each?.rule ?? 'fits')
          .join(' '),
      ).to.equal(rules));
  }

  for (const [given, text] of [
    [{ pod: asking({ cpu: '6' }), resident: asking({ cpu: '1' }) }, '2 have less than 6 cpu free (most: 4)'],
    [
      { pod: { nodeSelector: { zone: 'a' } }, node: tainted('NoSchedule') },
      '1 does not match the node selector or affinity zone=a, 1 has the untolerated taint gpu:NoSchedule',
    ],
  ] as const) {
    it(`says "${text}"`, () => expect(summarize(refusals(given))).to.equal(text));
  }

  const pools = (count) =>
    Array.from({ length: 2 * count }, (_, index) => ({
      rule: 'taint',
      taint: { key: `pool-${index % count}`, effect: 'NoSchedule' },
    }));

  it("names what is wrong with the pod's one suitable node, however many other pools are tainted", () => {
    const causes = summarize([...pools(8), { rule: 'volumeNode', claim: 'data' }]).split(', ');
    expect(causes).to.deep.equal([
      ...[0, 1, 2, 3, 4].map((pool) => `2 have the untolerated taint pool-${pool}:NoSchedule`),
      '1 is out of reach of the volume of the claim data',
      'and 3 more',
    ]);
  });

  it('names every rule that refuses a node, even if those are more than six', () => {
    const others = [
      { rule: 'cordon' },
      { rule: 'nodeAffinity' },
      { rule: 'volumeNode', claim: 'data' },
      { rule: 'nodeFeature', feature: 'Restarts' },
      { rule: 'topologyKey', key: 'zone' },
      { rule: 'resources', short: [{ resource: 'pods' }] },
    ];
    const text = summarize([...pools(3), ...others]);
    for (const refusal of others) expect(text).to.include(summarize([refusal]));
    expect(text).to.match(/^2 have the untolerated taint pool-0:NoSchedule, 1 .*, and 2 more$/);
  });
});
