import { sameJson } from '../../api/equality.ts';
import { CLUSTER_LABEL, remoteNameOf, virtualNodeName } from '../../api/names.ts';
import { timestamp } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote } from '../../cache/remote.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { hasCode } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Leases, Nodes, RemoteClusters } from '../../kube/kinds.ts';
import { nodeLease } from '../../kube/leases.ts';
import type { Store } from '../../kube/store.ts';
import type { Resources } from '../../matching/requests.ts';
import { poolsOf, totalAllocatable } from '../../placement/inventory/templates.ts';
import { hasUnknownNodes, unknownAllocatable } from '../../placement/one-namespace.ts';
import { lentNodes, realNodes } from '../../placement/room.ts';
import { featuresOfVirtualNode } from '../../translation/declared-features.ts';
import { featuresOf, newNode, shapePatch, statusPatch, type DesiredNode } from './shape.ts';

const HEARTBEAT_MS = 10_000;
/** Before Kubernetes 1.36, home drops a node's declared features by default. It may be upgraded at any time. */
const FEATURES_RETRY_MS = 600_000;

interface NodeParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  /** Where each virtual node's kubelet API listens, by the name of its remote. */
  kubeletPorts: Store<number>;
  /** The remotes whose removal has deleted their node, which must not come back. */
  dismantled: WeakSet<Remote>;
}

interface NodeSettings {
  /** Where home's API server reaches this process. */
  address: string | undefined;
  /** Home's Kubernetes version, so that upgrade checks find no skew. */
  version: string;
}

function allocatableOf({ cluster, connection, cache }: Remote): Resources | undefined {
  if (connection.unavailable) return undefined;
  if (hasUnknownNodes(cluster)) return unknownAllocatable(cluster, [...cache.quotas.values()]);
  return totalAllocatable([...realNodes(cache.inventory)], poolsOf(cluster), cluster.spec.nodeSelector);
}

function featuresOn({ cluster, connection, cache }: Remote): string[] | undefined {
  if (connection.unavailable) return undefined;
  return featuresOfVirtualNode(
    lentNodes(cache.inventory, cluster),
    hasUnknownNodes(cluster) || poolsOf(cluster).length > 0,
  );
}

/** Keeps one remote's virtual node. */
export function virtualNodeController(parts: NodeParts, settings: NodeSettings): Controller {
  const { home, homeClient, remote, events, kubeletPorts, dismantled } = parts;
  const { name, cache } = remote;
  const nodeName = virtualNodeName(name);
  const warn = (reason: string, message: string) =>
    events.record(RemoteClusters, remote.cluster, { type: 'Warning', reason, message });

  let featuresDueMs = 0;

  async function reconcile(): Promise<number | void> {
    let node = home.nodes.get(nodeName);
    if (node && node.metadata.labels?.[CLUSTER_LABEL] !== name) {
      const message = `the node ${nodeName} exists, and lacks the label ${CLUSTER_LABEL}=${name}: label it, or rename the remote`;
      return warn('NodeNameTaken', message);
    }
    if (dismantled.has(remote)) return;
    const desired: DesiredNode = {
      ...settings,
      cluster: remote.cluster,
      isPartitioned: home.isPartitioned,
      port: kubeletPorts.get(name),
      allocatable: allocatableOf(remote),
      features: parts.clock.nowMs() < featuresDueMs ? undefined : featuresOn(remote),
      now: timestamp(parts.clock.nowMs()),
    };
    node ??= home.nodeRecords.assume(await homeClient.create(Nodes, newNode(desired)));
    const status = statusPatch(node, desired);
    if (status)
      node = home.nodeRecords.assume(await homeClient.patch(Nodes, node.metadata, status, { subresource: 'status' }));
    if (desired.features && !sameJson(desired.features, featuresOf(node)))
      featuresDueMs = parts.clock.nowMs() + FEATURES_RETRY_MS;
    const shape = shapePatch(node, desired);
    if (shape) home.nodeRecords.assume(await homeClient.patch(Nodes, node.metadata, shape));
    const waitMs = featuresDueMs - parts.clock.nowMs();
    return waitMs > 0 ? waitMs : undefined;
  }

  return {
    name: 'nodes',
    remote: name,
    watches: [
      watch(home.nodes, (_, __, key) => key === nodeName && name),
      watch(home.nodeRecords, (next, previous) => next?.hasManagementCores && !previous?.hasManagementCores && name),
      watch(kubeletPorts, (_, __, key) => key === name && name),
      watch(cache.nodes, () => name),
      watch(cache.quotas, () => hasUnknownNodes(remote.cluster) && name),
      ...watchRemote(home, remote, () => name),
    ],
    objectOf: () => ({ kind: RemoteClusters, object: remote.cluster }),
    reconcile: () =>
      reconcile().catch((error: unknown) => {
        if (hasCode(error, 403, 422)) warn('NodeRefused', `home refuses the virtual node: ${error.message}`);
        throw error;
      }),
  };
}

/** Deletes each virtual node whose RemoteCluster has gone. */
export function orphanedNodeController(home: HomeCache, homeClient: KubeClient): Controller {
  return {
    name: 'nodes',
    watches: [
      watch(home.nodes, (_, __, nodeName) => remoteNameOf(nodeName)),
      watch(home.clusters, (cluster, _, name) => !cluster && name),
    ],
    async reconcile(name) {
      const node = home.nodes.get(virtualNodeName(name));
      if (!node || !home.remoteOf(node.metadata.name) || home.clusters.get(name)) return;
      // Deleting the node loses its pods, so the cache's word is not enough.
      if (!(await homeClient.get(RemoteClusters, { name }))) await homeClient.delete(Nodes, node.metadata);
    },
  };
}

/** Renews each virtual node's Lease, which is its heartbeat. */
export function nodeLeaseController(home: HomeCache, homeClient: KubeClient): Controller {
  return {
    name: 'node-leases',
    maxRetryMs: 2000,
    watches: [watch(home.nodes, (node, previous, name) => node?.metadata.uid !== previous?.metadata.uid && name)],
    async reconcile(name) {
      const node = home.nodes.get(name);
      if (!node || !home.remoteOf(name)) return undefined;
      await homeClient.with({ timeoutMs: HEARTBEAT_MS }).apply(Leases, nodeLease(node, homeClient.clock.nowMs()));
      return HEARTBEAT_MS;
    },
  };
}
