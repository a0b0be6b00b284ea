// oxlint-disable-next-line import/no-unassigned-import
import 'reflect-metadata';
import { KeyObject, createPrivateKey, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { DAY_MS } from '../api/duration.ts';
import { systemClock } from '../kube/clock.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const CLOCK_SKEW_MS = 3_600_000;

/** Both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Subject {
  commonName: string;
  organization?: string;
  /** Names and addresses to serve under. A subject with none gets a client certificate. */
  hosts?: string[];
}

const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
const pemOf = (key: webcrypto.CryptoKey) => KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }).toString();
const validFor = (days: number) => ({
  notBefore: new Date(systemClock.nowMs() - CLOCK_SKEW_MS),
  notAfter: new Date(systemClock.nowMs() + days * DAY_MS),
});

function nameOf({ commonName, organization }: Subject): x509.Name {
  return new x509.Name([...(organization ? [{ O: [organization] }] : []), { CN: [commonName] }]);
}

function extensionsOf({ hosts }: Subject): x509.Extension[] {
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const names = hosts?.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  return [
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([names ? serverAuth : clientAuth]),
    ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
}

export async function createAuthority(commonName: string, days = 3650): Promise<KeyPair> {
  const keys = await newKeys();
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: nameOf({ commonName }),
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(days),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { cert: `${cert.toString('pem')}\n`, key: pemOf(keys.privateKey) };
}

export async function issueCertificate(authority: KeyPair, subject: Subject, days = 365): Promise<KeyPair> {
  const keys = await newKeys();
  const signer = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const cert = await x509.X509CertificateGenerator.create({
    subject: nameOf(subject),
    issuer: new x509.X509Certificate(authority.cert).subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', signer, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validFor(days),
    extensions: extensionsOf(subject),
  });
  return { cert: `${cert.toString('pem')}\n`, key: pemOf(keys.privateKey) };
}

/** A certificate signing request, and its key. */
export async function createRequest(subject: Subject): Promise<{ request: string; key: string }> {
  const keys = await newKeys();
  const options = { name: nameOf(subject), keys, signingAlgorithm: ALGORITHM, extensions: extensionsOf(subject) };
  return {
    request: (await x509.Pkcs10CertificateRequestGenerator.create(options)).toString('pem'),
    key: pemOf(keys.privateKey),
  };
}

export function validityOf(certPem: string): { fromMs: number; untilMs: number } {
  const { notBefore, notAfter } = new x509.X509Certificate(certPem);
  return { fromMs: notBefore.getTime(), untilMs: notAfter.getTime() };
}

/** Two thirds through a certificate's life, which leaves time to notice a renewal that fails. */
export function renewalTimeMs(certPem: string): number {
  const { fromMs, untilMs } = validityOf(certPem);
  return fromMs + ((untilMs - fromMs) * 2) / 3;
}
