import { keyOf, type KubeObject } from '../api/objects.ts';
import { messageOf, type Logger } from '../telemetry/logger.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Clock } from './clock.ts';
import type { EventRecorder } from './events.ts';
import type { Kind } from './kinds.ts';
import { backoffMs, childOf, pause } from './pause.ts';

/** Where an unexpected error happened. */
export interface FaultSite {
  /** The watch, controller or task that met it. */
  part: string;
  remote?: string;
  /** The object at home that was being handled, if there is one. */
  about?: { kind: Kind; object: KubeObject };
}

/** Makes an unexpected error known without throwing it on, so that other objects are still handled. */
export type ReportFault = (error: unknown, site: FaultSite) => void;

export function faultReporter(events: Pick<EventRecorder, 'record'>, metrics: Metrics, log: Logger): ReportFault {
  return (err, { part, remote, about }) => {
    metrics.count('internal_errors_total', { part, remote: remote ?? '' });
    log.error({ err, part, remote, object: about && keyOf(about.object.metadata) }, 'an unexpected error');
    if (!about) return;
    const message = `Spillway's ${part} failed on this object: ${messageOf(err)}. Other objects are not affected. If it goes on, create the object again, and report the fault.`;
    events.record(about.kind, about.object, { type: 'Warning', reason: 'InternalError', message });
  };
}

/** Runs the task again each time that it fails, until it ends well. Each run's signal aborts when that run fails. */
export async function restartOnFailure(
  clock: Clock,
  task: (signal: AbortSignal) => Promise<unknown> | void,
  onFailure: (error: unknown) => void,
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    const run = childOf(signal);
    try {
      await task(run.signal);
      return;
    } catch (error) {
      run.abort();
      onFailure(error);
      await pause(clock, backoffMs(clock, failures, 200, 30_000), signal);
    }
  }
}
