import { sameJson } from '../../api/equality.ts';
import { POD_UID_LABEL } from '../../api/names.ts';
import {
  annotationBytes,
  conditionOf,
  isFinished,
  MAX_ANNOTATION_BYTES,
  namespaceOf,
  refOf,
  uidOf,
  type Pod,
  type PodStatus,
} from '../../api/objects.ts';
import type { Policy } from '../../api/policy.ts';
import type { Copy } from '../../cache/copies.ts';
import { addressAtHome } from '../../cache/copy-endpoints.ts';
import { podAt } from '../../cache/home-cache.ts';
import { watchRemote, type Remote } from '../../cache/remote.ts';
import { watchTunnels } from '../../cache/tunnels.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { hasCode } from '../../kube/errors.ts';
import { Pods } from '../../kube/kinds.ts';
import { showingRefusal, UPDATE_REFUSED } from '../../kube/refusals.ts';
import { blockedSelectorOf } from '../../translation/autoscaler.ts';
import { withDeletionCost } from '../../translation/deletion-cost.ts';
import { UntranslatableError } from '../../translation/originals.ts';
import { isTunnelled } from '../../translation/relay.ts';
import { ownerOf } from '../../translation/remote-namespace.ts';
import { withRemoteDevices, withRemoteNode } from '../../translation/remote-node.ts';
import { isHeldUpByObstacle, NOT_OFFLOADABLE, recordOf, type Cause } from '../../translation/status.ts';
import { hasStarted, timelineOf } from '../../translation/timeline.ts';
import { awaitsResize } from '../../translation/updates.ts';
import { abandonmentTimeMs, isAbandoned } from '../remotes/abandonment.ts';
import { planAfterRestore } from './after-restore.ts';
import { reportWaiting, writeStatus } from './home-status.ts';
import { RETRIES_RECHECK_MS } from './job-retries.ts';
import { isLastEndpoint } from './last-endpoints.ts';
import { nextOutageStepMs, planOutage } from './outage.ts';
import { isExposedToEviction, plan, withdrawalTimeMs, type Step } from './plan.ts';
import { whyTunnelDown, whyUnready } from './readiness.ts';
import { send } from './sending.ts';
import {
  avoidAfterTimeout,
  CACHE_LAG_MS,
  confirmLost,
  removeOrphan,
  tolerateOutages,
  ungate,
  withdraw,
  type PodParts,
} from './steps.ts';
import { whyKeptWaiting } from './timeouts.ts';
import { applyUpdates } from './updating.ts';

const CONCURRENCY = 16;

/** These decide a running pod's deletion cost. */
const placementRulesOf = (policy: Policy | undefined) => [policy?.spec.preference, policy?.spec.podOffloadingStrategy];

