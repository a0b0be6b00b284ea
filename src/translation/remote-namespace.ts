import { CLUSTER_LABEL, ENFORCE_LABEL, HOME_LABEL, HOME_NAMESPACE, shortened } from '../api/names.ts';
import { namespaceOf, type KubeObject, type Labels } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { enforcesBaseline } from './grant.ts';

export function remoteNamespaceName(policy: Policy, homeId: string): string {
  const { namespaceMappingStrategy, remoteNamespaceName: selected } = policy.spec;
  if (namespaceMappingStrategy === 'SelectedName' && selected) return selected;
  if (namespaceMappingStrategy === 'EnforceSameName') return namespaceOf(policy);
  return `${shortened(namespaceOf(policy), 54)}-${homeId.slice(0, 8)}`;
}

/** Whether some home would give that home namespace this remote one, by default. */
export const isDefaultNameOf = (homeNamespace: string, name: string): boolean =>
  /-[\da-f]{8}$/.test(name) && name.slice(0, -9) === shortened(homeNamespace, 54);

/** A claim cannot move, so a namespace that was taken over from an earlier home stands in for the default one. */
export function namespaceOn({ spec, status }: RemoteCluster, policy: Policy, homeId: string): string {
  const inherited = status?.inheritedNamespaces ?? {};
  const isInherited =
    policy.spec.namespaceMappingStrategy === 'DefaultName' && Object.hasOwn(inherited, namespaceOf(policy));
  return spec.namespace || (isInherited && inherited[namespaceOf(policy)]) || remoteNamespaceName(policy, homeId);
}

/** On a remote namespace, these give it to a home namespace. */
export const ownerLabels = (homeId: string, homeNamespace: string): Labels => ({
  [HOME_LABEL]: homeId,
  [HOME_NAMESPACE]: homeNamespace,
});

/** The namespace of this home that the remote object belongs to, if any. */
export function ownerOf({ metadata }: KubeObject, homeId: string): string | undefined {
  return metadata.labels?.[HOME_LABEL] === homeId ? metadata.labels[HOME_NAMESPACE] : undefined;
}

/** Whether the remote object is labelled as another home's. */
export const isForeign = ({ metadata }: KubeObject, homeId: string): boolean =>
  (metadata.labels?.[HOME_LABEL] ?? homeId) !== homeId;

/** The RemoteCluster through which Spillway created the object. A namespace that an admin labelled has none. */
export const creatorOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[CLUSTER_LABEL];

/** Why this home namespace may not use the remote one. A confined account may use none that enforces no Pod Security level. */
export function ownershipProblem(
  remote: KubeObject,
  homeId: string,
  homeNamespace: string,
  needsLevel: boolean,
): string | undefined {
  const { name, labels } = remote.metadata;
  const level = needsLevel && !enforcesBaseline(remote) ? `${ENFORCE_LABEL}=baseline` : undefined;
  const owner = ownerOf(remote, homeId);
  if (owner === homeNamespace)
    return level && `the remote namespace ${name} enforces no Pod Security level: have its admin label it ${level}`;
  if (owner) return `the remote namespace ${name} belongs to another home namespace: choose another name`;
  if (labels?.[HOME_LABEL])
    return `the remote namespace ${name} belongs to another home cluster: choose another name. If that cluster is gone, "spillway doctor" tells an admin how to take it over`;
  const needed = Object.entries(ownerLabels(homeId, homeNamespace)).map((label) => label.join('='));
  return `the remote namespace ${name} belongs to someone else: choose another name, or have its admin label it ${[...needed, level ?? []].flat().join(' ')}`;
}
