// DNS messages over UDP and TCP: those that copies send to the relay, and those that it passes on.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer, isIPv6, type AddressInfo, type Socket } from 'node:net';
import type { Clock } from '../../kube/clock.ts';
import { plainAddress } from '../ports.ts';
import type { Asker } from './resolver.ts';
import { Strangers } from './strangers.ts';

const HEADER_BYTES = 12;
const FORWARD_TIMEOUT_MS = 2000;
const IDLE_TIMEOUT_MS = 10_000;
/** Any more are dropped, and their resolvers ask again. */
const MOST_PENDING = 1024;

export interface Upstream {
  host: string;
  port: number;
}

/** Over TCP, each message follows its length. */
function framed(message: Buffer): Buffer {
  const length = Buffer.alloc(2);
  length.writeUInt16BE(message.length);
  return Buffer.concat([length, message]);
}

function onMessages(socket: Socket, handle: (message: Buffer) => void): void {
  let rest = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= 2 && rest.length >= 2 + rest.readUInt16BE()) {
      const end = 2 + rest.readUInt16BE();
      handle(rest.subarray(2, end));
      rest = rest.subarray(end);
    }
  });
}

/** Starts one exchange, and returns the function that ends it. */
function exchange(
  { host, port }: Upstream,
  query: Buffer,
  isTcp: boolean,
  settle: (reply?: Buffer) => void,
): () => void {
  if (isTcp) {
    const socket = connect({ host, port }).on('error', () => settle());
    onMessages(socket, settle);
    socket.write(framed(query));
    return () => socket.destroy();
  }
  const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4')
    .on('error', () => settle())
    .on('message', settle);
  socket.once('connect', () => socket.send(query)).connect(port, host);
  return () => socket.close();
}

/** Asks the servers in turn, until one answers. */
export async function forward(
  upstreams: Upstream[],
  query: Buffer,
  isTcp: boolean,
  clock: Clock,
): Promise<Buffer | undefined> {
  for (const upstream of upstreams) {
    const cleanUps: (() => void)[] = [];
    const reply = await new Promise<Buffer | undefined>((resolve) => {
      cleanUps.push(
        exchange(upstream, query, isTcp, resolve),
        clock.after(FORWARD_TIMEOUT_MS, () => resolve(undefined)),
      );
    });
    for (const cleanUp of cleanUps) cleanUp();
    if (reply && reply.length >= HEADER_BYTES && reply.readUInt16BE() === query.readUInt16BE()) return reply;
  }
  return undefined;
}

/** Serves both protocols until the signal aborts, and resolves with the port. A message that cannot be read gets no reply. */
export async function serveDns(
  address: { host?: string; port: number },
  replyTo: (message: Buffer, asker: Asker) => Promise<Buffer>,
  isCopy: (address: string) => boolean,
  signal: AbortSignal,
): Promise<number> {
  const strangers = new Strangers();
  let pending = 0;
  /** Does the task if there is a place for it. */
  async function admit(from: string, task: () => Promise<unknown>): Promise<unknown> {
    if (!isCopy(from)) return strangers.admit(from, task);
    if (pending >= MOST_PENDING) return undefined;
    pending++;
    return task().finally(() => pending--);
  }
  function handle(message: Buffer, asker: Asker, send: (reply: Buffer) => void): void {
    admit(asker.address, () => replyTo(message, asker).then(send)).catch(() => {});
  }

  const tcp = createServer((socket) => {
    const asker = { address: plainAddress(socket.remoteAddress), isTcp: true };
    void admit(asker.address, () => new Promise((resolve) => socket.once('close', resolve))).then(() =>
      socket.destroy(),
    );
    socket
      .on('error', () => {})
      .setTimeout(IDLE_TIMEOUT_MS, () => socket.destroy())
      .unref();
    // A client that asks without reading the replies is cut off.
    onMessages(socket, (message) =>
      handle(message, asker, (reply) => (socket.writableNeedDrain ? socket.destroy() : socket.write(framed(reply)))),
    );
  });

  await once(tcp.listen({ ...address, signal }), 'listening');

  const bound = tcp.address() as AddressInfo;
  const udp = createSocket({ type: bound.family === 'IPv6' ? 'udp6' : 'udp4', signal });
  udp.on('message', (message, from) =>
    handle(message, { address: plainAddress(from.address), isTcp: false }, (reply) =>
      udp.send(reply, from.port, from.address, () => {}),
    ),
  );
  await once(udp.bind(bound.port, bound.address), 'listening');
  return bound.port;
}
