import { setMaxListeners } from 'node:events';
import type { Clock } from './clock.ts';

/** Waits, and returns early without throwing when the signal aborts. */
export function pause(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = () => {
      cancel();
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const cancel = clock.after(ms, end);
    signal?.addEventListener('abort', end);
  });
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}

/** A controller that also aborts with any of its parents, and lets go of them once it has aborted. */
export function childOf(...parents: AbortSignal[]): AbortController {
  const child = new AbortController();
  setMaxListeners(0, ...parents, child.signal);
  const abort = () => child.abort();
  for (const parent of parents) parent.addEventListener('abort', abort);
  child.signal.addEventListener('abort', () => parents.forEach((parent) => parent.removeEventListener('abort', abort)));
  if (parents.some(({ aborted }) => aborted)) abort();
  return child;
}

/** Doubles with each failure up to the limit, with jitter so that retries do not arrive together. */
export function backoffMs(clock: Clock, failures: number, firstMs: number, limitMs: number): number {
  return Math.min(limitMs, firstMs * 2 ** Math.min(failures - 1, 30)) * (0.75 + clock.jitter() / 4);
}

/** Runs the task now, and again after each period, until the signal aborts. */
export async function repeat(clock: Clock, periodMs: number, task: () => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    task();
    await pause(clock, periodMs, signal);
  }
}
