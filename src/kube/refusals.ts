import type { Pod } from '../api/objects.ts';
import { ApiError } from './errors.ts';
import type { EventRecorder } from './events.ts';
import { Pods } from './kinds.ts';

export const UPDATE_REFUSED = 'UpdateRefused';

/** Awaits a write that the pod needs in order to start. If the cluster refuses it, an event on the pod says so. */
export async function showingRefusal<T>(
  { events }: { events: Pick<EventRecorder, 'record'> },
  pod: Pod,
  cluster: string,
  write: Promise<T>,
): Promise<T> {
  try {
    return await write;
  } catch (error) {
    if (error instanceof ApiError && error.code !== 409 && error.code !== 429) {
      const message = `the pod cannot start until ${cluster} accepts an update: ${error.message}`;
      events.record(Pods, pod, { type: 'Warning', reason: UPDATE_REFUSED, message });
    }
    throw error;
  }
}
