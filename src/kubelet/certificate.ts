import { randomBytes } from 'node:crypto';
import { DAY_MS } from '../api/duration.ts';
import { conditionOf, type CertificateRequest } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { CertificateRequests } from '../kube/kinds.ts';
import { pause } from '../kube/pause.ts';
import {
  createAuthority,
  createRequest,
  issueCertificate,
  type KeyPair,
  type Subject,
} from '../serving/certificates.ts';

const POLL_MS = 1000;
/** The API server takes no request for less. */
const SHORTEST_SECONDS = 600;

/** The subject that a kubelet-serving signer insists on. */
export const subjectFor = (node: string, address: string): Subject => ({
  commonName: `system:node:${node}`,
  organization: 'system:nodes',
  hosts: [address],
});

export async function selfSigned(subject: Subject, lifetimeMs: number): Promise<KeyPair> {
  const authority = await createAuthority('spillway-kubelet-ca');
  const { cert, key } = await issueCertificate(authority, subject, lifetimeMs / DAY_MS);
  return { cert: cert + authority.cert, key };
}

/** Approves its own request if it may, and otherwise waits for someone who does. */
export async function signedBy(
  signerName: string,
  client: KubeClient,
  subject: Subject,
  lifetimeMs: number,
  signal: AbortSignal,
): Promise<KeyPair> {
  const { request, key } = await createRequest(subject);
  const name = `${subject.commonName.replace('system:node:', '')}-${randomBytes(4).toString('hex')}`;
  const spec = {
    signerName,
    request: Buffer.from(request).toString('base64'),
    usages: ['digital signature', 'server auth'],
    expirationSeconds: Math.max(SHORTEST_SECONDS, Math.round(lifetimeMs / 1000)),
  };
  let current: CertificateRequest | undefined = await client.create(CertificateRequests, { metadata: { name }, spec });
  const conditions = [
    { type: 'Approved', status: 'True', reason: 'VirtualNode', message: 'requested by Spillway for its own node' },
  ];
  await client
    .replace(CertificateRequests, { ...current, status: { conditions } }, 'approval')
    .catch(ignoring(403, 409));
  while (current && !signal.aborted) {
    if (current.status?.certificate) return { cert: Buffer.from(current.status.certificate, 'base64').toString(), key };
    const refusal = conditionOf(current, 'Denied') ?? conditionOf(current, 'Failed');
    if (refusal)
      throw new Error(`the CertificateSigningRequest ${name} was refused: ${refusal.message ?? refusal.reason}`);
    await pause(client.clock, POLL_MS, signal);
    current = await client.get(CertificateRequests, { name });
  }
  throw new Error(`the CertificateSigningRequest ${name} was never signed`);
}
