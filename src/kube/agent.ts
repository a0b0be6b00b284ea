import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { HttpProxyAgent, HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import type { ExecCredential } from './exec-plugin.ts';
import { SERVICE_ACCOUNT_DIR, type Access } from './kubeconfig.ts';
import { proxyFor } from './proxy.ts';

/** An API server closes a connection that has been idle for 90 s, and a request that is sent just then is lost. */
const IDLE_MS = 60_000;

/** An agent serves one server with one credential. Its usual name for a pool joins every certificate, at each request. */
const POOLED = { keepAlive: true, timeout: IDLE_MS, getName: () => 'pool' };

export type Certificates = Pick<https.AgentOptions, 'ca' | 'cert' | 'key'>;

/** A kubeconfig gives each of these as a path, or in base64 under the same name with `-data`. */
function pemIn(section: Record<string, unknown>, field: string): Buffer | undefined {
  const [path, data] = [section[field], section[`${field}-data`]];
  if (path && typeof path === 'string') return readFileSync(path);
  return data && typeof data === 'string' ? Buffer.from(data, 'base64') : undefined;
}

/** The files are read anew at each call, since they may be rotated. */
export function certificatesOf({ cluster, user }: Access, issued: ExecCredential | undefined): Certificates {
  const ca = pemIn(cluster, 'certificate-authority');
  return issued?.clientCertificateData
    ? { ca, cert: issued.clientCertificateData, key: issued.clientKeyData }
    : { ca, cert: pemIn(user, 'client-certificate'), key: pemIn(user, 'client-key') };
}

function proxyOf({ cluster, user, environment }: Access): string | undefined {
  // A pod reaches its own API server directly, whatever proxy it needs for the remotes.
  const mayUseProxy = environment && !user.tokenFile?.startsWith(SERVICE_ACCOUNT_DIR);
  return cluster['proxy-url'] || (mayUseProxy ? proxyFor(new URL(cluster.server), environment.variables) : undefined);
}

function newAgent(isSecure: boolean, proxy: string | undefined, options: https.AgentOptions): http.Agent {
  if (!proxy) return isSecure ? new https.Agent(options) : new http.Agent(options);
  if (proxy.startsWith('socks')) return new SocksProxyAgent(proxy, options);
  return isSecure ? new HttpsProxyAgent({ ...options, proxy }) : new HttpProxyAgent({ ...options, proxy });
}

/** A pool of connections to the API server, through its proxy if it has one. */
export function agentFor(access: Access, certificates: Certificates): http.Agent {
  const { server, 'tls-server-name': servername, 'insecure-skip-tls-verify': skipsVerify } = access.cluster;
  const options = {
    ...certificates,
    ...(servername && { servername }),
    ...(skipsVerify === true && { rejectUnauthorized: false }),
  };
  return Object.assign(newAgent(new URL(server).protocol === 'https:', proxyOf(access), options), POOLED);
}
