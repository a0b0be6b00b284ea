import { Writable, type Duplex } from 'node:stream';

/** One side of a connection that is being carried: a TCP socket, or a stream of a carrier. */
export interface End {
  duplex: Duplex;
  /** Whether its peer has really finished sending, and nothing has broken since. */
  isWhole(): boolean;
  reset(): void;
}

/** Calls `send` when so many bytes may pass. If that is not at once, it returns a function that withdraws the request. */
export type Pace = (bytes: number, send: () => void) => (() => void) | void;

const UNPACED: Pace = (_, send) => {
  send();
};

/** One chunk is under way at a time, so all else that waits is in the source, where flow control bounds it. */
function pump(source: End, sink: End, pace: Pace, abort: () => void): Writable {
  let withdraw: ReturnType<Pace>;
  const onward = new Writable({
    highWaterMark: 0,
    write(chunk: Buffer, _, done) {
      withdraw = pace(chunk.length, () => sink.duplex.write(chunk, done));
    },
    final(done) {
      if (source.isWhole()) sink.duplex.end();
      else abort();
      done();
    },
    destroy(error, done) {
      withdraw?.();
      done(error);
    },
  });
  return source.duplex.pipe(onward.on('error', abort));
}

/** Joins two ends. Either may finish sending while the other goes on. If one breaks, both are reset. */
export function splice(caller: End, callee: End, toCallee = UNPACED, toCaller = UNPACED): void {
  const ends = [caller, callee];
  const pumps = [pump(caller, callee, toCallee, abort), pump(callee, caller, toCaller, abort)];
  function abort(): void {
    for (const each of pumps) each.destroy();
    for (const end of ends) end.reset();
  }
  for (const end of ends) {
    const { duplex } = end;
    duplex.once('close', () => (end.isWhole() && duplex.readableEnded && duplex.writableEnded) || abort());
    if (duplex.destroyed) abort();
  }
}
