// The relay runs in a remote namespace. It decides nothing: it names the Service that a copy calls, and dials the copy that a gateway names.
import { once } from 'node:events';
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { CALLER_HEADER, MOST_CONNECTIONS, TABLE_PATH, type RelayTable } from '../../api/tunnel.ts';
import type { Clock } from '../../kube/clock.ts';
import { Listeners } from '../../kube/listeners.ts';
import { childOf, pause, whenAborted } from '../../kube/pause.ts';
import { BufferAccount, BufferPool } from '../buffers.ts';
import { dial, plainAddress, Ports } from '../ports.ts';
import { answer, clientSession, openStream, serverSession, type Session } from '../sessions.ts';
import { resetSocket, socketEnd } from '../sockets.ts';
import { splice } from '../splice.ts';
import { forward, serveDns, type Upstream } from './dns-transport.ts';
import { GatewaySessions } from './gateway-sessions.ts';
import { Resolver } from './resolver.ts';
import { Strangers } from './strangers.ts';
import { Table } from './table.ts';

/** How long a connection waits for its copy's address to be known, or for a gateway to be back. */
const PATIENCE_MS = 5000;
/** A hook that waits on its call would keep the address from ever being reported, and the pod from being deleted. */
const LONGEST_WAIT_MS = 60_000;
/** With no gateway for so long, the relay becomes ready all the same, since copies need it for outside names too. */
const FIRST_TABLE_MS = 15_000;
/** Until the remote's proxies have seen that the relay is stopping, new connections go on arriving. */
const SHUTDOWN_DELAY_MS = 5000;

export interface RelayOptions {
  /** Where copies reach it. Unset: every interface. */
  address?: string;
  /** The loopback ports on which carriers arrive: one for the calls to copies, and one for the calls to home. */
  carrierPorts: [toRemote: number, toHome: number];
  resolverPort: number;
  clusterDomain: string;
  upstreams: Upstream[];
  clock: Clock;
  log: (message: string) => void;
}

export class Relay {
  readonly buffers = new BufferAccount(new BufferPool());
  readonly #options: RelayOptions;
  readonly #table: Table;
  readonly #gateways: GatewaySessions;
  readonly #ports: Ports;
  readonly #sessions = new Set<Session>();
  readonly #strangers = new Strangers();
  readonly #life = new AbortController();
  readonly #connectionEnds = new Listeners();
  #connections = 0;

  constructor(options: RelayOptions) {
    const { address, clock, log } = (this.#options = options);
    this.#table = new Table(clock);
    this.#gateways = new GatewaySessions(clock);
    this.#ports = new Ports(
      address,
      (socket, port) => void this.#callHome(socket, port).catch(() => resetSocket(socket)),
      (error) => log(`cannot accept calls: ${error.message}`),
    );
    this.#table.changes.on(() => this.#ports.set(new Set(this.#table.routes.keys())));
  }

  get connections(): number {
    return this.#connections;
  }

  /** Accepts carriers until the signal aborts, and resolves with their two ports. */
  async acceptCarriers(signal: AbortSignal): Promise<number[]> {
    const { carrierPorts, clock } = this.#options;
    const handlers = [
      (socket: Socket) =>
        this.#track(serverSession(socket, this.buffers, clock)).http2.on(
          'stream',
          (stream, headers) => void this.#serve(stream, headers).catch(() => answer(stream, 400)),
        ),
      (socket: Socket) => this.#gateways.add(this.#track(clientSession(socket, this.buffers, clock))),
    ];
    void whenAborted(signal).then(() => {
      this.#life.abort();
      this.#ports.set(new Set());
      for (const session of this.#sessions) session.http2.destroy();
    });
    return Promise.all(
      handlers.map(async (handler, index) => {
        // A port-forward arrives on loopback, which the remote's other pods cannot reach.
        const server = createServer({ noDelay: true }, handler).listen({
          host: '127.0.0.1',
          port: carrierPorts[index],
          signal,
        });
        await once(server, 'listening');
        return (server.address() as AddressInfo).port;
      }),
    );
  }

