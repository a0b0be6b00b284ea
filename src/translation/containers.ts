import { HOME_ACCOUNT_ANNOTATION, HOME_NAMESPACE, HOME_UID_ANNOTATION } from '../api/names.ts';
import type { Container, Volume } from '../api/objects.ts';

type Env = NonNullable<Container['env']>;

/** The copy's own values for these would be the remote's, so the downward API reads home's from its annotations. */
const HOME_FIELDS = new Map([
  ['metadata.namespace', HOME_NAMESPACE],
  ['metadata.uid', HOME_UID_ANNOTATION],
  ['spec.serviceAccountName', HOME_ACCOUNT_ANNOTATION],
]);

function fromHome<T extends { fieldRef?: { fieldPath: string } }>(source: T): T {
  const annotation = HOME_FIELDS.get(source.fieldRef?.fieldPath ?? '');
  return annotation
    ? { ...source, fieldRef: { ...source.fieldRef, fieldPath: `metadata.annotations['${annotation}']` } }
    : source;
}

export function withHomeFields(volume: Volume): Volume {
  const rewritten = <T extends { downwardAPI?: Volume['downwardAPI'] }>(holder: T): T =>
    holder.downwardAPI
      ? { ...holder, downwardAPI: { ...holder.downwardAPI, items: holder.downwardAPI.items?.map(fromHome) } }
      : holder;
  const { projected } = volume;
  return projected
    ? { ...volume, projected: { ...projected, sources: projected.sources?.map(rewritten) } }
    : rewritten(volume);
}

/** What an in-cluster client reads to find its API server. Set in the spec, these beat the kubelet's own. */
export function apiServerEnv(url: string): Env {
  const { hostname, port } = new URL(url);
  return [
    { name: 'KUBERNETES_SERVICE_HOST', value: hostname.replace(/^\[|\]$/g, '') },
    { name: 'KUBERNETES_SERVICE_PORT', value: port || '443' },
    { name: 'KUBERNETES_SERVICE_PORT_HTTPS', value: port || '443' },
  ];
}

export interface Surroundings {
  /** Volumes of the home pod that the copy lacks. */
  droppedVolumes: string[];
  /** Added, unless the container sets the same name. */
  env: Env;
}

export function containerForCopy<C extends Container>(container: C, { droppedVolumes, env }: Surroundings): C {
  const own = container.env?.map((variable) =>
    variable.valueFrom ? { ...variable, valueFrom: fromHome(variable.valueFrom) } : variable,
  );
  const added = env.filter(({ name }) => !own?.some((variable) => variable.name === name));
  return {
    ...container,
    env: added.length > 0 ? [...added, ...(own ?? [])] : own,
    volumeMounts: container.volumeMounts?.filter((mount) => !droppedVolumes.includes(mount.name)),
  };
}
