import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import { Listeners } from '../../src/kube/listeners.ts';
import { run } from '../support/lab-process.ts';
import type { Lab } from '../support/lab.ts';
import { eventually } from '../support/waiting.ts';
import { PATIENCE } from './stage.ts';
import { readStoredPod, type StoredPod } from './stored-pod.ts';

/** A pod's last state, and what happened to it on the way. */
export interface Life extends StoredPod {
  cluster: string;
  /** It was given to a kubelet, which may run it from then on. */
  hasStarted: boolean;
  /** Its deletion began before it had finished. */
  wasInterrupted: boolean;
  isGone: boolean;
  /** Every remote that it has been nominated for. */
  nominations: Set<string>;
}

interface EtcdEvent {
  type?: 'DELETE';
  kv: { key: string; value: string; version: string };
}

const hasFinished = ({ phase }: StoredPod) => phase === 'Succeeded' || phase === 'Failed';
export const hasEnded = (life: Life) => hasFinished(life) || life.isGone;

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** Follows every write of a pod, claim or Secret in etcd itself, where no fault of an API server can hide one. */
export class Witness {
  /** By UID, oldest first. */
  readonly lives = new Map<string, Life>();
  readonly births = new Listeners<[Life]>();
  readonly writes = new Listeners<[Life]>();
  readonly claimWrites = new Listeners<[]>();
  readonly remoteClaimChanges = { created: 0, deleted: 0 };
  /** Why its record cannot be trusted. */
  readonly gaps: string[] = [];
  remoteSecretWrites = 0;

  readonly #current = new Map<string, { life: Life; version: number }>();

  get copies(): Life[] {
    return [...this.lives.values()].filter(({ cluster }) => cluster !== 'home');
  }

  get homePods(): Life[] {
    return [...this.lives.values()].filter(({ cluster }) => cluster === 'home');
  }

  /** Resolves once nothing more can be missed. */
  async watch(lab: Lab, signal: AbortSignal): Promise<void> {
    for (const cluster of Object.keys(lab.clusters)) {
      const { stdout } = await run('ps', ['-ww', '-o', 'args=', '-p', String(lab.info().pids[`${cluster}.etcd`])]);
      const url = /--listen-client-urls=(\S+)/.exec(stdout)![1]!;
      await this.#follow(url, 'pods', (event) => this.#note(cluster, event), signal);
      await this.#follow(url, 'persistentvolumeclaims', (event) => this.#noteClaim(cluster, event), signal);
      if (cluster !== 'home') await this.#follow(url, 'secrets', () => this.remoteSecretWrites++, signal);
    }
  }

  async whenNoPodIsLeft(): Promise<void> {
    await eventually(() => {
      const left = [...this.lives.values()].filter(({ isGone }) => !isGone);
      expect(left.map(({ cluster, name }) => `${cluster}/${name}`).join(), 'pods left').to.equal('');
    }, PATIENCE);
  }

  async #follow(url: string, plural: string, note: (event: EtcdEvent) => void, signal: AbortSignal): Promise<void> {
    const range = { key: base64(`/registry/${plural}/`), range_end: base64(`/registry/${plural}0`) };
    const broke = (cause: unknown) => signal.aborted || this.gaps.push(`the watch of ${url} broke: ${String(cause)}`);
    const call = request(`${url}/v3/watch`, { method: 'POST', agent: false, signal }).on('error', broke);
    const [response] = await once(call.end(JSON.stringify({ create_request: range })), 'response');
    const lines = createInterface({ input: response as IncomingMessage });
    lines.on('error', broke).on('close', () => broke('it ended'));
    lines.on('line', (line) => {
      const { result } = JSON.parse(line);
      if (!result || result.canceled) broke(line);
      for (const event of result?.events ?? []) note(event);
    });
    await once(lines, 'line');
  }

  #noteClaim(cluster: string, { type, kv }: EtcdEvent): void {
    if (cluster !== 'home' && type === 'DELETE') this.remoteClaimChanges.deleted++;
    else if (cluster !== 'home' && kv.version === '1') this.remoteClaimChanges.created++;
    this.claimWrites.emit();
  }

  #note(cluster: string, { type, kv }: EtcdEvent): void {
    const key = `${cluster}/${kv.key}`;
    const before = this.#current.get(key);
    if (type === 'DELETE') {
      this.#current.delete(key);
      if (!before) return;
      before.life.wasInterrupted ||= !hasFinished(before.life);
      before.life.isGone = true;
      return;
    }
    const pod = readStoredPod(Buffer.from(kv.value, 'base64'));
    // etcd counts each key's writes from 1.
    const version = Number(kv.version);
    if (version !== (before?.version ?? 0) + 1) this.gaps.push(`missed a write of ${pod.name} on ${cluster}`);
    const life = before?.life ?? {
      ...pod,
      cluster,
      hasStarted: false,
      wasInterrupted: false,
      isGone: false,
      nominations: new Set<string>(),
    };
    if (pod.nominatedOn) life.nominations.add(pod.nominatedOn);
    life.wasInterrupted ||= pod.isDeleted && !hasFinished(life);
    life.hasStarted ||= pod.nodeName !== '';
    this.#current.set(key, { life: Object.assign(life, pod), version });
    this.lives.set(pod.uid, life);
    if (!before) this.births.emit(life);
    this.writes.emit(life);
  }
}
