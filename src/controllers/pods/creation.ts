import type { KubeObject, Pod } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { pathOf, Pods, type Kind } from '../../kube/kinds.ts';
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

/** A version does not tell whether a feature gate is on, so a copy that depends on one is tried in a dry run first. */
export async function fieldDroppedBy(client: KubeClient, copy: Pod): Promise<string | undefined> {
  const used = recentFieldsOf(copy.spec);
  const kept = used.length > 0 ? recentFieldsOf((await createCopy(client, copy, 'All')).spec) : [];
  return used.find((field) => !kept.includes(field))?.path;
}
