import { expect } from 'chai';
import { RateLimit } from '../../../src/tunnel/gateway/rate-limit.ts';
import { aClock } from '../../support/clock.ts';

describe("a tunnel's rate limit", () => {
  /** Each stream asks for its next 100 bytes as soon as the last have passed. */
  function underLoad(streams, rate = { bytesPerSecond: 10_000 }) {
    const clock = aClock();
    const limit = new RateLimit(clock, () => rate.bytesPerSecond);
    const passed = {};
    const send = (namespace) =>
      limit.paceFor(namespace)(100, () => {
        passed[namespace] = (passed[namespace] ?? 0) + 100;
        clock.soon(() => send(namespace));
      });
    const withdrawals = streams.map(send);
    return { clock, limit, passed, withdrawals };
  }

  it('is shared equally by namespaces, however many streams each has', () => {
    const { clock, limit, passed } = underLoad([...Array(20).fill('many'), 'one']);
    clock.advance('2s');
    expect(limit.bytes).to.be.within(20_000, 20_700);
    expect(passed.one).to.be.within(9000, 11_000);
  });

  it('follows a new rate', () => {
    const rate = { bytesPerSecond: 1 };
    const { clock, limit } = underLoad(['team'], rate);
    clock.advance('1s');
    expect(limit.bytes).to.equal(100);
    rate.bytesPerSecond = 1000;
    clock.advance('3s');
    expect(limit.bytes).to.be.within(1900, 3200);
  });

  it('spends nothing on a stream that has gone', () => {
    const { clock, passed, withdrawals } = underLoad(['first', 'gone'], { bytesPerSecond: 1000 });
    withdrawals[1]();
    clock.advance('1s');
    expect(passed).to.have.all.keys('first');
  });
});
