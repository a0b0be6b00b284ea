import { expect } from 'chai';
import { parseDurationMs } from '../../../src/api/duration.ts';

describe('durations', () => {
  const cases = { '0s': 0, '250ms': 250, '1.5s': 1500, '15m': 900_000, '1h30m': 5_400_000, '1m5ms': 60_005 };
  for (const [text, ms] of Object.entries(cases)) {
    it(`reads ${text}`, () => expect(parseDurationMs(text)).to.equal(ms));
  }

  for (const text of ['', '30', 's', '-5s', '1d', '5 m', '1.2.3s', '5sx']) {
    it(`refuses "${text}"`, () => expect(() => parseDurationMs(text)).to.throw(RangeError, 'such as 30s'));
  }
});
