// HTTP/2 bounds what one stream may buffer. This bounds the sum, by narrowing the windows of a namespace that buffers much.
import type { Http2Session, Http2Stream } from 'node:http2';
import { Batch } from './batch.ts';
import { closeSoon } from './closing.ts';
import type { End } from './splice.ts';

const MIB = 2 ** 20;
/** At a round trip of 50 ms, the wide window lets one stream carry 40 MB/s or more. */
export const WIDE_WINDOW = 4 * MIB;
const NARROW_WINDOW = 32 * 1024;
/** Each stream may have one batch on its way out, which no account counts. */
const BATCH_BYTES = 64 * 1024;
/** What a buffered chunk costs beside its bytes. */
export const CHUNK_OVERHEAD = 512;

export interface BufferLimits {
  /** Above this, windows are narrowed. They are widened again below a quarter of it. */
  narrowAt: number;
  /** A peer that honours its windows does not get here. One that does loses its carriers. */
  dropAt: number;
}

const NAMESPACE_LIMITS: BufferLimits = { narrowAt: 32 * MIB, dropAt: 192 * MIB };
const PROCESS_LIMITS: BufferLimits = { narrowAt: 128 * MIB, dropAt: 512 * MIB };

/** What all the namespaces of one process have buffered. */
export class BufferPool {
  bytes = 0;
  readonly accounts = new Set<BufferAccount>();
  readonly limits: BufferLimits;

  constructor(limits = PROCESS_LIMITS) {
    this.limits = limits;
  }
}

/** The bytes that have come over one namespace's carriers, and wait for a slow reader. */
export class BufferAccount {
  bytes = 0;
  readonly #pool: BufferPool;
  readonly #limits: BufferLimits;
  readonly #sessions = new Set<Http2Session>();
  #window = WIDE_WINDOW;
  #isBeingDropped = false;

  constructor(pool: BufferPool, limits = NAMESPACE_LIMITS) {
    this.#pool = pool;
    this.#limits = limits;
  }

  join(session: Http2Session): void {
    this.#sessions.add(session);
    session.on('localSettings', () => this.#announce(session)).once('close', () => this.#sessions.delete(session));
  }

  /** Counts what the stream buffers, from now until it closes. Call it as soon as the stream exists. */
  endOf(stream: Http2Stream): End {
    let charged = 0;
    let isFinished: boolean | undefined;
    const charge = (bytes: number) => {
      charged += bytes;
      this.charge(bytes);
    };
    // Node has no event for a chunk that enters a paused stream, nor one that tells END_STREAM from a lost session.
    const push = stream.push.bind(stream);
    const frames = new Batch(BATCH_BYTES, (chunk) => {
      if (stream.destroyed) return;
      charge(chunk.length + CHUNK_OVERHEAD);
      push(chunk);
    });
    stream.push = (frame: Buffer | null) => {
      if (!frame) {
        frames.flush();
        isFinished ??= !stream.closed && !stream.destroyed;
        return push(null);
      }
      if (this.#isBeingDropped) return (isFinished = false);
      frames.add(frame);
      return stream.readableLength < stream.readableHighWaterMark;
    };
    stream
      .pause()
      .on('data', ({ length }: Buffer) => charge(stream.readableLength ? -length - CHUNK_OVERHEAD : -charged));
    stream.on('error', () => (isFinished = false)).once('close', () => charge(-charged));
    return {
      duplex: stream,
      isWhole: () => !!isFinished && !stream.aborted && !stream.rstCode,
      reset: () => closeSoon(() => stream.destroy(new Error('the connection was reset'))),
    };
  }

  charge(bytes: number): void {
    const pool = this.#pool;
    this.bytes += bytes;
    pool.bytes += bytes;
    if (this.bytes > 0) pool.accounts.add(this);
    else pool.accounts.delete(this);

    const narrowAt = pool.bytes > pool.limits.narrowAt ? MIB : this.#limits.narrowAt;
    const window = this.bytes > narrowAt ? NARROW_WINDOW : this.bytes < narrowAt / 4 ? WIDE_WINDOW : this.#window;
    if (window !== this.#window) {
      this.#window = window;
      for (const session of this.#sessions) this.#announce(session);
    }
    if (bytes <= 0) return;
    if (this.bytes > this.#limits.dropAt) this.#drop();
    else if (pool.bytes > pool.limits.dropAt)
      [...pool.accounts].reduce((largest, each) => (each.bytes > largest.bytes ? each : largest)).#drop();
  }

  #announce(session: Http2Session): void {
    if (session.destroyed || session.connecting || session.pendingSettingsAck) return;
    if (session.localSettings.initialWindowSize !== this.#window) session.settings({ initialWindowSize: this.#window });
  }

  #drop(): void {
    if (this.#isBeingDropped) return;
    this.#isBeingDropped = true;
    closeSoon(() => {
      for (const session of this.#sessions) session.destroy(new Error('it has sent more than its windows allow'));
      this.#isBeingDropped = false;
    });
  }
}
