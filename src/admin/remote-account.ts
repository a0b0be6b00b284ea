import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { CLUSTER_LABEL, HOME_LABEL } from '../api/names.ts';
import type { KubeObject, Labels, Secret } from '../api/objects.ts';
import { KubeClient } from '../kube/client.ts';
import { hasCode, ignoring } from '../kube/errors.ts';
import { kindOf, Namespaces, Secrets, ServiceAccounts } from '../kube/kinds.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { readClusterId } from './installation.ts';
import { REMOTE_RULES, STATS_RULE } from './remote-rules.ts';
import { waitFor, type Patience } from './waiting.ts';

const RBAC = 'rbac.authorization.k8s.io';
const ClusterRoles = kindOf<KubeObject & { rules?: object[] }>(`${RBAC}/v1`, 'ClusterRole');
const ClusterRoleBindings = kindOf(`${RBAC}/v1`, 'ClusterRoleBinding');

/** Shared by every home that uses the remote. It carries no home's ID, so that none sweeps it away. */
export const ACCOUNT_NAMESPACE = 'spillway-access';

/** The ServiceAccount that one RemoteCluster of one home acts as. Its role and binding share the name. */
export interface Account {
  name: string;
  labels: Labels;
}

export function accountOf(homeId: string, remoteName: string): Account {
  return { name: `spillway-${remoteName}-${homeId}`, labels: { [HOME_LABEL]: homeId, [CLUSTER_LABEL]: remoteName } };
}

/** With `stats` unset, the account keeps that right if it has it, so that rotating a token changes nothing else. */
export async function ensureAccount(remote: KubeClient, { name, labels }: Account, stats?: boolean): Promise<void> {
  stats ??= (await remote.get(ClusterRoles, { name }))?.rules?.some((rule) => isDeepStrictEqual(rule, STATS_RULE));
  const namespace = ACCOUNT_NAMESPACE;
  await remote.create(Namespaces, { metadata: { name: namespace } }).catch(ignoring(409));
  await remote.apply(ServiceAccounts, { metadata: { name, namespace, labels }, automountServiceAccountToken: false });
  await remote.apply(ClusterRoles, {
    metadata: { name, labels },
    rules: stats ? [...REMOTE_RULES, STATS_RULE] : REMOTE_RULES,
  });
  await remote.apply(ClusterRoleBindings, {
    metadata: { name, labels },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', name, namespace }],
  });
}

export function listTokens(remote: KubeClient, { labels }: Account): Promise<Secret[]> {
  const labelSelector = Object.entries(labels)
    .map((pair) => pair.join('='))
    .join(',');
  return remote.list(Secrets, { namespace: ACCOUNT_NAMESPACE, labelSelector, metadataOnly: true });
}

/** A token kept in a Secret does not expire, as one from a TokenRequest would, and is revoked by deleting it. */
export function requestToken(remote: KubeClient, { name, labels }: Account): Promise<Secret> {
  return remote.create(Secrets, {
    metadata: {
      name: `${name}-${randomBytes(4).toString('hex')}`,
      namespace: ACCOUNT_NAMESPACE,
      labels,
      annotations: { 'kubernetes.io/service-account.name': name },
    },
    type: 'kubernetes.io/service-account-token',
  });
}

export const revokeToken = (remote: KubeClient, token: Secret): Promise<void> => remote.delete(Secrets, token.metadata);

/** How to reach the server and trust it, without anything that refers to this machine's files or to the admin. */
export function portableCluster({ cluster }: Access): Access['cluster'] {
  const { origin, pathname } = new URL(cluster.server);
  const caFile = cluster['certificate-authority'];
  return {
    server: origin + pathname.replace(/\/$/, ''),
    'certificate-authority-data': caFile
      ? readFileSync(caFile).toString('base64')
      : cluster['certificate-authority-data'],
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'proxy-url': cluster['proxy-url'],
  };
}

/** The requested token as a self-contained credential, once the remote has issued it and accepts it. */
export async function workingAccess(remote: KubeClient, request: Secret, patience: Patience): Promise<Access> {
  const token = await waitFor<string>('a token', patience, async () => {
    const encoded = (await remote.get(Secrets, request.metadata))?.data?.token;
    return encoded
      ? { value: Buffer.from(encoded, 'base64').toString() }
      : { obstacle: "the remote's controller manager has not issued it" };
  });
  const access = { cluster: portableCluster(remote.transport.access), user: { token } };
  const client = new KubeClient(access, { timeoutMs: patience.timeoutMs });
  return waitFor<Access>('the new token to work', patience, async () => {
    try {
      await readClusterId(client);
      return { value: access };
    } catch (error) {
      // The API server learns of a new token and a new binding a moment after they are written.
      if (!hasCode(error, 401, 403)) throw error;
      return { obstacle: `the remote answers: ${error.message}` };
    }
  });
}
