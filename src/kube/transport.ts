import http from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../telemetry/logger.ts';
import { CredentialError } from './errors.ts';
import { kubeconfigOf, type Access } from './kubeconfig.ts';

const REFRESH_MS = 20_000;
/** An agent serves one server with one credential. Its usual name for a pool joins every certificate, at each request. */
const POOLED = { keepAlive: true, getName: () => 'pool' };

interface Credentials {
  agent: http.Agent;
  /** Tells whether the pool's connections were made with today's certificates. */
  tls: string;
  headers: http.OutgoingHttpHeaders;
  auth: https.RequestOptions['auth'];
}

export interface Outgoing {
  method: string;
  path: string;
  headers?: http.OutgoingHttpHeaders;
  signal?: AbortSignal;
}

/** Authenticated, pooled connections to one API server. */
export class Transport {
  readonly access: Access;
  readonly #server: URL;
  readonly #hostname: https.RequestOptions['hostname'];
  #config: KubeConfig | undefined;
  #pool: Credentials | undefined;
  #current: Promise<Credentials> | undefined;
  #refreshAtMs = 0;

  constructor(access: Access) {
    this.access = access;
    this.#server = new URL(access.cluster.server);
    this.#hostname = urlToHttpOptions(this.#server).hostname;
  }

  /** The caller writes the body, ends the request, and handles its errors. */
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
    });
  }

  /** After a 401: read the token file, or run the plugin, again. */
  forgetCredentials(): void {
    this.#config = undefined;
    this.#current = undefined;
  }

  /** Drops every connection, which also fails the requests that hang on one. */
  disconnect(): void {
    this.#pool?.agent.destroy();
  }

  async #authenticate(): Promise<Credentials> {
    const options: https.RequestOptions & { headers: http.OutgoingHttpHeaders } = { headers: {} };
    try {
      this.#config ??= this.#load();
      await this.#config.applyToHTTPSOptions(options);
    } catch (error) {
      this.forgetCredentials();
      // A JSON error quotes what the plugin printed, which may be a token.
      const cause = error instanceof SyntaxError ? 'its exec plugin printed no valid JSON' : messageOf(error).trim();
      throw new CredentialError(`the kubeconfig gave no credential: ${cause}`);
    }
    const { headers, auth, ca, cert, key } = options;
    if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
    const tls = JSON.stringify([ca, cert, key]);
    // client-node makes a fresh agent, proxied if need be, at every call, and none that keeps its sockets.
    const agent = this.#pool?.tls === tls ? this.#pool.agent : Object.assign(options.agent as http.Agent, POOLED);
    return (this.#pool = { agent, tls, headers, auth });
  }

  #load(): KubeConfig {
    const { cluster } = this.access;
    const { tokenFile, ...user } = this.access.user;
    // client-node rereads a token file only in this form, and allows plain HTTP only with this flag.
    if (tokenFile)
      Object.assign(user, { token: undefined, 'auth-provider': { name: 'tokenFile', config: { tokenFile } } });
    const plain = this.#server.protocol === 'http:' ? { 'insecure-skip-tls-verify': true } : {};
    const config = new KubeConfig();
    config.loadFromString(JSON.stringify(kubeconfigOf({ cluster: { ...cluster, ...plain }, user }, 'selected')));
    return config;
  }
}
