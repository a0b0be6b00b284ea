import { expect } from 'chai';
import { planPod } from '../../../src/lab/kubelet/pod-plan.ts';

describe('the simulated kubelet, given a finished pod with no grace period left', () => {
  function stepAfter(nowMs, finalizers?) {
    const metadata = { deletionTimestamp: '1970-01-01T00:00:00Z', deletionGracePeriodSeconds: 0, finalizers };
    return planPod({ metadata, spec: {}, status: { phase: 'Succeeded' } }, { nowMs, stoppingMs: 0 });
  }

  it('completes its deletion if the API server has not done so within a second', () => {
    expect([stepAfter(0), stepAfter(1000)]).to.deep.equal([{ kind: 'wait', ms: 1000 }, { kind: 'delete' }]);
  });

  it('leaves it to its finalizer', () => {
    expect(stepAfter(1000, ['example.com/hold'])).to.equal(undefined);
  });
});
