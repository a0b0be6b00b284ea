import { expect } from 'chai';
import { policySpec } from '../../../src/api/policy.ts';
import { policyManifest } from '../../../src/commands/offload.ts';

describe('the returnAfter of a new policy', () => {
  for (const [given, returnAfter] of [
    [{}, '10m'],
    [{ preference: 'LocalFirst', returnAfter: undefined }, '10m'],
    [{ returnAfter: 'Never' }, 'Never'],
    [{ returnAfter: '1h' }, '1h'],
    [{ preference: 'RemoteFirst' }, 'Never'],
  ] as const) {
    it(`is ${returnAfter} if offload is given ${JSON.stringify(given)}`, () => {
      expect(policyManifest('team', given).spec).to.include({ returnAfter });
    });
  }

  it('is Never if a manifest leaves it out', () => {
    expect(policySpec.parse({})).to.include({ returnAfter: 'Never' });
  });
});
