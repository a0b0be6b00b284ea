import { expect } from 'chai';
import { runSeed } from './generated/scenario.ts';

describe('a generated run', () => {
  const digestOf = async (seed) => (await runSeed(seed, { isTraced: true, busyMs: 30_000 })).digest;

  it('makes the same writes at the same times whenever its seed is played', async () => {
    const [first, other] = [await digestOf(16), await digestOf(4)];
    expect(await digestOf(16)).to.equal(first);
    expect(other).not.to.equal(first);
  });
});
