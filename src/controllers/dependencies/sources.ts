import { namespaceOf, timeMs, uidOf, type Labels, type Pod } from '../../api/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ConfigMaps, pathOf, Secrets, ServiceAccounts } from '../../kube/kinds.ts';
import { grantedTokens, MAX_TOKEN_SECONDS } from '../../translation/tokens.ts';
import type { Dependency } from './dependency.ts';

const ACCOUNT_TOKEN = 'kubernetes.io/service-account-token';

/** What goes into the remote object. It is held only while it is being written. */
export interface Content {
  source: string;
  fields: { type?: string; data?: Labels; binaryData?: Labels };
  isAccountToken?: boolean;
}

/** Data alone: labels and annotations may hold an older value, or ask a remote's controller to act. */
export async function readContent(
  client: KubeClient,
  { kind, homeNamespace, name }: Dependency,
): Promise<Content | undefined> {
  const ref = { namespace: homeNamespace, name };
  if (kind === 'ConfigMap') {
    const found = await client.get(ConfigMaps, ref);
    return (
      found && {
        source: found.metadata.resourceVersion ?? '',
        fields: { data: found.data, binaryData: found.binaryData },
      }
    );
  }
  const found = await client.get(Secrets, ref);
  const isAccountToken = found?.type === ACCOUNT_TOKEN;
  // Under its own type, the remote would delete it for naming an account that is not there.
  const fields = { type: isAccountToken ? 'Opaque' : found?.type, data: found?.data };
  return found && { source: found.metadata.resourceVersion ?? '', fields, isAccountToken };
}

/** Bound to the home pod, so that they die with it. `source` is when to renew them. */
export async function issueTokens(
  client: KubeClient,
  pod: Pod,
  renewalMs = MAX_TOKEN_SECONDS * 1000,
): Promise<Content> {
  const account = { namespace: namespaceOf(pod), name: pod.spec.serviceAccountName ?? 'default' };
  const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: pod.metadata.name, uid: uidOf(pod) };
  const data: Labels = {};
  let renewAtMs = client.clock.nowMs() + renewalMs;
  for (const { key, audience, expirationSeconds } of grantedTokens(pod)) {
    const { status } = await client.call<{ status: { token: string; expirationTimestamp: string } }>({
      method: 'POST',
      path: pathOf(ServiceAccounts, account, 'token'),
      body: { spec: { audiences: audience && [audience], expirationSeconds, boundObjectRef } },
    });
    data[key] = Buffer.from(status.token).toString('base64');
    // At half its life, since the remote's kubelet takes a minute or two to bring the new one into the container.
    renewAtMs = Math.min(renewAtMs, (client.clock.nowMs() + timeMs(status.expirationTimestamp)) / 2);
  }
  return { source: new Date(renewAtMs).toISOString(), fields: { type: 'Opaque', data } };
}
