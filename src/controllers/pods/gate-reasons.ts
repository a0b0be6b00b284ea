import { ROOM_GATE } from '../../api/names.ts';
import { hasGate, timestamp, uidOf } from '../../api/objects.ts';
import { podAt } from '../../cache/home-cache.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { describeRefusals, gistOf } from '../../placement/refusal-text.ts';
import type { Scheduler, ShapeView } from '../../scheduler/scheduler.ts';
import { gateReasonOf } from '../../scheduler/standing.ts';
import { settingConditions } from '../../translation/status.ts';
import { writeStatus, type StatusParts } from './home-status.ts';

const SHAPE = 'shape/';
/** A shape rests this long for each pod whose reason was replaced, so a cause that flaps costs ten writes a second at most. */
const REST_PER_POD_MS = 100;

const gatedIn = ({ pods }: ShapeView) => pods.flatMap(({ pod }) => (hasGate(pod, ROOM_GATE) ? uidOf(pod) : []));

/**
 * Puts the reason in the `PodScheduled` condition of each pod behind the room gate, where the extender's would have been.
 * Its keys are the UIDs of pods that may lack a reason, and the shapes whose reason has changed.
 */
export function gateReasonController(parts: StatusParts & { scheduler: Scheduler; clock: Clock }): Controller {
  const { home, scheduler, clock } = parts;
  const { queue } = scheduler;
  const restsUntilMs = new WeakMap<ShapeView, number>();

  /** Returns whether that took a write. */
  async function explain(uid: string): Promise<boolean> {
    const [pod, refusals] = [home.podsByUid.get(uid), queue.refusalsOf(uid)];
    if (!pod || !refusals || !hasGate(pod, ROOM_GATE)) return false;
    const message = describeRefusals(refusals);
    if (gistOf(gateReasonOf(pod)) === gistOf(message)) return false;
    const condition = { type: 'PodScheduled', status: 'False', reason: 'SchedulingGated', message };
    await writeStatus(parts, pod, settingConditions(pod.status, [condition], timestamp(clock.nowMs())));
    return true;
  }

  async function explainAll(shape: ShapeView): Promise<number | undefined> {
    const restMs = (restsUntilMs.get(shape) ?? 0) - clock.nowMs();
    if (restMs > 0) return restMs;
    let replaced = 0;
    // A write that fails holds up no other pod's, and the shape is tried again.
    const errors: unknown[] = [];
    for (const uid of gatedIn(shape)) {
      try {
        if (await explain(uid)) replaced++;
      } catch (error) {
        errors.push(error);
      }
    }
    restsUntilMs.set(shape, clock.nowMs() + replaced * REST_PER_POD_MS);
    if (errors.length > 0) throw errors[0];
    return undefined;
  }

  return {
    name: 'gate-reasons',
    watches: [
      // An edit can move a pod to another shape, so every change counts but the echo of a new reason.
      watch(home.podsByUid, (pod, previous, uid) => {
        const isEcho = previous && gateReasonOf(pod) !== gateReasonOf(previous);
        return pod && hasGate(pod, ROOM_GATE) && !isEcho && uid;
      }),
      // So can the making of its ResourceClaim, which changes nothing in the pod.
      watch(queue.memberships, (next, _, uid) => {
        const pod = home.podsByUid.get(uid);
        return !!next && !!pod && hasGate(pod, ROOM_GATE) && uid;
      }),
      watch(queue.parked, (next, previous, key) => {
        if (!next) return undefined;
        if (!previous) return gatedIn(next.shape);
        return gistOf(describeRefusals(next.refusals)) !== gistOf(describeRefusals(previous.refusals)) && SHAPE + key;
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
