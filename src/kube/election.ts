import { LEADER_URL_ANNOTATION } from '../api/names.ts';
import type { Lease, Ref } from '../api/objects.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { KubeClient } from './client.ts';
import type { Clock } from './clock.ts';
import { hasCode } from './errors.ts';
import { Leases } from './kinds.ts';
import { microTime } from './leases.ts';
import { childOf, pause } from './pause.ts';
import { checkForRewind, onRewind, versionOf } from './rewinds.ts';

export interface ElectionTiming {
  /** How long the others wait for a leader that has gone quiet. It gives up itself after two thirds of this. */
  leaseMs: number;
  renewMs: number;
  retryMs: number;
}

export interface ElectionOptions {
  client: KubeClient;
  lease: Ref;
  /** It survives a restart, so that the new process need not wait out its own Lease. No two live processes may share it. */
  identity: string;
  /** Where the other replicas reach this one while it leads. */
  url?: string;
  log: Logger;
  timing: ElectionTiming;
}

export interface LeaderAddress {
  url: string;
  /** It changes each time that the leader renews its Lease. */
  renewal: string | undefined;
}

export const timingFor = (leaseMs: number): ElectionTiming => ({
  leaseMs,
  renewMs: leaseMs / 5,
  retryMs: leaseMs / 15,
});

const WIND_DOWN_MS = 5000;

/** Leader election by Lease. Expiry is judged by how long the Lease has not changed, so clocks need not agree. */
export class Election {
  isLeader = false;
  /** When home last answered, on the monotonic clock. */
  contactMs: number;
  /** Until when no other replica can lead, on the same clock. */
  leadsUntilMs = 0;

