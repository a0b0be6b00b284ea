import { perObject } from '../../api/memo.ts';
import { CLUSTER_LABEL, ENFORCE_LABEL } from '../../api/names.ts';
import { namespaceOf, refOf, type KubeObject, type Namespace } from '../../api/objects.ts';
import type { Holding } from '../../api/policy.ts';
import { policyAt, type HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote, type RemoteClient } from '../../cache/remote.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { ApiError } from '../../kube/errors.ts';
import { Claims, Namespaces, Pods, RoleBindings } from '../../kube/kinds.ts';
import { Store } from '../../kube/store.ts';
import type { Logger } from '../../telemetry/logger.ts';
import { bindingIn, enforcesBaseline, grantedLevelOf, levelFor } from '../../translation/grant.ts';
import { isTunnelled, needsTrial, trialNamespaceOn, type TunnelSettings } from '../../translation/relay.ts';
import { creatorOf, ownerLabels, namespaceOn, ownerOf } from '../../translation/remote-namespace.ts';
import { ownersAmong } from '../mirroring.ts';

const KEPT_RECHECK_MS = 300_000;

/** What the controllers of remote namespaces have found, for the policies' statuses and for the removal of a remote. */
export class NamespaceOutcomes {
  /** The last try for each home namespace on each remote, by `namespace/remote`, with the remote's refusal if any. */
  readonly attempts = new Store<{ refusal?: string }>();
  /** The namespaces that Spillway made there and no longer needs, but must leave for the claims or pods in them. */
  readonly keptOn = perObject((_: Remote) => new Set<string>());
  /** What each home namespace has there, once that is known. */
  readonly holdingsOn = perObject((_: Remote) => new Map<string, Holding[]>());
}

interface NamespaceParts {
  home: HomeCache;
  remote: Remote;
  remoteClient: RemoteClient;
  namespaceOutcomes: NamespaceOutcomes;
  tunnel: TunnelSettings;
  log: Logger;
}

async function ensure(
  { home, remote, remoteClient }: NamespaceParts,
  name: string,
  homeNamespace: string,
): Promise<void> {
  const { cache, cluster } = remote;
  const existing = cache.namespaces.get(name);
  const security = { [ENFORCE_LABEL]: levelFor(cluster, cache.grant) };
  if (!existing) {
    const labels = { ...ownerLabels(home.id, homeNamespace), [CLUSTER_LABEL]: remote.name, ...security };
    const created = await remoteClient().create(Namespaces, { metadata: { name, labels } });
    if (!cache.namespaces.get(name)) cache.namespacesWithoutData.set(name, true);
    cache.namespaces.assume(created);
  } else if (ownerOf(existing, home.id) === homeNamespace && creatorOf(existing) === remote.name) {
    const { labels, resourceVersion, deletionTimestamp } = existing.metadata;
    // Only the remote's admin can have made it restricted, and that stands.
    if ([security[ENFORCE_LABEL], 'restricted'].includes(labels?.[ENFORCE_LABEL] ?? '') || deletionTimestamp) return;
    const patch = { metadata: { resourceVersion, labels: security } };
    cache.namespaces.assume(await remoteClient().patch(Namespaces, { name }, patch));
  }
}

/** A namespace that no policy wants any more needs its binding too, for as long as it may hold copies. */
async function bind({ remote: { cache }, remoteClient }: NamespaceParts, namespace: Namespace): Promise<void> {
  const { metadata } = namespace;
  if (!cache.grant || !cache.lacksBindingIn(metadata.name) || metadata.deletionTimestamp) return;
  // The remote would refuse. A policy that wants this namespace says which label it lacks.
  if (grantedLevelOf(cache.grant) === 'baseline' && !enforcesBaseline(namespace)) return;
  cache.bindings.assume(await remoteClient().create(RoleBindings, bindingIn(metadata.name, cache.grant)));
}

