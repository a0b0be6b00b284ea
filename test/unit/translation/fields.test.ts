import { expect } from 'chai';
import { copyOf } from '../../../src/translation/copy.ts';
import { COPIED_FIELDS, DROPPED_FIELDS } from '../../../src/translation/fields.ts';
import { aCluster, aPod, aPolicy } from '../../support/objects.ts';

const destination = { homeId: 'home', cluster: aCluster(), namespace: 'there', policy: aPolicy().spec, forced: false };
const sent = (field, value) => copyOf(aPod({ [field]: value }), destination).spec[field];

describe('the table of pod fields', () => {
  it('is true of copied fields, and of one that it lacks', () => {
    for (const field of [...COPIED_FIELDS, 'notInventedYet'])
      expect(sent(field, [{ name: field }]), field).to.deep.equal([{ name: field }]);
  });

  it('is true of dropped fields', () => {
    for (const field of Object.keys(DROPPED_FIELDS)) expect(sent(field, 'set'), field).to.equal(undefined);
  });
});
