// Small objects as Spillway reads them from its caches, for tests of pure functions. They have no apiVersion or kind,
// and the pod has a fixed UID and a status. For manifests to send to an API server or the webhook, see builders.ts.
import { policySpec } from '../../src/api/policy.ts';
import { remoteClusterSpec } from '../../src/api/remote-cluster.ts';

export const NOW = '2026-01-01T00:00:00Z';
/** For fast-check, so that every run tries the same cases. */
export const SEEDED = { seed: 1, numRuns: 500 };

/** As the API server would store it: without undefined fields. */
export const stored = (value) => value && JSON.parse(JSON.stringify(value));

export const aContainer = (requests = {}, more = {}) => ({
  name: 'main',
  image: 'app',
  resources: { requests },
  ...more,
});

export const aPod = ({ metadata = {}, status = {}, ...spec } = {}) => ({
  metadata: { name: 'work', namespace: 'team', uid: 'home-uid', ...metadata },
  spec: { containers: [aContainer()], ...spec },
  status,
});

export const ownedBy = (kind) => ({ ownerReferences: [{ kind, name: 'owner', uid: 'owner-uid', controller: true }] });

export const aNode = (name, { labels = {}, allocatable = {}, ...spec } = {}) => ({
  metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } },
  spec,
  status: { allocatable: { cpu: '4', memory: '8Gi', pods: '110', ...allocatable } },
});

export const aPolicy = (spec = {}) => ({
  metadata: { name: 'offloading', namespace: 'team' },
  spec: policySpec.parse(spec),
});

export const aCluster = ({ labels = { region: 'eu' }, status = {}, ...spec } = {}) => ({
  metadata: { name: 'east', labels },
  spec: remoteClusterSpec.parse({ kubeconfigSecretRef: { name: 'east' }, ...spec }),
  status,
});

export const aSubject = (more = {}) => ({
  pod: aPod(),
  namespace: { metadata: { name: 'team', labels: { tier: 'batch' } } },
  policy: aPolicy(),
  forced: false,
  ...more,
});

export const oneOf = (key, ...values) => ({ key, operator: 'In', values });
export const aTerm = (...matchExpressions) => ({ matchExpressions });
export const requiring = (...nodeSelectorTerms) => ({
  nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
});
