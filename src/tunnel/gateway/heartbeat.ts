import { GATEWAY_KEY } from '../../api/names.ts';
import type { GatewayReport } from '../../api/tunnel.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Leases } from '../../kube/kinds.ts';
import { microTime } from '../../kube/leases.ts';
import { pause } from '../../kube/pause.ts';
import type { Logger } from '../../telemetry/logger.ts';

const LEASE_SECONDS = 7;
const RENEW_MS = 2000;
/** Carriers come and go in bunches, and one write serves for all that change within this time. */
const LEAST_GAP_MS = 50;

const carriersIn = ({ remotes }: GatewayReport): string =>
  JSON.stringify(remotes.map(([name, { up, failures }]) => [name, up, failures]));

/** Keeps the gateway's Lease, which tells the leader where it can be called and which carriers it has. */
export class Heartbeat {
  readonly #client: KubeClient;
  readonly #lease: { name: string; namespace: string };
  readonly #report: () => GatewayReport;
  readonly #log: Logger;
  #wake = new AbortController();

  constructor(
    client: KubeClient,
    lease: { name: string; namespace: string },
    report: () => GatewayReport,
    log: Logger,
  ) {
    this.#client = client.with({ timeoutMs: 2 * RENEW_MS });
    this.#lease = lease;
    this.#report = report;
    this.#log = log;
  }

  noteChange(): void {
    this.#wake.abort();
  }

  /** There is no Lease while no remote has a tunnel, nor once the signal has aborted. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#client;
    let written: { carriers: string; atMs: number } | undefined;
    let isFailing = false;
    signal.addEventListener('abort', () => this.noteChange());
    while (!signal.aborted) {
      const wake = (this.#wake = new AbortController());
      const report = this.#report();
      const next = { carriers: carriersIn(report), atMs: clock.monotonicMs() };
      try {
        if (report.remotes.length === 0) written = written && (await this.#delete());
        else if (next.carriers !== written?.carriers || next.atMs >= written.atMs + RENEW_MS)
          written = (await this.#renew(report)) && next;
        isFailing = false;
      } catch (err) {
        if (!isFailing) this.#log.warn({ err }, "cannot write the gateway's Lease");
        isFailing = true;
      }
      await pause(clock, LEAST_GAP_MS, signal);
      await pause(
        clock,
        Math.max((written?.atMs ?? next.atMs) + RENEW_MS - clock.monotonicMs(), isFailing ? RENEW_MS / 4 : 0),
        wake.signal,
      );
    }
    if (written) await this.#delete().catch(() => {});
  }

  #renew(report: GatewayReport): Promise<object> {
    return this.#client.apply(Leases, {
      metadata: {
        ...this.#lease,
        labels: { [GATEWAY_KEY]: 'true' },
        annotations: { [GATEWAY_KEY]: JSON.stringify(report) },
      },
      spec: {
        holderIdentity: this.#lease.name,
        leaseDurationSeconds: LEASE_SECONDS,
        renewTime: microTime(this.#client.clock.nowMs()),
      },
    });
  }

  async #delete(): Promise<undefined> {
    await this.#client.delete(Leases, this.#lease);
    return undefined;
  }
}
