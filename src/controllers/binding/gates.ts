import { sameApartFromUsage } from '../../api/equality.ts';
import { BUDGET_GATE, GANG_GATE, PLACEMENT_GATE, RESERVATION_GATE, virtualNodeName } from '../../api/names.ts';
import { hasGate, refOf, uidOf, type KubeObject, type Pod } from '../../api/objects.ts';
import { podAt } from '../../cache/home-cache.ts';
import { patchUnowned } from '../../cache/pod-patch.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { showingRefusal } from '../../kube/refusals.ts';
import { alsoRequiring, termForNode } from '../../matching/node-affinity.ts';
import { withNodeHint } from '../../placement/node-hint.ts';
import { hasOwnGate, isOwnGate } from '../../scheduler/standing.ts';
import { gangRecordOf } from '../../translation/gang.ts';
import { annotationsWith, originalsOf } from '../../translation/originals.ts';
import { within } from '../../translation/topology.ts';
import { choiceStands } from '../last-look.ts';
import type { BinderParts } from './binder.ts';

/** What a gated pod needs, so that its scheduler leads it to the room that it has been given. */
function steeringOf({ home, scheduler: { reservations }, hasExtender }: BinderParts, pod: Pod) {
  const remote = reservations.get(uidOf(pod))?.cluster;
  if (remote === undefined) {
    const nodeName = hasGate(pod, GANG_GATE) ? reservations.nodeAtHome(uidOf(pod)) : undefined;
    const held = within(pod, gangRecordOf(pod)?.domains);
    const steered = nodeName ? withNodeHint(held, nodeName, home.inventory) : held;
    return { affinity: steered === pod ? undefined : steered.spec.affinity };
  }
  if (hasExtender(pod) && !hasGate(pod, RESERVATION_GATE) && !hasGate(pod, PLACEMENT_GATE)) return {};
  // No extender will keep this pod from other nodes, so the same write rules them all out.
  const narrowedTo = virtualNodeName(remote);
  return {
    affinity: alsoRequiring(pod.spec.affinity, termForNode(narrowedTo)),
    annotations: annotationsWith(pod, { ...originalsOf(pod), narrowedTo }),
  };
}

/** Lets the pod go to its scheduler, in a write that also steers it to the room that it has been given, if any. */
export async function liftGate(parts: BinderParts, pod: Pod): Promise<void> {
  const { affinity, annotations } = steeringOf(parts, pod);
  const schedulingGates = pod.spec.schedulingGates?.filter((gate) => !isOwnGate(gate));
  const write = patchUnowned(parts, pod, { metadata: { annotations }, spec: { schedulingGates, affinity } });
  await showingRefusal(parts, pod, 'home', write);
}

/** Lifts the gate of a single pod, unless its choice of cluster has changed by the time of the last look. */
async function liftIfChoiceStands(parts: BinderParts, pod: Pod, isDecided: () => boolean): Promise<void> {
  const choiceOf = () => parts.scheduler.reservations.get(uidOf(pod))?.cluster;
  const choice = choiceOf();
  if (isDecided() && (await choiceStands(parts, [pod])) && isDecided() && choiceOf() === choice)
    await liftGate(parts, pod);
}

/** Lifts Spillway's gate from each single remote-only pod that has been given room, or that no budget applies to any more. */
export function gateController(parts: BinderParts): Controller {
  const { home } = parts;
  const { reservations } = parts.scheduler;
  const gatedAmong = (pods: Iterable<Pod>) => [...pods].filter(hasOwnGate).map(uidOf);

  // A new policy or remote can only add to the budgets that apply.
  const isEdited = (next: KubeObject | undefined, previous: KubeObject | undefined) =>
    !!previous && !sameApartFromUsage(next, previous);

  async function reconcile(uid: string): Promise<void> {
    const pod = home.podsByUid.get(uid);
    if (!pod || !hasOwnGate(pod) || hasGate(pod, GANG_GATE) || hasGate(pod, PLACEMENT_GATE)) return;
    const hasRoom = () => reservations.get(uid)?.phase === 'assumed';
    if (hasRoom()) await liftIfChoiceStands(parts, pod, hasRoom);
    else if (hasGate(pod, BUDGET_GATE) && !home.isBudgeted(home.eligibilityOf(pod))) await liftGate(parts, pod);
  }

  return {
    name: 'gates',
    // Gates are lifted one at a time, so that kube-scheduler meets the pods in their order.
    concurrency: 1,
    watches: [
      watch(reservations, (next, previous, uid) => next?.isFromQueue && !previous?.isFromQueue && uid),
      watch(home.podsByUid, (pod, _, uid) => pod && hasOwnGate(pod) && uid),
      watch(
        home.policies,
        (next, previous, key) => isEdited(next, previous) && gatedAmong(home.podsIn(refOf(key).namespace ?? '')),
      ),
      watch(home.clusters, (next, previous) => isEdited(next, previous) && gatedAmong(home.podsByUid.values())),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile,
  };
}

/** Lifts the placement gate from each pod whose cluster the leader has chosen. */
export function placementGateController(parts: BinderParts): Controller {
  const { home } = parts;
  const {
    reservations,
    queue: { releasedToHome },
  } = parts.scheduler;
  const isGated = (pod: Pod | undefined): pod is Pod => !!pod && hasGate(pod, PLACEMENT_GATE);
  const ifGated = (_: unknown, __: unknown, uid: string) => isGated(home.podsByUid.get(uid)) && uid;
  return {
    name: 'placement-gates',
    concurrency: 8,
    watches: [watch(reservations, ifGated), watch(releasedToHome, ifGated), watch(home.podsByUid, ifGated)],
    objectOf: (uid) => podAt(home, uid),
    async reconcile(uid) {
      const pod = home.podsByUid.get(uid);
      const isDecided = () => reservations.get(uid)?.phase === 'assumed' || releasedToHome.get(uid) !== undefined;
      if (isGated(pod)) await liftIfChoiceStands(parts, pod, isDecided);
    },
  };
}
