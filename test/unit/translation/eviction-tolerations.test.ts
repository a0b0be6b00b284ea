import { expect } from 'chai';
import { LIMITED_TOLERATIONS_ANNOTATION } from '../../../src/api/names.ts';
import { MAX_ANNOTATION_BYTES } from '../../../src/api/objects.ts';
import { savingLimits, unlimitedTolerations, withSavedLimits } from '../../../src/translation/eviction-tolerations.ts';
import { aPod, ownedBy, stored } from '../../support/objects.ts';

const toleration = (name, tolerationSeconds?) =>
  stored({ key: `node.kubernetes.io/${name}`, operator: 'Exists', effect: 'NoExecute', tolerationSeconds });
const AUTHORED = [toleration('not-ready', 10), toleration('unreachable', 20)];
const UNLIMITED = [toleration('not-ready'), toleration('unreachable')];

const patched = (pod) =>
  stored(aPod({ metadata: { annotations: savingLimits(pod) }, tolerations: unlimitedTolerations(pod) }));

describe('the eviction tolerations of an offloaded pod', () => {
  for (const kind of ['ReplicaSet', 'Job', 'StatefulSet']) {
    it(`lose their limits on a pod of a ${kind}`, () => {
      const pod = patched(aPod({ metadata: ownedBy(kind), tolerations: AUTHORED }));
      expect(pod.spec.tolerations).to.deep.equal(UNLIMITED);
      expect(unlimitedTolerations(pod)).to.equal(undefined);
    });
  }

  it('get their limits back for a copy that is made later', () =>
    expect(withSavedLimits(patched(aPod({ tolerations: AUTHORED }))).spec.tolerations).to.deep.equal(AUTHORED));

  it('keep the saved limit of one, when an update has given the other a new limit', () => {
    const pod = patched(aPod({ tolerations: AUTHORED }));
    pod.spec.tolerations[1] = toleration('unreachable', 99);
    expect(withSavedLimits(patched(pod)).spec.tolerations).to.deep.equal([AUTHORED[0], toleration('unreachable', 99)]);
  });

  it('are not saved on a pod whose annotations are at their size limit', () => {
    const annotations = { a: 'x'.repeat(MAX_ANNOTATION_BYTES - 1) };
    expect(savingLimits(aPod({ metadata: { annotations }, tolerations: AUTHORED }))).to.equal(undefined);
  });

  it('gain nothing from an annotation that a tenant has written', () => {
    for (const text of ['{', 'null', '[1]', JSON.stringify([{ operator: 'Exists', tolerationSeconds: 5 }])]) {
      const pod = aPod({
        metadata: { annotations: { [LIMITED_TOLERATIONS_ANNOTATION]: text } },
        tolerations: UNLIMITED,
      });
      expect(withSavedLimits(pod).spec.tolerations).to.deep.equal(UNLIMITED);
    }
  });
});
