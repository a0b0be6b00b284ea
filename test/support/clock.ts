import { parseDurationMs } from '../../src/api/duration.ts';
import { NOW } from './objects.ts';

/** A clock that moves only when it is told to, and then runs the timers that have come due, in order. */
export function aClock() {
  let nowMs = Date.parse(NOW);
  const timers = new Set();
  return {
    nowMs: () => nowMs,
    monotonicMs: () => nowMs,
    stopwatch: () => () => 0,
    jitter: () => 0.5,
    soon(task) {
      this.after(0, task);
    },
    after(delayMs, task) {
      const timer = { atMs: nowMs + delayMs, task };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(duration = '0s') {
      const endMs = nowMs + parseDurationMs(duration);
      for (;;) {
        const [next] = [...timers].filter(({ atMs }) => atMs <= endMs).sort((a, b) => a.atMs - b.atMs);
        if (!next) break;
        timers.delete(next);
        nowMs = next.atMs;
        next.task();
      }
      nowMs = endMs;
    },
  };
}
