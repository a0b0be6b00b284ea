import { ACCOUNT_NAMESPACE, CLUSTER_LABEL, GROUP } from '../api/names.ts';
import type { KubeObject, Labels, Role, Secret } from '../api/objects.ts';
import type { RemoteCluster, RemoteClusterSpec } from '../api/remote-cluster.ts';
import {
  accountNameIn,
  accountTokenOf,
  actsAs,
  isRenewalOf,
  issueToken,
  type AccountToken,
} from '../cache/account-token.ts';
import { credentialIn, encodeCredential, identify } from '../cache/credential.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, CredentialError, hasCode, ignoring } from '../kube/errors.ts';
import { Namespaces, pathOf, RemoteClusters, Secrets, ServiceAccounts } from '../kube/kinds.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { messageOf } from '../telemetry/logger.ts';
import { grantedLevelOf, privilegeRemedy } from '../translation/grant.ts';
import { LEFT_HOMES_ANNOTATION, leftHomesOf } from '../translation/heartbeats.ts';
import { requireInstalled } from './installation.ts';
import {
  accountManifests,
  accountOf,
  ensureAccount,
  KEEP_ANNOTATION,
  manifestOf,
  termsIn,
  type Account,
  type Terms,
} from './remote-account.ts';
import { deleteAccount } from './remote-leftovers.ts';
import {
  createAnchor,
  listAnchors,
  portableCluster,
  requireConfinement,
  revokeTokens,
  workingAccess,
} from './remote-token.ts';
import { homesToTakeOver, takeOver } from './take-over.ts';
import type { Patience } from './waiting.ts';

/** On the stored Secret, so that the account can be found once its RemoteCluster is gone. */
export const SCOPE_ANNOTATION = `${GROUP}/remote-namespace`;

/** On the stored Secret: what `--server` gave, so that a rotation goes to the same address. */
const SERVER_ANNOTATION = `${GROUP}/server`;

