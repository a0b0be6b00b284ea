// Objects for a simulated cluster. One that is given no name gets one when it is created.
import { parseDurationMs } from '../../src/api/duration.ts';
import * as names from '../../src/api/names.ts';
import { SCRIPT } from './pods.ts';

/** The namespace of every object that names none. */
export const NAMESPACE = 'team';
/** It tells the stand-in for the driver how much memory each of a node's devices has. */
export const DEVICES_ANNOTATION = 'simulation.test/devices';
const UNNAMED = '<unnamed>';
const IGNORE_DISRUPTIONS = {
  rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
};

export const toMs = (duration) => (typeof duration === 'string' ? parseDurationMs(duration) : duration);

/** The object with that name, also in its labels and selectors, unless it has one already. */
export const named = (object, newName) =>
  object.metadata.name === UNNAMED ? JSON.parse(JSON.stringify(object).replaceAll(UNNAMED, newName())) : object;

/** `devices` lists the memory of each device of the class gpu.nvidia.com, as in `['80Gi', '24Gi']`. */
export function aNode({
  name = UNNAMED,
  cpu = '8',
  memory = '64Gi',
  pods = '110',
  labels,
  taints,
  resources,
  devices,
} = {}) {
  const allocatable = { cpu, memory, pods, ...resources };
  return {
    kind: 'Node',
    metadata: {
      name,
      labels: { [names.HOSTNAME_LABEL]: name, [names.OS_LABEL]: 'linux', ...labels },
      ...(devices && { annotations: { [DEVICES_ANNOTATION]: devices.join() } }),
    },
    spec: { taints },
    status: { allocatable, capacity: allocatable, conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

const claimSpec = (storage) => ({
  accessModes: ['ReadWriteOnce'],
  storageClassName: 'spillway',
  resources: { requests: { storage } },
});

export const aClaim = ({ name = UNNAMED, namespace = NAMESPACE, storage = '1Gi' } = {}) => ({
  kind: 'PersistentVolumeClaim',
  metadata: { name, namespace },
  spec: claimSpec(storage),
});

export const aSecret = ({ name = UNNAMED, namespace = NAMESPACE, data = { key: 'value' } } = {}) => ({
  kind: 'Secret',
  metadata: { name, namespace },
  type: 'Opaque',
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
});

/** It selects the pods of the workload named `app`. */
export const aService = ({ app, name = app, namespace = NAMESPACE, ...spec }) => ({
  kind: 'Service',
  metadata: { name, namespace },
  spec: { selector: { app }, ports: [{ port: 80 }], ...spec },
});

/** It isolates the pods of the workload named `app`. */
export const aNetworkPolicy = ({ app, name = app, namespace = NAMESPACE, ...spec }) => ({
  kind: 'NetworkPolicy',
  metadata: { name, namespace },
  spec: { podSelector: { matchLabels: { app } }, policyTypes: ['Ingress', 'Egress'], ...spec },
});

/** It covers the pods of the workload named `app`. */
export const aDisruptionBudget = ({ app, name = app, namespace = NAMESPACE, minAvailable = 1 }) => ({
  kind: 'PodDisruptionBudget',
  metadata: { name, namespace },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

/**
 * The options that every workload takes for its pods:
 *
 * - `cpu`, `memory`, `priority`, `labels`, `annotations`, `nodeSelector`, and `spec` for any other field.
 * - `runsFor` and `exitCode`. Without the first, the container runs until it is told to stop.
 * - `stopsIn` and `stopCode`: what it does when it is told to stop.
 * - `gangSize`, and `gang` for a name that several workloads share.
 * - `env` has its container's variables, by name, and `ports` the numbers of those that it declares.
 * - `onePerNode`: required anti-affinity to the workload's other pods.
 * - `claim` and `secret` name objects that the pod uses, and `scratch` is the size of an ephemeral volume.
 */
function templateOf(app, options, restartPolicy) {
  const { cpu = '1', memory, priority, nodeSelector, gang, gangSize, onePerNode, claim, scratch, secret } = options;
  const annotations = Object.entries<string | number | undefined>({
    [SCRIPT.runMs]: toMs(options.runsFor),
    [SCRIPT.exitCode]: options.exitCode,
    [SCRIPT.stopMs]: toMs(options.stopsIn),
    [SCRIPT.stopCode]: options.stopCode,
    [names.GANG_SIZE_ANNOTATION]: gangSize,
    ...options.annotations,
  }).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  const volumes = [
    claim && { name: 'data', persistentVolumeClaim: { claimName: claim } },
    scratch && { name: 'scratch', ephemeral: { volumeClaimTemplate: { spec: claimSpec(scratch) } } },
  ].filter(Boolean);
  const apart = [{ topologyKey: names.HOSTNAME_LABEL, labelSelector: { matchLabels: { app } } }];
  const container = {
    name: 'main',
    image: 'work',
    resources: { requests: { cpu, ...(memory && { memory }) } },
    ...(options.ports && { ports: options.ports.map((containerPort) => ({ containerPort })) }),
    ...(options.env && { env: Object.entries(options.env).map(([name, value]) => ({ name, value })) }),
    ...(secret && { envFrom: [{ secretRef: { name: secret } }] }),
  };
  const template = {
    metadata: {
      labels: { app, [names.GANG_LABEL]: gang, ...options.labels },
      annotations: Object.fromEntries(annotations),
    },
    spec: {
      containers: [container],
      restartPolicy,
      priority,
      nodeSelector,
      volumes: volumes.length > 0 ? volumes : undefined,
      affinity: onePerNode ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } : undefined,
      ...options.spec,
    },
  };
  // This drops the fields that are undefined, which no stored object has.
  return JSON.parse(JSON.stringify(template));
}

export function aPod({ name = UNNAMED, namespace = NAMESPACE, ...options } = {}) {
  const { metadata, spec } = templateOf(name, options, 'Never');
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, ...metadata }, spec };
}

export function aJob({
  name = UNNAMED,
  namespace = NAMESPACE,
  parallelism = 1,
  completions = parallelism,
  backoffLimit = 6,
  ignoresDisruptions = true,
  ttlSeconds,
  ...options
} = {}) {
  const spec = {
    parallelism,
    completions,
    backoffLimit,
    ttlSecondsAfterFinished: ttlSeconds,
    podFailurePolicy: ignoresDisruptions ? IGNORE_DISRUPTIONS : undefined,
    template: templateOf(name, options, 'Never'),
  };
  return { kind: 'Job', metadata: { name, namespace }, spec };
}

/** Spillway never reads a Deployment, so this is its ReplicaSet. */
export function aDeployment({ name = UNNAMED, namespace = NAMESPACE, replicas = 1, ...options } = {}) {
  const spec = { replicas, selector: { matchLabels: { app: name } }, template: templateOf(name, options, 'Always') };
  return { kind: 'ReplicaSet', metadata: { name, namespace }, spec };
}
