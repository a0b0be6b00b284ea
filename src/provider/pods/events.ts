import { timeMs, uidOf } from '../../api/objects.ts';
import type { Context } from '../../clusters/context.ts';
import type { Remote } from '../../clusters/remote.ts';
import { Pods } from '../../kube/kinds.ts';

/** Each list brings up to an hour of events, most of which home has had already. */
const OLDEST_MS = 120_000;

/** Shows the events of each copy on its home pod. */
export function reflectEvents({ home, events }: Context, { view, name }: Remote, signal: AbortSignal): void {
  view.podEvents.on((event) => {
    const { namespace, name: podName, uid, fieldPath } = event.involvedObject;
    const copy = view.pods.get(`${namespace}/${podName}`)?.copy;
    const pod = copy?.remote === name && uidOf(copy.pod) === uid && home.podsByUid.get(copy.homeUid);
    const lastMs = timeMs(
      event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp,
    );
    if (!pod || lastMs < Date.now() - OLDEST_MS) return;
    const type = event.type === 'Warning' ? 'Warning' : 'Normal';
    const notice = {
      type,
      reason: event.reason ?? 'Remote',
      message: `${name}: ${event.message ?? ''}`,
      fieldPath,
    } as const;
    events.record(Pods, pod, notice, event.series?.count ?? event.count ?? 1);
  }, signal);
}
