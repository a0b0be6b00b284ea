// Each feature fills a case in which that feature decides whether the pod is scheduled.
import type { DeviceCase } from './device-case.ts';
import { expressionOn, PCI, SAFE_TOPICS, type Topic } from './expressions.ts';

/** The turn counts the earlier cases of the feature. */
type Feature = (given: DeviceCase, turn: number) => void;

const upTo = ({ dice }: DeviceCase, most: number): number => 1 + dice.below(most);
const anyExpression = ({ dice }: DeviceCase): string => expressionOn(dice.pick(SAFE_TOPICS), dice);
const broadly = ({ dice }: DeviceCase): string[] =>
  dice.pick([[], ['A.mig == true'], ['A.numa == 0'], ['A.cores > 0']]).slice();

const anyAttribute = ({ dice, driver }: DeviceCase): string =>
  dice.pick([
    `${PCI}/root`,
    ...['numa', 'mig', 'model', 'firmware', 'link', 'nvlink'].map((name) => `${driver}/${name}`),
  ]);

/**
 * Only the first alternative may ask for all devices. In a later one, kube-scheduler 1.34.3 takes one device and then goes
 * on with the first alternative, a fault that https://github.com/kubernetes/kubernetes/pull/137347 has since mended.
 */
const amountAt = (rank: number, { dice }: DeviceCase, counts: number[]): number | 'All' =>
  dice.pick<number | 'All'>(rank === 0 ? [...counts, 'All'] : counts);

function pin(given: DeviceCase): void {
  given.pinnedTo = given.dice.pick(given.nodeNames);
}

/** With one device, the verdict is the expression's value. */
const selecting =
  (topic: Topic): Feature =>
  (given, turn) => {
    given.addPool([1]);
    given.addClaim([given.asking(1, [expressionOn(topic, given.dice, turn)])]);
  };

/** kube-scheduler visits a node's slices in no fixed order, so a selector may fail only where there is just one. */
const errorsInSearch: Feature = (given) => {
  const { dice } = given;
  for (const nodeName of given.nodeNames.slice(0, upTo(given, 2))) given.addPool([upTo(given, 4)], { nodeName });
  given.addAllocated(20);
  const failing = (rank = 0) => given.asking(amountAt(rank, given, [1, 1, 2]), [expressionOn('selector errors', dice)]);
  const sound = () => given.asking(upTo(given, 2), broadly(given));
  given.addClaim(dice.pick([[failing()], [sound(), failing()], [failing(), sound()], [[sound(), failing(1)]]]).slice());
};

const everything: Feature = (given) => {
  const { dice, nodeNames } = given;
  const sizes = () => dice.several(1, 2, () => upTo(given, 2));
  for (const nodeName of nodeNames) {
    const name = given.addPool(sizes(), { nodeName }, { generation: 2, missing: dice.chance(8) ? 1 : 0 });
    if (dice.chance(15)) given.addPool(sizes(), { nodeName }, { name });
  }
  if (dice.chance(50))
    given.addPool(sizes(), dice.pick([{ allNodes: true }, { nodeSelector: given.racks('In', 'a') }]));
  if (dice.chance(40)) given.addAllocated(25);
  const className = dice.chance(30) ? given.addClass(anyExpression(given)) : undefined;
  for (let left = dice.chance(30) ? 2 : 1; left > 0; left--) {
    const constraints = dice.maybe(35, [{ matchAttribute: anyAttribute(given), requests: dice.maybe(30, ['r0']) }]);
    // A request for all devices is an error if one breaks a constraint, and so it too depends on the order of slices.
    const exact = (rank: number) =>
      given.asking(
        constraints ? dice.pick([1, 1, 2]) : amountAt(rank, given, [1, 1, 1, 1, 2]),
        dice.several(0, 1, () => anyExpression(given)),
        dice.maybe(50, className),
      );
    given.addClaim(
      dice.several(1, 2, () => (dice.chance(35) ? dice.several(2, 3, exact) : exact(0))),
      constraints,
    );
  }
};

