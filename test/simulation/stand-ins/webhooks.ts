// Home's calls to Spillway's webhooks. The conditions are those of the chart's webhooks.yaml, in short.
import jsonPatch from 'fast-json-patch';
import * as names from '../../../src/api/names.ts';
import { controllerOf } from '../../../src/api/objects.ts';
import { namespaceLabelsFor } from '../../../src/api/policy.ts';
import { ClusterPolicies, Namespaces } from '../../../src/kube/kinds.ts';
import { groupOf } from '../../../src/translation/groups.ts';
import { selecting } from '../../../src/translation/inheritance.ts';
import { defaultedPod } from '../api-server/kind-rules.ts';
import { Refusal } from '../api-server/refusal.ts';
import { claimNamesOf, gangSizeOf, priorityOf } from '../pods.ts';

const CLOSED = { failsOpen: false, timeoutMs: 10_000 };
const OPEN = { failsOpen: true, timeoutMs: 2000 };

const needsGuard = ({ spec }) =>
  spec.tolerations.some(({ key }) => !key || key === names.VIRTUAL_NODE) ||
  [names.SCHEDULER_NAME, names.REMOTE_PROFILE].includes(spec.schedulerName) ||
  spec.schedulingGates?.some(({ name }) => names.isOwnKey(name));

const mayNeedChange = (pod) =>
  !controllerOf(pod) ||
  (priorityOf(pod) > 0 && pod.spec.preemptionPolicy !== 'Never') ||
  pod.spec.schedulerName !== names.DEFAULT_SCHEDULER ||
  groupOf(pod) ||
  pod.spec.schedulingGroup ||
  pod.spec.workloadRef ||
  pod.spec.affinity?.podAffinity ||
  claimNamesOf(pod).length > 0 ||
  needsGuard(pod);

function webhookFor(pod, labels, hasSecondScheduler) {
  const isForced = pod.spec.runtimeClassName === names.FORCING_CLASS;
  const preference = labels[names.PREFERENCE_LABEL];
  if (!labels[names.OFFLOADING_LABEL]) return isForced ? CLOSED : needsGuard(pod) && OPEN;
  if (
    !preference ||
    isForced ||
    gangSizeOf(pod) ||
    pod.metadata.labels?.[names.GROUP_LABEL] ||
    names.remoteNameOf(pod.spec.nodeName)
  )
    return CLOSED;
  return (preference === 'RemoteFirst' || !hasSecondScheduler || mayNeedChange(pod)) && OPEN;
}

async function reviewed(replicas, reviewer, object, { failsOpen, timeoutMs }) {
  const text = JSON.stringify(object);
  const { namespace } = object.metadata;
  const request = {
    uid: 'review',
    operation: 'CREATE',
    namespace,
    userInfo: { username: 'tenant' },
    object: JSON.parse(text),
  };
  let response;
  try {
    ({ response } = await replicas.call((replica) => replica.reviewers[reviewer]({ request }), timeoutMs));
  } catch (error) {
    if (failsOpen) return object;
    throw new Refusal(500, 'InternalError', `failed calling webhook: ${error.message}`);
  }
  if (!response.allowed)
    throw new Refusal(403, 'Forbidden', `admission webhook denied the request: ${response.status.message}`);
  if (!response.patch) return object;
  return jsonPatch.applyPatch(JSON.parse(text), JSON.parse(Buffer.from(response.patch, 'base64').toString()))
    .newDocument;
}

/** Spillway adds copies of the webhooks for the namespaces that a ClusterOffloading selects, until they are labelled. */
function effectiveLabelsOf(server, namespace) {
  const labels = namespace?.metadata.labels ?? {};
  if (!namespace || labels[names.OFFLOADING_LABEL]) return labels;
  const [winner] = selecting(namespace, server.list(ClusterPolicies), names.DEFAULT_NAMESPACE);
  return winner ? namespaceLabelsFor(winner.spec.policy) : labels;
}

/** Returns a function that gives a promise of a new object as admitted, or nothing if no webhook matches it. */
export const callingWebhooks = (server, replicas, hasSecondScheduler) => (object) => {
  if (object.kind === 'NamespaceOffloading')
    return object.metadata.ownerReferences ? undefined : reviewed(replicas, 'policies', object, CLOSED);
  if (object.kind !== 'Pod') return undefined;
  const pod = defaultedPod(object);
  const labels = effectiveLabelsOf(server, server.get(Namespaces, { name: pod.metadata.namespace }));
  const webhook = webhookFor(pod, labels, hasSecondScheduler);
  return webhook ? reviewed(replicas, 'pods', pod, webhook) : undefined;
};
