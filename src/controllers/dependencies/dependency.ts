import { namespaceOf, uidOf, type Pod } from '../../api/objects.ts';
import { isImpossible, referencesOf, remoteNameFor, type Reference } from '../../translation/references.ts';
import { grantedTokens, isApiAccessVolume, tokenSecretName } from '../../translation/tokens.ts';

/** A Secret or ConfigMap that a pod needs on the remote. */
export interface Dependency extends Reference {
  /** `Kind/namespace/name`, over there. */
  key: string;
  homeNamespace: string;
  /** Set for a pod's token Secret, which is no copy of anything: the UID of that pod. */
  tokensOf?: string;
}

export const dependencyKey = (kind: Reference['kind'], namespace: string, name: string): string =>
  `${kind}/${namespace}/${name}`;

export function parseDependencyKey(key: string): { kind: Reference['kind']; namespace: string; name: string } {
  const [kind, namespace = '', name = ''] = key.split('/');
  return { kind: kind as Reference['kind'], namespace, name };
}

/** A Secret or ConfigMap that the pod cannot start without, and that can never exist. */
export const impossibleReferenceOf = ({ spec }: Pod): Reference | undefined =>
  referencesOf(spec).find((reference) => !reference.optional && isImpossible(reference));

/** They are read from the home pod and never from its copy, so that a remote cannot ask for more. */
export function dependenciesOf(pod: Pod, remoteNamespace: string): Dependency[] {
  const homeNamespace = namespaceOf(pod);
  const tokens = grantedTokens(pod);
  const volumes = pod.spec.volumes?.filter(
    (volume) => !isApiAccessVolume(volume) || tokens.some((token) => token.volume === volume.name),
  );
  const needs: Dependency[] = referencesOf({ ...pod.spec, volumes })
    .filter((reference) => !isImpossible(reference))
    .map((reference) => ({
      ...reference,
      homeNamespace,
      key: dependencyKey(reference.kind, remoteNamespace, remoteNameFor(reference)),
    }));
  if (tokens.length === 0) return needs;
  const name = tokenSecretName(pod);
  return [
    ...needs,
    {
      kind: 'Secret',
      name,
      optional: false,
      homeNamespace,
      tokensOf: uidOf(pod),
      key: dependencyKey('Secret', remoteNamespace, name),
    },
  ];
}
