// A restore of home's etcd brings back, as waiting, pods that have since been sent to a remote. Each is bound to that
// remote again before it can be placed anywhere else, and the pod controller then takes up its copy.
import { virtualNodeName } from '../../api/names.ts';
import { keyOf, namespaceOf, timestamp, uidOf, type Pod } from '../../api/objects.ts';
import { podAt } from '../../cache/home-cache.ts';
import { patchUnowned } from '../../cache/pod-patch.ts';
import { faultSiteOf, type Remote } from '../../cache/remote.ts';
import type { Remotes } from '../../cache/remotes.ts';
import { isBeingRead, mayHaveBeenSent, remoteOfCopy } from '../../cache/whereabouts.ts';
import { watch, type Controller, type ControllerRunner } from '../../kube/controller.ts';
import { ignoring } from '../../kube/errors.ts';
import { pathOf, Pods } from '../../kube/kinds.ts';
import { childOf, pause, whenAborted } from '../../kube/pause.ts';
import { Store } from '../../kube/store.ts';
import { alsoRequiring, requiredTermsOf, termForNode } from '../../matching/node-affinity.ts';
import { hasOtherGate, hasOwnGate, isOwnGate, isWanted } from '../../scheduler/standing.ts';
import type { Logger } from '../../telemetry/logger.ts';
import { gangKeyOf, gangRecordOf, placedStatus, type GangPlacement } from '../../translation/gang.ts';
import { annotationsWith, narrowedNodeOf, originalsOf } from '../../translation/originals.ts';
import { topologyOf, type Domains } from '../../translation/topology.ts';
import { writeStatus, type StatusParts } from '../pods/home-status.ts';

/** No pod is placed meanwhile, so a remote that is slow, or a pod that home refuses to bind, is not waited for longer. */
const REMOTES_WAIT_MS = 5000;
const BINDINGS_WAIT_MS = 15_000;
const POLL_MS = 50;

interface RejoiningParts extends StatusParts {
  remotes: Remotes;
  log: Logger;
}

/** The remote to which a waiting pod has been sent already. */
const remoteToRejoin = ({ remotes }: RejoiningParts, pod: Pod | undefined): Remote | undefined =>
  pod && !pod.spec.nodeName && isWanted(pod) ? remoteOfCopy(remotes, pod) : undefined;

/** The domain of a required topology, as the member's copy was held to it. */
function domainsOf(pod: Pod, { cache }: Remote): Domains | undefined {
  const { required: key } = topologyOf(pod);
  const [term] = requiredTermsOf(cache.copies.of(uidOf(pod))[0]?.pod.spec.affinity) ?? [];
  const value = term?.matchExpressions?.findLast((each) => each.key === key)?.values?.[0];
  return key && value ? { required: { [key]: value } } : undefined;
}

