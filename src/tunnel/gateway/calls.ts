// Carries the calls that `access.ts` allows, in both directions.
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { keyOf } from '../../api/objects.ts';
import { CALLER_HEADER, LOOKUP_PATH, MOST_CONNECTIONS } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Pods } from '../../kube/kinds.ts';
import { pause } from '../../kube/pause.ts';
import { openingRemedy } from '../../placement/needs/verdicts.ts';
import type { Logger } from '../../telemetry/logger.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { isOpen } from '../../translation/open-services.ts';
import { authorityOf, dial, plainAddress } from '../ports.ts';
import { answer } from '../sessions.ts';
import { socketEnd } from '../sockets.ts';
import { splice, type End, type Pace } from '../splice.ts';
import { decideCallHome, decideCallToCopy, type Refusal, type Target } from './access.ts';
import type { HomePod, HomeView } from './home-view.ts';
import type { Direction, NamespaceTunnel } from './namespace-tunnel.ts';

/** Past this many connections in all, a namespace gets more only up to the second figure. */
const BUSY_CONNECTIONS = 4 * MOST_CONNECTIONS;
const CONNECTIONS_WHEN_BUSY = 64;
/** A container starts a second or two before its address is reported, and the watches may be behind as well. */
const PATIENCE_MS = 3000;
const RETRY_MS = 100;
/** A relay can ask about any Service in any pod's name, so a namespace gets at most one event in this time. */
const EVENT_GAP_MS = 1000;

export interface CallParts {
  home: HomeView;
  clock: Clock;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
  log: Logger;
  /** The tunnels that may lead to the pod's copy. */
  tunnelsTo: (pod: HomePod) => NamespaceTunnel[];
}

/** A callee that has been dialled, with the tunnel that leads to it if it is a copy. */
interface Callee {
  end: End;
  tunnel?: NamespaceTunnel;
}

/** A call from one copy to another passes two tunnels, and waits its turn in each. */
const inTurn = (first: Pace, second: Pace | undefined): Pace =>
  second
    ? (bytes, send) => {
        let withdrawSecond: ReturnType<Pace>;
        const withdrawFirst = first(bytes, () => (withdrawSecond = second(bytes, send)));
        return () => (withdrawSecond ?? withdrawFirst)?.();
      }
    : first;

export class Calls {
  /** All that are under way. */
  count = 0;
  readonly #parts: CallParts;
  readonly #lastEventMs = new WeakMap<NamespaceTunnel, number>();

  constructor(parts: CallParts) {
    this.#parts = parts;
  }

