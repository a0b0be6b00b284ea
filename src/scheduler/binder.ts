import { sameApartFromUsage } from '../api/equality.ts';
import { BUDGET_GATE, GANG_GATE, RESERVATION_GATE, virtualNodeName } from '../api/names.ts';
import { hasGate, refOf, uidOf, type Affinity, type KubeObject, type Pod } from '../api/objects.ts';
import { podAt, type HomeCache } from '../cache/home-cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { watch, type Controller } from '../kube/controller.ts';
import { ApiError, hasCode, ignoring } from '../kube/errors.ts';
import type { EventRecorder } from '../kube/events.ts';
import { pathOf, Pods } from '../kube/kinds.ts';
import { showingRefusal } from '../kube/refusals.ts';
import { requiredTermsOf, termForNode, withRequiredTerms } from '../matching/node-affinity.ts';
import { bothTerms } from '../matching/selectors.ts';
import { checkVirtualNode } from '../placement/filters/virtual-node.ts';
import { factsOf } from '../placement/inventory/node-facts.ts';
import { withNodeHint } from '../placement/node-hint.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { gangOf } from '../translation/gang.ts';
import type { Reservations } from './reservations.ts';
import { hasOwnGate, isOwnGate, leaderMayBind, schedulerRefusalOf, type HasExtender } from './standing.ts';

const CLAIM_CHECK_MS = 200;

export interface BinderParts {
  home: HomeCache;
  homeClient: KubeClient;
  reservations: Pick<Reservations, 'get' | 'source' | 'nodeAtHome'>;
  hasExtender: HasExtender;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
}

/** The pod's node affinity, with every term narrowed to that one node. */
function narrowedTo(nodeName: string, { spec }: Pod): Affinity | undefined {
  return withRequiredTerms(
    undefined,
    requiredTermsOf(spec.affinity)?.map((term) => bothTerms(term, termForNode(nodeName))),
  );
}

/** Lets the pod go to its scheduler, in a write that also steers it to the room that it has been given, if any. */
export async function liftGate(parts: BinderParts, pod: Pod): Promise<void> {
  const { home, homeClient, reservations, hasExtender } = parts;
  const remote = reservations.get(uidOf(pod))?.remote;
  const nodeAtHome = reservations.nodeAtHome(uidOf(pod));
  // A scheduler without the extender would take any virtual node, so the same write rules out all the others.
  const mustNarrow = remote !== undefined && (hasGate(pod, RESERVATION_GATE) || !hasExtender(pod));
  const preferred = nodeAtHome === undefined ? undefined : withNodeHint(pod, nodeAtHome, home.inventory).spec.affinity;
  const affinity = mustNarrow ? narrowedTo(virtualNodeName(remote), pod) : preferred;
  const schedulingGates = pod.spec.schedulingGates?.filter((gate) => !isOwnGate(gate));
  const patch = { metadata: { resourceVersion: pod.metadata.resourceVersion }, spec: { schedulingGates, affinity } };
  const write = homeClient.patch(Pods, pod.metadata, patch).catch(ignoring(404));
  const written = await showingRefusal(parts, pod, 'home', write);
  if (written) home.podRecords.assume(written);
}

/** Lifts Spillway's gate from each single pod that has been given room, or that no budget applies to any more. */
export function gateController(parts: BinderParts): Controller {
  const { home, reservations } = parts;
  const gatedAmong = (pods: Iterable<Pod>) => [...pods].filter(hasOwnGate).map(uidOf);

  // A new policy or remote can only add to the budgets that apply.
  const isEdited = (next: KubeObject | undefined, previous: KubeObject | undefined) =>
    !!previous && !sameApartFromUsage(next, previous);

  async function reconcile(uid: string): Promise<void> {
    const pod = home.podsByUid.get(uid);
    if (!pod || !hasOwnGate(pod) || hasGate(pod, GANG_GATE)) return;
    const hasRoom = reservations.get(uid)?.state === 'assumed';
    if (hasRoom || (hasGate(pod, BUDGET_GATE) && !home.isBudgeted(home.eligibilityOf(pod)))) await liftGate(parts, pod);
  }

  return {
    name: 'gates',
    // Gates are lifted one at a time, so that kube-scheduler meets the pods in their order.
    concurrency: 1,
    watches: [
      watch(reservations.source, (next, previous, uid) => next?.isFromQueue && !previous?.isFromQueue && uid),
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

/** Binds each pod that kube-scheduler has found unschedulable, once the queue has found room for it. */
export function bindingController({
  home,
  homeClient,
  reservations,
  hasExtender,
  events,
  metrics,
}: BinderParts): Controller {
  const isDue = (uid: string) => reservations.get(uid)?.state === 'assumed' && reservations.get(uid)?.isFromQueue;

  async function reconcile(uid: string): Promise<number | void> {
    const pod = home.podsByUid.get(uid);
    const remote = reservations.get(uid)?.remote ?? '';
    if (!pod || !isDue(uid) || schedulerRefusalOf(pod) === undefined || !leaderMayBind(pod, home, hasExtender)) return;
    // As with kube-scheduler, the pod is bound only after its claims are.
    if (home.storage.remoteClaimsOf(pod).some(({ isBound }) => !isBound)) return CLAIM_CHECK_MS;
    const nodeName = virtualNodeName(remote);
    // The node may have been cordoned or tainted since the room was found. The reservation then expires. But a gang that has
    // been released is finished, since some of its members may be there already.
    const node = home.nodes.get(nodeName);
    if (!gangOf(pod) && checkVirtualNode(pod, remote, node && factsOf(node))) return;
    // With the resourceVersion, the Binding fails if kube-scheduler has bound or nominated the pod meanwhile.
    const { name, resourceVersion } = pod.metadata;
    const body = { metadata: { name, uid, resourceVersion }, target: { kind: 'Node', name: nodeName } };
    try {
      await homeClient.call({ method: 'POST', path: pathOf(Pods, pod.metadata, 'binding'), body });
    } catch (error) {
      if (hasCode(error, 404, 409)) return;
      if (error instanceof ApiError && error.code !== 429) {
        const message = `${remote} has room, but home refuses to bind the pod: ${error.message}. Run "spillway doctor".`;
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
      watch(reservations.source, (_, __, uid) => isDue(uid) && uid),
      watch(home.podsByUid, (_, __, uid) => isDue(uid) && uid),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile,
  };
}
