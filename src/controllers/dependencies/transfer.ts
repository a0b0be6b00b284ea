import { CLUSTER_LABEL, SOURCE_ANNOTATION } from '../../api/names.ts';
import { timeMs } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote, RemoteClient } from '../../cache/remote.ts';
import type { RemoteStamp } from '../../cache/stamps.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { hasCode } from '../../kube/errors.ts';
import { hasRewound } from '../../kube/rewinds.ts';
import { describeMissing } from '../../translation/references.ts';
import { ownerLabels } from '../../translation/remote-namespace.ts';
import { MISSING_DEPENDENCY, NOT_OFFLOADABLE, type Cause } from '../../translation/status.ts';
import { MAX_TOKEN_SECONDS } from '../../translation/tokens.ts';
import { parseDependencyKey, type Dependency } from './dependency.ts';
import { issueTokens, readContent, type Content } from './sources.ts';

export interface TransferParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  remoteClient: RemoteClient;
  clock: Clock;
  /** The longest that a token is used before it is renewed. */
  tokenRenewalMs: number | undefined;
}

/** Writes and removes single Secrets and ConfigMaps on a remote. */
export class Transfer {
  readonly #home: HomeCache;
  readonly #remote: Remote;
  readonly #homeClient: KubeClient;
  readonly #remoteClient: RemoteClient;
  readonly #clock: Clock;
  readonly #tokenRenewalMs: number | undefined;
  /** The UID last deleted under each key, which the cache may still show. */
  readonly #deleted = new Map<string, string | undefined>();
  /** The keys that have been written in this term, if home has been restored. Any other's version may have been used twice. */
  readonly #sentSinceRestore = new Set<string>();

  constructor({ home, homeClient, remote, remoteClient, clock, tokenRenewalMs }: TransferParts) {
    this.#remoteClient = remoteClient;
    this.#clock = clock;
    this.#home = home;
    this.#remote = remote;
    this.#homeClient = homeClient;
    this.#tokenRenewalMs = tokenRenewalMs;
  }

  stampOf(key: string): RemoteStamp | undefined {
    const { kind, namespace, name } = parseDependencyKey(key);
    const stamp = this.#remote.cache.data[kind].get(`${namespace}/${name}`);
    if (stamp?.uid && stamp.uid === this.#deleted.get(key)) return undefined;
    this.#deleted.delete(key);
    return stamp;
  }

  /** The first required object that home lacks. The cache may be behind, so home is asked about each that it lacks. */
  async firstMissingAmong(needs: Dependency[]): Promise<Dependency | undefined> {
    for (const need of needs) {
      const { kind, name, homeNamespace, optional, tokensOf } = need;
      if (optional || tokensOf || this.#home.data[kind].get(`${homeNamespace}/${name}`)) continue;
      if (!(await readContent(this.#homeClient, need))) return need;
    }
    return undefined;
  }

  /** Makes the remote object current, or says why a pod cannot start with it. */
  async bringUpToDate(need: Dependency): Promise<Cause | undefined> {
    const { kind, name, homeNamespace, key, tokensOf } = need;
    const stamp = this.stampOf(key);
    if (stamp && stamp.homeNamespace !== homeNamespace) {
      const there = parseDependencyKey(key);
      const message = `the remote namespace ${there.namespace} has a ${kind} ${there.name} that is not Spillway's: rename one of the two`;
      return { reason: 'DependencyConflict', message };
    }
    if (tokensOf) {
      const pod = this.#home.podsByUid.get(tokensOf);
      // A renewal that is further off than any token lives is not one that this process would have planned.
      const untilRenewalMs = timeMs(stamp?.source) - this.#clock.nowMs();
      const isDue = !(untilRenewalMs > 0 && untilRenewalMs <= MAX_TOKEN_SECONDS * 1000);
      if (pod && isDue) await this.#write(need, await issueTokens(this.#homeClient, pod, this.#tokenRenewalMs), stamp);
      return undefined;
    }
    const version = this.#home.data[kind].get(`${homeNamespace}/${name}`)?.version;
    const isInDoubt = hasRewound(this.#homeClient) && !this.#sentSinceRestore.has(key);
    if (stamp && version === stamp.source && !isInDoubt) return undefined;
    const content = await readContent(this.#homeClient, need);
    if (!content) {
      await this.remove(key);
      return { reason: MISSING_DEPENDENCY, message: describeMissing(need) };
    }
    if (content.isAccountToken && this.#home.policyOf(homeNamespace)?.spec.apiAccess !== 'Home') {
      return {
        reason: NOT_OFFLOADABLE,
        message: `the Secret ${name} holds a service account token, which needs apiAccess: Home in the policy`,
      };
    }
    if (content.source !== stamp?.source || isInDoubt) await this.#write(need, content, stamp);
    if (isInDoubt) this.#sentSinceRestore.add(key);
    return undefined;
  }

  async remove(key: string): Promise<void> {
    const { kind, namespace, name } = parseDependencyKey(key);
    const { uid } = this.stampOf(key) ?? {};
    if (!uid) return;
    await this.#remoteClient().delete(this.#remote.cache.data[kind].kind, { namespace, name, uid });
    this.#deleted.set(key, uid);
    this.#sentSinceRestore.delete(key);
  }

  async #write(need: Dependency, content: Content, stamp: RemoteStamp | undefined): Promise<void> {
    const { kind, namespace, name } = parseDependencyKey(need.key);
    const client = this.#remoteClient();
    const cache = this.#remote.cache.data[kind];
    const metadata = {
      namespace,
      name,
      resourceVersion: stamp?.version,
      labels: {
        ...ownerLabels(this.#home.id, need.homeNamespace),
        [CLUSTER_LABEL]: stamp?.creator ?? this.#remote.name,
      },
      annotations: { [SOURCE_ANNOTATION]: content.source },
    };
    const object = { metadata, ...content.fields };
    try {
      cache.assume(await (stamp ? client.replace(cache.kind, object) : client.create(cache.kind, object)));
    } catch (error) {
      // A Secret's type cannot change, and home's has been made anew with another.
      if (!stamp || !hasCode(error, 422)) throw error;
      await this.remove(need.key);
      await this.#write(need, content, undefined);
    }
  }
}