  fromRelay(tunnel: NamespaceTunnel, stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    const caller = tunnel.buffers.endOf(stream);
    const address = String(headers[CALLER_HEADER]);
    const refuse = (refusal: Refusal) => answer(stream, this.#note(tunnel, 'to_home', refusal));
    if (!this.#admit(tunnel, stream)) return refuse('TooMany');
    if (headers[':method'] !== 'CONNECT') return this.#answerLookup(tunnel, stream, headers[':path'] ?? '', address);

    const { home, clock } = this.#parts;
    this.#isolating(caller, async () => {
      const pod = await this.#patiently(() => tunnel.callerAt(address), stream);
      if (!pod) return refuse('UnknownCaller');
      const target = decideCallHome(home, {
        caller: pod,
        openings: tunnel.openings,
        authority: headers[':authority'] ?? '',
        chance: clock.jitter(),
      });
      const callee = typeof target === 'string' ? target : await this.#reach(target, stream);
      if (typeof callee === 'string') return refuse(callee);
      if (!stream.destroyed && !stream.closed) stream.respond({ ':status': this.#note(tunnel, 'to_home', 'Carried') });
      const [near, far] = [tunnel.pace, callee.tunnel?.pace];
      splice(caller, callee.end, inTurn(near.to_home, far?.to_remote), inTurn(near.to_remote, far?.to_home));
    });
  }

  fromHome(socket: Socket, gatewayPort: number): void {
    const { home } = this.#parts;
    const [caller, from] = [socketEnd(socket), plainAddress(socket.remoteAddress)];
    const [pod] = home.podsByGatewayPort.all(gatewayPort);
    const [tunnel] = pod ? this.#parts.tunnelsTo(pod) : [];
    const refuse = (refusal: Refusal) => {
      if (tunnel) this.#note(tunnel, 'to_remote', refusal);
      caller.reset();
    };
    // A refused connection takes a place too, for as long as it waits.
    if (!tunnel || !this.#admit(tunnel, socket)) return refuse('TooMany');

    this.#isolating(caller, async () => {
      const decide = () => decideCallToCopy(home, gatewayPort, from);
      if (decide() === 'NetworkPolicy') await this.#patiently(() => home.podsByAddress.all(from)[0], socket);
      const target = decide();
      const callee = typeof target === 'string' ? target : await this.#reach(target, socket, true);
      if (typeof callee === 'string') return refuse(callee);
      this.#note(tunnel, 'to_remote', 'Carried');
      splice(caller, callee.end, tunnel.pace.to_remote, tunnel.pace.to_home);
    });
  }

  async #reach(
    { address, pod, port }: Target,
    caller: { destroyed: boolean },
    isCounted = false,
  ): Promise<Callee | Refusal> {
    const { clock, tunnelsTo } = this.#parts;
    if (caller.destroyed) return 'UnknownCaller';
    if (address !== undefined) return { end: socketEnd(dial(address, port, clock)) };
    const way = await this.#patiently(() => {
      for (const tunnel of tunnelsTo(pod)) {
        const [copyAddress] = tunnel.copyOf(pod)?.addresses ?? [];
        const carrier = copyAddress && tunnel.pickCarrier();
        if (carrier) return { tunnel, carrier, authority: authorityOf(copyAddress, port) };
      }
      return undefined;
    }, caller);
    if (!way) return 'NoCarrier';
    const end = way.carrier.call(way.authority);
    if (isCounted || this.#admit(way.tunnel, end.duplex)) return { end, tunnel: way.tunnel };
    end.reset();
    return 'TooMany';
  }

  /** The relay asks about a name that is not in its table. */
  #answerLookup(tunnel: NamespaceTunnel, stream: ServerHttp2Stream, path: string, address: string): void {
    const { home, events, clock } = this.#parts;
    const [name, namespace] = path.startsWith(LOOKUP_PATH) ? path.slice(LOOKUP_PATH.length).split('.') : [];
    const service = home.services.get(`${namespace}/${name}`);
    if (!service) return answer(stream, 404);
    if (isOpen(service, tunnel.openings)) return answer(stream, 200);
    answer(stream, 403);

    if (clock.monotonicMs() < (this.#lastEventMs.get(tunnel) ?? -Infinity) + EVENT_GAP_MS) return;
    this.#lastEventMs.set(tunnel, clock.monotonicMs());
    void this.#patiently(() => tunnel.callerAt(address)).then((pod) => {
      const message = `${tunnel.remote.name}: the pod looked up the Service ${keyOf(service.metadata)}, which is not open to its namespace through the tunnel. To open it, ${openingRemedy(service, tunnel.place.homeNamespace)}`;
      if (pod) events.record(Pods, { metadata: pod }, { type: 'Warning', reason: 'ServiceNotOpen', message });
    });
  }

  /** Counts the connection until it closes, and tells whether there is a place for it. */
  #admit(tunnel: NamespaceTunnel, connection: NodeJS.EventEmitter): boolean {
    connection.once('close', () => {
      this.count--;
      tunnel.connections--;
    });
    return ++tunnel.connections <= (++this.count > BUSY_CONNECTIONS ? CONNECTIONS_WHEN_BUSY : MOST_CONNECTIONS);
  }

  /** Returns the HTTP status for the result. */
  #note({ remote, place }: NamespaceTunnel, direction: Direction, result: Refusal | 'Carried'): number {
    this.#parts.metrics.count('tunnel_connections_total', { remote: remote.name, direction, result });
    if (result === 'Carried') return 200;
    this.#parts.log.debug(
      { remote: remote.name, namespace: place.homeNamespace, direction, result },
      'refused a connection',
    );
    return 403;
  }

  async #patiently<T>(find: () => T | undefined, caller = { destroyed: false }): Promise<T | undefined> {
    for (let waitedMs = 0; !caller.destroyed; waitedMs += RETRY_MS) {
      const found = find();
      if (found || waitedMs >= PATIENCE_MS) return found;
      await pause(this.#parts.clock, RETRY_MS);
    }
    return undefined;
  }

  /** An error ends one connection, and not the gateway. */
  #isolating(caller: End, carry: () => Promise<void>): void {
    carry().catch((err: unknown) => {
      this.#parts.log.debug({ err }, 'cannot carry a connection');
      caller.reset();
    });
  }
}
