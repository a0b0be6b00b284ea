// Counts what the copies on one remote have requested, and what that has cost. Only the leader counts, and only the time
// of its own term, so the sum over all replicas has no second twice.
import { sameJson } from '../api/equality.ts';
import { conditionOf, isFinished, namespaceOf, timeMs, uidOf, type Pod, type Quantities } from '../api/objects.ts';
import { toBaseUnits } from '../api/quantity.ts';
import type { Copy } from '../cache/copies.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Clock } from '../kube/clock.ts';
import { addTo, podRequests, type Resources } from '../matching/requests.ts';
import { hourlyPriceOf } from '../placement/prices.ts';
import type { Metrics } from '../telemetry/metrics.ts';

/** A deleted namespace's series stay for this long, so that their last values are scraped. */
const LINGER_MS = 60_000;

export interface MeterParts {
  home: HomeCache;
  remote: Remote;
  clock: Clock;
  metrics: Metrics;
  /** A monotonic clock, which stands still from the moment at which another replica might lead. */
  leadingMs: () => number;
}

interface Running {
  namespace: string;
  requests: Resources;
  /** It is set if the copy has ResourceClaims. */
  claims?: { copy: Pod; devices: Resources };
  countedUntilMs: number;
  /** The remote has been unreachable since then, so the copy may have ended unseen. */
  isUnseen?: boolean;
}

function endOf({ status }: Pod): number {
  const ends = (status?.containerStatuses ?? []).map(({ state }) => timeMs(state?.terminated?.finishedAt) || 0);
  return Math.max(0, ...ends);
}

class SpendMeter {
  readonly #parts: MeterParts;
  /** By the copy's UID. */
  readonly #running = new Map<string, Running>();
  #prices: Quantities | undefined;
  /** When the outage began that the counters have not caught up with. */
  #outageMs: number | undefined;

  constructor(parts: MeterParts) {
    this.#parts = parts;
    this.#prices = parts.remote.cluster.spec.prices;
  }

  observe(copy: Copy | undefined, previous: Copy | undefined): void {
    const { pod, homeRef } = (copy ?? previous) as Copy;
    const nowMs = this.#parts.leadingMs();
    // The remote's own times are less exact than ours, so they are used only for what happened during an outage.
    const onOurClock = (remoteMs: number) => Math.min(nowMs, nowMs - (this.#parts.clock.nowMs() - remoteMs));
    const runningSince = (countedUntilMs: number) => ({
      namespace: homeRef.namespace,
      requests: podRequests(pod),
      claims: pod.spec.resourceClaims && {
        copy: pod,
        devices: this.#devicesOf(pod) ?? this.#running.get(uidOf(pod))?.claims?.devices ?? new Map(),
      },
      countedUntilMs,
    });
    let earlier: Running | undefined = this.#running.get(uidOf(pod));
    if (this.#outageMs !== undefined && previous && !previous.pod.spec.nodeName && pod.spec.nodeName) {
      const boundMs = onOurClock(
        timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime) || this.#parts.clock.nowMs(),
      );
      earlier = { ...runningSince(Math.max(this.#outageMs, boundMs)), isUnseen: true };
    }
    const runs = copy && pod.spec.nodeName && !isFinished(pod);
    if (earlier) this.#count(earlier, !runs && earlier.isUnseen ? onOurClock(endOf(pod)) : nowMs);
    if (runs) this.#running.set(uidOf(pod), runningSince(nowMs));
    else this.#running.delete(uidOf(pod));
  }

  /** Brings the counters up to now. During an outage they wait, and catch up once it is known what ran. */
  settle(): void {
    const { remote, leadingMs } = this.#parts;
    if (remote.connection.unavailable) return;
    const nowMs = leadingMs();
    this.#outageMs = undefined;
    for (const running of this.#running.values()) {
      this.#count(running, nowMs);
      running.isUnseen = false;
    }
  }

  noteOutage(): void {
    const nowMs = this.#parts.leadingMs();
    this.#outageMs ??= nowMs;
    for (const running of this.#running.values()) {
      if (!running.isUnseen) this.#count(running, nowMs);
      running.isUnseen = true;
    }
  }

  /** The time so far is charged at the old prices. */
  reprice(prices: Quantities | undefined): void {
    if (sameJson(prices, this.#prices)) return;
    this.settle();
    this.#prices = prices;
  }

  #devicesOf(copy: Pod): Resources | undefined {
    return this.#parts.remote.cache.devices.allocatedTo(copy);
  }

  #count(running: Running, untilMs: number): void {
    const { metrics, remote } = this.#parts;
    const seconds = (untilMs - running.countedUntilMs) / 1000;
    if (seconds <= 0) return;
    running.countedUntilMs = untilMs;
    const labels = { namespace: running.namespace, remote: remote.name };
    const { claims } = running;
    // A claim may be seen to be allocated only after its pod is bound, and to be deallocated before it has ended.
    if (claims) claims.devices = this.#devicesOf(claims.copy) ?? claims.devices;
    const requests = claims ? addTo(new Map(running.requests), claims.devices) : running.requests;
    for (const [resource, amount] of requests) {
      if (resource !== 'pods')
        metrics.count('resource_seconds_total', { ...labels, resource }, toBaseUnits(resource, amount) * seconds);
    }
    metrics.count('spend_total', labels, (hourlyPriceOf(requests, this.#prices) * seconds) / 3600);
  }
}

export function meterSpend(parts: MeterParts, signal: AbortSignal): void {
  if (signal.aborted) return;
  const { home, remote, metrics } = parts;
  const { name, cache, connection } = remote;
  const meter = new SpendMeter(parts);
  for (const copy of cache.copies.all()) meter.observe(copy, undefined);
  const noteHealth = () => connection.unavailable && meter.noteOutage();
  noteHealth();
  connection.health.changes.on(noteHealth, signal);
  cache.copies.changes.on((copy, previous) => meter.observe(copy, previous), signal);
  home.clusters.changes.on((cluster, _, key) => cluster && key === name && meter.reprice(cluster.spec.prices), signal);
  signal.addEventListener('abort', () => meter.settle(), { once: true });
  metrics.beforeScrape(() => {
    meter.settle();
    // A counter that appears only with its first pod hides that pod from increase().
    for (const namespace of remote.cluster.spec.prices ? [...home.policies.values()].map(namespaceOf) : [])
      if (home.policyFor(namespace, remote.cluster)) metrics.count('spend_total', { namespace, remote: name }, 0);
  }, signal);
}

/** Drops a deleted namespace's series. Every replica does so, since a former leader still reports what it counted. */
export function expireSpendSeries({ namespaces }: HomeCache, metrics: Metrics, clock: Clock): void {
  const deletedMs = new Map<string, number>();
  const lingers = (name: string) => clock.monotonicMs() - (deletedMs.get(name) ?? -Infinity) < LINGER_MS;
  metrics.keepNamespaces((name) => namespaces.get(name) !== undefined || lingers(name));
  let prunedMs = clock.monotonicMs();
  namespaces.changes.on((namespace, _, name) => {
    if (namespace) return;
    deletedMs.set(name, clock.monotonicMs());
    // A replica that nobody scrapes must not grow with every namespace that there has ever been.
    if (clock.monotonicMs() - prunedMs < LINGER_MS) return;
    prunedMs = clock.monotonicMs();
    for (const each of deletedMs.keys()) if (!lingers(each)) deletedMs.delete(each);
    void metrics.dropStaleSeries();
  });
}
