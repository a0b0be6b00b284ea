import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { virtualNodeName } from '../api/names.ts';
import { allContainersOf, uidOf } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { Remote } from '../cache/remote.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, UnreachableError } from '../kube/errors.ts';
import { BadRequest } from '../serving/requests.ts';
import { messageOf, type Logger } from '../telemetry/logger.ts';
import { recordOf } from '../translation/status.ts';
import { authenticate, authorize, isAllowed, type Permission, type User } from './access.ts';
import { EXPOSITION_TYPE } from './exposition.ts';
import { containerMetrics, healthMetrics, kubeletMetrics } from './scrapes.ts';
import { noteScrape, notScrapedBy } from './shared-port.ts';
import { readSummary, resourceMetrics } from './stats.ts';
import { relayLogs, relayStream, type Target } from './streams.ts';

const STREAMS = new Map(Object.entries({ exec: 'exec', attach: 'attach', portForward: 'portforward' } as const));
const READ_SUBRESOURCES = new Map([
  ['stats', ['stats']],
  ['metrics', ['metrics']],
  ['pods', ['pods', 'proxy']],
  ['healthz', ['healthz', 'proxy']],
]);

interface Asked {
  user: User;
  route: string;
  rest: string[];
  query: URLSearchParams;
}

/** Home's API server adds this header when it passes on a request for `nodes/NAME/proxy`. */
const isThroughProxy = ({ headers }: IncomingMessage): boolean => headers['x-forwarded-uri'] !== undefined;

function permissionFor({ route }: Asked): Permission {
  // A stream runs code, so reading rights are not enough, even if it is opened with a GET.
  return { verb: STREAMS.has(route) ? 'create' : 'get', subresources: READ_SUBRESOURCES.get(route) ?? ['proxy'] };
}

export interface RouteParts {
  home: HomeCache;
  homeClient: KubeClient;
  remote: Remote;
  remotes: Remotes;
  log: Logger;
}

/** The kubelet API of one virtual node. */
export class KubeletRoutes {
  readonly #home: HomeCache;
  readonly #homeClient: KubeClient;
  readonly #remote: Remote;
  readonly #remotes: Remotes;
  readonly #log: Logger;
  readonly #firstPort: number;

