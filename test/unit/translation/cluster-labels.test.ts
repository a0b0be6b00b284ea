import { expect } from 'chai';
import { settle } from '../../../src/translation/cluster-labels.ts';
import { aCluster, aTerm, oneOf, requiring, stored } from '../../support/objects.ts';

describe('cluster labels', () => {
  const [eu, us, gpu] = [oneOf('region', 'eu'), oneOf('region', 'us'), oneOf('gpu', 'yes')];
  for (const [name, selector, affinity, left] of [
    ['sends only node labels', { region: 'eu', gpu: 'yes' }, undefined, { nodeSelector: { gpu: 'yes' } }],
    ['names what rules the cluster out', { region: 'us' }, undefined, { unmet: us }],
    ["leaves real nodes' type label", { type: 'big' }, undefined, { nodeSelector: { type: 'big' } }],
    [
      'drops terms for other clusters',
      undefined,
      requiring(aTerm(us), aTerm(eu, gpu)),
      { affinity: requiring(aTerm(gpu)) },
    ],
    ['drops all terms once one is met', undefined, requiring(aTerm(eu), aTerm(gpu)), {}],
  ] as const) {
    it(name, () => expect(stored(settle(selector, affinity, aCluster()))).to.deep.equal({ preference: 0, ...left }));
  }
});
