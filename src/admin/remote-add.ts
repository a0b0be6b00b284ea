import { stringify } from 'yaml';
import { CLUSTER_LABEL } from '../api/names.ts';
import type { Labels, Secret } from '../api/objects.ts';
import type { RemoteCluster, RemoteClusterSpec } from '../api/remote-cluster.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, hasCode } from '../kube/errors.ts';
import { Namespaces, pathOf, RemoteClusters, Secrets } from '../kube/kinds.ts';
import { kubeconfigOf, type Access } from '../kube/kubeconfig.ts';
import { messageOf } from '../telemetry/logger.ts';
import { readClusterId, requireInstalled } from './installation.ts';
import { accountOf, ensureAccount, listTokens, requestToken, revokeToken, workingAccess } from './remote-account.ts';
import type { Patience } from './waiting.ts';

export interface Registration {
  name: string;
  /** Spillway's namespace at home. */
  namespace: string;
  labels: Labels;
  podSecurity?: RemoteClusterSpec['podSecurity'];
  /** Whether the account may read pods' usage. Unset: as before. */
  stats?: boolean;
}

/** Where at home the credential goes, and the Secret as it was before. */
interface Slot {
  name: string;
  namespace: string;
  key: string;
  secret: Secret | undefined;
}

async function findSlot(home: KubeClient, { name, namespace }: Registration, existing?: RemoteCluster): Promise<Slot> {
  const ref = { namespace, ...(existing?.spec.kubeconfigSecretRef ?? { name, key: 'kubeconfig' }) };
  const secret = await home.get(Secrets, ref);
  if (!secret && !(await home.get(Namespaces, { name: namespace }))) {
    throw new Error(`home has no namespace "${namespace}": say where Spillway is installed with --spillway-namespace`);
  }
  if (secret && !existing && secret.metadata.labels?.[CLUSTER_LABEL] !== name) {
    throw new Error(`Secret ${namespace}/${name} already holds something else: delete it, or choose another name`);
  }
  return { ...ref, secret };
}

function checkIdentity(homeId: string, remoteId: string, existing: RemoteCluster | undefined): void {
  if (remoteId === homeId) {
    throw new Error('the remote kubeconfig leads to home itself: choose the other cluster with --remote-context');
  }
  const knownId = existing?.status?.clusterId;
  if (knownId && knownId !== remoteId) {
    throw new Error(
      `the remote kubeconfig leads to another cluster (ID ${remoteId}) than "${existing.metadata.name}" ` +
        `(ID ${knownId}): check --remote-context, or add this cluster under another name`,
    );
  }
}

/** Writes only what was given, so that a RemoteCluster keeps its other fields. */
function writeRemoteCluster(home: KubeClient, registration: Registration, exists: boolean, dryRun?: 'All') {
  const { name, labels, podSecurity } = registration;
  const { apiVersion, kind } = RemoteClusters;
  const spec = { podSecurity, kubeconfigSecretRef: exists ? undefined : { name } };
  return home.call<RemoteCluster>({
    method: exists ? 'PATCH' : 'POST',
    path: pathOf(RemoteClusters, exists ? { name } : {}),
    contentType: exists ? 'application/merge-patch+json' : undefined,
    query: { dryRun },
    body: { apiVersion, kind, metadata: { name, labels }, spec },
  });
}

/** Of two rotations at once, the later write is refused, so neither revokes the token that the other has stored. */
async function store(home: KubeClient, slot: Slot, remoteName: string, access: Access): Promise<void> {
  const { name, namespace, key, secret } = slot;
  const kubeconfig = stringify(kubeconfigOf(access, remoteName), { version: '1.1', lineWidth: 0 });
  const data = { ...secret?.data, [key]: Buffer.from(kubeconfig).toString('base64') };
  if (secret) await home.replace(Secrets, { ...secret, data });
  else await home.create(Secrets, { metadata: { name, namespace, labels: { [CLUSTER_LABEL]: remoteName } }, data });
}

function onRemote(error: unknown): never {
  const advice = hasCode(error, 401, 403) ? "; use the kubeconfig of one of the remote's admins" : '';
  throw new Error(`on the remote: ${messageOf(error)}${advice}`);
}

/** Registers a remote, or rotates its token. The admin's credential is used for this call, and never stored. */
export async function addRemote(
  home: KubeClient,
  remote: KubeClient,
  registration: Registration,
  patience: Patience,
): Promise<{ cluster: RemoteCluster; created: boolean }> {
  const { name } = registration;
  await requireInstalled(home, RemoteClusters);
  const existing = await home.get(RemoteClusters, { name });
  if (existing?.metadata.deletionTimestamp) throw new Error(`"${name}" is being removed: add it once it is gone`);
  await writeRemoteCluster(home, registration, Boolean(existing), 'All');
  const slot = await findSlot(home, registration, existing);
  const homeId = await readClusterId(home);
  checkIdentity(homeId, await readClusterId(remote).catch(onRemote), existing);

  const account = accountOf(homeId, name);
  patience.report(`setting up ServiceAccount ${account.name} on the remote`);
  await ensureAccount(remote, account, registration.stats).catch(onRemote);
  const oldTokens = await listTokens(remote, account).catch(onRemote);
  const token = await requestToken(remote, account).catch(onRemote);
  // Should this fail too, the next run revokes the token with the other old ones.
  const withdraw = () => revokeToken(remote, token).catch(() => {});
  const access = await workingAccess(remote, token, patience).catch(async (error: unknown) => {
    await withdraw();
    throw error;
  });
  await store(home, slot, name, access).catch(async (error: unknown) => {
    // Without a clear refusal the write may have happened, and then both tokens must stay valid.
    if (error instanceof ApiError && error.code < 500) await withdraw();
    throw error;
  });
  const cluster = await writeRemoteCluster(home, registration, Boolean(existing));

  for (const old of oldTokens) await revokeToken(remote, old).catch(onRemote);
  if (oldTokens.length > 0) patience.report('stored a new token, and revoked the old one');
  return { cluster, created: !existing };
}
