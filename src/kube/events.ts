import { LRUCache } from 'lru-cache';
import { digestOf } from '../api/names.ts';
import { timestamp, uidOf, type KubeObject } from '../api/objects.ts';
import { plain } from '../api/text.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { KubeClient } from './client.ts';
import type { Clock } from './clock.ts';
import { ignoring } from './errors.ts';
import { KeyedMutex } from './keyed-mutex.ts';
import { Events } from './kinds.ts';
import { pause } from './pause.ts';
import { WorkQueue } from './work-queue.ts';

/** Past this, the oldest is forgotten, written or not. Events fall thousands behind in a burst of 10,000 pods. */
const REMEMBERED = 16_384;
const MOST_HELD_FOR_LULL = 2048;
const REPEAT_MS = 10_000;
const MAX_MESSAGE = 1024;
const LULL_MS = 250;
const LONGEST_WAIT_MS = 30_000;

export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  fieldPath?: string;
}

interface Series {
  about: { apiVersion: string; kind: string; name: string; namespace?: string; uid: string };
  notice: Notice;
  name: string;
  /** Its place among all that have been recorded, by its latest repeat. */
  order: number;
  count: number;
  firstMs: number;
  lastMs: number;
  sent?: { count: number; atMs: number };
}

/**
 * Writes events in the background. A repeat raises the count of the first, at most every ten seconds. Normal ones wait
 * for a lull, since in a burst the API server's time is better spent on the pods that they are about.
 */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #series = new LRUCache<string, Series>({ max: REMEMBERED });
  readonly #queues: Record<Notice['type'], WorkQueue>;
  /** By the UID of an object: the most recent of its events whose write has begun. */
  readonly #newestSent = new LRUCache<string, Pick<Series, 'order' | 'lastMs'>>({ max: REMEMBERED });
  /** By the UID of an object. Of two events with the same time, readers take the one that was stored last for the newer. */
  readonly #writes = new KeyedMutex();
  #recorded = 0;
  #latestMs = 0;
  #signal: AbortSignal | undefined;

  constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#clock = client.clock;
    const options = { log, clock: client.clock, concurrency: 2, describe: () => ({ queue: 'events' }) };
    this.#queues = {
      Warning: new WorkQueue({ ...options, reconcile: (key) => this.#send(key) }),
      Normal: new WorkQueue({ ...options, reconcile: (key) => this.#sendInLull(key) }),
    };
  }

  /** Given a count, it is the total so far, and reporting the same total again adds nothing. */
  record(kind: { apiVersion: string; kind: string }, object: KubeObject, notice: Notice, count?: number): void {
    const { name, namespace } = object.metadata;
    const key = [uidOf(object), notice.reason, notice.fieldPath, notice.message].join('\n');
    const nowMs = this.#clock.nowMs();
    const series = this.#series.get(key) ?? {
      about: { apiVersion: kind.apiVersion, kind: kind.kind, name, namespace, uid: uidOf(object) },
      notice,
      // The name does not change with a restart, so that a repeated event still finds the first.
      name: `${name.slice(0, 200).replace(/[-.]+$/, '')}.${digestOf(key)}`,
      order: 0,
      count: 0,
      firstMs: nowMs,
      lastMs: nowMs,
    };
    if (count !== undefined && count <= series.count) return;
    this.#series.set(
      key,
      Object.assign(series, { order: ++this.#recorded, count: count ?? series.count + 1, lastMs: nowMs }),
    );
    this.#latestMs = nowMs;
    this.#queues[notice.type].add(key);
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    await Promise.all(Object.values(this.#queues).map((queue) => queue.run(signal)));
  }

  async #sendInLull(key: string): Promise<number | undefined> {
    const dueMs = (this.#series.peek(key)?.lastMs ?? 0) + LONGEST_WAIT_MS;
    const mayWait = () => this.#queues.Normal.depth < MOST_HELD_FOR_LULL && !this.#signal?.aborted;
    while (this.#clock.nowMs() < Math.min(dueMs, this.#latestMs + LULL_MS) && mayWait())
      await pause(this.#clock, LULL_MS, this.#signal);
    return this.#send(key);
  }

  /**
   * An event's time has whole seconds. One that a later event about its object has overtaken is dated before that one's
   * second, so that a reason which no longer holds is not listed last.
   */
  #lastMsOf({ about: { uid }, order, lastMs }: Series): number {
    const newest = this.#newestSent.get(uid);
    if (newest && newest.order > order) return Math.min(lastMs, newest.lastMs - (newest.lastMs % 1000) - 1);
    this.#newestSent.set(uid, { order, lastMs });
    return lastMs;
  }

  async #send(key: string): Promise<number | undefined> {
    const series = this.#series.peek(key);
    if (!series || series.sent?.count === series.count) return undefined;
    return this.#writes.run(series.about.uid, () => this.#write(series));
  }

  async #write(series: Series): Promise<number | undefined> {
    const { about, notice, name, count, sent } = series;
    if (sent && this.#clock.nowMs() < sent.atMs + REPEAT_MS) return sent.atMs + REPEAT_MS - this.#clock.nowMs();
    const metadata = { name, namespace: about.namespace ?? 'default' };
    const lastMs = this.#lastMsOf(series);
    const lastTimestamp = timestamp(lastMs);
    const latest = { count, lastTimestamp, ...(lastMs < series.firstMs && { firstTimestamp: lastTimestamp }) };
    const raised = sent && (await this.#client.patch(Events, metadata, latest).catch(ignoring(404)));
    if (!raised) {
      const { fieldPath, message, reason, type } = notice;
      const event = {
        metadata,
        involvedObject: { ...about, fieldPath: fieldPath && plain(fieldPath) },
        type,
        reason: plain(reason),
        firstTimestamp: timestamp(series.firstMs),
        ...latest,
        // A probe's output keeps its lines and tabs, as it does in a kubelet's own event.
        message: message.slice(0, MAX_MESSAGE).replace(/[^\n\t]+/g, (part) => plain(part)),
        source: { component: 'spillway' },
        reportingComponent: 'spillway',
      };
      // Refused for good, as in a namespace that is being deleted: an event is not worth more.
      const raise = (error: unknown) => ignoring(409)(error) ?? this.#client.patch(Events, metadata, latest);
      await this.#client
        .create(Events, event)
        .catch(raise)
        .catch(ignoring(403, 404, 422));
    }
    series.sent = { count, atMs: this.#clock.nowMs() };
    return undefined;
  }
}