/** All of a remote's accounts share one namespace, which Argo CD and Flux must therefore not prune with one of them. */
const SHARED_ANNOTATIONS = {
  [KEEP_ANNOTATION]: 'true',
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

export interface Registration {
  name: string;
  /** Spillway's namespace at home. */
  namespace: string;
  /** The one namespace over there that the credential is to cover. */
  remoteNamespace?: string;
  labels: Labels;
  podSecurity?: RemoteClusterSpec['podSecurity'];
  network?: RemoteClusterSpec['network'];
  sharing?: RemoteClusterSpec['sharing'];
  /** The relay's image. Unset: as before. */
  relayImage?: string;
  /** These are added to the prices that the remote has. */
  prices?: Labels;
  /** Whether the account may read pods' usage. Unset: as before. */
  stats?: boolean;
  /** How long each token lasts. Unset: as before. */
  tokenLifetimeMs?: number;
  /** The address that Spillway is to use, if not that of the admin's kubeconfig. Unset: as before. */
  server?: string;
  /** The IDs of the other homes whose work on the remote is to be taken over. */
  takeOver?: string[];
  /** The IDs of those whose work is to be left, besides those that were left before. */
  leave?: string[];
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

async function checkIdentity(home: KubeClient, remote: KubeClient, { name, scope }: Account, existing?: RemoteCluster) {
  const remoteId = await identify(remote, scope).catch((error: unknown) => {
    if (!hasCode(error, 401) || !actsAs(remote.transport.access, name)) return onRemote(error, scope);
    throw new Error("this token has expired, or has been revoked. Ask the remote's owner for another");
  });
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

const leftHomesAfter = ({ leave = [] }: Registration, existing?: RemoteCluster): string[] => [
  ...new Set([...leftHomesOf(existing), ...leave]),
];

/** Only what was given, so that a RemoteCluster keeps its other fields. */
function clusterManifest(registration: Registration, existing: RemoteCluster | undefined, isPatch: boolean) {
  const { name, labels, podSecurity, prices, remoteNamespace, network, sharing, relayImage } = registration;
  const tunnel = relayImage === undefined ? undefined : { image: relayImage };
  const spec = {
    kubeconfigSecretRef: isPatch ? undefined : { name },
    namespace: remoteNamespace,
    podSecurity,
    prices,
    network,
    sharing,
    tunnel,
  };
  const left = leftHomesAfter(registration, existing);
  const annotations = left.length > 0 ? { [LEFT_HOMES_ANNOTATION]: left.join(',') } : undefined;
  return manifestOf(RemoteClusters, { metadata: { name, labels, annotations }, spec });
}

function writeRemoteCluster(home: KubeClient, registration: Registration, existing?: RemoteCluster, dryRun?: 'All') {
  const { name } = registration;
  const exists = existing !== undefined;
  return home.call<RemoteCluster>({
    method: exists ? 'PATCH' : 'POST',
    path: pathOf(RemoteClusters, exists ? { name } : {}),
    contentType: exists ? 'application/merge-patch+json' : undefined,
    query: { dryRun },
    body: clusterManifest(registration, existing, exists),
  });
}

/** What is written to the slot. */
interface Credential {
  access: Access;
  account: Account;
  server?: string;
}

async function write(home: KubeClient, { name, namespace, key, secret }: Slot, credential: Credential): Promise<void> {
  const { access, account, server } = credential;
  const data = { ...secret?.data, [key]: encodeCredential(access, account.remoteName) };
  const annotations = {
    ...secret?.metadata.annotations,
    [SCOPE_ANNOTATION]: account.scope ?? '',
    ...(server && { [SERVER_ANNOTATION]: server }),
  };
  const labels = { [CLUSTER_LABEL]: account.remoteName };
  if (secret) await home.replace(Secrets, { ...secret, metadata: { ...secret.metadata, annotations }, data });
  else await home.create(Secrets, { metadata: { name, namespace, labels, annotations }, data });
}

/**
 * Of two rotations at once, the later write is refused, so neither revokes the token that the other has stored. A token
 * that Spillway has renewed meanwhile is only the old one in another form, and is overwritten.
 */
async function store(home: KubeClient, slot: Slot, credential: Credential, existing?: RemoteCluster): Promise<void> {
  try {
    await write(home, slot, credential);
  } catch (error) {
    if (!hasCode(error, 409) || !existing || !slot.secret) throw error;
    const secret = await home.get(Secrets, slot);
    const read = (from: Secret | undefined) =>
      credentialIn(from, { client: home, namespace: slot.namespace }, existing, { allowLocalAccess: true });
    if (!isRenewalOf(read(secret), read(slot.secret), credential.account.name)) throw error;
    await write(home, { ...slot, secret }, credential);
  }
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

/** What was given, and otherwise what the account had, so that rotating a token changes nothing else. */
function termsFor({ podSecurity, stats, tokenLifetimeMs }: Registration, existing?: RemoteCluster, role?: Role): Terms {
  const earlier = termsIn(role);
  // The RemoteCluster is the borrower's word, so it counts only for an account that has no level yet.
  const asked = (podSecurity ?? existing?.spec.podSecurity) === 'Privileged' ? 'privileged' : 'baseline';
  return {
    level: (podSecurity ? undefined : grantedLevelOf(role)) ?? asked,
    stats: stats ?? earlier.stats,
    tokenLifetimeMs: tokenLifetimeMs ?? earlier.tokenLifetimeMs,
  };
}

/** What `addRemote` would create on each side, but for the token and its two Secrets. It only reads home. */
export async function remoteManifests(
  home: KubeClient,
  registration: Registration,
): Promise<Record<'remote' | 'home', KubeObject[]>> {
  const existing = await home.get(RemoteClusters, { name: registration.name });
  const remoteNamespace = registration.remoteNamespace ?? existing?.spec.namespace;
  const account = await accountFor(home, { ...registration, remoteNamespace });
  const namespaces = account.scope
    ? []
    : [manifestOf(Namespaces, { metadata: { name: ACCOUNT_NAMESPACE, annotations: SHARED_ANNOTATIONS } })];
  const { confinement, role, heartbeat, identity } = accountManifests(account, termsFor(registration, existing));
  return {
    remote: [...namespaces, ...confinement, role, ...heartbeat, ...identity],
    home: [clusterManifest({ ...registration, remoteNamespace }, existing, false)],
  };
}

interface Addition {
  home: KubeClient;
  remote: KubeClient;
  registration: Registration;
  existing: RemoteCluster | undefined;
  account: Account;
  slot: Slot;
  patience: Patience;
}

/** Sets up the account with an admin's credential, and stores a new token. Returns the Secrets of the earlier ones. */
async function storeNewToken({
  home,
  remote,
  registration,
  existing,
  account,
  slot,
  patience,
}: Addition): Promise<Secret[]> {
  const refused = (error: unknown) => onRemote(error, account.scope);
  patience.report(`setting up ServiceAccount ${account.name} on the remote`);
  const hadAccount = await remote.get(ServiceAccounts, account).catch(refused);
  const role = await remote.get(account.roles, { name: account.name, namespace: account.scope }).catch(refused);
  const terms = termsFor(registration, existing, role);
  if (!account.scope && (terms.level === 'privileged' || terms.stats))
    patience.report(
      `warning: with ${terms.stats ? '--stats' : '--pod-security Privileged'}, the account can become the remote's admin`,
    );
  await ensureAccount(remote, account, terms, patience).catch(refused);
  const oldAnchors = await listAnchors(remote, account).catch(refused);
  const anchor = await createAnchor(remote, account).catch(refused);
  // Should this fail too, the next run revokes the token with the other old ones.
  const withdraw = () => revokeTokens(remote, anchor).catch(() => {});
  const server = registration.server ?? slot.secret?.metadata.annotations?.[SERVER_ANNOTATION];
  let access: Access;
  try {
    access = await workingAccess(remote, account, { anchor, lifetimeMs: terms.tokenLifetimeMs, server }, patience);
    if (!account.scope) await requireConfinement(access, account, patience);
  } catch (error) {
    await withdraw();
    if (!hadAccount)
      await deleteAccount(remote, account, true).then(
        () => patience.report('removed the new account again'),
        (cause: unknown) => patience.report(`warning: the new account remains: ${messageOf(cause)}`),
      );
    throw error;
  }
  await store(home, slot, { access, account, server }, existing).catch(async (error: unknown) => {
    // Without a clear refusal the write may have happened, and then both tokens must stay valid.
    if (error instanceof ApiError && error.code < 500) await withdraw();
    throw error;
  });
  return oldAnchors;
}

/** Stores a token that the remote's owner has issued for the account, after applying its manifests. */
async function storeGivenToken(
  { home, remote, registration, existing, account, slot, patience }: Addition,
  token: AccountToken,
): Promise<Secret[]> {
  const { stats, tokenLifetimeMs, server } = registration;
  if ((stats ?? tokenLifetimeMs ?? server) !== undefined)
    throw new Error("the account's own token cannot change --stats, --token-lifetime or --server: leave those out");
  const given = remote.transport.access;
  if (!account.scope) await requireConfinement(given, account, patience);
  const unusable = (error: unknown): never => {
    throw new Error(`the remote does not renew this token: ${messageOf(error)}. Ask its owner for another`);
  };
  const role = await remote.get(account.roles, { name: account.name, namespace: account.scope }).catch(unusable);
  if (registration.podSecurity === 'Privileged' && grantedLevelOf(role) === 'baseline')
    throw new Error(`the remote allows this account only Baseline pods: ${privilegeRemedy(account.remoteName)}`);
  // The token is renewed at once, so that one which cannot be is refused now, and not when it falls due.
  const renewed = await issueToken(remote, { ...token, lifetimeMs: termsIn(role).tokenLifetimeMs }).catch(unusable);
  const access = { ...given, cluster: portableCluster(given), user: { token: renewed } };
  await store(home, slot, { access, account }, existing);
  return [];
}

/** Whether the slot holds a token of this account. One that was restored from another home's backup is not. */
function holdsTokenOf({ home, slot, existing, account }: Addition): boolean {
  if (!existing) return false;
  try {
    const stored = credentialIn(slot.secret, { client: home, ...slot }, existing, { allowLocalAccess: true });
    return accountNameIn(stored) === account.name;
  } catch (error) {
    if (error instanceof CredentialError) return false;
    throw error;
  }
}

/** Nothing has been changed yet if this stops. It comes first, so that the old copies end before any new one starts. */
async function settleOtherHomes(addition: Addition, isAdmin: boolean): Promise<void> {
  const { remote, registration, existing, account, patience } = addition;
  const { takeOver: chosen = [] } = registration;
  if (chosen.length > 0 && !isAdmin)
    throw new Error(
      "the account's own token cannot take over another home's work: give an admin's kubeconfig, or have the remote's owner hand that work over, as docs/lending.md says",
    );
  const vantage = { remote, homeId: account.homeId, scope: account.scope };
  const choices = {
    takeOver: chosen,
    leave: leftHomesAfter(registration, existing),
    isRotation: holdsTokenOf(addition),
  };
  const refused = (error: unknown) => {
    if (error instanceof ApiError) return onRemote(error, account.scope);
    throw error;
  };
  for (const other of await homesToTakeOver(vantage, choices, patience).catch(refused))
    await takeOver(other, vantage, account, patience).catch((error: unknown) => {
      throw new Error(`the take-over is not finished: ${messageOf(error)}. Run the command again to carry on`);
    });
}

/** Registers a remote, or rotates its token. An admin's credential is used for this call, and never stored. */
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
  await writeRemoteCluster(home, registration, existing, 'All');
  const slot = await findSlot(home, registration, existing);
  const account = await accountFor(home, registration, existing);
  const ownToken = accountTokenOf(remote.transport.access, account.name);
  if (!ownToken && actsAs(remote.transport.access, account.name))
    throw new Error(
      `this token is bound to no Secret, so it could not be revoked. Ask the remote's owner for one that was issued with --bound-object-kind Secret`,
    );
  await checkIdentity(home, remote, account, existing);

  const addition = { home, remote, registration, existing, account, slot, patience };
  await settleOtherHomes(addition, !ownToken);
  const oldAnchors = await (ownToken ? storeGivenToken(addition, ownToken) : storeNewToken(addition));
  const cluster = await writeRemoteCluster(home, registration, existing);

  for (const old of oldAnchors)
    await revokeTokens(remote, old).catch((error: unknown) => onRemote(error, account.scope));
  if (oldAnchors.length > 0) patience.report('stored a new token, and revoked the old one');
  return { cluster, created: !existing };
}
