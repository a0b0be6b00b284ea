// The tokens that `remote add` stores. Each is bound to a Secret on the remote, whose deletion revokes it and all that
// follow from it.
import { z } from 'zod';
import { sameJson } from '../api/equality.ts';
import type { Ref } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { pathOf, ServiceAccounts } from '../kube/kinds.ts';
import type { Access } from '../kube/kubeconfig.ts';

/** The rest of its life is left for outages, and for someone to answer the alert. */
const SHARE_OF_LIFE_USED = 1 / 3;

const reference = z.object({ name: z.string(), uid: z.string() });
const accountClaims = z.object({ 'kubernetes.io': z.object({ serviceaccount: reference }) });
const subjectClaim = z.object({ sub: z.string() });
const boundClaims = z.object({
  iat: z.number(),
  exp: z.number(),
  'kubernetes.io': z.object({ namespace: z.string(), serviceaccount: reference, secret: reference }),
});

/** What a token is issued for. */
export interface TokenTerms {
  account: Ref;
  /** The Secret that the token is bound to. */
  anchor: { name: string; uid: string };
  lifetimeMs: number;
}

export interface AccountToken extends TokenTerms {
  issuedMs: number;
  renewalMs: number;
}

/** What a token says of itself, unverified. It says nothing if it is not a JSON Web Token. */
export function claimsOf(token: Access['user']['token']): unknown {
  try {
    return JSON.parse(Buffer.from(token?.split('.')[1] ?? '', 'base64url').toString());
  } catch {
    return undefined;
  }
}

/** Whether the credential is a token that was requested for this account, be it bound to a Secret or not. */
export const actsAs = ({ user }: Pick<Access, 'user'>, accountName: string): boolean =>
  accountClaims.safeParse(claimsOf(user.token)).data?.['kubernetes.io'].serviceaccount.name === accountName;

/** The ServiceAccount whose token the credential is, be that a requested one or one that 0.2.0 and earlier stored. */
export const accountNameIn = ({ user }: Pick<Access, 'user'>): string | undefined =>
  /^system:serviceaccount:[^:]+:(.+)$/.exec(subjectClaim.safeParse(claimsOf(user.token)).data?.sub ?? '')?.[1];

/** The credential's token, if it is one that this account can renew. */
export function accountTokenOf({ user }: Pick<Access, 'user'>, accountName: string): AccountToken | undefined {
  const { data: claims } = boundClaims.safeParse(claimsOf(user.token));
  if (claims?.['kubernetes.io'].serviceaccount.name !== accountName) return undefined;
  const { namespace, secret: anchor } = claims['kubernetes.io'];
  const [issuedMs, lifetimeMs] = [claims.iat * 1000, (claims.exp - claims.iat) * 1000];
  const renewalMs = issuedMs + lifetimeMs * SHARE_OF_LIFE_USED;
  return { account: { namespace, name: accountName }, anchor, issuedMs, lifetimeMs, renewalMs };
}

/** Whether the two credentials differ in nothing but the age of their tokens. */
export function isRenewalOf(next: Access, earlier: Access, accountName: string): boolean {
  const [first, second] = [next, earlier].map((access) => accountTokenOf(access, accountName)?.anchor);
  return (
    !!first && sameJson([first, { ...next, user: { ...next.user, token: earlier.user.token } }], [second, earlier])
  );
}

/** The remote may grant a shorter life than is asked for. */
export async function issueToken(remote: KubeClient, { account, anchor, lifetimeMs }: TokenTerms): Promise<string> {
  const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', ...anchor };
  const { status } = await remote.call<{ status: { token: string } }>({
    method: 'POST',
    path: pathOf(ServiceAccounts, account, 'token'),
    body: { spec: { expirationSeconds: Math.floor(lifetimeMs / 1000), boundObjectRef } },
  });
  return status.token;
}
