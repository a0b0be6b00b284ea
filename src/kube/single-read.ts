import type { KubeObject } from '../api/objects.ts';
import type { KubeClient } from './client.ts';
import { hasCode } from './errors.ts';
import { DENIED_RETRY_MS, type Cache } from './informer.ts';
import { pathOf, type Kind } from './kinds.ts';
import { Listeners } from './listeners.ts';
import { pause } from './pause.ts';

const RETRY_MS = 1000;

/** A cache of one object that the credential may get, but not list or watch. It is read once for each connection. */
export class SingleRead<T extends KubeObject> implements Cache {
  readonly kind: Kind<T>;
  readonly syncs = new Listeners();
  readonly excess = undefined;
  object: T | undefined;
  synced = false;
  lastContactMs = 0;
  lastError: unknown;
  readonly #name: string;

  constructor(kind: Kind<T>, name: string) {
    this.kind = kind;
    this.#name = name;
  }

  whenSynced(signal: AbortSignal): Promise<void> {
    return this.syncs.until(() => this.synced, signal);
  }

  async list(client: KubeClient): Promise<void> {
    this.object = await client.call<T>({ path: pathOf(this.kind, { name: this.#name }) });
    Object.assign(this, { synced: true, lastError: undefined, lastContactMs: client.clock.nowMs() });
    this.syncs.emit();
  }

  async run(client: KubeClient, signal: AbortSignal): Promise<void> {
    Object.assign(this, { object: undefined, synced: false, lastError: undefined });
    while (!this.synced && !signal.aborted) {
      await this.list(client.with({ signal })).catch((error: unknown) => {
        this.lastError = error;
        return pause(client.clock, hasCode(error, 403) ? DENIED_RETRY_MS : RETRY_MS, signal);
      });
    }
  }
}
