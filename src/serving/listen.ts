import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Express } from 'express';
import { systemClock } from '../kube/clock.ts';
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

/**
 * Express swaps the prototype of each request and response, after which V8 caches none of their property lookups.
 * With these classes they are born with the right one.
 */
function classesFor(app: Express | http.RequestListener): http.ServerOptions {
  if (!('request' in app)) return {};
  class IncomingMessage extends http.IncomingMessage {}
  class ServerResponse extends http.ServerResponse {}
  app.request = Object.setPrototypeOf(IncomingMessage.prototype, app.request) as Express['request'];
  app.response = Object.setPrototypeOf(ServerResponse.prototype, app.response) as Express['response'];
  return { IncomingMessage, ServerResponse: ServerResponse as typeof http.ServerResponse };
}

export const httpServer = (app: http.RequestListener): http.Server =>
  http.createServer({ ...LIMITS, ...classesFor(app) }, app);

export const httpsServer = (app: http.RequestListener, tls: https.ServerOptions): https.Server =>
  https.createServer({ ...LIMITS, ...classesFor(app), handshakeTimeout: 10_000, ...tls }, app);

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
    await pause(systemClock, DRAIN_MS, closed.signal);
    server.closeAllConnections();
  });
  return (server.address() as AddressInfo).port;
}
