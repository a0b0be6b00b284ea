import { perObject } from '../../api/memo.ts';
import { HOSTNAME_LABEL, OS_LABEL } from '../../api/names.ts';
import type { Labels } from '../../api/objects.ts';
import type { NodeTemplate, RemoteCluster } from '../../api/remote-cluster.ts';
import { addTo, type Resources } from '../../matching/requests.ts';
import { labelOf, matchesSelector } from '../../matching/selectors.ts';
import { emptyNode, type Inventory, type NodeInfo } from './inventory.ts';
import { factsOf, type NodeFacts } from './node-facts.ts';

export const MAX_VARIANTS = 256;
const KUBELET_DEFAULT_PODS = '110';
/** No real node has a colon in its name. */
const PLANNED_NODE_PREFIX = 'nodeTemplate:';

/** Whether this leader or an earlier one gave that name to a node that was yet to be added. */
export const isPlannedNodeName = (name: string): boolean => name.startsWith(PLANNED_NODE_PREFIX);

/** A pool of nodes that the remote's autoscaler can add to. */
export interface Pool {
  index: number;
  maxNodes: number;
  labels: [key: string, values: string[]][];
  /** Its node, without labels. */
  shape: NodeFacts;
  /** One for each combination of the labels' values; none if there are too many. */
  variants: Labels[];
}

function poolOf(template: NodeTemplate, index: number): Pool {
  // The CRD cannot say "a string or a list of them", so this may be anything that YAML can write.
  const labels = Object.entries(template.labels ?? {}).map(([key, value]): [string, string[]] => [
    key,
    [value].flat().map(String),
  ]);
  const combinations = labels.reduce((count, [, values]) => count * values.length, 1);
  let variants: Labels[] = combinations > MAX_VARIANTS ? [] : [{ [OS_LABEL]: 'linux' }];
  for (const [key, values] of labels)
    variants = variants.flatMap((variant) => values.map((value) => ({ ...variant, [key]: value })));
  const allocatable = { pods: KUBELET_DEFAULT_PODS, ...template.allocatable } as Labels;
  const facts = factsOf({ metadata: { name: '' }, spec: { taints: template.taints }, status: { allocatable } });
  const devices = (template.devices ?? []).flatMap(({ count, ...each }) => Array.from({ length: count }, () => each));
  const shape = { ...facts, name: `${PLANNED_NODE_PREFIX}${index}`, plannedDevices: devices };
  return { index, maxNodes: template.maxNodes, labels, shape, variants };
}

export const poolsOf = perObject(({ spec }: RemoteCluster): Pool[] => (spec.nodeTemplates ?? []).map(poolOf));

function belongsTo(pool: Pool, node: NodeInfo): boolean {
  if (node.template !== undefined) return node.template === pool.index;
  if (pool.labels.length > 0)
    return pool.labels.every(([key, values]) => values.some((value) => value === labelOf(node.labels, key)));
  return [...pool.shape.allocatable.keys()].every((resource) => node.allocatable.get(resource));
}

export function spareNodes(pool: Pool, nodes: Iterable<NodeInfo>): number {
  let spare = pool.maxNodes;
  for (const node of nodes) if (belongsTo(pool, node)) spare--;
  return Math.max(0, spare);
}

/** The nodes that the pool could add next; none if its real and planned nodes are at the limit. */
export function nextNodes(pool: Pool, inventory: Inventory): NodeInfo[] {
  if (spareNodes(pool, inventory.nodes.values()) === 0) return [];
  const name = `${PLANNED_NODE_PREFIX}${pool.index}:${inventory.nodesEverAdded}`;
  return pool.variants.map((labels) =>
    emptyNode({ ...pool.shape, name, labels: { ...labels, [HOSTNAME_LABEL]: name } }, pool.index),
  );
}

/** The total of the real nodes that Spillway may use, and of those that the pools can still add. */
export function totalAllocatable(realNodes: NodeInfo[], pools: Pool[], nodeSelector?: Labels): Resources {
  const isUsable = (labels: Labels) => matchesSelector(labels, { matchLabels: nodeSelector });
  const total: Resources = new Map();
  for (const node of realNodes) if (isUsable(node.labels)) addTo(total, node.allocatable);
  for (const pool of pools.filter(({ variants }) => variants.some(isUsable)))
    addTo(total, pool.shape.allocatable, BigInt(spareNodes(pool, realNodes)));
  return total;
}
