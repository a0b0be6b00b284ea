import type { KubeObject, Pod, PodSpec } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { pathOf, Pods, type Kind } from '../../kube/kinds.ts';
import { nameOfField } from '../../translation/familiar-fields.ts';
import { recentFieldsOf } from '../../translation/recent-fields.ts';

/** These refusals end by themselves: a quota counts a pod for a moment after it has gone, and a new namespace is bare. */
export const PASSING = /exceeded quota|status unknown for quota|error looking up service account/;

/** With strict validation, the remote refuses a field that it has never heard of, where it would otherwise drop it. */
export function createStrictly<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  object: T,
  dryRun?: 'All',
): Promise<T> {
  const path = pathOf(kind, { namespace: object.metadata.namespace });
  const body = { apiVersion: kind.apiVersion, kind: kind.kind, ...object };
  return client.call({ method: 'POST', path, query: { fieldValidation: 'Strict', dryRun }, body });
}

export const createCopy = (client: KubeClient, copy: Pod, dryRun?: 'All'): Promise<Pod> =>
  createStrictly(client, Pods, copy, dryRun);

/** The first recent field of the spec that the remote drops or has never heard of. `dryRun` gives the spec as it would store it. */
export async function fieldDroppedIn(spec: PodSpec, dryRun: () => Promise<PodSpec>): Promise<string | undefined> {
  const used = recentFieldsOf(spec).map(({ path }) => path);
  if (used.length === 0) return undefined;
  try {
    const kept = new Set(recentFieldsOf(await dryRun()).map(({ path }) => path));
    return used.find((path) => !kept.has(path));
  } catch (error) {
    const [, unknown] = (hasCode(error, 400, 422) && /unknown field "([^"]+)"/.exec(error.message)) || [];
    if (unknown && used.includes(nameOfField(unknown))) return nameOfField(unknown);
    throw error;
  }
}

/** A version does not tell whether a feature gate is on, so a copy that depends on one is tried in a dry run first. */
export const fieldDroppedBy = (client: KubeClient, copy: Pod): Promise<string | undefined> =>
  fieldDroppedIn(copy.spec, async () => (await createCopy(client, copy, 'All')).spec);
