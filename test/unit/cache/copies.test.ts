import { expect } from 'chai';
import { asCopy } from '../../../src/cache/copies.ts';
import { aPod } from '../../support/objects.ts';

const at = (second) => new Date(second * 1000).toISOString();
const ours = {
  labels: { 'spillway.dev/home': 'home', 'spillway.dev/cluster': 'east' },
  annotations: { 'spillway.dev/home-uid': 'uid', 'spillway.dev/home-namespace': 'team' },
};
const state = ({ ended, deleted, grace = 30, ownGrace = 30, evicted, observedGeneration }) =>
  aPod({
    terminationGracePeriodSeconds: ownGrace,
    metadata: {
      ...ours,
      generation: deleted ? 2 : 1,
      ...(deleted && { deletionTimestamp: at(deleted + grace), deletionGracePeriodSeconds: grace }),
    },
    status: ended
      ? {
          phase: 'Succeeded',
          observedGeneration,
          conditions: evicted && [{ type: 'DisruptionTarget', status: 'True', lastTransitionTime: at(evicted) }],
          containerStatuses: [{ state: { terminated: { finishedAt: at(ended) } } }],
        }
      : { phase: 'Running' },
  });

describe('a copy that exits 0', () => {
  for (const [name, states, interrupted] of [
    ['and is left alone', [{}, { ended: 10 }], false],
    ['and is deleted in the same second', [{ ended: 10 }, { ended: 10, deleted: 10, grace: 0 }], false],
    ['just before its deletion, and is reported after it', [{ deleted: 10 }, { ended: 9, deleted: 10 }], false],
    ['when it is deleted', [{ deleted: 10 }, { ended: 10, deleted: 10 }], true],
    [
      'when it is deleted, and is then removed by its kubelet',
      [{ deleted: 10 }, { ended: 10, deleted: 10 }, { ended: 10, deleted: 12, grace: 0 }],
      true,
    ],
    ['and is first seen after its kubelet has removed it', [{ ended: 10, deleted: 12, grace: 0 }], true],
    ['and is next seen after its kubelet has removed it', [{}, { ended: 10, deleted: 12, grace: 0 }], true],
    ['and is first seen with its grace period cut to a second', [{ ended: 10, deleted: 12, grace: 1 }], true],
    [
      'with no grace period of its own, just before it is removed',
      [{ ended: 10, deleted: 12, grace: 0, ownGrace: 0 }],
      true,
    ],
    ['within its long grace period of its removal', [{ ended: 10, deleted: 500, grace: 0, ownGrace: 600 }], true],
    ['after an eviction, long before it is removed', [{ evicted: 9, ended: 10, deleted: 500, grace: 0 }], true],
    [
      'under a kubelet that saw the deletion, long before it is removed',
      [{ ended: 10, deleted: 500, grace: 0, observedGeneration: 2 }],
      true,
    ],
    [
      'more than its grace period before its deletion',
      [{ ended: 10, deleted: 41, grace: 0, observedGeneration: 1 }],
      false,
    ],
    ['long before it is evicted', [{ ended: 10, evicted: 500, deleted: 500, grace: 0 }], false],
    ['just before a deletion whose grace period is intact', [{ ended: 9, deleted: 10, observedGeneration: 2 }], false],
  ] as const) {
    it(`${name} is ${interrupted ? '' : 'not '}interrupted`, () => {
      const copy = states.reduce((previous, each) => asCopy(state(each), 'home', previous), undefined);
      expect(copy.interrupted).to.equal(interrupted);
    });
  }
});
