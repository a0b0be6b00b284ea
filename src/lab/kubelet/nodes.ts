import { HOSTNAME_LABEL, OS_LABEL } from '../../api/names.ts';
import { conditionOf, timestamp, type Labels, type Node } from '../../api/objects.ts';
import { LOOPBACK } from '../ports.ts';

export const SIMULATED_LABEL = 'lab.spillway.dev/simulated';

const DEFAULT_PODS = '110';
const DEFAULT_ROOM = { cpu: '4', memory: '16Gi', pods: DEFAULT_PODS };
const HEALTHY = [
  { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory' },
  { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure' },
  { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID' },
  { type: 'Ready', status: 'True', reason: 'KubeletReady' },
];
const UNREADY_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** A Node for the simulated kubelet to play, with the labels that a real one would add. */
export function simulatedNode(name: string, resources: Record<string, string>, labels: Labels = {}): Node {
  const room = { ...DEFAULT_ROOM, ...resources };
  return {
    metadata: { name, labels: { [SIMULATED_LABEL]: 'true', [HOSTNAME_LABEL]: name, [OS_LABEL]: 'linux', ...labels } },
    status: { capacity: room, allocatable: room },
  };
}

const isReady = (node: Node | undefined) => conditionOf(node, 'Ready')?.status === 'True';

export const isSchedulable = (node: Node | undefined): boolean =>
  isReady(node) && !node?.spec?.taints?.some((taint) => UNREADY_TAINTS.includes(taint.key));

/** The status to write, unless the node has it already. Whatever else its creator stated is kept. */
export function nextNodeStatus(node: Node, port: number, nowMs: number): Node['status'] {
  const { status = {} } = node;
  if (isReady(node) && status.capacity?.pods && status.allocatable?.pods && status.addresses) return undefined;
  const now = timestamp(nowMs);
  return {
    ...status,
    capacity: { pods: DEFAULT_PODS, ...(status.capacity ?? status.allocatable ?? DEFAULT_ROOM) },
    allocatable: { pods: DEFAULT_PODS, ...(status.allocatable ?? status.capacity ?? DEFAULT_ROOM) },
    addresses: status.addresses ?? [{ type: 'InternalIP', address: LOOPBACK }],
    // With no port of its own, `kubectl logs` would be sent to whichever real kubelet runs on this machine.
    daemonEndpoints: { kubeletEndpoint: { Port: status.daemonEndpoints?.kubeletEndpoint?.Port || port } },
    conditions: [
      ...(status.conditions ?? []).filter(({ type }) => !HEALTHY.some((own) => own.type === type)),
      ...HEALTHY.map((condition) => ({ ...condition, lastHeartbeatTime: now, lastTransitionTime: now })),
    ],
  };
}