const STRUCTURES: Record<string, Feature> = {
  'class selectors'(given) {
    given.addPool([upTo(given, 3)]);
    const className = given.addClass(...given.dice.several(1, 2, () => anyExpression(given)));
    given.addClaim([given.asking(1, [], className)]);
  },
  'missing classes'(given) {
    given.addPool([1]);
    const second = given.asking(1, [], given.dice.maybe(50, 'missing'));
    given.addClaim([given.dice.chance(50) ? second : [given.asking(1), second]]);
  },
  ExactCount(given) {
    for (const nodeName of given.nodeNames) given.addPool([upTo(given, 4)], { nodeName });
    given.addClaim([given.asking(1 + upTo(given, 4))]);
  },
  All(given) {
    given.addPool([upTo(given, 3)]);
    given.addAllocated(20);
    given.addClaim([given.asking('All', broadly(given)), ...given.dice.several(0, 1, () => given.asking(1))]);
  },
  'the limit of 32 devices'(given) {
    const { dice } = given;
    given.addPool([dice.pick([32, 33, 34])]);
    const many = given.asking(dice.pick([31, 32, 32, 'All', 'All']));
    const few = given.asking(1);
    given.addClaim(dice.pick([[many], [many, few], [few, many], [few, [many, few]], [[many, few], few]]).slice());
  },
  'several slices'(given) {
    for (let left = upTo(given, 2); left > 0; left--)
      given.addPool(given.dice.several(2, 3, () => given.dice.below(3)));
    given.addClaim([given.asking(1 + upTo(given, 5))]);
  },
  'slices with a nodeSelector'(given) {
    const { dice } = given;
    given.addPool([2], { nodeSelector: given.racks(dice.pick(['In', 'NotIn']), dice.pick(['a', 'b', 'c'])) });
    pin(given);
    given.addClaim([given.asking(upTo(given, 2))]);
  },
  'slices for all nodes'(given) {
    given.addPool([upTo(given, 2)], { allNodes: true });
    given.addPool([1]);
    pin(given);
    given.addClaim([given.asking(1 + upTo(given, 2))]);
  },
  'stale generations'(given) {
    const { dice, nodeNames } = given;
    const generations = dice.pick([
      [1, 2],
      [2, 1],
    ]);
    const name = given.addPool([upTo(given, 3)], undefined, { generation: generations[0] });
    given.addPool(
      [upTo(given, 3)],
      { nodeName: nodeNames[dice.chance(25) ? 1 : 0] },
      { name, generation: generations[1] },
    );
    given.addClaim([given.asking(1 + upTo(given, 2))]);
  },
  'incomplete pools'(given) {
    const { dice, nodeNames } = given;
    given.addPool([2]);
    const name = given.addPool([1], { nodeName: dice.pick(nodeNames) }, { missing: 1 });
    // The pool's other slice may be on the other node.
    if (dice.chance(30)) {
      given.addPool([0], { nodeName: dice.pick(nodeNames) }, { name, missing: 1 });
    }
    if (dice.chance(50)) given.pinnedTo = nodeNames[0];
    given.addClaim([given.asking(dice.pick([2, 3, 'All', 'All']))]);
  },
  'allocated claims'(given) {
    given.addPool([3], given.dice.maybe(30, { allNodes: true }));
    given.addAllocated(50, { adminAccess: given.dice.maybe(20, true) });
    given.addClaim([given.asking(upTo(given, 3))]);
  },
  'shared claims'(given) {
    const nodeSelector = given.racks('In', ...given.dice.pick([['a'], ['b'], ['a', 'b']]));
    given.addPool([1], { nodeSelector });
    given.addAllocated(100, { sharedOn: nodeSelector });
    if (given.dice.chance(50)) return pin(given);
    given.addPool([1]);
    given.addClaim([given.asking(1)]);
  },
  'several requests'(given) {
    given.addPool([2 + upTo(given, 3)]);
    given.addClaim(given.dice.several(2, 3, () => given.asking(upTo(given, 2), broadly(given))));
  },
  'several claims'(given) {
    for (const nodeName of given.nodeNames) given.addPool([1 + upTo(given, 3)], { nodeName });
    for (let left = 1 + upTo(given, 2); left > 0; left--)
      given.addClaim([given.asking(upTo(given, 2), broadly(given))]);
  },
  firstAvailable(given) {
    given.addPool([1 + upTo(given, 2)]);
    const alternative = (rank: number) => given.asking(amountAt(rank, given, [1, 2, 3]), broadly(given));
    given.addClaim(given.dice.several(1, 2, () => given.dice.several(2, 3, alternative)));
  },
  matchAttribute(given) {
    const { dice } = given;
    given.addPool([3 + dice.below(2)]);
    const constraint = () => ({
      matchAttribute: anyAttribute(given),
      requests: dice.pick([undefined, undefined, ['r0'], ['r1'], ['r0', 'r1/a0'], ['r0', 'r1/a1']])?.slice(),
    });
    given.addClaim([given.asking(2), [given.asking(2), given.asking(1)]], dice.several(1, 2, constraint));
  },
  'All with matchAttribute'(given) {
    const { dice } = given;
    for (const nodeName of given.nodeNames.slice(0, upTo(given, 2))) given.addPool([upTo(given, 3)], { nodeName });
    given.addAllocated(25);
    const all = given.asking('All', broadly(given));
    given.addClaim([dice.chance(70) ? all : [all, given.asking(1)]], [{ matchAttribute: anyAttribute(given) }]);
  },
  'errors in the search': errorsInSearch,
};

const TOPICS: Topic[] = [...SAFE_TOPICS, 'selector errors'];

export const FEATURES: Record<string, Feature> = {
  ...Object.fromEntries(TOPICS.map((topic) => [topic, selecting(topic)])),
  ...STRUCTURES,
  everything,
};

/** How often each feature has a turn in one round. */
export const SHARES = Object.keys(FEATURES).flatMap((name) => Array<string>(name === 'everything' ? 25 : 3).fill(name));
