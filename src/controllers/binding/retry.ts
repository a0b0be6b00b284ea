import { ROOM_CHANGED_ANNOTATION, virtualNodeName } from '../../api/names.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ignoring } from '../../kube/errors.ts';
import { Nodes } from '../../kube/kinds.ts';
import type { ParkedShape } from '../../scheduler/scheduler.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { schedulerRefusalOf, type HasExtender } from '../../scheduler/standing.ts';

const SHORTEST_INTERVAL_MS = 500;

interface RetryParts {
  home: HomeCache;
  homeClient: KubeClient;
  hasExtender: HasExtender;
  clock: Clock;
  scheduler: Scheduler;
}

/** The remotes whose reason has changed, and now differs from the one that the extender put on the pod. */
function outdatedOn(
  { shape, refusals }: ParkedShape,
  previous: ParkedShape | undefined,
  hasExtender: HasExtender,
): string[] {
  // In a deep queue most pods are gated, and have not met kube-scheduler.
  const tried = shape.pods.findLast(({ pod }) => !pod.spec.schedulingGates)?.pod;
  const said = tried && hasExtender(tried) ? schedulerRefusalOf(tried) : undefined;
  const isNew = (remote: string, message: string) =>
    !previous?.refusals.some((earlier) => earlier.remote === remote && earlier.message === message);
  const outdated = refusals.filter(
    ({ remote, message }) => isNew(remote, message) && (previous ?? !said?.includes(message)),
  );
  return said === undefined ? [] : outdated.map(({ remote }) => remote);
}

/**
 * kube-scheduler tries a refused pod again only when something changes at home, so this annotates the virtual node.
 * That gives the pods which the leader may not bind another try, and brings the reason on the others up to date.
 */
export function retryController({
  home,
  homeClient,
  hasExtender,
  clock,
  scheduler: { queue },
}: RetryParts): Controller {
  const earliestMs = new Map<string, number>();
  return {
    name: 'retry',
    watches: [
      watch(queue.retryRequests, (_, __, remote) => remote),
      watch(queue.parked, (parked, previous) => parked && outdatedOn(parked, previous, hasExtender)),
    ],
    async reconcile(remote) {
      const waitMs = (earliestMs.get(remote) ?? 0) - clock.nowMs();
      if (waitMs > 0) return waitMs;
      earliestMs.set(remote, clock.nowMs() + SHORTEST_INTERVAL_MS);
      const name = virtualNodeName(remote);
      const annotations = { [ROOM_CHANGED_ANNOTATION]: new Date(clock.nowMs()).toISOString() };
      if (home.remoteOf(name))
        await homeClient.patch(Nodes, { name }, { metadata: { annotations } }).catch(ignoring(404));
      return undefined;
    },
  };
}
