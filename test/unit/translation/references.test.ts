import { expect } from 'chai';
import { referencesOf } from '../../../src/translation/references.ts';

const ref = { name: 'key' };

describe('referencesOf', () => {
  it("finds every storage driver's Secret", () => {
    const drivers = ['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'];
    for (const source of [
      { azureFile: { secretName: 'key' } },
      ...drivers.map((driver) => ({ [driver]: { secretRef: ref } })),
    ]) {
      expect(referencesOf({ containers: [], volumes: [{ name: 'data', ...source }] })).to.deep.equal([
        { kind: 'Secret', name: 'key', optional: false },
      ]);
    }
  });

  it('calls a reference optional only if every use is', () => {
    const isOptional = (...uses) =>
      referencesOf({
        containers: [{ name: 'main', envFrom: uses.map((optional) => ({ secretRef: { ...ref, optional } })) }],
      })[0]!.optional;
    expect([isOptional(true, true), isOptional(true, false), isOptional(undefined, true)]).to.deep.equal([
      true,
      false,
      false,
    ]);
  });
});
