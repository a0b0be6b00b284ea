import { uidOf, type Pod } from '../../api/objects.ts';
import type { EventRecorder } from '../../kube/events.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { reportKeptWaiting, type JobRetries } from './job-retries.ts';

export interface TimeoutParts {
  scheduler: Scheduler;
  jobRetries: JobRetries;
  events: Pick<EventRecorder, 'record'>;
}

/**
 * Asks whether a pod that has outlasted its `pendingTimeout` may fail, and returns why it must go on waiting if not. A
 * member takes its whole gang with it, so each of those must have a retry.
 */
export async function whyKeptWaiting(
  { scheduler, jobRetries, events }: TimeoutParts,
  pod: Pod,
): Promise<string | undefined> {
  const members = scheduler.gangs.of(uidOf(pod))?.status.initialMembers ?? [];
  const others = members.filter((member) => uidOf(member) !== uidOf(pod));
  const refusal = await jobRetries.claim([pod, ...others]);
  if (!refusal) return undefined;
  const message = `${others.length > 0 ? 'Its gang is not withdrawn' : 'It is not failed'} after its pendingTimeout, since ${refusal}`;
  reportKeptWaiting(events, pod, message);
  return message;
}
