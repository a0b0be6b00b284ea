import { ROOM_GATE } from '../../api/names.ts';
import { hasGate, timestamp, uidOf } from '../../api/objects.ts';
import { podAt } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ignoring } from '../../kube/errors.ts';
import { describeRefusals } from '../../placement/remedies.ts';
import type { RemoteRefusal } from '../../placement/remote-fit.ts';
import type { Shape } from '../../scheduler/queue.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import { gateReasonOf } from '../../scheduler/standing.ts';
import { settingConditions } from '../../translation/status.ts';
import { writeStatus, type StatusParts } from './home-status.ts';

const SHAPE = 'shape/';
const MOST_REMOTES_SHOWN = 8;
/** A shape rests this long for each pod whose reason was replaced, so a cause that flaps costs ten writes a second at most. */
const REST_PER_POD_MS = 100;

/** The remotes that the pod may use come first. */
function messageFor(refusals: RemoteRefusal[]): string {
  const ordered = refusals.toSorted(
    (first, second) => Number(first.reason === 'policy') - Number(second.reason === 'policy'),
  );
  const more = ordered.length - MOST_REMOTES_SHOWN;
  return describeRefusals(ordered.slice(0, MOST_REMOTES_SHOWN)) + (more > 0 ? `; and ${more} more cannot take it` : '');
}

/** The figures in a message change with every pod on the remote, and are not worth a write. */
const causeIn = (message = '') => message.replace(/\d[\d.]*/g, '');

const gatedIn = ({ pods }: Shape) => pods.flatMap(({ pod }) => (hasGate(pod, ROOM_GATE) ? uidOf(pod) : []));

/**
 * Puts the reason in the `PodScheduled` condition of each pod behind the room gate, where the extender's would have been.
 * Its keys are the UIDs of such pods, and the shapes whose reason has changed.
 */
export function gateReasonController(parts: StatusParts & { scheduler: Scheduler; clock: Clock }): Controller {
  const { home, scheduler, clock } = parts;
  const { queue } = scheduler.state;
  const restsUntilMs = new WeakMap<Shape, number>();

  /** Returns whether that took a write. */
  async function explain(uid: string): Promise<boolean> {
    const [pod, refusals] = [home.podsByUid.get(uid), queue.refusalsOf(uid)];
    if (!pod || !refusals || !hasGate(pod, ROOM_GATE)) return false;
    const message = messageFor(refusals);
    if (causeIn(gateReasonOf(pod)) === causeIn(message)) return false;
    const condition = { type: 'PodScheduled', status: 'False', reason: 'SchedulingGated', message };
    await writeStatus(parts, pod, settingConditions(pod.status, [condition], timestamp(clock.nowMs())));
    return true;
  }

  async function explainAll(shape: Shape): Promise<number | undefined> {
    const restMs = (restsUntilMs.get(shape) ?? 0) - clock.nowMs();
    if (restMs > 0) return restMs;
    let replaced = 0;
    for (const uid of gatedIn(shape)) if (await explain(uid).catch(ignoring(409))) replaced++;
    restsUntilMs.set(shape, clock.nowMs() + replaced * REST_PER_POD_MS);
    return undefined;
  }

  return {
    name: 'gate-reasons',
    watches: [
      // Any change but the echo of a new reason counts, which makes up for a write that has met a conflict.
      watch(home.podsByUid, (pod, previous, uid) => {
        return pod && hasGate(pod, ROOM_GATE) && (!previous || gateReasonOf(pod) === gateReasonOf(previous)) && uid;
      }),
      watch(queue.parked, (next, previous, key) => {
        if (!next) return undefined;
        if (!previous) return gatedIn(next.shape);
        return causeIn(messageFor(next.refusals)) !== causeIn(messageFor(previous.refusals)) && SHAPE + key;
      }),
    ],
    objectOf: (key) => podAt(home, key),
    async reconcile(key) {
      const parked = key.startsWith(SHAPE) ? queue.parked.get(key.slice(SHAPE.length)) : undefined;
      if (parked) return explainAll(parked.shape);
      await explain(key);
      return undefined;
    },
  };
}
