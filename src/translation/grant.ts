// A confined account may read a remote's nodes and pods everywhere. It may write, and read Secrets, only in the
// namespaces in which it is bound to a second role.
import {
  ACCOUNT_NAMESPACE,
  ENFORCE_LABEL,
  GRANTED_LEVEL_ANNOTATION,
  RBAC,
  TOKEN_LIFETIME_ANNOTATION,
} from '../api/names.ts';
import { uidOf, type KubeObject, type Role, type RoleBinding } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';

/** A Pod Security level, as a namespace's label gives it. */
export type Level = 'baseline' | 'privileged';

export const namespacedRoleNameOf = (account: string): string => `${account}-namespaced`;

/** It is undefined for any role but that of a confined account. */
export function grantedLevelOf(role: Role | undefined): Level | undefined {
  const level = role?.metadata.annotations?.[GRANTED_LEVEL_ANNOTATION];
  return level === undefined || level === 'privileged' ? level : 'baseline';
}

export const grantedLifetimeMsOf = (role: Role | undefined): number | undefined =>
  Number(role?.metadata.annotations?.[TOKEN_LIFETIME_ANNOTATION]) * 1000 || undefined;

/** The level of the namespaces that Spillway makes: what the RemoteCluster asks for, if the remote allows that. */
export const levelFor = ({ spec }: RemoteCluster, grant: Role | undefined): Level =>
  spec.podSecurity === 'Privileged' && grantedLevelOf(grant) !== 'baseline' ? 'privileged' : 'baseline';

export const enforcesBaseline = ({ metadata }: KubeObject): boolean =>
  ['baseline', 'restricted'].includes(metadata.labels?.[ENFORCE_LABEL] ?? '');

/** The account's ClusterRole owns the rest of the account, so that removing it takes no admin. */
export const ownedBy = (role: Role, kind = 'ClusterRole') => ({
  ownerReferences: [{ apiVersion: `${RBAC}/v1`, kind, name: role.metadata.name, uid: uidOf(role) }],
});

/** Gives the account of this ClusterRole its rights in one namespace. */
export function bindingIn(namespace: string, grant: Role): RoleBinding {
  const { name } = grant.metadata;
  return {
    metadata: { name, namespace, ...ownedBy(grant) },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: namespacedRoleNameOf(name) },
    subjects: [{ kind: 'ServiceAccount', name, namespace: ACCOUNT_NAMESPACE }],
  };
}

/** Only the remote's admin can raise the account's level, be it with their kubeconfig or by applying its manifests. */
export const privilegeRemedy = (remoteName: string): string =>
  `run "spillway remote add ${remoteName} --pod-security Privileged" with the kubeconfig of the remote's admin, or have that admin apply what it prints with -o yaml`;