/** Deleting a namespace deletes all that is in it, so one that has any pod or claim stays, and only a live read will do. */
async function retire(
  { remote, remoteClient, namespaceOutcomes, log }: NamespaceParts,
  { metadata }: Namespace,
): Promise<number | undefined> {
  const client = remoteClient();
  const { name: namespace, deletionTimestamp } = metadata;
  const kept = namespaceOutcomes.keptOn(remote);
  // The deletion of its last copy or relay brings it round again.
  if (
    deletionTimestamp ||
    remote.cache.pods.inNamespace(namespace).some(({ copy, relay }) => relay ?? copy?.remote === remote.name)
  )
    return undefined;
  const contents = await Promise.all(
    [Claims, Pods].map((kind) => client.list<KubeObject>(kind, { namespace, metadataOnly: true })),
  );
  if (contents.flat().length > 0) {
    if (!kept.has(namespace)) log.info({ namespace }, 'keeping a remote namespace that holds claims or pods');
    kept.add(namespace);
    return KEPT_RECHECK_MS;
  }
  await client.delete(Namespaces, metadata);
  kept.delete(namespace);
  return undefined;
}

async function reconcile(parts: NamespaceParts, homeNamespace: string): Promise<number | undefined> {
  const { home, remote, namespaceOutcomes, tunnel } = parts;
  const { cache, cluster, name, connection } = remote;
  const policy = home.policyFor(homeNamespace, cluster);
  const isTrial = homeNamespace === home.namespace && needsTrial(cluster, tunnel);
  const wanted = isTrial ? trialNamespaceOn(cluster, home.id) : policy && namespaceOn(cluster, policy, home.id);
  const isManaged = !connection.unavailable && !cluster.spec.namespace;
  const note = (refusal?: string) =>
    namespaceOutcomes.attempts.set(`${homeNamespace}/${name}`, wanted ? { refusal } : undefined);
  const owned = () => [...cache.namespaces.values()].filter((each) => ownerOf(each, home.id) === homeNamespace);
  try {
    if (wanted && isManaged) await ensure(parts, wanted, homeNamespace);
    if (isManaged) for (const namespace of owned()) await bind(parts, namespace);
    note();
  } catch (error) {
    note(error instanceof ApiError && error.code !== 409 ? error.message : undefined);
    throw error;
  }
  if (!isManaged) return undefined;
  const made = owned().filter((each) => creatorOf(each) === name);
  let againMs: number | undefined;
  for (const namespace of made)
    if (namespace.metadata.name !== wanted) againMs = (await retire(parts, namespace)) ?? againMs;
  return againMs;
}

/** Makes the namespaces that policies need on one remote, and removes them afterwards. Its keys are home namespaces. */
export function remoteNamespaceController(parts: NamespaceParts): Controller {
  const { home, remote } = parts;
  const { cache } = remote;
  const wanting = (name: string) =>
    [...home.policies.values()]
      .filter((policy) => namespaceOn(remote.cluster, policy, home.id) === name)
      .map(namespaceOf);
  return {
    name: 'namespaces',
    remote: remote.name,
    watches: [
      watch(home.policies, (_, __, key) => refOf(key).namespace),
      watch(home.namespaces, (_, __, name) => home.policyOf(name) && name),
      watch(cache.namespaces, (next, previous, name) => [
        ...ownersAmong([next ?? previous], home.id),
        ...wanting(name),
      ]),
      watch(
        cache.bindings,
        (next, _, key) => !next && ownersAmong([cache.namespaces.get(refOf(key).namespace ?? '')], home.id),
      ),
      watch(cache.roles, () => ownersAmong(cache.namespaces.values(), home.id)),
      watch(cache.copies, (copy, previous) => !copy && previous?.homeRef.namespace),
      watch(cache.relays, (relay, _, homeNamespace) => !relay && homeNamespace),
      watch(cache.claims, (claim, previous) => !claim && previous && ownerOf(previous, home.id)),
      ...watchRemote(home, remote, () => [
        ...(isTunnelled(remote.cluster) ? [home.namespace] : []),
        ...[...home.policies.values()].map(namespaceOf),
        ...ownersAmong(cache.namespaces.values(), home.id),
      ]),
    ],
    objectOf: (namespace) => policyAt(home, namespace),
    reconcile: (namespace) => reconcile(parts, namespace),
  };
}
