import { pickKeys } from '../api/equality.ts';
import { HOME_ACCOUNT_ANNOTATION, HOME_NAMESPACE, HOME_UID_ANNOTATION, isOwnKey } from '../api/names.ts';
import { namespaceOf, uidOf, type Labels, type Pod } from '../api/objects.ts';

// The home pod already has whatever home's injectors added. These two also inject by namespace, so every copy opts out.
const ISTIO_OFF = { 'sidecar.istio.io/inject': 'false' };
const LINKERD_OFF = { 'linkerd.io/inject': 'disabled' };
// These are switched off where the pod has switched them on.
const INJECTORS_OFF = new Map(
  Object.entries({
    ...ISTIO_OFF,
    'kuma.io/sidecar-injection': 'disabled',
    'consul.hashicorp.com/connect-inject': 'false',
    'vault.hashicorp.com/agent-inject': 'false',
    'dapr.io/enabled': 'false',
  }),
);

const staysHome = (key: string): boolean =>
  isOwnKey(key) ||
  key === 'kubectl.kubernetes.io/last-applied-configuration' ||
  /^([a-z]+\.)?workload\.openshift\.io\//.test(key);

function travelling(map: Labels | undefined): Labels {
  const kept = pickKeys(map, (key) => !staysHome(key));
  for (const key in kept) kept[key] = INJECTORS_OFF.get(key) ?? kept[key] ?? '';
  return kept;
}

export const travellingLabels = (pod: Pod): Labels => ({ ...travelling(pod.metadata.labels), ...ISTIO_OFF });

export function copyAnnotations(pod: Pod): Labels {
  return {
    ...travelling(pod.metadata.annotations),
    ...LINKERD_OFF,
    [HOME_NAMESPACE]: namespaceOf(pod),
    [HOME_UID_ANNOTATION]: uidOf(pod),
    [HOME_ACCOUNT_ANNOTATION]: pod.spec.serviceAccountName ?? 'default',
  };
}
