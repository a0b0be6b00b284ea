import TinyQueue from 'tinyqueue';
import { timestamp } from '../../src/api/objects.ts';

export const START_MS = Date.parse('2030-01-01T00:00:00Z');
const STEPS_BETWEEN_REAL_TURNS = 5000;
const MOST_STEPS_IN_AN_INSTANT = 200_000;

/** Time that jumps from one timer to the next. Every promise that can settle does so between two timers. */
export class VirtualClock {
  nowMs = START_MS;
  steps = 0;
  /** Hears what a timer throws. Without it, the run fails. */
  onError;
  #timers = new TinyQueue([], (first, second) => first.dueMs - second.dueMs || first.order - second.order);
  #scheduled = 0;
  #stamp = { second: 0, text: '' };

  /** The present time, as Kubernetes writes it. */
  get timestamp() {
    const second = Math.floor(this.nowMs / 1000);
    if (second !== this.#stamp.second) this.#stamp = { second, text: timestamp(this.nowMs) };
    return this.#stamp.text;
  }

  /** Returns the timer, for `cancel`. */
  after(delayMs, task) {
    const timer = { dueMs: this.nowMs + Math.ceil(delayMs), order: this.#scheduled++, task };
    this.#timers.push(timer);
    return timer;
  }

  cancel(timer) {
    if (timer) timer.task = undefined;
  }

  /** Lets the time pass, or less of it if `isDone` holds earlier. Resolves to whether it did. */
  run(durationMs, isDone = () => false) {
    const endMs = this.nowMs + durationMs;
    let stepsInInstant = 0;
    return new Promise((resolve, reject) => {
      // A tick that is queued from a microtask runs only when no microtask is left.
      const tick = () => process.nextTick(guardedStep);
      const settled = Promise.resolve();
      const step = () => {
        if (isDone()) return resolve(true);
        const timer = this.#takeDue(endMs);
        if (!timer) {
          this.nowMs = endMs;
          return resolve(false);
        }
        stepsInInstant = timer.dueMs === this.nowMs ? stepsInInstant + 1 : 0;
        if (stepsInInstant > MOST_STEPS_IN_AN_INSTANT) throw new Error('a task repeats without letting time pass');
        this.nowMs = timer.dueMs;
        this.#fire(timer);
        // Node reports unhandled rejections, and lets go of them, only on a real turn of the event loop.
        if (++this.steps % STEPS_BETWEEN_REAL_TURNS === 0) setImmediate(guardedStep);
        else void settled.then(tick);
      };
      const guardedStep = () => {
        try {
          step();
        } catch (error) {
          reject(error);
        }
      };
      void settled.then(tick);
    });
  }

  /** Lets time pass until the promise has settled, and returns its value. */
  async resolve(promise, withinMs = 3_600_000) {
    let isSettled = false;
    const note = () => void (isSettled = true);
    promise.then(note, note);
    if (!(await this.run(withinMs, () => isSettled))) throw new Error(`still unsettled after ${withinMs} virtual ms`);
    return promise;
  }

  #takeDue(endMs) {
    while (this.#timers.length > 0 && this.#timers.peek().dueMs <= endMs) {
      const timer = this.#timers.pop();
      if (timer.task) return timer;
    }
    return undefined;
  }

  #fire({ task }) {
    try {
      task();
    } catch (error) {
      if (!this.onError) throw error;
      this.onError(error);
    }
  }
}
