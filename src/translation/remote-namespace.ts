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

export const namespaceOn = (cluster: RemoteCluster, policy: Policy, homeId: string): string =>
  cluster.spec.namespace || remoteNamespaceName(policy, homeId);

/** On a remote namespace, these give it to a home namespace. */
export const ownerLabels = (homeId: string, homeNamespace: string): Labels => ({
  [HOME_LABEL]: homeId,
  [HOME_NAMESPACE]: homeNamespace,
});

/** The namespace of this home that the remote object belongs to, if any. */
export function ownerOf({ metadata }: KubeObject, homeId: string): string | undefined {
  return metadata.labels?.[HOME_LABEL] === homeId ? metadata.labels[HOME_NAMESPACE] : undefined;
}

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
  if (labels?.[HOME_LABEL]) return `the remote namespace ${name} belongs to another home cluster: choose another name`;
  const needed = Object.entries(ownerLabels(homeId, homeNamespace)).map((label) => label.join('='));
  return `the remote namespace ${name} belongs to someone else: choose another name, or have its admin label it ${[...needed, level ?? []].flat().join(' ')}`;
}
