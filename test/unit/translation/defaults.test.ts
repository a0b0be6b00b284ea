import { expect } from 'chai';
import { affinityFor, remoteClaimName, tolerationsFor } from '../../../src/translation/defaults.ts';
import { aCluster, aPod, aPolicy, aTerm, oneOf, requiring } from '../../support/objects.ts';

describe('pod defaults', () => {
  const [ofPod, ofPolicy, ofCluster] = ['pod', 'policy', 'cluster'].map((pool) =>
    requiring(aTerm(oneOf('pool', pool))),
  );
  const cluster = aCluster({ podDefaults: { affinity: ofCluster } });
  for (const [name, pod, policy, winner] of [
    ["the pod's affinity wins", ofPod, ofPolicy, ofPod],
    ["the policy's is next", undefined, ofPolicy, ofPolicy],
    ["the cluster's is last", undefined, undefined, ofCluster],
    ['an affinity of empty maps is none', { nodeAffinity: {} }, {}, ofCluster],
  ] as const) {
    it(name, () =>
      expect(
        affinityFor(aPod({ affinity: pod }), aPolicy({ podDefaults: { affinity: policy } }).spec, cluster),
      ).to.deep.equal(winner),
    );
  }

  it("adds tolerations up, without repeats or Spillway's own", () => {
    const [soft, hard] = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'gpu', operator: 'Exists', effect }));
    const pod = aPod({ tolerations: [soft, { key: 'spillway.dev/virtual-node', operator: 'Exists' }] });
    const { spec } = aPolicy({ podDefaults: { tolerations: [hard] } });
    expect(tolerationsFor(pod, spec, aCluster({ podDefaults: { tolerations: [soft] } }))).to.deep.equal([soft, hard]);
  });
});

describe('a claim', () => {
  const { spec } = aPolicy({
    volumeClaims: [
      { name: 'work', remoteName: 'anywhere' },
      { name: 'work', remoteName: 'eastern', cluster: 'east' },
      { name: 'cache', remoteName: 'fast', cluster: 'east' },
    ],
  });
  for (const [claim, remote, mapped] of [
    ['work', 'east', 'eastern'],
    ['work', 'west', 'anywhere'],
    ['cache', 'west', undefined],
    ['other', 'east', undefined],
  ] as const) {
    it(`${claim} on ${remote} is ${mapped ?? 'unmapped'}`, () =>
      expect(remoteClaimName(claim, spec, remote)).to.equal(mapped));
  }
});
