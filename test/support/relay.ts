import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Transform } from 'node:stream';

/** Like a long wire, it holds each chunk back without holding up the next. */
function delayedBy(delayMs) {
  return new Transform({
    transform(chunk, _, done) {
      setTimeout(() => this.push(chunk), delayMs);
      done();
    },
    flush: (done) => void setTimeout(done, delayMs),
  });
}

/** A loopback TCP relay in front of an API server, which can count, delay, cut and silence its connections. */
export async function startRelay(access, { roundTripMs = 0 } = {}) {
  const target = new URL(access.cluster.server);
  const sockets = new Set();
  let refusing = false;
  const server = createServer({ noDelay: true }, (near) => {
    relay.connections++;
    if (refusing) return near.destroy();
    const far = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
      (roundTripMs > 0 ? from.pipe(delayedBy(roundTripMs / 2)) : from).pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay = {
    access: { ...access, cluster: { ...access.cluster, server: `https://127.0.0.1:${server.address().port}` } },
    connections: 0,
    /** Today's connections stay open and carry nothing more; new ones work. */
    silence() {
      for (const socket of sockets) socket.unpipe();
    },
    cut() {
      refusing = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      refusing = false;
    },
    close() {
      relay.cut();
      server.close();
    },
  };
  return relay;
}
