import { virtualNodeName } from '../../api/names.ts';
import { uidOf, type Pod } from '../../api/objects.ts';
import { podAt, type HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import type { Remotes } from '../../cache/remotes.ts';
import type { KubeClient } from '../../kube/client.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ApiError, hasCode } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { pathOf, Pods } from '../../kube/kinds.ts';
import { checkVirtualNode } from '../../placement/filters/virtual-node.ts';
import { factsOf } from '../../placement/inventory/node-facts.ts';
import type { Scheduler } from '../../scheduler/scheduler.ts';
import {
  hasFailedScheduling,
  leaderMayBind,
  mayRuleOutVirtualNodes,
  worksWithSpillway,
  type HasExtender,
} from '../../scheduler/standing.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { gangOf } from '../../translation/gang.ts';
import { narrowedNodeOf, originalsOf } from '../../translation/originals.ts';
import { choiceStands } from '../last-look.ts';
import { RoomWaits } from './room-waits.ts';

const CLAIM_CHECK_MS = 200;

export interface BinderParts {
  home: HomeCache;
  homeClient: KubeClient;
  remotes: Remotes;
  clientOf: (remote: Remote) => KubeClient;
  scheduler: Scheduler;
  hasExtender: HasExtender;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
}

/** Binds each pod that has room on a remote, and that its own scheduler would not bind there. */
export function bindingController(parts: BinderParts): Controller {
  const { home, homeClient, hasExtender, events, metrics } = parts;
  const { reservations, queue } = parts.scheduler;
  const roomWaits = new RoomWaits(home, homeClient.clock);
  /**
   * The remote of a narrowed pod that has no room there any more. It can go nowhere else, so it is bound all the same, and
   * then fails at pendingTimeout like any other pod whose room has gone. A gang has a timeout of its own.
   */
  function remoteWithoutRoomFor(pod: Pod): string | undefined {
    const remote = home.remoteOf(narrowedNodeOf(pod));
    if (remote === undefined || !queue.refusalsOf(uidOf(pod))?.some(({ reason }) => reason !== 'policy'))
      return undefined;
    const isChosenByAuthor = !!originalsOf(pod)?.nodeName;
    const hasVolumes = home.storage.remoteClaimsOf(pod).every(({ record, problem }) => record && !problem);
    const mayBeBound = worksWithSpillway(pod, hasExtender) && hasVolumes;
    return mayBeBound && !isChosenByAuthor && !gangOf(pod) ? remote : undefined;
  }

  function isDue(pod: Pod | undefined): pod is Pod {
    if (!pod || pod.spec.nodeName) return false;
    const reservation = reservations.get(uidOf(pod));
    if (!reservation) return remoteWithoutRoomFor(pod) !== undefined;
    if (!narrowedNodeOf(pod)) {
      const isFromQueue = reservation.phase === 'assumed' && !!reservation.isFromQueue;
      return isFromQueue && hasFailedScheduling(pod) && leaderMayBind(pod, hasExtender);
    }
    if (reservation.phase !== 'confirmed') return false;
    // Another scheduler may be holding the pod back on purpose, so it is overruled only for misjudging the constraints.
    const isMisjudged = () => hasFailedScheduling(pod) && mayRuleOutVirtualNodes(home.eligibilityOf(pod).pod);
    return worksWithSpillway(pod, hasExtender) || isMisjudged();
  }
  const ifDue = (_: unknown, __: unknown, uid: string) => isDue(home.podsByUid.get(uid)) && uid;

  async function reconcile(uid: string): Promise<number | void> {
    const pod = home.podsByUid.get(uid);
    if (!isDue(pod)) return;
    const choice = reservations.get(uid)?.cluster;
    if (!narrowedNodeOf(pod) && !gangOf(pod) && !(await choiceStands(parts, [pod]))) return;
    // Whatever has changed meanwhile has brought the key round again.
    if (!isDue(pod) || reservations.get(uid)?.cluster !== choice) return;
    const remote = reservations.get(uid)?.cluster ?? remoteWithoutRoomFor(pod) ?? '';
    // As with kube-scheduler, the pod is bound only after its claims are.
    if (home.storage.remoteClaimsOf(pod).some(({ isBound }) => !isBound)) return CLAIM_CHECK_MS;
    const nodeName = virtualNodeName(remote);
    // The node may have been cordoned or tainted since the room was found. The reservation then expires. But a narrowed
    // pod can go nowhere else, and a gang that has been released is finished, since some members may be there already.
    const node = home.nodes.get(nodeName);
    const isNarrowed = narrowedNodeOf(pod) !== undefined;
    if (!isNarrowed && !gangOf(pod) && checkVirtualNode(pod, remote, node && factsOf(node))) return;
    // With the resourceVersion, the Binding fails if kube-scheduler has bound or nominated the pod meanwhile.
    const { name } = pod.metadata;
    const resourceVersion = isNarrowed ? undefined : pod.metadata.resourceVersion;
    const metadata = { name, uid, resourceVersion, annotations: roomWaits.annotationsFor(pod) };
    const body = { metadata, target: { kind: 'Node', name: nodeName } };
    try {
      await homeClient.call({ method: 'POST', path: pathOf(Pods, pod.metadata, 'binding'), body });
    } catch (error) {
      if (hasCode(error, 404, 409)) return;
      if (error instanceof ApiError && error.code !== 429) {
        const message = `Home refuses to bind the pod to ${nodeName}: ${error.message}. Run "spillway doctor".`;
        events.record(Pods, pod, { type: 'Warning', reason: 'FailedBinding', message });
      }
      throw error;
    }
    metrics.count('bindings_total', { remote });
    events.record(Pods, pod, {
      type: 'Normal',
      reason: 'Scheduled',
      message: `Spillway assigned the pod to ${nodeName}`,
    });
  }

  return {
    name: 'bindings',
    concurrency: 8,
    watches: [
      watch(reservations, ifDue),
      watch(home.podsByUid, (pod, previous, uid) => roomWaits.note(pod, previous, uid)),
      watch(home.podsByUid, ifDue),
      watch(queue.memberships, ifDue),
      watch(
        queue.parked,
        (parked) =>
          parked?.shape.committedTo &&
          parked.shape.pods
            .map(({ pod }) => pod)
            .filter(isDue)
            .map(uidOf),
      ),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile,
  };
}
