import { sameJson } from '../../api/equality.ts';
import { conditionOf, timeMs, timestamp, type Pod, type PodStatus } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { ignoring } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { waitingStatus, type Cause } from '../../translation/status.ts';

export interface StatusParts {
  home: HomeCache;
  homeClient: KubeClient;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
}

/** The write names the pod's UID and resourceVersion, so that it never lands on a state that its author has not seen. */
export async function writeStatus(
  { home, homeClient, clock, events, metrics }: StatusParts,
  pod: Pod,
  status: PodStatus,
): Promise<Pod | undefined> {
  const written = await homeClient.replace(Pods, { ...pod, status }, 'status').catch(ignoring(404));
  if (!written) return undefined;
  home.podRecords.assume(written);
  const boundMs = timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime);
  if (pod.status?.phase === 'Pending' && (status.phase === 'Running' || status.phase === 'Succeeded') && boundMs) {
    metrics.observe(
      'pod_start_duration_seconds',
      { remote: home.remoteOf(pod.spec.nodeName) ?? '' },
      (clock.nowMs() - boundMs) / 1000,
    );
  }
  const { reason, message = '' } = status;
  const isDisrupted =
    status.phase === 'Failed' && !!reason && conditionOf({ status }, 'DisruptionTarget')?.reason === reason;
  if (isDisrupted) metrics.count('pods_disrupted_total', { remote: home.remoteOf(pod.spec.nodeName) ?? '', reason });
  // A kubelet that fails a pod records an event of its own, which is passed on.
  const isKubelets = status.phase === 'Failed' && !isDisrupted;
  if (reason && reason !== pod.status?.reason && !isKubelets)
    events.record(Pods, pod, { type: 'Warning', reason, message });
  return written;
}

/** Says on a pod that has no copy why that is so. */
export async function reportWaiting(parts: StatusParts, pod: Pod, cause: Cause, givesUpRoom = false): Promise<void> {
  const status = waitingStatus(pod, cause, timestamp(parts.clock.nowMs()), givesUpRoom);
  if (!sameJson(status, pod.status)) await writeStatus(parts, pod, status);
}
