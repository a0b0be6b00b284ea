import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { CATALOGUE, type MetricEntry } from './catalogue.ts';

type Catalogue = typeof CATALOGUE;
type NameOf<Type> = { [Name in keyof Catalogue]: Catalogue[Name]['type'] extends Type ? Name : never }[keyof Catalogue];
type LabelsOf<Name extends keyof Catalogue> = Catalogue[Name] extends {
  labels: readonly (infer Label extends string)[];
}
  ? Record<Label, string>
  : Record<string, never>;
type Sample<Labels = Record<string, string>> = readonly [labels: Labels, value: number];

/** Gauges named like counters, which promtool rejects. Each is the sum of another that stays. */
const MISNAMED = ['nodejs_active_handles_total', 'nodejs_active_requests_total', 'nodejs_active_resources_total'];

export class Metrics {
  readonly #registry = new Registry();
  readonly #counters = new Map<string, Counter>();
  readonly #histograms = new Map<string, Histogram>();
  readonly #sources = new Map<string, Set<() => Iterable<Sample>>>();
  readonly #scrapeHooks = new Set<() => void>();
  #keepsRemote: (remote: string) => boolean = () => true;
  #keepsNamespace: (namespace: string) => boolean = () => true;

  constructor({ isGateway = false } = {}) {
    for (const [key, { type, help, labels = [], buckets = [], isGateways = false }] of Object.entries<MetricEntry>(
      CATALOGUE,
    )) {
      if (isGateways !== isGateway) continue;
      const shared = { name: `spillway_${key}`, help, labelNames: labels, registers: [this.#registry] };
      if (type === 'counter') this.#counters.set(key, new Counter(shared));
      else if (type === 'histogram') this.#histograms.set(key, new Histogram({ ...shared, buckets: [...buckets] }));
      else this.#addGauge(key, shared);
    }
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  /** The answer to a scrape. */
  async text(): Promise<string> {
    for (const hook of this.#scrapeHooks) this.#isolating(hook);
    await this.dropStaleSeries();
    return this.#registry.metrics();
  }

  reportProcess(): void {
    collectDefaultMetrics({ register: this.#registry });
    for (const name of MISNAMED) this.#registry.removeSingleMetric(name);
  }

  /** Asked at each scrape, since work under way when a remote goes may still count something for it. */
  keepRemotes(exists: (remote: string) => boolean): void {
    this.#keepsRemote = exists;
  }

  /** Asked at each scrape too, since a copy may outlive its home namespace and still be counted. */
  keepNamespaces(isKept: (namespace: string) => boolean): void {
    this.#keepsNamespace = isKept;
  }

  /** For a counter that grows with time, and is brought up to date only when it is read. */
  beforeScrape(hook: () => void, signal: AbortSignal): void {
    this.#scrapeHooks.add(hook);
    signal.addEventListener('abort', () => this.#scrapeHooks.delete(hook), { once: true });
  }

  count<Name extends NameOf<'counter'>>(name: Name, labels: LabelsOf<Name>, amount = 1): void {
    this.#counters.get(name)?.inc(labels, amount);
  }

  observe<Name extends NameOf<'histogram'>>(name: Name, labels: LabelsOf<Name>, value: number): void {
    this.#histograms.get(name)?.observe(labels, value);
  }

  zero<Name extends NameOf<'histogram'>>(name: Name, labels: LabelsOf<Name>): void {
    this.#histograms.get(name)?.zero(labels);
  }

  /** A gauge is read from its sources at each scrape, so a series goes when its object does. */
  gauge<Name extends NameOf<'gauge'>>(
    name: Name,
    source: () => Iterable<Sample<LabelsOf<Name>>>,
    signal?: AbortSignal,
  ): void {
    if (signal?.aborted) return;
    this.#sources.get(name)?.add(source);
    signal?.addEventListener('abort', () => this.#sources.get(name)?.delete(source), { once: true });
  }

  /** Removes the series of the remotes and namespaces that are no longer kept. */
  async dropStaleSeries(): Promise<void> {
    for (const metric of [...this.#counters.values(), ...this.#histograms.values()]) {
      for (const { labels } of (await metric.get()).values) {
        const { le, ...series } = labels;
        const isStale =
          (series.remote && !this.#keepsRemote(String(series.remote))) ||
          (series.namespace && !this.#keepsNamespace(String(series.namespace)));
        if (isStale) metric.remove(series);
      }
    }
  }

  /** One object that cannot be read must not cost a scrape all the other series. */
  #isolating(collect: () => void): void {
    try {
      collect();
    } catch {
      this.count('internal_errors_total', { part: 'metrics', remote: '' });
    }
  }

  #addGauge(key: string, options: ConstructorParameters<typeof Gauge>[0]): void {
    const sources = new Set<() => Iterable<Sample>>();
    this.#sources.set(key, sources);
    const gauge: Gauge = new Gauge({
      ...options,
      collect: () => {
        gauge.reset();
        for (const source of sources)
          this.#isolating(() => {
            for (const [labels, value] of source()) gauge.set(labels, value);
          });
      },
    });
  }
}
