import { z } from 'zod';
import type { KubeObject } from './objects.ts';
import { podDefaults } from './pod-defaults.ts';
import { serviceEntries } from './policy.ts';
import {
  budget,
  conditions,
  dnsLabelOrEmpty,
  dnsName,
  duration,
  durationOrNever,
  immutable,
  labelSelector,
  labelValue,
  prices,
  quantities,
  quantity,
  rules,
  taint,
  usage,
} from './schema-parts.ts';

export const NETWORKS = ['Isolated', 'Routed', 'Tunnel'] as const;
export const SHARING_ORDERS = ['FirstCome', 'Fair'] as const;
export const DEFAULT_BYTES_PER_SECOND = '50Mi';

const attribute = z.object({
  int: z.int().optional().describe('A whole number.'),
  bool: z.boolean().optional().describe('True or false.'),
  string: z.string().max(64).optional().describe('Any text.'),
  version: z.string().max(64).optional().describe('A semantic version.'),
});

const plannedDevices = z.object({
  driver: dnsName.describe('The name of their DRA driver.'),
  count: z.int().min(1).max(128).default(1).describe('How many such devices the node has.'),
  attributes: z.record(z.string(), attribute).optional().describe('As in a ResourceSlice.'),
  capacity: z
    .record(z.string(), z.object({ value: quantity.describe('The amount.') }))
    .optional()
    .describe('As in a ResourceSlice.'),
});

const classOfDevices = z.object({
  name: z.string().describe('The DeviceClass.'),
  free: z.int().describe('Those that are neither allocated nor reserved.'),
  total: z.int().describe('All that the class selects.'),
});

const nodeTemplate = z.object({
  labels: z
    .record(
      z.string(),
      z.union([z.string(), z.array(z.string())]).meta({ 'x-kubernetes-preserve-unknown-fields': true }),
    )
    .optional()
    .describe(
      "The new node's labels. A label may list several values. Real nodes with these labels count towards maxNodes.",
    ),
  taints: z.array(taint).max(64).optional().describe("The new node's taints."),
  allocatable: quantities
    .default({})
    .describe('What is left for pods on the new node, once its DaemonSets run. Pods default to 110.'),
  devices: z
    .array(plannedDevices)
    .max(16)
    .optional()
    .describe("The devices that the new node's ResourceSlices will list."),
  maxNodes: z.int().min(0).max(100_000).default(10).describe('The most nodes that the pool can have.'),
});

const avoidance = z.object({
  shape: z.string().describe('A hash of the namespace, requests and node constraints of the pods to keep away.'),
  pod: z.string().describe('The pod whose copy was withdrawn.'),
  scope: z
    .enum(['ScaleUp', 'All'])
    .describe('ScaleUp: such pods may still use a real node that fits. All: none is sent.'),
  until: z.string().describe('When such pods are tried again.'),
});

