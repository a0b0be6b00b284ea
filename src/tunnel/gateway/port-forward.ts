// One WebSocket port-forward, in the protocol v4.channel.k8s.io. Each port has a channel for data and one for errors.
import { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import type { Ref } from '../../api/objects.ts';
import { plain } from '../../api/text.ts';
import { refusalOf } from '../../kube/client.ts';
import { replyOf } from '../../kube/http-transport.ts';
import { pathOf, Pods } from '../../kube/kinds.ts';
import type { Transport } from '../../kube/transport.ts';
import { Batch } from '../batch.ts';
import { CHUNK_OVERHEAD, type BufferAccount } from '../buffers.ts';
import { SESSION_WINDOW } from '../sessions.ts';

const PROTOCOL = 'v4.channel.k8s.io';
const HANDSHAKE_MS = 5000;
/** A container runtime sends 32 KiB at a time. */
const MOST_MESSAGE_BYTES = 2 ** 20;
const BATCH_BYTES = 256 * 1024;
const MOST_ERROR_BYTES = 300;
/** Each channel's first message is the number of its port. */
const PREAMBLE_BYTES = 2;

/** One forwarded port. The WebSocket is always read, since it may share its way with the remote's own webhooks. */
class PortChannel extends Duplex {
  bytesRead = 0;
  readonly #socket: WebSocket;
  readonly #prefix: Buffer;
  readonly #buffers: BufferAccount;
  readonly #messages = new Batch(BATCH_BYTES, (chunk) => this.#deliver(chunk));
  /** What has arrived while the session was busy writing. A peer that honours the session's window cannot overfill it. */
  #backlog: Buffer[] = [];
  #backlogCost = 0;
  #isWanted = true;

  constructor(socket: WebSocket, channel: number, buffers: BufferAccount) {
    super({ readableHighWaterMark: 1024 });
    this.#socket = socket;
    this.#prefix = Buffer.of(channel);
    this.#buffers = buffers;
  }

  receive(chunk: Buffer): void {
    this.bytesRead += chunk.length;
    this.#messages.add(chunk);
  }

  #deliver(chunk: Buffer): void {
    if (this.destroyed) return;
    if (this.#isWanted) return void (this.#isWanted = this.push(chunk));
    this.#backlog.push(chunk);
    this.#backlogCost += chunk.length + CHUNK_OVERHEAD;
    this.#buffers.charge(chunk.length + CHUNK_OVERHEAD);
    if (this.#backlogCost > 2 * SESSION_WINDOW) this.destroy(new Error('it sends without reading'));
  }

  #takeBacklog(): Buffer[] {
    const backlog = this.#backlog;
    if (backlog.length > 0) this.#buffers.charge(-this.#backlogCost);
    [this.#backlog, this.#backlogCost] = [[], 0];
    return backlog;
  }

  override _read(): void {
    const backlog = Buffer.concat(this.#takeBacklog());
    this.#isWanted = backlog.length === 0 || this.push(backlog);
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error | null) => void): void {
    this.#socket.send(Buffer.concat([this.#prefix, ...chunks.map(({ chunk }) => chunk)]), done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#takeBacklog();
    this.#socket.terminate();
    done(error);
  }
}

/** Resolves with a channel for each port. If one of them ends, so do the others. */
export async function forwardPorts(
  transport: Transport,
  pod: Ref,
  ports: number[],
  buffers: BufferAccount,
): Promise<PortChannel[]> {
  const { hostname, port, path, ...options } = await transport.optionsFor({
    method: 'GET',
    path: `${pathOf(Pods, pod, 'portforward')}?ports=${ports.join(',')}`,
  });
  const socket = new WebSocket(new URL(path ?? '', transport.access.cluster.server), PROTOCOL, {
    ...(options as WebSocket.ClientOptions),
    handshakeTimeout: HANDSHAKE_MS,
    maxPayload: MOST_MESSAGE_BYTES,
    perMessageDeflate: false,
    // Answers to pings would pile up for a peer that does not read them, and the sessions have pings of their own.
    autoPong: false,
    // Masking protects caches from a browser's scripts. A mask of zeros spares a pass over every byte.
    generateMask: (mask) => void mask.fill(0),
  });
  const channels = ports.map((_, index) => new PortChannel(socket, 2 * index, buffers).on('error', () => {}));
  const fail = (error: Error) => channels.forEach((channel) => channel.destroy(error));
  const hasBegun = new Set<number>();

  socket.on('message', (message: Buffer) => {
    const [number = 0] = message;
    const payload = message.subarray(hasBegun.has(number) ? 1 : 1 + PREAMBLE_BYTES);
    hasBegun.add(number);
    if (payload.length === 0) return;
    if (number % 2 === 0) channels[number / 2]?.receive(payload);
    else fail(new Error(plain(payload.subarray(0, MOST_ERROR_BYTES).toString())));
  });
  socket.on('error', fail).on('close', () => fail(new Error('the port-forward was closed')));
  await new Promise((resolve, reject) => {
    socket.once('open', resolve).once('error', reject);
    socket.once('unexpected-response', (_, response) => {
      void refusalOf(replyOf(response))
        .then(reject, reject)
        .finally(() => socket.terminate());
    });
  });
  return channels;
}
