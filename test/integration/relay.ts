import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A loopback TCP relay in front of an API server, which can count, cut and silence its connections. */
export async function startRelay(access) {
  const target = new URL(access.cluster.server);
  const sockets = new Set();
  let refusing = false;
  const server = createServer((near) => {
    relay.connections++;
    if (refusing) return near.destroy();
    const far = connect(Number(target.port), target.hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
      from.pipe(to);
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