/** Its keys are the UIDs of home pods. `connections` tells whether each remote is usable. */
function rejoiningController(parts: RejoiningParts, connections: Store<boolean>): Controller {
  const { home, homeClient, clock, events, log } = parts;
  const isDue = (pod: Pod | undefined) => remoteToRejoin(parts, pod) !== undefined;
  const allDue = () => [...home.unboundPods.values()].filter(isDue).map(uidOf);

  /** The decision that the snapshot has on another member, or else one that all the members arrive at alike. */
  function placementOf(pod: Pod, remote: Remote): GangPlacement {
    for (const other of home.podsIn(namespaceOf(pod))) {
      const record = gangRecordOf(other);
      if (record?.cluster === remote.name && !record.ending && isWanted(other) && gangKeyOf(other) === gangKeyOf(pod))
        return record;
    }
    return { cluster: remote.name, id: 'restored', domains: domainsOf(pod, remote) };
  }

  /** The same write rules out every other node, so that kube-scheduler cannot be quicker than the Binding. */
  function liftGate(pod: Pod, narrowedTo: string): Promise<void> {
    const schedulingGates = pod.spec.schedulingGates?.filter((gate) => !isOwnGate(gate));
    return patchUnowned(parts, pod, {
      metadata: { annotations: annotationsWith(pod, { ...originalsOf(pod), narrowedTo }) },
      spec: { schedulingGates, affinity: alsoRequiring(pod.spec.affinity, termForNode(narrowedTo)) },
    });
  }

  /** Each write comes back through the cache, which brings the key round for the next. */
  async function reconcile(uid: string): Promise<void> {
    const pod = home.podsByUid.get(uid);
    const remote = remoteToRejoin(parts, pod);
    if (!pod || !remote) return;
    const nodeName = virtualNodeName(remote.name);
    if (gangKeyOf(pod) && gangRecordOf(pod)?.cluster !== remote.name) {
      await writeStatus(parts, pod, placedStatus(pod, placementOf(pod, remote), timestamp(clock.nowMs())));
      return;
    }
    if (hasOwnGate(pod) || (hasOtherGate(pod) && !narrowedNodeOf(pod))) return liftGate(pod, nodeName);
    // Whoever set another gate has lifted it once, and will do so again.
    if (hasOtherGate(pod)) return;
    const body = { metadata: { name: pod.metadata.name, uid }, target: { kind: 'Node', name: nodeName } };
    const path = pathOf(Pods, pod.metadata, 'binding');
    if (!(await homeClient.call({ method: 'POST', path, body }).catch(ignoring(404, 409)))) return;
    log.info(
      { pod: keyOf(pod.metadata), remote: remote.name },
      'bound a restored pod to the remote that it was sent to',
    );
    const message = `Spillway assigned the pod to ${nodeName} again, since it had been sent there before home was restored`;
    events.record(Pods, pod, { type: 'Normal', reason: 'Scheduled', message });
  }

  return {
    name: 'rejoining',
    concurrency: 16,
    watches: [
      watch(home.podsByUid, (pod, _, uid) => isDue(pod) && uid),
      // A copy counts only if it lies in the namespace of its pod's policy, which the snapshot may lack.
      watch(
        home.policies,
        (next, previous) => !!next && !previous && home.podsIn(namespaceOf(next)).filter(isDue).map(uidOf),
      ),
      watch(connections, (isUsable) => isUsable && allDue()),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile,
  };
}

/** Runs for a whole term, since a remote that was out of reach at its start may turn out to have copies. */
export async function runRejoining(parts: RejoiningParts, runner: ControllerRunner, term: AbortSignal): Promise<void> {
  const connections = new Store<boolean>();
  const follow = ({ name, connection }: Remote, life: AbortSignal) => {
    connection.health.changes.on(() => connections.set(name, !connection.unavailable), life);
    return whenAborted(life);
  };
  await Promise.all([
    runner.run([rejoiningController(parts, connections)], term),
    runner.runForEach(parts.remotes, (remote) => faultSiteOf('rejoining', remote), follow, term),
  ]);
}

/** Unless home has been restored, there is no pod to wait for. */
async function whenRejoined(parts: RejoiningParts, term: AbortSignal): Promise<void> {
  const { home, remotes, clock } = parts;
  const deadlineMs = clock.nowMs() + BINDINGS_WAIT_MS;
  const isUnsettled = () => {
    const unread = [...remotes.values()].filter((remote) => isBeingRead(remote, REMOTES_WAIT_MS, clock.nowMs()));
    return [...home.unboundPods.values()].some(
      (pod) =>
        (remoteToRejoin(parts, pod) && !hasOtherGate(pod)) ||
        unread.some((remote) => mayHaveBeenSent(home, remote, pod)),
    );
  };
  while (!term.aborted && clock.nowMs() < deadlineMs && isUnsettled()) await pause(clock, POLL_MS, term);
}

/**
 * Runs `schedule` once no pod is left to rejoin. If home's cache then brings such a pod back, as it does when a restore has
 * bumped the revision, that run is ended before it can place the pod, and another follows.
 */
export async function whileRejoined(
  parts: RejoiningParts,
  schedule: (signal: AbortSignal) => Promise<void>,
  term: AbortSignal,
): Promise<void> {
  while (!term.aborted) {
    await whenRejoined(parts, term);
    const run = childOf(term);
    parts.home.unboundPods.changes.on((pod, previous) => {
      if (pod?.metadata.uid !== previous?.metadata.uid && remoteToRejoin(parts, pod)) run.abort();
    }, run.signal);
    await schedule(run.signal);
  }
}
