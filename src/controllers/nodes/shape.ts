import { mapPatch, pickKeys, sameJson } from '../../api/equality.ts';
import { GROUP, MANAGEMENT_CORES, UNREACHABLE_TAINT, VIRTUAL_NODE } from '../../api/names.ts';
import { conditionOf, type Labels, type Node, type Taint } from '../../api/objects.ts';
import { formatAmounts } from '../../api/quantity.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import { stamped } from '../../api/schema-parts.ts';
import { resourcesOf, type Resources } from '../../matching/requests.ts';
import { factsOf } from '../../placement/inventory/node-facts.ts';
import { identityOf } from '../../translation/cluster-labels.ts';

/** Lists the labels and taints that Spillway set, so that it can remove those and leave everyone else's. */
const MANAGED_ANNOTATION = `${GROUP}/managed`;
const KEEP_CLOUDS_AWAY = {
  'node.kubernetes.io/exclude-from-external-load-balancers': 'true',
  'kubernetes.azure.com/managed': 'false',
};
const HEALTHY = {
  Ready: 'True',
  MemoryPressure: 'False',
  DiskPressure: 'False',
  PIDPressure: 'False',
};
/** It is set on a new node only. A cloud's route controller may own it from then on, and the two must not take turns. */
const NETWORK_AVAILABLE = { NetworkUnavailable: 'False' };
const REACHABLE_CONDITION = `${GROUP}/RemoteReady`;

export interface DesiredNode {
  cluster: RemoteCluster;
  /** Undefined while the remote's nodes are unknown: the node then keeps what it has. */
  allocatable: Resources | undefined;
  /** Undefined while they are unknown, or while home is known not to store them. */
  features?: string[];
  address: string | undefined;
  port?: number;
  /** Home then rejects a node that lacks the key for management cores. */
  isPartitioned?: boolean;
  version: string;
  now: string;
}

const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

function wantedTaints({ cluster }: DesiredNode): Taint[] {
  const isDown = conditionOf(cluster, 'Ready')?.status === 'False';
  const own = [VIRTUAL_NODE, ...(isDown ? [UNREACHABLE_TAINT] : [])].map((key) => ({ key, effect: 'NoSchedule' }));
  const given = (cluster.spec.taints ?? []).map(({ key, value, effect }) => ({
    key,
    value: value || undefined,
    effect,
  }));
  // A node may not have the same key and effect twice.
  return [...new Map([...given, ...own].map((taint) => [taintId(taint), taint])).values()];
}

/** The node's labels, annotation and taints, beside what others have set on it. */
function shapeOf(node: Node | undefined, desired: DesiredNode): { labels: Labels; managed: string; taints: Taint[] } {
  const before = new Set(node?.metadata.annotations?.[MANAGED_ANNOTATION]?.split(','));
  const labels = { ...KEEP_CLOUDS_AWAY, ...identityOf(desired.cluster).labels };
  const taints = wantedTaints(desired);
  const ids = taints.map(taintId);
  const others =
    node?.spec?.taints?.filter((taint) => !before.has(taintId(taint)) && !ids.includes(taintId(taint))) ?? [];
  return {
    labels: { ...pickKeys(node?.metadata.labels, (key) => !before.has(key)), ...labels },
    managed: [...Object.keys(labels), ...ids].sort().join(','),
    taints: [...taints, ...others],
  };
}

export const featuresOf = (node: Node | undefined): string[] => (node && factsOf(node).features) ?? [];