/** Brings each home pod on one virtual node, and its copy, into step. Its keys are the UIDs of home pods. */
export function podController(parts: PodParts): Controller {
  const { home, remote, scheduler } = parts;
  const { name, cache } = remote;
  const { reservations, queue } = scheduler;
  const reconciler = new PodReconciler(parts);
  return {
    name: 'pods',
    remote: name,
    concurrency: CONCURRENCY,
    maxRetryMs: 5000,
    watches: [
      watch(home.podsByUid, (pod, previous, uid) => {
        const isHere = home.remoteOf((pod ?? previous)?.spec.nodeName) === name;
        return (isHere || cache.copies.of(uid).length > 0) && uid;
      }),
      watch(cache.copies, (_, __, uid) => uid),
      watch(cache.devices.claims, (claim) => cache.copiesUsing(claim).map(({ homeUid }) => homeUid)),
      watch(reservations, (next, _, uid) => next?.cluster === name && next.phase === 'confirmed' && uid),
      watch(
        queue.parked,
        (parked) => parked?.shape.committedTo === name && parked.shape.pods.map(({ rank }) => rank.uid),
      ),
      watch(home.policies, (next, previous, key) => {
        const bearsOnStatus = !sameJson(placementRulesOf(next), placementRulesOf(previous));
        return bearsOnStatus && home.podsOn(name, refOf(key).namespace).map(uidOf);
      }),
      watch(home.disruptionBudgets, (next, previous, key) => {
        const bearsOnCopies = !sameJson(blockedSelectorOf(next), blockedSelectorOf(previous));
        return bearsOnCopies && home.podsOn(name, refOf(key).namespace).map(uidOf);
      }),
      watch(home.services, (next, previous, key) => {
        const addressed = (next ?? previous)?.metadata.labels?.[POD_UID_LABEL];
        return [...home.podsOn(name, refOf(key).namespace).map(uidOf), ...(addressed ? [addressed] : [])];
      }),
      ...watchTunnels(home, remote, (namespace) => home.podsOn(name, namespace).map(uidOf)),
      watch(cache.services, (next, previous) => {
        const namespace = next && !previous && isTunnelled(remote.cluster) && ownerOf(next, home.id);
        return !!namespace && home.podsOn(name, namespace).filter(isHeldUpByObstacle).map(uidOf);
      }),
      watch(home.endpointSlices, (_, __, key) => {
        const bearsOnReadiness = !!remote.connection.unavailable && remote.cluster.spec.network === 'Routed';
        return bearsOnReadiness && home.podsOn(name, refOf(key).namespace).map(uidOf);
      }),
      // Another remote's endpoints stop counting when it becomes unreachable too.
      watch(home.clusters, (next, previous) => {
        const isNews = conditionOf(next, 'Ready')?.reason !== conditionOf(previous, 'Ready')?.reason;
        return isNews && !!remote.connection.unavailable && home.podsOn(name).map(uidOf);
      }),
      ...watchRemote(home, remote, () => [...home.podsOn(name).map(uidOf), ...cache.copies.homeUids()]),
    ],
    objectOf: (uid) => podAt(home, uid),
    reconcile: (uid) => reconciler.reconcile(uid),
  };
}

/** Asks the planner for a pod's next step, and carries it out. */
class PodReconciler {
  readonly #parts: PodParts;
  readonly #remote: Remote;
  /** For each cached state of a home pod, the status whose write produced it. Home may have dropped fields of that. */
  readonly #written = new WeakMap<Pod, PodStatus>();

  constructor(parts: PodParts) {
    this.#parts = parts;
    this.#remote = parts.remote;
  }

  async reconcile(uid: string): Promise<number | void> {
    try {
      return await this.#advance(uid);
    } finally {
      // This comes after the step, and whatever its outcome, so that neither can hold up the other.
      await this.#preventEviction(uid);
    }
  }

