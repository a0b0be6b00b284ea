import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { TUNNEL_PORTS } from '../api/tunnel.ts';

export const LOOPBACK = '127.0.0.1';

// Below the range that systems give to outgoing connections, one of which could take a port while its part restarts.
// They are also above those on which the gateway accepts calls.
const FIRST_PORT = TUNNEL_PORTS.last + 1;
const LAST_PORT = 32_000;
const ATTEMPTS = 200;
const given = new Set<number>();

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    if (given.has(port)) continue;
    given.add(port);
    if (await isFree(port)) return port;
  }
  throw new Error(`found no free port on ${LOOPBACK} between ${FIRST_PORT} and ${LAST_PORT}`);
}
