import TinyQueue from 'tinyqueue';
import { REMOTE_PROFILE } from '../../../src/api/names.ts';
import { conditionOf, isFinished } from '../../../src/api/objects.ts';
import {
  Claims,
  DeviceClasses,
  Nodes,
  PersistentVolumes,
  Pods,
  ResourceClaims,
  ResourceSlices,
} from '../../../src/kube/kinds.ts';
import { matchesTerm } from '../../../src/matching/selectors.ts';
import { requestsOf } from '../amounts.ts';
import { bind } from '../api-server/pod-subresources.ts';
import { unlessRefused } from '../api-server/refusal.ts';
import { isActive, preferredNodeOf, priorityOf, remoteOf, withConditions } from '../pods.ts';
import { bindDevices, hasResourceClaims, whyDevicesRuleOut, whyDevicesWait } from './device-binding.ts';
import { whyNotOn, whyNotTolerated } from './node-usage.ts';
import { bindVolumes, claimsOf, whyClaimsWait } from './volume-binding.ts';

const FLUSH_MS = 300_000;
const LONGEST_BACKOFF_MS = 3000;

function summaryOf(refusals) {
  const counts = new Map();
  for (const reason of refusals) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  const reasons = [...counts].map(([reason, count]) => `${count} ${reason}`).sort();
  return `0/${refusals.length} nodes are available: ${reasons.join(', ')}.`;
}

/**
 * One profile of kube-scheduler. It takes pods by priority and age, and tries a refused pod again after an event that
 * could help. It preempts nothing. `extender(pod, names)` resolves to `{ refusals, scores }`.
 */
export class Scheduler {
  #cluster;
  #profile;
  #extender;
  /** The pods that have no node, by UID. An entry is `queued`, `busy` or `parked`. */
  #entries = new Map();
  #queue = new TinyQueue([], (first, second) => second.priority - first.priority || first.order - second.order);
  #arrivals = 0;
  #events = 0;
  #isAwake = false;
  #retry;
  #retriedMs = 0;
  #startsMs = 0;

