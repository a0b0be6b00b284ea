import { sameJson } from '../api/equality.ts';
import { accountNameOf } from '../api/names.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { KubeClient, type ClientOptions } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { CredentialError, hasCode, UnreachableError } from '../kube/errors.ts';
import { REFUSALS, type Cache } from '../kube/informer.ts';
import type { Kind } from '../kube/kinds.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { childOf, pause } from '../kube/pause.ts';
import { Store } from '../kube/store.ts';
import type { Connect } from '../kube/transport.ts';
import type { Logger } from '../telemetry/logger.ts';
import { isRenewalOf } from './account-token.ts';
import { identify, readCredential, readVersion, type CredentialRules } from './credential.ts';
import {
  describeProblem,
  problemOf,
  tooLarge,
  unreadAmong,
  wrongCluster,
  type Health,
  type Problem,
} from './health.ts';
import type { HomeCache } from './home-cache.ts';

// A silent remote is given up after at most 5 + 7 + 1 + 7 seconds; one that restarts within 15 is not given up at all.
const PROBE_EVERY_MS = 5000;
const PROBE_TIMEOUT_MS = 7000;
const RETRY_MS = 1000;
const VERSION_EVERY_MS = 600_000;
const OUTAGE_AFTER_MS = 15_000;

const CONNECTING = 'Spillway is still connecting to it';
const HEALTH_KEY = 'health';

export interface ConnectionOptions extends CredentialRules {
  /** Of home's Secrets it needs only the versions of those in Spillway's own namespace. */
  home: Pick<HomeCache, 'id' | 'namespace'> & { data: Pick<HomeCache['data'], 'Secret'> };
  homeClient: KubeClient;
  clock: Clock;
  cluster: () => RemoteCluster;
  /** The default is HTTP. */
  connect?: Connect;
  caches: Cache[];
  /** Those of the caches that only some features need. A credential that an earlier release made may not read them. */
  optionalCaches: Cache[];
  /** These are synced namespace by namespace, so the remote is usable without them. */
  namespacedCaches: Pick<Cache, 'run'>[];
  log: Logger;
  observe?: ClientOptions['observe'];
}

interface Session {
  client: KubeClient;
  controller: AbortController;
  ended: Promise<unknown>;
  leader?: { term: AbortSignal; client: KubeClient };
}

/** Keeps one remote's caches running for as long as its credential is good and leads to the right cluster. */
export class Connection {
  /** It holds one value, which controllers watch. */
  readonly health = new Store<Health>();
  access: Access | undefined;

