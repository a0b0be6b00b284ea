/** All that a replica knows of time and chance. The simulator has its own, which makes every run repeatable. */
export interface Clock {
  nowMs(): number;
  /** A time that is never set back, and means something only beside another reading. */
  monotonicMs(): number;
  /** Runs the task after the delay, unless the function that is returned is called first. */
  after(delayMs: number, task: () => void): () => void;
  /** Runs the task once the event loop has served the I/O that is waiting. */
  soon(task: () => void): void;
  /** Returns a function that tells for how many milliseconds a computation has held the event loop since this call. */
  stopwatch(): () => number;
  /** A random number from 0 to 1, by which timers are spread apart. */
  jitter(): number;
}

/** Node fires a timer with any longer delay at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, task) {
    const timer = setTimeout(task, Math.min(delayMs, MAX_TIMER_MS));
    return () => clearTimeout(timer);
  },
  soon: (task) => void setImmediate(task),
  stopwatch() {
    const startMs = performance.now();
    return () => performance.now() - startMs;
  },
  jitter: () => Math.random(),
};
