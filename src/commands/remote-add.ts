import { stringify } from 'yaml';
import { CLUSTER_LABEL, GROUP } from '../api/names.ts';
import type { KubeObject, Labels, Secret } from '../api/objects.ts';
import type { RemoteCluster, RemoteClusterSpec } from '../api/remote-cluster.ts';
import { identify } from '../cache/credential.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, CredentialError, hasCode, ignoring } from '../kube/errors.ts';
import { Namespaces, pathOf, RemoteClusters, Secrets, ServiceAccounts } from '../kube/kinds.ts';
import { kubeconfigOf, type Access } from '../kube/kubeconfig.ts';
import { messageOf } from '../telemetry/logger.ts';
import { requireInstalled } from './installation.ts';
import {
  ACCOUNT_NAMESPACE,
  accountManifests,
  accountOf,
  ensureAccount,
  KEEP_ANNOTATION,
  listTokens,
  manifestOf,
  requestToken,
  revokeToken,
  workingAccess,
} from './remote-account.ts';
import { deleteAccount } from './remote-leftovers.ts';
import type { Patience } from './waiting.ts';

/** On the stored Secret, so that the account can be found once its RemoteCluster is gone. */
export const SCOPE_ANNOTATION = `${GROUP}/remote-namespace`;

/** On the stored Secret: what `--server` gave, so that a rotation goes to the same address. */
const SERVER_ANNOTATION = `${GROUP}/server`;

export interface Registration {
  name: string;
  /** Spillway's namespace at home. */
  namespace: string;
  /** The one namespace over there that the credential is to cover. */
  remoteNamespace?: string;
  labels: Labels;
  podSecurity?: RemoteClusterSpec['podSecurity'];
  /** These are added to the prices that the remote has. */
  prices?: Labels;
  /** Whether the account may read pods' usage. Unset: as before. */
  stats?: boolean;
  /** The address that Spillway is to use, if not that of the admin's kubeconfig. Unset: as before. */
  server?: string;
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

async function checkIdentity(home: KubeClient, remote: KubeClient, scope?: string, existing?: RemoteCluster) {
  const remoteId = await identify(remote, scope).catch((error: unknown) => onRemote(error, scope));
  const homeId = await identify(home, scope).catch((error: unknown) =>
    error instanceof CredentialError ? undefined : ignoring(403)(error),
  );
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

/** Only what was given, so that a RemoteCluster keeps its other fields. */
function clusterManifest({ name, labels, podSecurity, prices, remoteNamespace }: Registration, exists: boolean) {
  const spec = { kubeconfigSecretRef: exists ? undefined : { name }, namespace: remoteNamespace, podSecurity, prices };
  return manifestOf(RemoteClusters, { metadata: { name, labels }, spec });
}

function writeRemoteCluster(home: KubeClient, registration: Registration, exists: boolean, dryRun?: 'All') {
  const { name } = registration;
  return home.call<RemoteCluster>({
    method: exists ? 'PATCH' : 'POST',
    path: pathOf(RemoteClusters, exists ? { name } : {}),
    contentType: exists ? 'application/merge-patch+json' : undefined,
    query: { dryRun },
    body: clusterManifest(registration, exists),
  });
}

/** Of two rotations at once, the later write is refused, so neither revokes the token that the other has stored. */
async function store(
  home: KubeClient,
  slot: Slot,
  remoteName: string,
  access: Access,
  { scope = '', server }: { scope?: string; server?: string },
): Promise<void> {
  const { name, namespace, key, secret } = slot;
  const kubeconfig = stringify(kubeconfigOf(access, remoteName), { version: '1.1', lineWidth: 0 });
  const data = { ...secret?.data, [key]: Buffer.from(kubeconfig).toString('base64') };
  const annotations = {
    ...secret?.metadata.annotations,
    [SCOPE_ANNOTATION]: scope,
    ...(server && { [SERVER_ANNOTATION]: server }),
  };
  const labels = { [CLUSTER_LABEL]: remoteName };
  if (secret) await home.replace(Secrets, { ...secret, metadata: { ...secret.metadata, annotations }, data });
  else await home.create(Secrets, { metadata: { name, namespace, labels, annotations }, data });
}

function onRemote(error: unknown, scope?: string): never {
  const admins = scope ? `an admin of the namespace ${scope}` : "one of the remote's admins";
  const advice = hasCode(error, 401, 403)
    ? `; ${scope || hasCode(error, 401) ? '' : 'give --namespace, or '}use the kubeconfig of ${admins}`
    : '';
  throw new Error(`on the remote: ${messageOf(error)}${advice}`);
}

async function accountFor(home: KubeClient, { name, remoteNamespace, stats }: Registration, existing?: RemoteCluster) {
  const account = accountOf(await identify(home), name, remoteNamespace ?? existing?.spec.namespace);
  if (stats && account.scope) throw new Error('--stats reads nodes, which a credential for one namespace may not');
  return account;
}

/** What `addRemote` would create on each side, but for the token and the Secret that holds it. It only reads home. */
export async function remoteManifests(
  home: KubeClient,
  registration: Registration,
): Promise<Record<'remote' | 'home', KubeObject[]>> {
  const existing = await home.get(RemoteClusters, { name: registration.name });
  const remoteNamespace = registration.remoteNamespace ?? existing?.spec.namespace;
  const account = await accountFor(home, { ...registration, remoteNamespace });
  const namespaces = account.scope
    ? []
    : [manifestOf(Namespaces, { metadata: { name: ACCOUNT_NAMESPACE, annotations: { [KEEP_ANNOTATION]: 'true' } } })];
  return {
    remote: [...namespaces, ...Object.values(accountManifests(account, registration.stats))],
    home: [clusterManifest({ ...registration, remoteNamespace }, false)],
  };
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
  const account = await accountFor(home, registration, existing);
  await checkIdentity(home, remote, account.scope, existing);

  const refused = (error: unknown) => onRemote(error, account.scope);
  patience.report(`setting up ServiceAccount ${account.name} on the remote`);
  const hadAccount = await remote.get(ServiceAccounts, account).catch(refused);
  await ensureAccount(remote, account, patience, registration.stats).catch(refused);
  const oldTokens = await listTokens(remote, account).catch(refused);
  const token = await requestToken(remote, account).catch(refused);
  // Should this fail too, the next run revokes the token with the other old ones.
  const withdraw = () => revokeToken(remote, token).catch(() => {});
  const server = registration.server ?? slot.secret?.metadata.annotations?.[SERVER_ANNOTATION];
  const access = await workingAccess(remote, account, token, patience, server).catch(async (error: unknown) => {
    await withdraw();
    if (!hadAccount)
      await deleteAccount(remote, account, true).then(
        () => patience.report('removed the new account again'),
        (cause: unknown) => patience.report(`warning: the new account remains: ${messageOf(cause)}`),
      );
    throw error;
  });
  await store(home, slot, name, access, { scope: account.scope, server }).catch(async (error: unknown) => {
    // Without a clear refusal the write may have happened, and then both tokens must stay valid.
    if (error instanceof ApiError && error.code < 500) await withdraw();
    throw error;
  });
  const cluster = await writeRemoteCluster(home, registration, Boolean(existing));

  for (const old of oldTokens) await revokeToken(remote, old).catch(refused);
  if (oldTokens.length > 0) patience.report('stored a new token, and revoked the old one');
  return { cluster, created: !existing };
}
