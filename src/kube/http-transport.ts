import http from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { KubeConfig } from '@kubernetes/client-node';
import getRawBody from 'raw-body';
import { messageOf } from '../telemetry/logger.ts';
import { CredentialError, TooLargeError } from './errors.ts';
import { runExecPlugin, type ExecCredential } from './exec-plugin.ts';
import { kubeconfigOf, SERVICE_ACCOUNT_DIR, type Access } from './kubeconfig.ts';
import { MAX_REPLY_MIB } from './limits.ts';
import { proxyFor } from './proxy.ts';
import type { ApiRequest, Outgoing, Reply, Transport } from './transport.ts';

const REFRESH_MS = 20_000;
/** An agent serves one server with one credential. Its usual name for a pool joins every certificate, at each request. */
const POOLED = { keepAlive: true, getName: () => 'pool' };

/** A bundle may hold an intermediate certificate without its root. */
const LIKE_CLIENT_GO = { allowPartialTrustChain: true };

interface Credentials {
  agent: http.Agent;
  /** Tells whether the pool's connections were made with today's certificates. */
  tls: string;
  headers: http.OutgoingHttpHeaders;
  auth: https.RequestOptions['auth'];
}

async function bodyOf(response: http.IncomingMessage): Promise<string> {
  try {
    return (await getRawBody(response, { limit: MAX_REPLY_MIB * 2 ** 20 })).toString();
  } catch (error) {
    response.destroy();
    if ((error as getRawBody.RawBodyError).type !== 'entity.too.large') throw error;
    throw new TooLargeError(`a reply is larger than ${MAX_REPLY_MIB} MiB`);
  }
}

export const replyOf = (response: http.IncomingMessage): Reply => ({
  code: response.statusCode ?? 0,
  headers: response.headers,
  text: () => bodyOf(response),
  chunks: () => response.setEncoding('utf8'),
  stream: () => response,
  close: () => void response.destroy(),
});

/** client-node sends the user to impersonate, but not the rest. */
function impersonationOf(user: Access['user']): http.OutgoingHttpHeaders {
  const extra = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
    ...Object.fromEntries(extra.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values])),
  };
}

/** Authenticated, pooled connections to one API server. */
export class HttpTransport implements Transport {
  readonly access: Access;
  readonly #server: URL;
  readonly #hostname: https.RequestOptions['hostname'];
  #config: KubeConfig | undefined;
  /** What the exec plugin last gave. */
  #issued: Promise<ExecCredential> | undefined;
  #pool: Credentials | undefined;
  #current: Promise<Credentials> | undefined;
  #refreshAtMs = 0;

  constructor(access: Access) {
    this.access = access;
    this.#server = new URL(access.cluster.server);
    this.#hostname = urlToHttpOptions(this.#server).hostname;
  }

  async send({ body, timeoutMs, endless, ...outgoing }: ApiRequest): Promise<Reply> {
    const length = body === undefined ? undefined : { 'content-length': Buffer.byteLength(body) };
    const request = await this.begin({ ...outgoing, headers: { ...outgoing.headers, ...length } });
    return new Promise((resolve, reject) => {
      const giveUp = () => request.destroy(new Error(`no answer in ${timeoutMs / 1000} s`));
      // The socket's own timeout starts only once it has connected.
      const timer = setTimeout(giveUp, timeoutMs);
      request.on('error', reject).on('close', () => clearTimeout(timer));
      request.on('response', (response) => {
        clearTimeout(timer);
        request.setTimeout(endless ? 0 : timeoutMs, giveUp);
        resolve(replyOf(response));
      });
      request.end(body);
    });
  }

  async begin({ method, path, headers, signal }: Outgoing): Promise<http.ClientRequest> {
    if (!this.#current || Date.now() > this.#refreshAtMs) {
      this.#refreshAtMs = Date.now() + REFRESH_MS;
      this.#current = this.#authenticate();
    }
    const { agent, auth, headers: identity } = await this.#current;
    const { protocol, port, pathname } = this.#server;
    return (protocol === 'https:' ? https : http).request({
      hostname: this.#hostname,
      port,
      path: pathname.replace(/\/$/, '') + path,
      method,
      headers: { 'user-agent': 'spillway', ...headers, ...identity },
      agent,
      auth,
      signal,
      ...LIKE_CLIENT_GO,
    });
  }

  forgetCredentials(): void {
    this.#config = undefined;
    this.#issued = undefined;
    this.#current = undefined;
  }

  disconnect(): void {
    this.#pool?.agent.destroy();
  }

  async #authenticate(): Promise<Credentials> {
    const options: https.RequestOptions & { headers: http.OutgoingHttpHeaders } = { headers: {} };
    try {
      const issued = await this.#fromPlugin();
      if (issued || !this.#config) this.#config = this.#load(issued);
      await this.#config.applyToHTTPSOptions(options);
    } catch (error) {
      this.forgetCredentials();
      // A JSON error quotes what the plugin printed, which may be a token.
      const cause = error instanceof SyntaxError ? 'its exec plugin printed no valid JSON' : messageOf(error).trim();
      throw new CredentialError(`the kubeconfig gave no credential: ${cause}`);
    }
    const { headers, auth, ca, cert, key } = options;
    if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
    Object.assign(headers, impersonationOf(this.access.user));
    const tls = JSON.stringify([ca, cert, key]);
    // client-node makes a fresh agent, proxied if need be, at every call, and none that keeps its sockets.
    const agent = this.#pool?.tls === tls ? this.#pool.agent : Object.assign(options.agent as http.Agent, POOLED);
    return (this.#pool = { agent, tls, headers, auth });
  }

  /** A credential is used until it expires or is refused. A plugin that waits for its user is not started a second time. */
  async #fromPlugin(): Promise<ExecCredential | undefined> {
    const { exec, ...user } = this.access.user;
    // As with kubectl, a credential in the kubeconfig itself comes before the plugin's.
    const hasOwn = ['token', 'tokenFile', 'client-certificate', 'client-certificate-data'].some((field) => user[field]);
    if (!exec || hasOwn) return undefined;
    const earlier = await this.#issued;
    if (!earlier || Date.parse(earlier.expirationTimestamp ?? '') < Date.now() + REFRESH_MS)
      this.#issued = runExecPlugin(exec, this.access);
    return this.#issued;
  }

  #load(issued: ExecCredential | undefined): KubeConfig {
    const { environment } = this.access;
    const { tokenFile, exec, ...user } = this.access.user;
    // A pod reaches its own API server directly, whatever proxy it needs for the remotes.
    const mayUseProxy = environment && !tokenFile?.startsWith(SERVICE_ACCOUNT_DIR);
    const proxy =
      this.access.cluster['proxy-url'] || (mayUseProxy ? proxyFor(this.#server, environment.variables) : undefined);
    const cluster = { ...this.access.cluster, 'proxy-url': proxy };
    if (issued?.token) user.token = issued.token;
    if (issued?.clientCertificateData) {
      user['client-certificate-data'] = btoa(issued.clientCertificateData);
      user['client-key-data'] = btoa(issued.clientKeyData ?? '');
    }
    // client-node rereads a token file only in this form, and allows plain HTTP only with this flag.
    if (tokenFile)
      Object.assign(user, { token: undefined, 'auth-provider': { name: 'tokenFile', config: { tokenFile } } });
    const plain = this.#server.protocol === 'http:' ? { 'insecure-skip-tls-verify': true } : {};
    const config = new KubeConfig();
    config.loadFromString(JSON.stringify(kubeconfigOf({ cluster: { ...cluster, ...plain }, user }, 'selected')));
    return config;
  }
}