  readonly #options: ConnectionOptions;
  readonly #clock: Clock;
  #credential: { version: string; client: KubeClient } | undefined;
  #session: Session | undefined;
  #problem: Problem | undefined;
  #clusterId: string | undefined;
  #answeredMs = 0;
  #version: { text: string | undefined; untilMs: number; dropped?: string[] } | undefined;
  #wake = new AbortController();

  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.#clock = options.clock;
    this.setHealth({ unavailable: CONNECTING });
  }

  get problem(): Problem | undefined {
    return this.health.get(HEALTH_KEY)?.problem;
  }

  get syncedWith(): string | undefined {
    return this.health.get(HEALTH_KEY)?.syncedWith;
  }

  get unavailable(): string | undefined {
    return this.health.get(HEALTH_KEY)?.unavailable;
  }

  get version(): string | undefined {
    return this.health.get(HEALTH_KEY)?.version;
  }

  get dropped(): string[] | undefined {
    return this.health.get(HEALTH_KEY)?.dropped;
  }

  /** Notes a pod field that the remote drops, until its version is next read, in case the feature gate is turned on. */
  noteDropped(field: string): void {
    if (!this.#version || this.dropped?.includes(field)) return;
    this.#version.dropped = [...(this.dropped ?? []), field];
    this.#assess();
  }

  get denied(): string[] | undefined {
    return this.health.get(HEALTH_KEY)?.denied;
  }

  get unserved(): string[] {
    return this.health.get(HEALTH_KEY)?.unserved ?? [];
  }

  isDenied({ plural }: Kind): boolean {
    return this.denied?.includes(plural) ?? false;
  }

  /** The client for a usable remote. Its requests end when the remote is given up, or the credential is replaced. */
  get client(): KubeClient {
    if (this.#session && !this.unavailable) return this.#session.client;
    throw new UnreachableError(`${this.#options.cluster().metadata.name}: ${this.unavailable}`);
  }

  /** Like `client`, but its requests also end with the leader's term. */
  clientDuring(term: AbortSignal): KubeClient {
    const { client } = this;
    const session = this.#session as Session;
    if (session.leader?.term !== term) {
      const both = childOf(session.controller.signal, term);
      session.leader = { term, client: client.with({ signal: both.signal }) };
    }
    return session.leader.client;
  }

  setHealth(health: Health): void {
    if (!sameJson(health, this.health.get(HEALTH_KEY))) this.health.set(HEALTH_KEY, health);
  }

  clusterChanged(previous: RemoteCluster): void {
    const { metadata, status } = this.#options.cluster();
    if (metadata.generation === previous.metadata.generation && status?.clusterId === previous.status?.clusterId)
      return;
    this.#wake.abort();
    if (this.#session) this.#assess();
  }

  /** Fills the caches once, with no watch, for a command. A failure to read the credential from home is thrown. */
  async listOnce(caches: Cache[]): Promise<void> {
    const problem = await this.#list(caches);
    this.setHealth({
      problem,
      unavailable: problem && describeProblem(problem),
      ...unreadAmong(problem ? [] : caches),
      version: this.#version?.text,
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { home, cluster, caches } = this.#options;
    for (const cache of caches) cache.syncs.on(() => this.#assess(), signal);
    home.data.Secret.changes.on((_, __, key) => {
      if (key === `${home.namespace}/${cluster().spec.kubeconfigSecretRef.name}`) this.#wake.abort();
    }, signal);
    try {
      await this.#probeUntil(signal);
    } finally {
      await this.#endSession();
      this.#credential?.client.transport.disconnect();
    }
  }

  async #probeUntil(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const wake = (this.#wake = childOf(signal));
      const healthy = await this.#probe(signal).catch((error: unknown) => (signal.aborted ? false : this.#fail(error)));
      const settled = this.#problem ? this.#problem.reason !== 'Unreachable' : healthy && this.#isFilled;
      await pause(this.#clock, settled ? PROBE_EVERY_MS : RETRY_MS, wake.signal);
      wake.abort();
    }
  }

  async #list(caches: Cache[]): Promise<Problem | undefined> {
    const { spec } = this.#options.cluster();
    const access = await this.#readCredential().catch((error: unknown) => {
      if (error instanceof CredentialError) return error;
      throw error;
    });
    if (access instanceof CredentialError) return problemOf(access);
    const client = this.#clientFor((this.access = access));
    try {
      const id = await identify(client.with({ timeoutMs: PROBE_TIMEOUT_MS }), spec.namespace);
      const wrong = wrongCluster(this.#options.cluster(), id);
      await this.#readVersion(client);
      const tolerate = (cache: Cache) => (error: unknown) => {
        if (!this.#options.optionalCaches.includes(cache) || !hasCode(error, ...REFUSALS)) throw error;
        cache.lastError = error;
      };
      if (!wrong) await Promise.all(caches.map((cache) => cache.list(client).catch(tolerate(cache))));
      return wrong;
    } catch (error) {
      return problemOf(error);
    } finally {
      client.transport.disconnect();
    }
  }

  async #readVersion(client: KubeClient): Promise<void> {
    if (this.#clock.nowMs() < (this.#version?.untilMs ?? 0)) return;
    // A gateway may answer this path in any way, and the remote works all the same.
    const text = await readVersion(client.with({ timeoutMs: PROBE_TIMEOUT_MS })).catch(() => this.#version?.text);
    this.#version = {
      text: /^v?\d+\.\d+(\.\d+)?/.exec(String(text))?.[0],
      untilMs: this.#clock.nowMs() + VERSION_EVERY_MS,
    };
  }

  #clientFor(access: Access): KubeClient {
    const { connect, clock, observe } = this.#options;
    return new KubeClient(connect?.(access) ?? access, { clock, observe });
  }

  #readCredential(): Promise<Access> {
    const { home, homeClient, cluster } = this.#options;
    return readCredential({ client: homeClient, namespace: home.namespace }, cluster(), this.#options);
  }

  /** Whether every cache has been listed, apart from the optional ones that have been refused. */
  get #isFilled(): boolean {
    const { caches, optionalCaches } = this.#options;
    return caches.every(
      (cache) => cache.synced || (optionalCaches.includes(cache) && hasCode(cache.lastError, ...REFUSALS)),
    );
  }

  /** A remote is usable only once its RemoteCluster's status has pinned the cluster that the credential leads to. */
  #assess(): void {
    const { cluster, optionalCaches } = this.#options;
    const problem = this.#problem;
    const syncedWith = this.#session && this.#isFilled ? this.#clusterId : undefined;
    const isUsable = syncedWith !== undefined && syncedWith === cluster().status?.clusterId;
    const unavailable = problem ? describeProblem(problem) : isUsable ? undefined : CONNECTING;
    const { text: version, dropped } = this.#version ?? {};
    this.setHealth({
      problem,
      syncedWith,
      unavailable,
      ...unreadAmong(syncedWith ? optionalCaches : []),
      version,
      dropped,
    });
  }

  async #probe(signal: AbortSignal): Promise<boolean> {
    const client = await this.#currentClient();
    if (!client) return false;
    const id = await identify(
      client.with({ signal, timeoutMs: PROBE_TIMEOUT_MS }),
      this.#options.cluster().spec.namespace,
    );
    this.#answeredMs = this.#clock.nowMs();
    const wrong = wrongCluster(this.#options.cluster(), id);
    if (wrong || id !== this.#clusterId) await this.#endSession();
    if (wrong) return this.#report(wrong);
    this.#clusterId = id;
    await this.#readVersion(client.with({ signal }));
    if (!this.#session) this.#beginSession(client, signal);
    const flooded = this.#options.caches.find((cache) => cache.excess);
    if (flooded) return this.#report(tooLarge(`reading ${flooded.kind.plural}, ${flooded.excess?.message}`));
    const required = this.#options.caches.filter((cache) => !this.#options.optionalCaches.includes(cache));
    const denial = required.map((cache) => cache.lastError).find((error) => hasCode(error, 403));
    return this.#report(
      denial && { reason: 'Unauthorized', message: `${denial.message}: run "spillway remote add" again` },
    );
  }

  /** There is no client if home cannot be asked for the first credential, which says nothing about the remote. */
  async #currentClient(): Promise<KubeClient | undefined> {
    const { home, cluster, log } = this.#options;
    const { name, key } = cluster().spec.kubeconfigSecretRef;
    const version = [name, key, home.data.Secret.get(`${home.namespace}/${name}`)?.version].join('/');
    if (version === this.#credential?.version) return this.#credential.client;
    let access: Access;
    try {
      access = await this.#readCredential();
    } catch (err) {
      // The Secret is often deleted together with the RemoteCluster, whose clean-up still needs it.
      if (this.#credential && cluster().metadata.deletionTimestamp) return this.#credential.client;
      if (err instanceof CredentialError) throw err;
      log.warn({ err }, "cannot read the remote's credential from home");
      return this.#credential?.client;
    }
    if (this.access && isRenewalOf(access, this.access, accountNameOf(home.id, cluster().metadata.name))) {
      this.#credential?.client.transport.replaceToken(access.user.token ?? '');
      this.access = access;
    }
    if (this.#credential && sameJson(access, this.access)) return Object.assign(this.#credential, { version }).client;
    await this.#endSession();
    this.#credential?.client.transport.disconnect();
    this.access = access;
    return (this.#credential = { version, client: this.#clientFor(access) }).client;
  }

  async #fail(error: unknown): Promise<boolean> {
    const problem = problemOf(error);
    // An API server that is being upgraded may miss a probe.
    if (this.#version) this.#version.untilMs = 0;
    // Being throttled is an answer too.
    if (hasCode(error, 429)) this.#answeredMs = this.#clock.nowMs();
    if (problem.reason === 'Unreachable' && !this.#problem && this.#clock.nowMs() - this.#answeredMs < OUTAGE_AFTER_MS)
      return false;
    await this.#endSession();
    this.#credential?.client.transport.disconnect();
    return this.#report(problem);
  }

  #report(problem: Problem | undefined): boolean {
    const { log } = this.#options;
    if (problem?.reason !== this.#problem?.reason) {
      if (problem) log.warn({ reason: problem.reason, cause: problem.message }, 'the remote is not usable');
      else log.info('the remote is usable again');
    }
    // An outage keeps its first message, so that a status is not rewritten for each new wording of it.
    if (problem?.reason !== 'Unreachable' || this.#problem?.reason !== 'Unreachable') this.#problem = problem;
    this.#assess();
    return !problem;
  }

  #beginSession(client: KubeClient, signal: AbortSignal): void {
    const controller = childOf(signal);
    const { caches, namespacedCaches } = this.#options;
    const ended = Promise.all([...caches, ...namespacedCaches].map((cache) => cache.run(client, controller.signal)));
    this.#session = { client: client.with({ signal: controller.signal }), controller, ended };
  }

  async #endSession(): Promise<void> {
    const session = this.#session;
    if (!session) return;
    this.#session = undefined;
    session.controller.abort();
    this.#assess();
    await session.ended;
  }
}
