// Pods that a tenant could create to hold up Spillway, and the webhook without its HTTP server.
import jsonPatch from 'fast-json-patch';
import { HOSTNAME_LABEL, ORIGINALS_ANNOTATION } from '../../src/api/names.ts';
import type { POD_LIMITS } from '../../src/api/pod-limits.ts';
import { reviewersOf } from '../../src/webhook/reviews.ts';
import { aPod } from './builders.ts';
import { silent } from './clusters.ts';
import { stored } from './objects.ts';

export const many = (count, make) => Array.from({ length: count }, (_, index) => make(`k${index}`, index));
export const keyed = (count, value = 'v', prefix = '') =>
  Object.fromEntries(many(count, (key) => [prefix + key, value]));
export const exists = (key) => ({ key, operator: 'Exists' });
export const nodeTerms = (count) => many(count, (key) => ({ matchExpressions: [exists(key)] }));
export const required = (value) => ({ requiredDuringSchedulingIgnoredDuringExecution: value });
export const onNodes = (nodeSelectorTerms) => ({ affinity: { nodeAffinity: required({ nodeSelectorTerms }) } });
export const saving = (originals) => ({ annotations: { [ORIGINALS_ANNOTATION]: JSON.stringify(originals) } });

const podTerms = (count) => many(count, (topologyKey) => ({ topologyKey, labelSelector: {} }));
const hostIn = (values) => onNodes([{ matchExpressions: [{ key: HOSTNAME_LABEL, operator: 'In', values }] }]);

/** For each limit, the options of a pod that has so many of what it counts. */
export const WITH_MANY: Record<keyof typeof POD_LIMITS, (count: number) => object> = {
  containers: (count) => ({ containers: many(count, (name) => ({ name, image: 'i' })) }),
  'resource names': (count) => ({ container: { resources: { limits: keyed(count, '1', 'a.test/') } } }),
  tolerations: (count) => ({
    tolerations: many(count, (_, tolerationSeconds) => ({
      operator: 'Exists',
      effect: 'NoExecute',
      tolerationSeconds,
    })),
  }),
  'nodeSelector keys': (count) => ({ nodeSelector: keyed(count) }),
  'node affinity terms': (count) => onNodes(nodeTerms(count)),
  'node affinity requirements': (count) =>
    onNodes([{ matchExpressions: many(count, (key) => ({ key, operator: 'DoesNotExist' })) }]),
  'pod affinity terms': (count) => ({ affinity: { podAffinity: required(podTerms(count)) } }),
  'pod anti-affinity terms': (count) => ({ affinity: { podAntiAffinity: required(podTerms(count)) } }),
  'topology spread constraints': (count) => ({
    topologySpreadConstraints: podTerms(count).map((term) => ({
      ...term,
      maxSkew: 1,
      whenUnsatisfiable: 'DoNotSchedule',
    })),
  }),
  'requirements in pod selectors': (count) => ({
    labels: keyed(count),
    affinity: { podAffinity: required([{ ...podTerms(1)[0], matchLabelKeys: many(count, (key) => key) }]) },
  }),
  'selector values': (count) => hostIn(many(count, (value) => value)),
  'characters in one selector key, selector value or resource name': (count) => hostIn(['1'.repeat(count)]),
  volumes: (count) => ({ volumes: many(count, (name) => ({ name, emptyDir: {} })) }),
  'volume mounts': (count) => ({ container: { volumeMounts: many(count, (mountPath) => ({ name: 'v', mountPath })) } }),
  'projected sources': (count) => ({
    volumes: [{ name: 'v', projected: { sources: many(count, (name) => ({ configMap: { name } })) } }],
  }),
  'Secrets and ConfigMaps in env, envFrom and imagePullSecrets': (count) => ({
    container: { envFrom: many(count, (name) => ({ secretRef: { name } })) },
  }),
  'host ports': (count) => ({
    container: { ports: many(count, (_, index) => ({ containerPort: index + 1, hostPort: index + 1 })) },
  }),
  'readiness gates': (count) => ({ readinessGates: many(count, (conditionType) => ({ conditionType })) }),
  'resource claims': (count) => ({
    resourceClaims: many(count, (name) => ({ name, resourceClaimTemplateName: name })),
  }),
};

export const keysByTerms = (count) => ({ nodeSelector: keyed(count), ...onNodes(nodeTerms(count)) });
export const savedKeysByTerms = (count) =>
  saving({ nodeSelector: keyed(count), nodeSelectorTerms: nodeTerms(count), wrote: [] });

export const aTeamPod = (options) => stored(aPod({ namespace: 'team', ...options }));

export function reviewerOf({ home, remotes, clock, install }) {
  const parts = {
    home,
    remotes,
    clock,
    log: silent,
    homeClient: { get: async () => undefined, list: async () => [] },
    leader: {},
  };
  const { pods } = reviewersOf(parts, { ...install, daemonSetControllers: [] });
  return async (object, oldObject?) => {
    const operation = oldObject ? 'UPDATE' : 'CREATE';
    const request = { uid: '1', operation, namespace: object.metadata.namespace, dryRun: true, object, oldObject };
    return (await pods({ request })).response;
  };
}

export const patched = (pod, { patch }) =>
  patch ? jsonPatch.applyPatch(stored(pod), JSON.parse(Buffer.from(patch, 'base64').toString())).newDocument : pod;
