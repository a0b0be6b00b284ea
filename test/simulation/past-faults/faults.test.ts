import { expect } from 'chai';
import { PAST_FAULTS } from './faults.ts';
import { sourcesWith } from './put-back.ts';

describe('the past faults', () => {
  it("can each be put back into today's source", () => {
    for (const fault of PAST_FAULTS) expect(sourcesWith([fault]).size, fault.name).to.be.above(0);
  });
});
