// What the API server does for particular kinds: defaults, the first status, and the changes that it refuses.
import { clusterPolicySpec } from '../../../src/api/cluster-policy.ts';
import { sameJson } from '../../../src/api/equality.ts';
import { policySpec } from '../../../src/api/policy.ts';
import { remoteClusterSpec } from '../../../src/api/remote-cluster.ts';
import { amountOf, storageOf } from '../amounts.ts';
import { withMetadata, withSpec } from '../pods.ts';

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';

const OUTAGE_TOLERATIONS = ['not-ready', 'unreachable'].map((name) => ({
  key: `node.kubernetes.io/${name}`,
  operator: 'Exists',
  effect: 'NoExecute',
  tolerationSeconds: 300,
}));
const GATED = {
  type: 'PodScheduled',
  status: 'False',
  reason: 'SchedulingGated',
  message: 'Scheduling is blocked due to non-empty scheduling gates',
};
const ALWAYS_MUTABLE = ['activeDeadlineSeconds', 'containers', 'schedulingGates', 'tolerations'];
const MUTABLE_WHILE_GATED = ['affinity', 'nodeSelector'];

/** The defaults that a pod has by the time a webhook sees it. */
export function defaultedPod(pod) {
  const { tolerations = [] } = pod.spec;
  const missing = OUTAGE_TOLERATIONS.filter(({ key }) => !tolerations.some((each) => !each.key || each.key === key));
  const defaults = {
    restartPolicy: 'Always',
    schedulerName: 'default-scheduler',
    terminationGracePeriodSeconds: 30,
    priority: 0,
    preemptionPolicy: 'PreemptLowerPriority',
  };
  return { ...pod, spec: Object.assign(defaults, pod.spec, { tolerations: [...tolerations, ...missing] }) };
}

function whyPodMayNotChange({ spec }, { spec: old }) {
  if (spec === old) return undefined;
  const gates = old.schedulingGates ?? [];
  if (spec.schedulingGates?.some(({ name }) => !gates.some((gate) => gate.name === name)))
    return 'spec.schedulingGates: Forbidden: only deletion is allowed';
  const isMutable = (field) =>
    ALWAYS_MUTABLE.includes(field) || (gates.length > 0 && MUTABLE_WHILE_GATED.includes(field));
  const changed = Object.keys({ ...spec, ...old }).find(
    (field) => spec[field] !== old[field] && !isMutable(field) && !sameJson(spec[field], old[field]),
  );
  return changed && `spec: Forbidden: pod updates may not change ${changed}`;
}

function whyClaimMayNotChange(claim, old) {
  if (storageOf(claim) === storageOf(old)) return undefined;
  if (old.status.phase !== 'Bound') return 'spec: Forbidden: spec is immutable except for bound claims';
  const isTooSmall = storageOf(claim) < storageOf(old) && storageOf(claim) <= amountOf(old.status.capacity.storage);
  return isTooSmall && 'spec.resources.requests.storage: Forbidden: field can not be less than status.capacity';
}

const withSchema = (schema) => (object) => ({ ...object, spec: schema.parse(object.spec ?? {}), status: undefined });

/** `created` gives a new object its defaults, and `whyNot` says why a change is invalid. */
export const KIND_RULES = {
  Pod: {
    hasGeneration: true,
    created(pod, now) {
      const conditions = pod.spec.schedulingGates?.length ? [{ ...GATED, lastTransitionTime: now }] : undefined;
      return { ...defaultedPod(pod), status: { phase: 'Pending', qosClass: 'Burstable', conditions } };
    },
    whyNot: whyPodMayNotChange,
  },
  PersistentVolumeClaim: {
    created: (claim) => ({
      ...withSpec(withMetadata(claim, { finalizers: [...(claim.metadata.finalizers ?? []), CLAIM_PROTECTION] }), {
        volumeMode: claim.spec.volumeMode ?? 'Filesystem',
      }),
      status: { phase: 'Pending' },
    }),
    whyNot: whyClaimMayNotChange,
  },
  ResourceClaim: {
    created: (claim) => ({ ...claim, status: {} }),
    whyNot: (claim, old) => !sameJson(claim.spec, old.spec) && 'spec: Invalid value: field is immutable',
  },
  PersistentVolume: { created: (volume) => ({ ...volume, status: { phase: 'Pending' } }) },
  Namespace: {
    created: (namespace) => ({
      ...withMetadata(namespace, {
        labels: { ...namespace.metadata.labels, 'kubernetes.io/metadata.name': namespace.metadata.name },
      }),
      spec: { finalizers: ['kubernetes'] },
      status: { phase: 'Active' },
    }),
  },
  Job: { hasGeneration: true, created: (job) => ({ ...job, status: {} }) },
  ReplicaSet: { hasGeneration: true, created: (set) => ({ ...set, status: { replicas: 0 } }) },
  PodDisruptionBudget: {
    hasGeneration: true,
    created: (budget) => ({
      ...budget,
      status: { currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, expectedPods: 0 },
    }),
  },
  RemoteCluster: { hasGeneration: true, created: withSchema(remoteClusterSpec) },
  ClusterOffloading: { hasGeneration: true, created: withSchema(clusterPolicySpec) },
  NamespaceOffloading: { hasGeneration: true, created: withSchema(policySpec) },
};
