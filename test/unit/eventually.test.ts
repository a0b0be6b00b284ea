import { expect } from 'chai';
import { pause } from '../../src/kube/pause.ts';
import { eventually } from '../support/lab.ts';

describe('waiting on a condition in a test', () => {
  it('looks again after a try that outlasts the timeout', async () => {
    let tries = 0;
    const slowAtFirst = async () => {
      if (++tries > 1) return 'done';
      await pause(30);
      throw new Error('not yet');
    };
    expect(await eventually(slowAtFirst, { timeoutMs: 10 })).to.equal('done');
  });

  it('gives up with the last error', async () => {
    let tries = 0;
    const never = () => expect.fail(`try ${++tries}`);
    const error = await eventually(never, { timeoutMs: 10 }).catch((thrown) => thrown);
    expect(error.message).to.equal(`try ${tries}`);
    expect(tries).to.be.above(1);
  });
});
