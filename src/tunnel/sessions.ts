// Only an HTTP/2 client opens streams, so a carrier has two sessions: one for each direction of calling.
import http2, { type ClientHttp2Session, type Http2Session, type ServerHttp2Session } from 'node:http2';
import type { Duplex } from 'node:stream';
import { MOST_CONNECTIONS } from '../api/tunnel.ts';
import type { Clock } from '../kube/clock.ts';
import { WIDE_WINDOW, type BufferAccount } from './buffers.ts';
import { closeSoon } from './closing.ts';
import type { End } from './splice.ts';

export const ORIGIN = 'http://tunnel';
/** The most that one session has in flight, and so the most that can still arrive after its windows have been narrowed. */
export const SESSION_WINDOW = 4 * WIDE_WINDOW;

const TICK_MS = 1000;
const TICKS_BETWEEN_PINGS = 2;
/** A session that has been silent for so long gets no new connection. Those that it has are given until the second limit. */
const TICKS_UNTIL_STALLED = 5;
const TICKS_UNTIL_DEAD = 30;

const OPTIONS = {
  settings: {
    initialWindowSize: WIDE_WINDOW,
    enablePush: false,
    // The margin is for lookups, and for streams that one side has closed and the other has yet to.
    maxConcurrentStreams: 2 * MOST_CONNECTIONS,
    maxHeaderListSize: 4096,
  },
  // In megabytes. Node counts the one chunk that each stream may have waiting to be sent.
  maxSessionMemory: 256,
  peerMaxConcurrentStreams: 2 * MOST_CONNECTIONS,
  // A burst of calls to a closed port is no attack.
  streamResetBurst: 100_000,
  streamResetRate: 10_000,
};

export type Channel = Duplex & { readonly bytesRead: number };

/** A session that is pinged, and is ended if its peer stays silent. */
export class Session<Kind extends Http2Session = Http2Session> {
  readonly http2: Kind;
  /** It resolves with the cause. */
  readonly closed: Promise<Error>;
  roundTripMs: number | undefined;
  #silentTicks = 0;
  #hasAnswered = false;

  constructor(session: Kind, channel: Channel, buffers: BufferAccount, clock: Clock) {
    this.http2 = session;
    buffers.join(session);
    session.once('remoteSettings', () => {
      this.#hasAnswered = true;
      if (!session.destroyed) session.setLocalWindowSize(SESSION_WINDOW);
    });

    // Any byte is a sign of life, since on a slow link the answer to a ping may queue behind much data.
    let [ticks, bytesRead] = [0, 0];
    const tick = () => {
      this.#silentTicks = channel.bytesRead === bytesRead ? this.#silentTicks + 1 : 0;
      ({ bytesRead } = channel);
      if (this.#silentTicks >= TICKS_UNTIL_DEAD) session.destroy(new Error(`it was silent for ${TICKS_UNTIL_DEAD} s`));
      if (session.destroyed) return;
      if (ticks++ % TICKS_BETWEEN_PINGS === 0) session.ping((error, tookMs) => error ?? (this.roundTripMs = tookMs));
      cancel = clock.after(TICK_MS, tick);
    };
    let cancel = clock.after(TICK_MS, tick);

    this.closed = new Promise((resolve) => {
      session.on('error', resolve).once('close', () => resolve(new Error('the connection was closed')));
    });
    void this.closed.then(() => {
      cancel();
      channel.destroy();
    });
  }

  get isStalled(): boolean {
    return this.#silentTicks >= TICKS_UNTIL_STALLED;
  }

  get isUp(): boolean {
    return this.#hasAnswered && !this.isStalled && !this.http2.closed && !this.http2.destroyed;
  }
}

export function clientSession(channel: Channel, buffers: BufferAccount, clock: Clock): Session<ClientHttp2Session> {
  return new Session(http2.connect(ORIGIN, { ...OPTIONS, createConnection: () => channel }), channel, buffers, clock);
}

export function serverSession(channel: Channel, buffers: BufferAccount, clock: Clock): Session<ServerHttp2Session> {
  return new Session(http2.performServerHandshake(channel, OPTIONS), channel, buffers, clock);
}

/** Opens a CONNECT stream. Bytes may be sent before the answer, and a refusal resets the stream. */
export function openStream(
  session: ClientHttp2Session,
  authority: string,
  buffers: BufferAccount,
  headers: Record<string, string> = {},
): End {
  const stream = session.request({ ':method': 'CONNECT', ':authority': authority, ...headers });
  const end = buffers.endOf(stream);
  let isAccepted = false;
  stream.once('response', (answer) => (isAccepted = answer[':status'] === 200) || end.reset());
  return { ...end, isWhole: () => isAccepted && end.isWhole() };
}

/** Answers with a status alone, and throws away whatever the peer has sent or goes on sending. */
export function answer(stream: http2.ServerHttp2Stream, status: number): void {
  if (stream.destroyed) return;
  if (!stream.closed) stream.respond({ ':status': status }, { endStream: true });
  stream.resume();
  closeSoon(() => stream.close());
}
