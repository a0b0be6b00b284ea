import type { NameRecord, RelayTable } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import { Listeners } from '../../kube/listeners.ts';

/** The latest table that a gateway has sent. It is kept while there is no carrier. */
export class Table {
  readonly changes = new Listeners();
  homeNamespace: string | undefined;
  copies = new Set<string>();
  awaitsAddress = false;
  routes = new Map<number, string>();
  names = new Map<string, NameRecord>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  replace({ homeNamespace, copies, awaitsAddress, routes, names }: RelayTable): void {
    Object.assign(this, {
      homeNamespace,
      awaitsAddress,
      copies: new Set(copies),
      routes: new Map(routes),
      names: new Map(names),
    });
    this.changes.emit();
  }

  /** A container starts before its kubelet reports its address, so an unknown one is given some time. */
  async isCopy(address: string, patienceMs: number): Promise<boolean> {
    const isKnown = () => this.copies.has(address);
    if (!isKnown()) await this.changes.untilOrAfter(isKnown, this.#clock, patienceMs);
    return isKnown();
  }

  /** That report may also wait for the image of the pod's next container, so this goes on until the signal aborts. */
  async turnsOutToBeCopy(address: string, patienceMs: number, signal: AbortSignal): Promise<boolean> {
    if (!(await this.isCopy(address, patienceMs)))
      await this.changes.until(() => this.copies.has(address) || !this.awaitsAddress, signal);
    return this.copies.has(address);
  }
}