  /** Resolves with the resolver's port once that is open, which is what the relay's readiness probe looks for. */
  async serveNames(signal: AbortSignal): Promise<number> {
    const { address: host, resolverPort: port, clusterDomain: domain, upstreams, clock } = this.#options;
    const table = this.#table;
    await table.changes.untilOrAfter(() => table.homeNamespace !== undefined, clock, FIRST_TABLE_MS);
    const resolver = new Resolver({
      table,
      clock,
      domain,
      askHome: (service, caller) => this.#gateways.standingOf(service, caller),
      forward: (query, isTcp) => forward(upstreams, query, isTcp, clock),
    });
    const isCopy = (address: string) => table.copies.has(address);
    return serveDns({ host, port }, (message, asker) => resolver.reply(message, asker), isCopy, signal);
  }

  /** Resolves once no more connections are likely to come, and the last has ended. */
  async drained(signal: AbortSignal): Promise<void> {
    await pause(this.#options.clock, SHUTDOWN_DELAY_MS, signal);
    await this.#connectionEnds.until(() => this.#connections === 0, signal);
  }

  #track<Kind extends Session>(session: Kind): Kind {
    this.#sessions.add(session);
    void session.closed.then(({ message }) => {
      this.#sessions.delete(session);
      this.#options.log(`a session with a gateway has ended: ${message}`);
    });
    return session;
  }

  /** Counts the connection until it closes, and tells whether there is a place for it. */
  #admit(connection: NodeJS.EventEmitter): boolean {
    connection.once('close', () => {
      this.#connections--;
      this.#connectionEnds.emit();
    });
    return ++this.#connections <= MOST_CONNECTIONS;
  }

  async #serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    if (headers[':path'] === TABLE_PATH) {
      this.#table.replace(
        (await json(stream.on('error', () => {}).iterator({ destroyOnReturn: false }))) as RelayTable,
      );
      return answer(stream, 204);
    }
    const caller = this.buffers.endOf(stream);
    const { hostname, port } = new URL(`tcp://${headers[':authority']}`);
    const address = hostname.replace(/^\[|\]$/g, '');
    if (!this.#admit(stream)) return answer(stream, 503);
    if (!(await this.#table.isCopy(address, PATIENCE_MS))) return answer(stream, 403);
    stream.respond({ ':status': 200 });
    splice(caller, socketEnd(dial(address, Number(port), this.#options.clock)));
  }

  /** It resolves with nothing if the caller gets no place to wait in. */
  #awaitCopy(socket: Socket, address: string): Promise<boolean | undefined> {
    return this.#strangers.admit(address, () => {
      const waiting = childOf(this.#life.signal);
      socket.once('close', () => waiting.abort());
      const cancel = this.#options.clock.after(LONGEST_WAIT_MS, () => waiting.abort());
      waiting.signal.addEventListener('abort', cancel);
      return this.#table.turnsOutToBeCopy(address, PATIENCE_MS, waiting.signal).finally(() => waiting.abort());
    });
  }

  async #callHome(socket: Socket, port: number): Promise<void> {
    const [caller, address] = [socketEnd(socket), plainAddress(socket.remoteAddress)];
    const authority = this.#table.routes.get(port);
    if (!authority) return caller.reset();
    const isCopy = this.#table.copies.has(address) || (await this.#awaitCopy(socket, address));
    if (isCopy === false)
      this.#options.log(`refused a call to ${authority} from ${address}, which is no copy of this namespace`);
    if (!isCopy || socket.destroyed || !this.#admit(socket)) return caller.reset();
    await this.#gateways.whenAny(PATIENCE_MS);
    const session = this.#gateways.pick();
    if (!session) return caller.reset();
    splice(caller, openStream(session, authority, this.buffers, { [CALLER_HEADER]: address }));
  }
}
