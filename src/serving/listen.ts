import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pause, whenAborted } from '../kube/pause.ts';
import { messageOf } from '../telemetry/logger.ts';

export interface Address {
  /** Unset: every interface. */
  host?: string;
  port: number;
}

const DRAIN_MS = 2000;
const LIMITS: http.ServerOptions = {
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than Go clients keep an idle connection, so that it is they who close it, and never in mid-request.
  keepAliveTimeout: 120_000,
};

export const httpServer = (app: http.RequestListener): http.Server => http.createServer(LIMITS, app);

export const httpsServer = (app: http.RequestListener, tls: https.ServerOptions): https.Server =>
  https.createServer({ ...LIMITS, handshakeTimeout: 10_000, ...tls }, app);

/** From the signal, each answer ends its connection. A client would otherwise go on using it until it is cut. */
export function shedConnections(server: http.Server, signal: AbortSignal): void {
  server.prependListener('request', (_, response) => {
    if (signal.aborted) response.setHeader('connection', 'close');
  });
}

/** Resolves with the port once listening. At the signal, requests under way get a moment to finish. */
export async function listen(
  what: string,
  server: http.Server,
  { host, port }: Address,
  signal: AbortSignal,
): Promise<number> {
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (cause) {
    throw new Error(`cannot serve ${what}: ${messageOf(cause)}`, { cause });
  }
  void whenAborted(signal).then(async () => {
    const closed = new AbortController();
    server.close(() => closed.abort());
    await pause(DRAIN_MS, closed.signal);
    server.closeAllConnections();
  });
  return (server.address() as AddressInfo).port;
}