export const remoteClusterSpec = z
  .object({
    kubeconfigSecretRef: z
      .object({
        name: dnsName.describe("The Secret's name."),
        key: z.string().min(1).default('kubeconfig').describe('The key that holds the kubeconfig.'),
      })
      .describe("The Secret, in Spillway's namespace, that holds the credential for this cluster."),
    namespace: dnsLabelOrEmpty
      .optional()
      .describe('Set when the credential covers this one remote namespace only. Immutable.'),
    namespaceSelector: labelSelector
      .optional()
      .describe('The home namespaces that may use this cluster. Default: all.'),
    nodeSelector: z
      .record(z.string(), labelValue)
      .optional()
      .describe('The remote nodes that Spillway may use. Default: all.'),
    taints: z
      .array(taint)
      .max(64)
      .optional()
      .describe('Put on the virtual node, so that only pods which tolerate them come here.'),
    budget: budget
      .optional()
      .describe('The most requests that Spillway runs here at once, such as cpu, memory, pods and storage.'),
    podDefaults: podDefaults
      .extend({
        priorityClassName: z.string().max(253).optional().describe('The remote PriorityClass of every copy.'),
        runtimeClassName: z
          .string()
          .max(253)
          .optional()
          .describe('The remote RuntimeClass of a copy whose pod has none of its own.'),
      })
      .optional()
      .describe('Shapes every copy sent here.'),
    network: z
      .enum(NETWORKS)
      .default('Isolated')
      .describe(
        "Routed: pod IPs are reachable both ways. Tunnel: Spillway carries Services' traffic through the remote's API server.",
      ),
    tunnel: z
      .object({
        image: z.string().max(512).optional().describe("The relay's image. Default: Spillway's own."),
        bytesPerSecond: quantity
          .optional()
          .describe(
            `The most that the tunnel carries each way, for the whole remote. 0 lifts the limit. Default: ${DEFAULT_BYTES_PER_SECOND}.`,
          ),
        resources: z
          .object({
            requests: quantities.optional().describe('As in a container.'),
            limits: quantities.optional().describe('As in a container.'),
          })
          .optional()
          .describe("Each relay's resources. Default: it requests 10m of CPU and 64Mi."),
      })
      .optional()
      .describe('The settings of the network Tunnel.'),
    cost: z.number().min(0).default(1).describe('The relative price of running a pod here. Lower wins.'),
    prices: prices
      .optional()
      .describe(
        'The hourly price of one core, one GiB or one device, as a decimal string or an integer. A resource without one is free.',
      ),
    preemption: z
      .enum(['Never', 'LowerPriority'])
      .default('Never')
      .describe("LowerPriority: a pod or gang that fits nowhere may evict this home's pods of lower priority here."),
    sharing: z
      .enum(SHARING_ORDERS)
      .default('FirstCome')
      .describe(
        'Who gets room and budget first among waiting pods of equal priority: the oldest pod, or the team with the lowest share.',
      ),
    nodeTemplates: z.array(nodeTemplate).max(64).optional().describe("Nodes that the remote's autoscaler can add."),
    pendingTimeout: duration
      .default('15m')
      .describe('How long a copy may stay unscheduled before it is withdrawn, unless that would fail its Job.'),
    unreadyAfter: durationOrNever
      .default('40s')
      .describe(
        "How long the remote may be unreachable before its pods read not Ready and leave their Services, or Never. On a Routed network, a Service's last ready endpoints stay.",
      ),
    failoverAfter: durationOrNever
      .default('5m')
      .describe(
        'How long the remote may be unreachable before its ReplicaSet pods are evicted, each once its replacement has room elsewhere, or Never.',
      ),
    homeApiServer: z
      .string()
      .max(2048)
      .regex(
        /^(https:\/\/([-A-Za-z0-9.]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?\/?)?$/,
        'must be https://HOST or https://HOST:PORT',
      )
      .optional()
      .describe("Home's API server as pods over there reach it, for apiAccess."),
    providerID: z
      .string()
      .max(253)
      .optional()
      .describe("The virtual node's providerID, for an autoscaler that needs one on every node. Immutable once set."),
    podSecurity: z
      .enum(['Baseline', 'Privileged'])
      .default('Baseline')
      .describe('The Pod Security Standard that a pod must meet to be sent here.'),
  })
  .meta(
    rules(immutable('__namespace__', 'namespace is immutable: remove the remote and add it again'), {
      rule: "!has(oldSelf.providerID) || oldSelf.providerID == '' || (has(self.providerID) && self.providerID == oldSelf.providerID)",
      message: "providerID cannot change once it is set, since a Node's cannot: remove the remote and add it again",
    }),
  );

/** Among the missing rights: the remote allows less than `podSecurity` asks for. */
export const PRIVILEGED_PODS = 'privileged pods';

export const remoteClusterStatus = z.object({
  clusterId: z.string().optional().describe('The identity of the cluster that the credential first led to.'),
  usage: usage.describe('The requests of the unfinished pods that are here, or on their way.'),
  free: usage.describe('What is free on the nodes that a pod with no tolerations could be sent to. Unset if unknown.'),
  largestPods: z
    .array(z.record(z.string(), z.string()))
    .optional()
    .describe('The largest requests that one such node still has room for: by CPU, by memory and by each device.'),
  devices: z
    .object({
      classes: z
        .array(classOfDevices)
        .optional()
        .describe('The devices of each class, on the uncordoned nodes that Spillway may use.'),
      problem: z.string().optional().describe('Why pods with ResourceClaims cannot be sent here.'),
    })
    .optional()
    .describe('What the remote offers through dynamic resource allocation.'),
  avoided: z
    .array(avoidance)
    .optional()
    .describe('Kinds of pod that are kept away, since one was not scheduled in time.'),
  missingRights: z
    .array(z.string())
    .optional()
    .describe(
      'The resources that the credential may not read, and privileged pods if it may not create them. What needs them is off until "remote add" is run again.',
    ),
  inheritedNamespaces: z
    .record(z.string(), z.string())
    .optional()
    .describe(
      'The namespaces there that were taken over from an earlier home and keep their names, by home namespace.',
    ),
  unownedClaims: z
    .array(z.string())
    .optional()
    .describe(
      'The home claims, as namespace/name, whose data lies there with no volume. A new claim of such a name waits.',
    ),
  tunnel: z
    .object({
      checkedRelay: z
        .string()
        .optional()
        .describe('A digest of the image and settings with which a relay last started and answered.'),
      down: z
        .array(
          z.object({
            namespace: z.string().describe('The home namespace.'),
            message: z.string().describe('Why its relay does not work.'),
          }),
        )
        .optional()
        .describe('The first few namespaces whose relays do not work.'),
      opened: z
        .array(
          z.object({
            namespace: z.string().describe('The home namespace.'),
            services: serviceEntries.describe("Its policy's services."),
          }),
        )
        .optional()
        .describe(
          'What is open to each namespace that has a relay. If its policy is deleted, its running pods keep this.',
        ),
    })
    .optional()
    .describe('It is set while the network is Tunnel.'),
  conditions: conditions
    .optional()
    .describe(
      'Ready is False with the reason Unreachable, Unauthorized, WrongCluster or ReplyTooLarge. TunnelReady says whether relays start and answer. Removing says what a deletion waits for.',
    ),
});

export type NodeTemplate = z.infer<typeof nodeTemplate>;
export type ClassOfDevices = z.infer<typeof classOfDevices>;
export type Avoidance = z.infer<typeof avoidance>;
export type RemoteClusterSpec = z.infer<typeof remoteClusterSpec>;
export type RemoteClusterStatus = z.infer<typeof remoteClusterStatus>;

export interface RemoteCluster extends KubeObject {
  spec: RemoteClusterSpec;
  status?: RemoteClusterStatus;
}

export const isSharedFairly = ({ spec }: RemoteCluster): boolean => spec.sharing === 'Fair';
