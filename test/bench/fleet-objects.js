// The made-up fleet of the latency benchmark: its nodes, the pods on them, and the pods that ask for room.
export const remoteNames = (count) => Array.from({ length: count }, (_, index) => `r${index}`);
export const NAMESPACE = 'team';
export const PODS_PER_NODE = 30;
export const SHAPES = 200;

const ZONE = 'topology.kubernetes.io/zone';
const HOST = 'kubernetes.io/hostname';
const GPU = 'nvidia.com/gpu';
const REPLICAS = 25;
const required = (terms) => ({ requiredDuringSchedulingIgnoredDuringExecution: terms });
const near = (app, topologyKey) => required([{ labelSelector: { matchLabels: { app } }, topologyKey }]);

/** A tenth have GPUs, behind a taint. */
export function fleetNode(index, revision = 0) {
  const hasGpu = index % 10 === 0;
  const name = `node-${index}`;
  const labels = {
    [HOST]: name,
    [ZONE]: `z${index % 3}`,
    pool: hasGpu ? 'gpu' : `p${index % 4}`,
    revision: String(revision),
  };
  return {
    metadata: { name, labels: { 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64', ...labels } },
    spec: { taints: hasGpu ? [{ key: GPU, effect: 'NoSchedule' }] : [] },
    status: {
      allocatable: {
        cpu: '32',
        memory: '128Gi',
        'ephemeral-storage': '500Gi',
        pods: '110',
        ...(hasGpu && { [GPU]: '8' }),
      },
    },
  };
}

/** With what the API server adds to every pod. */
function stored(metadata, requests, spec) {
  const volume = `kube-api-access-${metadata.uid.slice(-5)}`;
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    {
      downwardAPI: { items: [{ path: 'namespace', fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.namespace' } }] },
    },
  ];
  const container = {
    name: 'main',
    image: 'lab.test/busybox:1',
    env: [{ name: 'MODE', value: 'serve' }],
    resources: { requests },
    volumeMounts: [{ name: volume, readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    imagePullPolicy: 'IfNotPresent',
  };
  const lasting = ['not-ready', 'unreachable'].map((key) => ({
    key: `node.kubernetes.io/${key}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 300,
  }));
  return {
    metadata: { ...metadata, creationTimestamp: '2025-01-01T00:00:00Z' },
    spec: {
      containers: [container],
      volumes: [{ name: volume, projected: { sources, defaultMode: 420 } }],
      restartPolicy: 'Always',
      terminationGracePeriodSeconds: 30,
      dnsPolicy: 'ClusterFirst',
      serviceAccountName: 'default',
      securityContext: {},
      schedulerName: 'default-scheduler',
      priority: 0,
      enableServiceLinks: true,
      ...spec,
      tolerations: [...(spec.tolerations ?? []), ...lasting],
    },
    status: { phase: 'Pending', qosClass: 'Burstable' },
  };
}

/** Workloads of 25 replicas, which fill the nodes to about 70% of their CPU. One in ten has anti-affinity. */
export function runningPod(index, nodes, phase = 'Running') {
  const workload = Math.floor(index / REPLICAS);
  const app = `app-${workload}`;
  const namespace = workload % 20 === 0 ? NAMESPACE : `ns-${workload % 50}`;
  const metadata = {
    name: `pod-${index}`,
    namespace,
    uid: `running-${index}`,
    labels: { app, 'pod-template-hash': `h${workload}` },
  };
  const requests = { cpu: `${250 * (1 + (workload % 5))}m`, memory: `${512 * (1 + (workload % 7))}Mi` };
  const affinity = workload % 10 === 0 ? { podAntiAffinity: near(app, HOST) } : undefined;
  return { ...stored(metadata, requests, { nodeName: `node-${index % nodes}`, affinity }), status: { phase } };
}

const zones = (...values) => ({ matchExpressions: [{ key: ZONE, operator: 'In', values }] });
const CONSTRAINTS = [
  () => ({}),
  () => ({}),
  (shape) => ({ nodeSelector: { pool: `p${shape % 4}` } }),
  (shape) => ({ affinity: { nodeAffinity: required({ nodeSelectorTerms: [zones(`z${shape % 3}`)] }) } }),
  (shape) => ({
    affinity: {
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 50, preference: zones(`z${shape % 3}`) }],
      },
    },
  }),
  () => ({ nodeSelector: { pool: 'gpu' }, tolerations: [{ key: GPU, operator: 'Exists' }], requests: { [GPU]: '1' } }),
  (shape) => ({ affinity: { podAntiAffinity: near(`shape-${shape}`, HOST) } }),
  () => ({ affinity: { podAffinity: near('app-0', ZONE) } }),
  (shape) => ({
    topologySpreadConstraints: [
      {
        maxSkew: 2,
        topologyKey: ZONE,
        whenUnsatisfiable: 'DoNotSchedule',
        labelSelector: { matchLabels: { app: `shape-${shape}` } },
      },
    ],
  }),
  // These fit nowhere.
  (shape) => (shape % 20 === 9 ? { requests: { cpu: '31' } } : { nodeSelector: { pool: 'none' } }),
];

export function candidatePod(index) {
  const shape = index % SHAPES;
  const { requests, ...spec } = CONSTRAINTS[shape % CONSTRAINTS.length](shape);
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `shape-${shape}`, uid: `owner-${shape}`, controller: true },
  ];
  const labels = { app: `shape-${shape}`, 'pod-template-hash': `s${shape}` };
  const metadata = { name: `new-${index}`, namespace: NAMESPACE, uid: `candidate-${index}`, labels, ownerReferences };
  return stored(metadata, { cpu: `${100 + 10 * shape}m`, memory: `${256 + 16 * shape}Mi`, ...requests }, spec);
}
