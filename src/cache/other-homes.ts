// What a remote's cache shows of the other homes that use it.
import { perObject } from '../api/memo.ts';
import { HOME_LABEL, HOME_NAMESPACE } from '../api/names.ts';
import { keyOf, namespaceOf, timeMs, type Labels, type Pod } from '../api/objects.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { heartbeatOf, homeIdIn, lastBeatsMsIn, leftHomesOf, SILENT_AFTER_MS } from '../translation/heartbeats.ts';
import { isDefaultNameOf, ownerOf } from '../translation/remote-namespace.ts';
import { accountNameIn } from './account-token.ts';
import type { HomeCache } from './home-cache.ts';
import type { Remote } from './remote.ts';

/** Each pod that is sent asks this, and the answer takes decoding a token. */
const homeOfCredential = perObject((access: Access) => homeIdIn(accountNameIn(access) ?? '') ?? '');

export interface SilentHome {
  id: string;
  /** It has not been heard from since this home came, so this home may be its replacement. */
  mayBePredecessor: boolean;
}

/**
 * The other homes whose work this one must not repeat. Every time here is by the remote's clock, if this home has a
 * heartbeat. A home with no heartbeat may run an earlier release, and so counts only if this one holds its credential.
 */
export function silentHomesOn({ cache, cluster, connection }: Remote, homeId: string): SilentHome[] {
  const beatsMs = lastBeatsMsIn(cache.heartbeats.values());
  const lender = connection.access && homeOfCredential(connection.access);
  if (lender && !beatsMs.has(lender)) beatsMs.set(lender, 0);
  const own = cache.heartbeats.get(keyOf(heartbeatOf(homeId, cluster)));
  const arrivalMs = timeMs((own ?? cluster).metadata.creationTimestamp);
  const silentBeforeMs = (beatsMs.get(homeId) ?? 0) - SILENT_AFTER_MS;
  const excused = [homeId, ...leftHomesOf(cluster)];
  return [...beatsMs]
    .filter(([id, beatMs]) => !excused.includes(id) && beatMs < Math.max(arrivalMs, silentBeforeMs))
    .map(([id, beatMs]) => ({ id, mayBePredecessor: beatMs < arrivalMs }));
}

/** The home that may be this one's predecessor, and that still runs a pod of this name and namespace on the remote. */
export function predecessorRunning(pod: Pod, remote: Remote, homeId: string): string | undefined {
  const { cache, cluster } = remote;
  const predecessors = silentHomesOn(remote, homeId).filter(({ mayBePredecessor }) => mayBePredecessor);
  const placesOf = (id: string): string[] =>
    cluster.spec.namespace
      ? [cluster.spec.namespace]
      : [...cache.namespaces.values()]
          .filter(({ metadata: { labels } }) => labels?.[HOME_LABEL] === id)
          .filter(({ metadata: { labels } }) => labels?.[HOME_NAMESPACE] === namespaceOf(pod))
          .map(({ metadata }) => metadata.name);
  const runsIn = (namespace: string) => {
    const found = cache.pods.get(`${namespace}/${pod.metadata.name}`);
    return !!found && !found.copy;
  };
  return predecessors.find(({ id }) => placesOf(id).some(runsIn))?.id;
}

/**
 * The namespaces that are this home's and that have an earlier home's default name, by home namespace. A home namespace
 * that has volumes in another namespace there keeps that one, since its pods could not mount them otherwise.
 */
export function inheritedNamespacesOn({ name: remote, cache }: Remote, home: HomeCache): Labels {
  const inherited = new Map<string, string>();
  const hasVolumesOutside = (homeNamespace: string, name: string) =>
    [...home.storage.provisioned.values()].some(
      (record) => record.remote === remote && record.homeNamespace === homeNamespace && record.remoteNamespace !== name,
    );
  for (const namespace of cache.namespaces.values()) {
    const { name, deletionTimestamp } = namespace.metadata;
    const owner = ownerOf(namespace, home.id);
    if (!owner || deletionTimestamp || name.endsWith(home.id.slice(0, 8)) || !isDefaultNameOf(owner, name)) continue;
    if (name <= (inherited.get(owner) ?? name) && !hasVolumesOutside(owner, name)) inherited.set(owner, name);
  }
  return Object.fromEntries(inherited);
}
