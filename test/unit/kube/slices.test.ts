import { expect } from 'chai';
import { flatMapInSlices } from '../../../src/controllers/mirroring.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { WorkQueue } from '../../../src/kube/work-queue.ts';
import { createLogger } from '../../../src/telemetry/logger.ts';

/** On this clock each step takes 4 ms. `slices` has the number of steps in each turn of the event loop. */
function slowSteps() {
  const slices = [0];
  let nowMs = 0;
  const clock = {
    ...systemClock,
    soon: (task) => systemClock.soon(() => (slices.push(0), task())),
    stopwatch:
      (startMs = nowMs) =>
      () =>
        nowMs - startMs,
  };
  function step() {
    nowMs += 4;
    slices[slices.length - 1]++;
  }
  return { clock, step, slices };
}

const KEYS = Array.from({ length: 30 }, (_, index) => String(index));

describe('work that does no I/O', () => {
  it('lets the event loop run between the reconciles of a queue', async () => {
    const { clock, step, slices } = slowSteps();
    const stop = new AbortController();
    const reconcile = (key) => (step(), key === KEYS.at(-1) ? stop.abort() : undefined);
    const queue = new WorkQueue({ clock, log: createLogger('silent'), reconcile });
    const stopped = queue.run(stop.signal);
    queue.addAll(KEYS);
    await stopped;
    expect(Math.max(...slices)).to.be.at.most(6);
  });

  it("lets the event loop run between a namespace's mirrors", async () => {
    const { clock, step, slices } = slowSteps();
    expect(await flatMapInSlices(KEYS, clock, (key) => (step(), [key]))).to.deep.equal(KEYS);
    expect(Math.max(...slices)).to.equal(3);
  });
});