  constructor({ home, homeClient, remote, remotes, log }: RouteParts, firstPort: number) {
    this.#homeClient = homeClient;
    this.#log = log;
    this.#home = home;
    this.#remote = remote;
    this.#remotes = remotes;
    this.#firstPort = firstPort;
  }

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (type: string, body: string, status = 200) =>
      void response.writeHead(status, { 'content-type': type }).end(body);
    const json = (value: unknown) => send('application/json', JSON.stringify(value));
    try {
      const asked = await this.#admit(request);
      const { route, rest, query } = asked;
      if (STREAMS.has(route)) throw new BadRequest(`/${route} needs a connection upgrade`);
      if (request.method !== 'GET') throw new BadRequest(`/${route} takes GET, not ${request.method}`, 405);
      if (route === 'containerLogs') return await relayLogs(this.#target(asked), response);
      switch ([route, ...rest].join('/')) {
        case 'healthz':
          return send('text/plain', 'ok');
        case 'pods':
          return json({ apiVersion: 'v1', kind: 'PodList', metadata: {}, items: this.#home.podsOn(this.#remote.name) });
        case 'stats/summary':
          return json(
            await readSummary(this.#home, this.#remote, this.#log, query.get('only_cpu_and_memory') === 'true'),
          );
        case 'metrics/resource':
          return send(EXPOSITION_TYPE, resourceMetrics(await readSummary(this.#home, this.#remote, this.#log, true)));
        case 'metrics':
          return send(EXPOSITION_TYPE, kubeletMetrics(this.#home, this.#remote.name));
        case 'metrics/cadvisor':
          return send(
            EXPOSITION_TYPE,
            await containerMetrics(this.#home, await this.#scrapedBy(asked, request), this.#log),
          );
        case 'metrics/probes':
          // The remote's kubelets run the probes, so this one has none to count.
          return send(EXPOSITION_TYPE, '');
        case 'metrics/slis':
          return send(EXPOSITION_TYPE, healthMetrics(this.#remote.name));
        default:
          throw new BadRequest(`a virtual node does not serve /${[route, ...rest].join('/')}`, 404);
      }
    } catch (error) {
      const [status, message] = this.#faultOf(error);
      send('text/plain', message, status);
    }
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on('error', () => socket.destroy()).unshift(head);
    try {
      const asked = await this.#admit(request);
      const subresource = STREAMS.get(asked.route);
      if (!subresource) throw new BadRequest(`/${asked.route} takes no connection upgrade`);
      await relayStream(subresource, this.#target(asked), request, socket);
    } catch (error) {
      const [status, message] = this.#faultOf(error);
      const headers = [
        'content-type: text/plain',
        `content-length: ${Buffer.byteLength(message)}`,
        'connection: close',
      ];
      socket.end([`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...headers, '', message].join('\r\n'), () =>
        socket.destroy(),
      );
    }
  }

  async #admit(request: IncomingMessage): Promise<Asked> {
    const user = await authenticate(this.#homeClient, request);
    const [path = '', ...query] = (request.url ?? '').split('?');
    const [route = '', ...rest] = path.split('/').filter(Boolean);
    const asked = { user, route, rest, query: new URLSearchParams(query.join('?')) };
    await authorize(this.#homeClient, user, virtualNodeName(this.#remote.name), permissionFor(asked));
    return asked;
  }

  /** The remotes whose containers this request is for. The caller needs the same right on each one's node. */
  async #scrapedBy(asked: Asked, request: IncomingMessage): Promise<Remote[]> {
    const { user } = asked;
    const isFirstPort = request.socket.localPort === this.#firstPort;
    if (!isFirstPort) noteScrape(this.#remote, user.username);
    // The proxy calls with its own rights, on behalf of a user whom it has authorized for this node alone.
    if (!isFirstPort || isThroughProxy(request)) return [this.#remote];
    const others = notScrapedBy(user.username, this.#remotes.values()).filter((other) => other !== this.#remote);
    const allowed = await Promise.all(
      others.map(({ name }) => isAllowed(this.#homeClient, user, virtualNodeName(name), permissionFor(asked))),
    );
    return [this.#remote, ...others.filter((_, index) => allowed[index])];
  }

  /** The path is `namespace/pod`, then the pod's UID if the caller knows it, and then the container if there is one. */
  #target({ route, rest, query }: Asked): Target {
    const { name: remote, cache } = this.#remote;
    const [namespace, name, ...more] = rest;
    const container = route === 'portForward' ? undefined : more.pop();
    if (!name || more.length > 1 || (!container && route !== 'portForward'))
      throw new BadRequest(`/${route} takes a namespace, a pod and a container`, 404);
    const pod = this.#home.podRecords.get(`${namespace}/${name}`)?.pod;
    if (!pod || this.#home.remoteOf(pod.spec.nodeName) !== remote || (more[0] && more[0] !== uidOf(pod))) {
      throw new BadRequest(`the pod ${namespace}/${name} is not on ${virtualNodeName(remote)}`, 404);
    }
    if (container && !allContainersOf(pod.spec).some((each) => each.name === container)) {
      throw new BadRequest(`the pod ${namespace}/${name} has no container ${container}`, 404);
    }
    const { client } = this.#remote.connection;
    const record = recordOf(pod);
    const copy = cache.copies.of(uidOf(pod)).find((each) => !record || uidOf(each.pod) === record.uid);
    if (!copy)
      throw new BadRequest(`the pod has no copy on ${remote}${pod.status?.message ? `: ${pod.status.message}` : ''}`);
    const refused = pod.status?.ephemeralContainerStatuses?.find((each) => each.name === container)?.state?.terminated;
    if (refused && !copy.pod.spec.ephemeralContainers?.some((each) => each.name === container))
      throw new BadRequest(`the container ${container} was not started: ${refused.message}`);
    return { client, copy: copy.pod, container, query };
  }

  #faultOf(err: unknown): [status: number, message: string] {
    if (err instanceof BadRequest) return [err.status, err.message];
    // Passed on as they are, these two would read as a verdict on the caller's own credential.
    if (err instanceof ApiError) return [[401, 403].includes(err.code) || err.code < 400 ? 500 : err.code, err.message];
    if (!(err instanceof UnreachableError)) this.#log.warn({ err }, 'cannot answer a kubelet request');
    // Home's API server shows the caller the message of a 500, and of no other server error.
    return [500, messageOf(err)];
  }
}