  constructor(cluster, profile, extender) {
    this.#cluster = cluster;
    this.#profile = profile;
    this.#extender = extender;
    cluster.server.on(Pods, (pod, previous) => this.#podChanged(pod, previous));
    for (const kind of [Nodes, Claims, PersistentVolumes]) {
      cluster.server.on(kind, (next) => next && (kind === Nodes ? this.#noteEvent() : this.#noteEvent(next)));
    }
    for (const kind of [DeviceClasses, ResourceSlices, ResourceClaims]) {
      cluster.server.on(kind, () => {
        for (const entry of this.#entries.values()) if (this.#allocatesFor(entry.pod)) this.#backOff(entry);
      });
    }
  }

  /** It takes no pod for that long, as when it has been restarted and waits out its predecessor's Lease. */
  pauseFor(delayMs) {
    this.#startsMs = this.#cluster.clock.nowMs + delayMs;
  }

  /** The profile for remote-only pods runs without the DynamicResources plugin. */
  #allocatesFor(pod) {
    return !!pod.spec.resourceClaims && this.#profile !== REMOTE_PROFILE;
  }

  #podChanged(pod, previous) {
    const { uid } = (pod ?? previous).metadata;
    const freesRoom = previous?.spec.nodeName && !isFinished(previous) && (!pod || isFinished(pod));
    // Without an extender, room on a virtual node helps no pod, and trying them all again would only cost time.
    if (freesRoom && (this.#extender || remoteOf(previous) === undefined)) this.#noteEvent();
    const waits = pod && !pod.spec.nodeName && pod.spec.schedulerName === this.#profile && isActive(pod);
    if (!waits) return void this.#entries.delete(uid);
    if (!this.#entries.has(uid))
      this.#entries.set(uid, { uid, priority: priorityOf(pod), order: this.#arrivals++, state: 'parked' });
    const entry = this.#entries.get(uid);
    entry.pod = pod;
    const hasNewClaims =
      this.#allocatesFor(pod) && pod.status.resourceClaimStatuses !== previous?.status.resourceClaimStatuses;
    if (pod.spec !== previous?.spec || hasNewClaims) this.#enqueue(entry);
  }

  /** A change to a claim or a volume concerns only the pods that have volumes. */
  #noteEvent(storage) {
    if (storage) {
      for (const entry of this.#entries.values()) if (entry.pod.spec.volumes) this.#backOff(entry);
      return;
    }
    this.#events++;
    // A pod whose back-off has run out is tried at once, and so beats a copy that Spillway has yet to send.
    const restedMs = this.#cluster.clock.nowMs - this.#retriedMs;
    if (this.#entries.size > 0) this.#retryWithin(Math.max(1, this.#backoffMs() - restedMs));
  }

  #backoffMs() {
    return this.#cluster.random.between(200, this.#extender ? LONGEST_BACKOFF_MS : 1000);
  }

  #backOff(entry) {
    entry.backoff ??= this.#cluster.clock.after(this.#backoffMs(), () => {
      entry.backoff = undefined;
      this.#enqueue(entry);
    });
  }

  #retryWithin(delayMs) {
    const { clock } = this.#cluster;
    if (this.#retry?.dueMs <= clock.nowMs + Math.max(delayMs, LONGEST_BACKOFF_MS)) return;
    clock.cancel(this.#retry);
    this.#retry = clock.after(delayMs, () => {
      this.#retry = undefined;
      this.#retriedMs = clock.nowMs;
      for (const entry of this.#entries.values()) this.#enqueue(entry);
    });
  }

  #enqueue(entry) {
    if (entry.state !== 'parked' || entry.pod.spec.schedulingGates?.length) return;
    if (this.#allocatesFor(entry.pod) && !hasResourceClaims(this.#cluster.server, entry.pod)) return;
    entry.state = 'queued';
    this.#queue.push(entry);
    if (this.#isAwake) return;
    this.#isAwake = true;
    this.#cluster.clock.after(this.#cluster.random.between(1, 10), () => void this.#drain());
  }

  async #drain() {
    const { clock } = this.#cluster;
    if (clock.nowMs < this.#startsMs) return void clock.after(this.#startsMs - clock.nowMs, () => void this.#drain());
    for (let entry; (entry = this.#queue.pop());) {
      if (this.#entries.get(entry.uid) !== entry) continue;
      Object.assign(entry, { state: 'busy', events: this.#events });
      const verdict = this.#filter(entry.pod);
      if (this.#extender && verdict.nodes.length > 0) await this.#askExtender(entry.pod, verdict);
      this.#conclude(entry, verdict);
    }
    this.#isAwake = false;
  }

  #filter(pod) {
    const { server, usage } = this.#cluster;
    const message =
      (pod.spec.volumes && whyClaimsWait(server, pod)) || (this.#allocatesFor(pod) && whyDevicesWait(server, pod));
    if (message) return { nodes: [], message };
    const requests = requestsOf(pod);
    const verdict = { nodes: [], refusals: [] };
    for (const node of usage.nodes) {
      const refusal =
        (this.#profile === REMOTE_PROFILE ? whyNotTolerated(pod, node) : whyNotOn(pod, node, requests)) ||
        (pod.spec.volumes && this.#whyVolumesRuleOut(pod, node)) ||
        (this.#allocatesFor(pod) && whyDevicesRuleOut(this.#cluster, pod, node.name));
      if (refusal) verdict.refusals.push(refusal);
      else verdict.nodes.push(node);
    }
    return verdict;
  }

  #whyVolumesRuleOut(pod, node) {
    const { server } = this.#cluster;
    for (const { claim, selectedNode, allowedTerms } of claimsOf(server, pod)) {
      const isAllowed = allowedTerms?.some((term) => matchesTerm(node, term)) ?? true;
      if (claim.spec.volumeName && !isAllowed) return "node(s) didn't match PersistentVolume's node affinity";
      if (!claim.spec.volumeName && (!isAllowed || (selectedNode ?? node.name) !== node.name))
        return "node(s) didn't find available persistent volumes to bind";
    }
    return undefined;
  }

  async #askExtender(pod, verdict) {
    try {
      const { refusals, scores } = await this.#extender(
        pod,
        verdict.nodes.map(({ name }) => name),
      );
      verdict.refusals.push(...refusals.values());
      verdict.nodes = verdict.nodes.filter(({ name }) => !refusals.has(name));
      verdict.scores = scores;
    } catch (error) {
      Object.assign(verdict, { nodes: [], reason: 'SchedulerError', message: error.message });
    }
  }

  #conclude(entry, { nodes, refusals, scores, reason = 'Unschedulable', message }) {
    if (this.#entries.get(entry.uid) !== entry) return;
    if (nodes.length === 0) return this.#park(entry, reason, message ?? summaryOf(refusals));
    const { server, clock, random } = this.#cluster;
    const preferred = preferredNodeOf(entry.pod);
    const scoreOf = ({ name, used, allocatable }) =>
      1000 * (scores?.find(({ Host }) => Host === name)?.Score ?? 0) +
      (name === preferred ? 2 : 0) -
      (used.cpu ?? 0) / (allocatable.cpu || 1);
    const node = nodes.reduce((best, each) => (scoreOf(each) > scoreOf(best) ? each : best));
    const { namespace, name, uid } = entry.pod.metadata;
    const finish = (problem) => {
      if (!problem && unlessRefused(() => bind(server, { namespace, name, uid }, node.name))) return;
      if (this.#entries.get(uid) === entry)
        this.#park(entry, 'SchedulerError', problem ?? 'running Bind plugin "DefaultBinder": conflict');
    };
    if (node.isVirtual)
      return void clock.after(random.between(1, 30), () => bindVolumes(this.#cluster, entry.pod, node.name, finish));
    if (this.#allocatesFor(entry.pod)) {
      // The claims may have changed while the extender was asked.
      const problem = whyDevicesWait(server, entry.pod) || whyDevicesRuleOut(this.#cluster, entry.pod, node.name);
      if (problem) return finish(problem);
      bindDevices(this.#cluster, entry.pod, node.name);
    }
    // A real scheduler assumes the pod onto the node meanwhile. Binding at once has the same effect on other pods.
    bindVolumes(this.#cluster, entry.pod, node.name, () => {});
    finish();
  }

  #park(entry, reason, message) {
    const { server, clock } = this.#cluster;
    entry.state = 'parked';
    if (conditionOf(entry.pod, 'PodScheduled')?.message !== message)
      server.commit(
        Pods,
        withConditions(entry.pod, [{ type: 'PodScheduled', status: 'False', reason, message }], clock.timestamp),
      );
    if (reason === 'SchedulerError' || entry.events !== this.#events) this.#backOff(entry);
    else this.#retryWithin(FLUSH_MS);
  }
}