  readonly #options: ElectionOptions;
  readonly #timing: ElectionTiming;
  readonly #client: KubeClient;
  readonly #clock: Clock;
  #seen: { lease: Lease; atMs: number } | undefined;
  /** Unlike `#seen`, this outlasts an outage, so that a Lease from a snapshot can be told by its lower version. */
  #latest: Lease | undefined;
  /** After a restore, the last leader may go on until this time, whatever the Lease says. */
  #notBeforeMs = 0;

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.#timing = options.timing;
    this.#clock = options.client.clock;
    this.contactMs = this.#clock.monotonicMs();
    this.#client = options.client.with({ timeoutMs: this.#timing.leaseMs / 3 });
  }

  /** The other replica that held the Lease when it was last read, unless that Lease has expired. */
  get otherLeader(): LeaderAddress | undefined {
    const { metadata, spec } = this.#seen?.lease ?? {};
    const url = metadata?.annotations?.[LEADER_URL_ANNOTATION];
    const isOthers = spec?.holderIdentity && spec.holderIdentity !== this.#options.identity;
    return url && isOthers && !this.#isExpired ? { url, renewal: metadata?.resourceVersion } : undefined;
  }

  get #isExpired(): boolean {
    const { atMs = 0, lease } = this.#seen ?? {};
    return this.#clock.monotonicMs() > atMs + (lease?.spec?.leaseDurationSeconds ?? 0) * 1000;
  }

  /** Runs `lead` for each term in office, until the signal. It then lets go of the Lease, so that another takes over at once. */
  async run(lead: (signal: AbortSignal) => Promise<unknown>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const askedMs = this.#clock.monotonicMs();
      if (await this.#claim()) await this.#serveTerm(lead, askedMs, signal);
      else await pause(this.#clock, this.#timing.retryMs, signal);
    }
    const { lease } = this.#seen ?? {};
    if (lease?.spec?.holderIdentity !== this.#options.identity) return;
    await this.#client
      .replace(Leases, { ...lease, spec: { ...lease.spec, holderIdentity: undefined } })
      .catch((err: unknown) => this.#options.log.warn({ err }, 'cannot release the Lease; it will expire'));
  }

  async #serveTerm(
    lead: (signal: AbortSignal) => Promise<unknown>,
    sinceMs: number,
    signal: AbortSignal,
  ): Promise<void> {
    const { log } = this.#options;
    const { leaseMs, renewMs, retryMs } = this.#timing;
    const term = childOf(signal);
    // From when the renewal was asked for. As a timer, it also fires first of all when a paused process wakes.
    const expiry = (askedMs: number) => {
      this.leadsUntilMs = askedMs + (leaseMs * 2) / 3;
      return this.#clock.after(this.leadsUntilMs - this.#clock.monotonicMs(), () => term.abort());
    };
    let cancelExpiry = expiry(sinceMs);
    this.isLeader = true;
    term.signal.addEventListener('abort', () => (this.isLeader = false));
    // What a leader has worked out, and what it has promised, does not hold for a home that has gone back in time.
    onRewind(this.#client, () => term.abort(), term.signal);
    log.info('leading');
    const work = lead(term.signal).finally(() => term.abort());
    work.catch(() => {});
    for (let waitMs = renewMs; ;) {
      await pause(this.#clock, waitMs, term.signal);
      if (term.signal.aborted) break;
      const askedMs = this.#clock.monotonicMs();
      const renewed = await this.#claim();
      if (renewed === false) term.abort();
      if (renewed) {
        cancelExpiry();
        cancelExpiry = expiry(askedMs);
      }
      waitMs = renewed ? renewMs : retryMs;
    }
    cancelExpiry();
    this.isLeader = false;
    log[signal.aborted ? 'info' : 'warn']('no longer leading');
    const patience = new AbortController();
    await Promise.race([work, pause(this.#clock, WIND_DOWN_MS, patience.signal)]).finally(() => patience.abort());
  }

  /** True if the Lease is ours, false if it is another's, and undefined if that is not known. */
  async #claim(): Promise<boolean | undefined> {
    const { lease: ref, identity, url, log } = this.#options;
    const { leaseMs } = this.#timing;
    try {
      const lease = this.isLeader && this.#seen ? this.#seen.lease : await this.#client.get(Leases, ref);
      const last = this.#latest;
      const isRestored = !!lease && checkForRewind(this.#client, log, last && versionOf(last), versionOf(lease));
      // The replica that led before a restore takes the Lease back at once, and the others give it the time to.
      const takesBack = isRestored && last?.spec?.holderIdentity === identity;
      if (isRestored && !takesBack) this.#notBeforeMs = this.#clock.monotonicMs() + leaseMs;
      const { holderIdentity: holder, leaseTransitions = 0 } = lease?.spec ?? {};
      if (lease) this.#note(lease);
      if (this.#clock.monotonicMs() < this.#notBeforeMs) return false;
      if (holder && holder !== identity && !this.#isExpired && !takesBack) return false;
      const handOver =
        holder === identity
          ? {}
          : { acquireTime: microTime(this.#clock.nowMs()), leaseTransitions: leaseTransitions + 1 };
      const spec = {
        ...lease?.spec,
        ...handOver,
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(leaseMs / 1000),
        renewTime: microTime(this.#clock.nowMs()),
      };
      const annotations = { ...lease?.metadata.annotations, ...(url && { [LEADER_URL_ANNOTATION]: url }) };
      const metadata = { ...ref, ...lease?.metadata, annotations };
      this.#note(
        await (lease
          ? this.#client.replace(Leases, { metadata, spec })
          : this.#client.create(Leases, { metadata, spec })),
      );
      return true;
    } catch (err) {
      // It may have been our own write, whose answer was lost, so the next try reads the Lease.
      this.#seen = this.#seen?.lease.spec?.holderIdentity === identity ? undefined : this.#seen;
      log[hasCode(err, 401, 403) ? 'error' : 'debug']({ err }, 'cannot claim the Lease');
      return undefined;
    }
  }

  #note(lease: Lease): void {
    if (lease === this.#seen?.lease) return;
    this.#latest = lease;
    this.contactMs = this.#clock.monotonicMs();
    if (lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion)
      this.#seen = { lease, atMs: this.contactMs };
  }
}
