import { connect, createServer, type Server, type Socket } from 'node:net';
import type { Clock } from '../kube/clock.ts';

const CONNECT_TIMEOUT_MS = 10_000;
/** With keep-alives, a connection whose peer has vanished gives its place back in the end. */
const TCP_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 };
const BACKLOG = 4096;

/** A dual-stack socket shows an IPv4 peer as an IPv6 one. */
export const plainAddress = (address = ''): string => address.replace(/^::ffff:(?=\d+\.)/, '');

export const authorityOf = (address: string, port: number): string =>
  `${address.includes(':') ? `[${address}]` : address}:${port}`;

export function dial(host: string, port: number, clock: Clock): Socket {
  const socket = connect({ ...TCP_OPTIONS, host, port });
  const cancel = clock.after(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error('it did not answer')));
  return socket.once('connect', cancel).once('close', cancel);
}

/** A changing set of TCP ports. A socket is handed over unread, and outlives the port that accepted it. */
export class Ports {
  readonly #servers = new Map<number, Server>();
  readonly #host: string | undefined;
  readonly #accept: (socket: Socket, port: number) => void;
  readonly #onError: (error: Error) => void;

  constructor(
    host: string | undefined,
    accept: (socket: Socket, port: number) => void,
    onError: (error: Error) => void,
  ) {
    this.#host = host;
    this.#accept = accept;
    this.#onError = onError;
  }

  open(port: number): void {
    if (this.#servers.has(port)) return;
    const server = createServer({ ...TCP_OPTIONS, pauseOnConnect: true }, (socket) =>
      this.#accept(
        socket.on('error', () => {}),
        port,
      ),
    );
    server.on('error', (error) => {
      if (!server.listening && this.#servers.get(port) === server) this.#servers.delete(port);
      this.#onError(error);
    });
    this.#servers.set(port, server.listen({ host: this.#host, port, backlog: BACKLOG }));
  }

  close(port: number): void {
    this.#servers.get(port)?.close();
    this.#servers.delete(port);
  }

  /** Listens on these ports, and on no other. */
  set(ports: Set<number>): void {
    for (const port of this.#servers.keys()) if (!ports.has(port)) this.close(port);
    for (const port of ports) this.open(port);
  }
}
