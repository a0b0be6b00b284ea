import { sameJson } from '../../api/equality.ts';
import { timestamp, type Pod, type PodStatus } from '../../api/objects.ts';
import type { Context } from '../../clusters/context.ts';
import { ignoring } from '../../kube/errors.ts';
import { Pods } from '../../kube/kinds.ts';
import { waitingStatus, type Cause } from '../../translation/status.ts';

/** Under the pod's UID and resourceVersion, so that no write lands on a state that its author has not seen. */
export async function writeStatus({ home, events }: Context, pod: Pod, status: PodStatus): Promise<void> {
  const written = await home.client.replace(Pods, { ...pod, status }, 'status').catch(ignoring(404));
  if (!written) return;
  home.pods.assume(written);
  const { reason, message = '' } = status;
  if (reason && reason !== pod.status?.reason) events.record(Pods, pod, { type: 'Warning', reason, message });
}

/** Says on a pod that has no copy why that is so. */
export async function reportWaiting(context: Context, pod: Pod, cause: Cause): Promise<void> {
  const status = waitingStatus(pod, cause, timestamp(Date.now()));
  if (!sameJson(status, pod.status)) await writeStatus(context, pod, status);
}
