import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { systemClock } from '../../../src/kube/clock.ts';
import { Listeners } from '../../../src/kube/listeners.ts';
import { backoffMs } from '../../../src/kube/pause.ts';
import { WorkQueue } from '../../../src/kube/work-queue.ts';
import { createLogger } from '../../../src/telemetry/logger.ts';

describe('work queue', () => {
  let stop;
  beforeEach(() => (stop = new AbortController()));
  afterEach(() => stop.abort());

  /** A running queue whose reconcilers each wait to be finished by the test. */
  function start(options = {}) {
    const calls = [];
    const started = new Listeners();
    const reconcile = (key) =>
      new Promise((finish, fail) => {
        calls.push({ key, finish, fail });
        started.emit();
      });
    const queue = new WorkQueue({
      clock: systemClock,
      log: createLogger('silent'),
      reconcile,
      firstRetryMs: 1,
      maxRetryMs: 2,
      ...options,
    });
    const call = async (index) => {
      await started.until(() => calls.length > index, stop.signal);
      return calls[index];
    };
    const keys = async () => {
      await nextTurn();
      await nextTurn();
      return calls.map(({ key }) => key);
    };
    return { queue, call, keys, stopped: queue.run(stop.signal) };
  }

  it('takes each waiting key once, in order, up to its concurrency', async () => {
    const { queue, call, keys } = start({ concurrency: 2 });
    queue.addAll(['a', 'b', 'a', 'c', 'c']);
    expect(await keys()).to.deep.equal(['a', 'b']);
    expect(queue.depth).to.equal(1);
    (await call(0)).finish();
    expect(await keys()).to.deep.equal(['a', 'b', 'c']);
  });

  it('runs a key that changed meanwhile once more, but never twice at once', async () => {
    const { queue, call, keys } = start();
    queue.add('a');
    const first = await call(0);
    queue.addAll(['a', 'a']);
    expect(await keys()).to.deep.equal(['a']);
    first.finish();
    (await call(1)).finish();
    expect(await keys()).to.deep.equal(['a', 'a']);
  });

  it('never drops a failing key', async () => {
    let retries = 0;
    const { queue, call } = start({ onRetry: () => retries++ });
    queue.add('a');
    for (let attempt = 0; attempt < 40; attempt++) (await call(attempt)).fail(new Error('not yet'));
    expect((await call(40)).key).to.equal('a');
    expect(retries).to.equal(40);
  });

  it('lets other keys, and a fresh change, overtake a back-off', async () => {
    const { queue, call, keys } = start({ concurrency: 1, firstRetryMs: 3_600_000, maxRetryMs: 3_600_000 });
    queue.addAll(['a', 'b']);
    (await call(0)).fail(new Error('not yet'));
    (await call(1)).finish();
    expect(await keys()).to.deep.equal(['a', 'b']);
    queue.add('a');
    (await call(2)).finish();
    expect(await keys()).to.deep.equal(['a', 'b', 'a']);
  });

  it('looks again when the reconciler asks to', async () => {
    const { queue, call } = start();
    queue.add('a');
    (await call(0)).finish(5);
    expect((await call(1)).key).to.equal('a');
  });

  it('finishes the work under way when stopped, and starts no more', async () => {
    const { queue, call, keys, stopped } = start({ concurrency: 1 });
    queue.addAll(['a', 'b']);
    const first = await call(0);
    stop.abort();
    expect(await Promise.race([stopped, nextTurn('still working')])).to.equal('still working');
    first.finish();
    await stopped;
    expect(await keys()).to.deep.equal(['a']);
  });

  it('doubles its back-off up to the limit', () => {
    expect(backoffMs(systemClock, 1, 100, 10_000)).to.be.within(75, 100);
    expect(backoffMs(systemClock, 4, 100, 10_000)).to.be.within(600, 800);
    expect(backoffMs(systemClock, 5000, 100, 10_000)).to.be.within(7500, 10_000);
  });
});