function statusOf(node: Node | undefined, desired: DesiredNode): NonNullable<Node['status']> {
  const { cluster, allocatable, address, port, version, now } = desired;
  const amounts = new Map([
    ['cpu', 0n],
    ['memory', 0n],
    ['pods', 0n],
    ...(allocatable ?? resourcesOf(node?.status?.allocatable)),
  ]);
  if (desired.isPartitioned) amounts.set(MANAGEMENT_CORES, 0n);
  else amounts.delete(MANAGEMENT_CORES);
  const quantities = formatAmounts(amounts);
  const { status = 'Unknown', reason, message } = conditionOf(cluster, 'Ready') ?? {};
  // Always Ready, even in an outage: a cloud's controller deletes a NotReady node that has no machine.
  const conditions = [
    ...Object.entries({ ...HEALTHY, ...(!node && NETWORK_AVAILABLE) }).map(([type, value]) => ({
      type,
      status: value,
      reason: 'VirtualNode',
      message: 'served by Spillway',
    })),
    { type: REACHABLE_CONDITION, status, reason, message },
  ];
  const own = conditions.map((condition) => {
    const earlier = conditionOf(node, condition.type);
    const lastHeartbeatTime = (earlier?.status === condition.status && earlier.lastHeartbeatTime) || now;
    return { ...stamped(condition, earlier, now), lastHeartbeatTime };
  });
  const blank = {
    bootID: '',
    kernelVersion: '',
    kubeProxyVersion: '',
    machineID: '',
    osImage: '',
    systemUUID: '',
    architecture: '',
  };
  return {
    capacity: quantities,
    allocatable: quantities,
    ...(desired.features && !sameJson(desired.features, featuresOf(node)) && { declaredFeatures: desired.features }),
    addresses: address ? [{ type: 'InternalIP', address }] : undefined,
    // client-node's model spells this field in lower case.
    daemonEndpoints: port ? { kubeletEndpoint: { Port: port } as never } : undefined,
    nodeInfo: { ...blank, kubeletVersion: version, operatingSystem: '', containerRuntimeVersion: 'spillway://remote' },
    conditions: [
      ...(node?.status?.conditions?.map((present) => own.find(({ type }) => type === present.type) ?? present) ?? []),
      ...own.filter(({ type }) => !conditionOf(node, type)),
    ],
  };
}

export function newNode(desired: DesiredNode): Node {
  const { labels, managed, taints } = shapeOf(undefined, desired);
  const metadata = { name: identityOf(desired.cluster).name, labels, annotations: { [MANAGED_ANNOTATION]: managed } };
  return {
    metadata,
    spec: { taints, providerID: desired.cluster.spec.providerID || undefined },
    status: statusOf(undefined, desired),
  };
}

/** The merge patch for the node's labels and taints, if they are not as desired. */
export function shapePatch(node: Node, desired: DesiredNode): object | undefined {
  const { labels, managed, taints } = shapeOf(node, desired);
  const labelChanges = mapPatch(node.metadata.labels, labels);
  const sorted = (list: Taint[] = []) => list.toSorted((first, second) => (taintId(first) < taintId(second) ? -1 : 1));
  const isCurrent =
    node.metadata.annotations?.[MANAGED_ANNOTATION] === managed && sameJson(sorted(node.spec?.taints), sorted(taints));
  const providerID = (!node.spec?.providerID && desired.cluster.spec.providerID) || undefined;
  if (isCurrent && !labelChanges && !providerID) return undefined;
  const { resourceVersion } = node.metadata;
  return {
    metadata: { resourceVersion, labels: labelChanges, annotations: { [MANAGED_ANNOTATION]: managed } },
    spec: { taints, providerID },
  };
}

/** The merge patch for the node's status, if it is not as desired. */
export function statusPatch(node: Node, desired: DesiredNode): object | undefined {
  const { capacity = {}, allocatable, ...wanted } = statusOf(node, desired);
  // The API server spells quantities in its own way.
  const canonical = (quantities: Labels | undefined) => formatAmounts(resourcesOf(quantities));
  const changes = {
    capacity: mapPatch(canonical(node.status?.capacity), capacity),
    allocatable: mapPatch(canonical(node.status?.allocatable), capacity),
  };
  const current: Record<string, unknown> = node.status ?? {};
  const isCurrent = Object.entries(wanted).every(
    ([field, value]) => value === undefined || sameJson(value, current[field]),
  );
  if (isCurrent && !changes.capacity && !changes.allocatable) return undefined;
  // The patch replaces the whole list of conditions, which has other writers too.
  return { metadata: { resourceVersion: node.metadata.resourceVersion }, status: { ...wanted, ...changes } };
}