  /** The home pod, if it is bound to this remote's virtual node. */
  #homePod(uid: string): Pod | undefined {
    const { home } = this.#parts;
    const found = home.podsByUid.get(uid);
    return home.remoteOf(found?.spec.nodeName) === this.#remote.name ? found : undefined;
  }

  async #preventEviction(uid: string): Promise<void> {
    const pod = this.#homePod(uid);
    if (!pod || !isExposedToEviction(pod, this.#remote.cache.copies.of(uid))) return;
    try {
      await tolerateOutages(this.#parts, pod);
    } catch (error) {
      if (hasCode(error, 400, 403, 422)) {
        const message = `home would evict the pod while Spillway is down, and refuses an update of its tolerations: ${error.message}. Ask an admin to allow that update`;
        this.#parts.events.record(Pods, pod, { type: 'Warning', reason: UPDATE_REFUSED, message }, 1);
      }
      throw error;
    }
  }

  async #advance(uid: string): Promise<number | void> {
    const { name, connection } = this.#remote;
    const pod = this.#homePod(uid);
    try {
      // Every key comes round again when the remote is back.
      const next =
        connection.unavailable || isAbandoned(this.#remote, this.#parts.clock.nowMs())
          ? pod && this.#nextInOutage(pod)
          : this.#next(uid, pod);
      if (typeof next === 'object') return await this.#apply(next);
      // The end of an abandoned remote's last chance is a matter of time alone, so no watch tells of it.
      const dueMs =
        next ??
        (pod && !isAbandoned(this.#remote, this.#parts.clock.nowMs())
          ? abandonmentTimeMs(this.#remote, this.#parts.clock.nowMs())
          : undefined);
      return dueMs && Math.max(dueMs - this.#parts.clock.nowMs(), CACHE_LAG_MS);
    } catch (error) {
      // The reason for waiting would take the place of the record of the pod's copy.
      if (!pod || recordOf(pod) || !(error instanceof UntranslatableError)) throw error;
      return reportWaiting(this.#parts, pod, { reason: NOT_OFFLOADABLE, message: `${name}: ${error.message}` });
    }
  }

  /** Returns a step, or the time at which one will be due. */
  #next(uid: string, home: Pod | undefined, keptWaiting?: string): Step | number | undefined {
    const first = home && planAfterRestore(this.#parts, home);
    if (first) return first;
    const { cache, cluster, departures } = this.#remote;
    const copies = cache.copies.of(uid);
    const resizeRefusal = home && this.#admitResize(home, copies);
    const step = plan({
      home,
      copies,
      gone: departures.get(uid),
      cluster,
      wasForced: departures.forced.has(uid),
      written: home && this.#written.get(home),
      resizeRefusal,
      keptWaiting,
      unready:
        home &&
        copies[0] &&
        (whyUnready(this.#parts.home, home, cluster) ?? whyTunnelDown(this.#parts.home, home, copies[0].pod, cluster)),
      addressAtHome: home && addressAtHome(this.#parts.home, home, cluster),
      nodeAddress: this.#parts.home.nodes.get(home?.spec.nodeName ?? '')?.status?.addresses?.[0]?.address,
      owner: copies[0] && cache.namespaceNamed(namespaceOf(copies[0].pod)),
      budgets: home && this.#parts.home.disruptionBudgets.inNamespace(namespaceOf(home)),
      nowMs: this.#parts.clock.nowMs(),
    });
    return (
      step ??
      this.#annotationUpdate(home) ??
      (resizeRefusal && this.#parts.clock.nowMs()) ??
      (home && copies[0] && withdrawalTimeMs(home, copies[0].pod, cluster))
    );
  }

  /** The recorded copy, or any while none is recorded. */
  #copyOf(pod: Pod): Pod | undefined {
    const copies = this.#remote.cache.copies.of(uidOf(pod)).map((each) => each.pod);
    return copies.find((copy) => uidOf(copy) === (recordOf(pod)?.uid ?? uidOf(copy)));
  }

  /** Only one write takes a pod from not started to started, so no pod is counted twice, whichever leader makes it. */
  #observeStart(pod: Pod): void {
    const { clock, metrics } = this.#parts;
    const spans = timelineOf({ pod, isOffloaded: true, copy: this.#copyOf(pod), nowMs: clock.nowMs() });
    for (const { stages, seconds } of spans) {
      const [stage, ...others] = stages;
      if (stage && others.length === 0 && seconds !== null)
        metrics.observe('pod_start_stage_seconds', { remote: this.#remote.name, stage }, seconds);
    }
  }

  /** The pod with the annotations that Spillway keeps on it. They are left out if they would get its status refused. */
  #annotated(pod: Pod): Pod {
    const { cluster, cache } = this.#remote;
    const copy = this.#copyOf(pod);
    const policy = this.#parts.home.policyOf(namespaceOf(pod));
    const located = withRemoteNode(withDeletionCost(pod, policy?.spec, cluster), copy);
    const annotated = withRemoteDevices(located, copy && cache.devices.allocatedTo(copy));
    return annotated !== pod && annotationBytes(annotated.metadata.annotations) > MAX_ANNOTATION_BYTES
      ? pod
      : annotated;
  }

  /** The annotations ride on the writes of a new pod's status. Only one that changes later needs a write of its own. */
  #annotationUpdate(home: Pod | undefined): Step | undefined {
    if (home?.status?.phase !== 'Running' || home.metadata.deletionTimestamp) return undefined;
    return this.#annotated(home) === home ? undefined : { kind: 'writeStatus', home, status: home.status };
  }

  #admitResize(home: Pod, copies: Copy[]): Cause | undefined {
    const copy = copies.find(({ pod }) => !isFinished(pod) && awaitsResize(home, pod));
    const refusal = copy && this.#parts.scheduler.admitResize(home, copy.pod, this.#remote);
    if (!refusal) return undefined;
    const notice = { type: 'Warning', reason: `Resize${refusal.reason}`, message: refusal.message } as const;
    this.#parts.events.record(Pods, home, notice, 1);
    return refusal;
  }

  #nextInOutage(home: Pod): Step | number | undefined {
    const { cluster, connection } = this.#remote;
    const outage = {
      home,
      cluster,
      problem: connection.problem,
      isAbandoned: isAbandoned(this.#remote, this.#parts.clock.nowMs()),
      isLastEndpoint: isLastEndpoint(this.#parts.home, home, cluster),
      hasRoomToReplace: () => this.#parts.failovers.hasRoomToReplace(home, this.#remote.name),
      nowMs: this.#parts.clock.nowMs(),
    };
    return planOutage(outage) ?? nextOutageStepMs(outage);
  }

  /** Each write comes back through a cache, which puts the key in the queue for its next step. */
  async #apply(step: Step): Promise<number | void> {
    switch (step.kind) {
      case 'create':
        return send(this.#parts, step.home);
      case 'update':
        return applyUpdates(this.#parts, step);
      case 'tolerateOutages':
        return showingRefusal(this.#parts, step.home, 'home', tolerateOutages(this.#parts, step.home));
      case 'writeStatus':
        return this.#writeStatus(step.home, step.status);
      case 'ungate':
        return showingRefusal(this.#parts, step.home, this.#remote.name, ungate(this.#parts, step.copy));
      case 'confirmLost':
        return confirmLost(this.#parts, step.home);
      case 'withdraw':
        return this.#timeOut(step);
      case 'deleteCopy':
        return step.ifUnchanged
          ? this.#parts.remoteClient().deleteUnchanged(Pods, step.copy)
          : this.#parts.remoteClient().delete(Pods, step.copy.metadata, step.graceSeconds);
      case 'removeOrphan':
        return removeOrphan(this.#parts, step.copy, step.graceSeconds);
      case 'stopHome':
        this.#parts.events.record(Pods, step.home, { type: 'Warning', ...step.cause }, 1);
        return this.#parts.homeClient.delete(Pods, step.home.metadata, step.graceSeconds);
      case 'deleteHome':
        return this.#parts.homeClient.delete(Pods, step.home.metadata, 0);
    }
  }

  /** Withdraws a copy whose time is up, unless its Job would fail for that. */
  async #timeOut({ home, copy, cause }: Extract<Step, { kind: 'withdraw' }>): Promise<number | void> {
    await avoidAfterTimeout(this.#parts, home);
    const keptWaiting = await whyKeptWaiting(this.#parts, home);
    if (!keptWaiting) return withdraw(this.#parts, home, copy, cause);
    // The copy may have been scheduled while the Job was being read. Its change brings the key round again.
    if (!this.#remote.cache.copies.of(uidOf(home)).some(({ pod }) => pod === copy)) return undefined;
    const next = this.#next(uidOf(home), home, keptWaiting);
    return (typeof next === 'object' ? await this.#apply(next) : undefined) ?? RETRIES_RECHECK_MS;
  }

  /** An older home drops the fields that it does not know, so a write may change nothing and never come back. */
  async #writeStatus(pod: Pod, status: PodStatus): Promise<number | undefined> {
    const stored = await writeStatus(this.#parts, this.#annotated(pod), status);
    if (stored && hasStarted(stored) && !hasStarted(pod)) this.#observeStart(stored);
    const cached = this.#parts.home.podsByUid.get(uidOf(pod));
    if (!cached || cached.metadata.resourceVersion !== stored?.metadata.resourceVersion) return undefined;
    const isRepeat = sameJson(this.#written.get(cached), status);
    this.#written.set(cached, status);
    return cached === pod && !isRepeat ? 0 : undefined;
  }
}
