import { timeMs, type Event } from '../api/objects.ts';
import type { Notice } from '../kube/events.ts';

/** Each list brings up to an hour of events, most of which home has had already. */
const OLDEST_MS = 120_000;

export interface Heard {
  notice: Notice;
  count: number;
}

const lastMsOf = ({ series, lastTimestamp, eventTime, metadata }: Event) =>
  timeMs(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp);

export const isStale = (event: Event, nowMs: number): boolean => lastMsOf(event) < nowMs - OLDEST_MS;

/** The event as it is shown at home. */
export function heardFrom(remote: string, event: Event): Heard {
  return {
    notice: {
      type: event.type === 'Warning' ? 'Warning' : 'Normal',
      reason: event.reason ?? 'Remote',
      message: `${remote}: ${event.message ?? ''}`,
      fieldPath: event.involvedObject.fieldPath,
    },
    count: event.series?.count ?? event.count ?? 1,
  };
}
