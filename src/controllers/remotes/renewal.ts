import { accountNameOf } from '../../api/names.ts';
import { timestamp } from '../../api/objects.ts';
import { accountTokenOf, isRenewalOf, issueToken } from '../../cache/account-token.ts';
import { credentialIn, encodeCredential } from '../../cache/credential.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { watchRemote, type Remote, type RemoteClient } from '../../cache/remote.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { CredentialError, hasCode } from '../../kube/errors.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { RemoteClusters, Secrets } from '../../kube/kinds.ts';
import { messageOf, type Logger } from '../../telemetry/logger.ts';
import { grantedLifetimeMsOf } from '../../translation/grant.ts';

/** A remote whose clock is behind issues tokens that seem due at once. They are renewed no more often than this. */
const SHORTEST_USE_MS = 60_000;
const LONGEST_SLEEP_MS = 3_600_000;

interface RenewalParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  remoteClient: RemoteClient;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  log: Logger;
  /** The longest that a token is used before it is renewed. */
  tokenRenewalMs: number | undefined;
}

/**
 * Renews the token of one remote's account. Issuing a token revokes none, so a leader that stops before it has stored
 * the new one leaves the old one to its successor.
 */
export function renewalController(parts: RenewalParts): Controller {
  const { home, homeClient, remote, remoteClient, clock, events, log, tokenRenewalMs = Infinity } = parts;
  const accountName = accountNameOf(home.id, remote.name);
  const secretRef = () => ({ namespace: home.namespace, name: remote.cluster.spec.kubeconfigSecretRef.name });
  let notBeforeMs = 0;

  async function renewIfDue(): Promise<number | undefined> {
    const inUse = remote.connection.access;
    const secret = inUse && accountTokenOf(inUse, accountName) && (await homeClient.get(Secrets, secretRef()));
    if (!secret) return undefined;
    const stored = credentialIn(secret, { client: homeClient, namespace: home.namespace }, remote.cluster, {
      allowLocalAccess: true,
    });
    const token = accountTokenOf(stored, accountName);
    // A credential that has only just been stored brings the key round again, once the connection has tried it.
    if (!token || !isRenewalOf(stored, inUse, accountName)) return undefined;
    const dueMs = Math.max(notBeforeMs, Math.min(token.renewalMs, token.issuedMs + tokenRenewalMs));
    if (dueMs > clock.nowMs()) return Math.min(dueMs - clock.nowMs(), LONGEST_SLEEP_MS);

    // The remote's owner may have changed how long a token may last.
    const terms = { ...token, lifetimeMs: grantedLifetimeMsOf(remote.cache.grant) ?? token.lifetimeMs };
    const renewed = { ...stored, user: { ...stored.user, token: await issueToken(remoteClient(), terms) } };
    const { issuedMs = 0, lifetimeMs = 0 } = accountTokenOf(renewed, accountName) ?? {};
    if (!isRenewalOf(renewed, stored, accountName) || issuedMs + lifetimeMs <= clock.nowMs())
      throw new CredentialError('the remote has issued a token that has expired, or is not for this account');
    // With the resourceVersion, this fails if `remote add` has stored another credential meanwhile.
    const data = {
      ...secret.data,
      [remote.cluster.spec.kubeconfigSecretRef.key]: encodeCredential(renewed, remote.name),
    };
    await homeClient.replace(Secrets, { ...secret, data });
    log.info({ expires: timestamp(issuedMs + lifetimeMs) }, "renewed the remote's token");
    notBeforeMs = clock.nowMs() + Math.min(SHORTEST_USE_MS, tokenRenewalMs);
    return notBeforeMs - clock.nowMs();
  }

  return {
    name: 'renewal',
    remote: remote.name,
    watches: [
      ...watchRemote(home, remote, () => remote.name),
      watch(home.data.Secret, (_, __, key) => key === `${home.namespace}/${secretRef().name}` && remote.name),
    ],
    objectOf: () => ({ kind: RemoteClusters, object: remote.cluster }),
    async reconcile() {
      try {
        return remote.connection.unavailable ? undefined : await renewIfDue();
      } catch (error) {
        const message = `its token cannot be renewed, and will expire: ${messageOf(error)}. If that lasts, run "spillway remote add ${remote.name}" again`;
        if (!hasCode(error, 409))
          events.record(RemoteClusters, remote.cluster, { type: 'Warning', reason: 'RenewalFailed', message }, 1);
        throw error;
      }
    },
  };
}
