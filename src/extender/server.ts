import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { systemClock } from '../kube/clock.ts';
import { repeat } from '../kube/pause.ts';
import { httpServer, httpsServer, listen, type Address } from '../serving/listen.ts';
import type { Logger } from '../telemetry/logger.ts';

const RELOAD_MS = 60_000;

/** Paths of PEM files. */
export interface TlsFiles {
  cert: string;
  key: string;
  ca: string;
}

/** Whoever can call the extender can reserve all of a remote's room, so off loopback it needs client certificates. */
export async function serveExtender(
  app: RequestListener,
  address: Address,
  tls: TlsFiles | undefined,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  if (!tls) {
    await listen('the extender', httpServer(app), address, signal);
    return;
  }
  const read = () => ({ cert: readFileSync(tls.cert), key: readFileSync(tls.key), ca: readFileSync(tls.ca) });
  const server = httpsServer(app, { ...read(), requestCert: true, rejectUnauthorized: true });
  await listen('the extender', server, address, signal);
  const reload = () => {
    try {
      server.setSecureContext(read());
    } catch (err) {
      log.error({ err }, "cannot reload the extender's certificates; keeping the old ones");
    }
  };
  void repeat(systemClock, RELOAD_MS, reload, signal);
}
