import { setMaxListeners } from 'node:events';

/** Aborts at SIGINT, SIGTERM or SIGHUP, so that a long-running command can stop in order. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => controller.abort());
  return controller.signal;
}
