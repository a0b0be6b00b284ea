import type { Server } from 'node:https';
import { virtualNodeName } from '../api/names.ts';
import { watch, type Controller } from '../kube/controller.ts';
import { ConfigMaps } from '../kube/kinds.ts';
import type { Store } from '../kube/store.ts';
import { validityOf, type KeyPair } from '../serving/certificates.ts';
import { httpsServer, listen } from '../serving/listen.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { selfSigned, signedBy, subjectFor } from './certificate.ts';
import { KubeletRoutes, type RouteParts } from './routes.ts';

const PORTS_TO_TRY = 256;
const CLIENT_CA = { namespace: 'kube-system', name: 'extension-apiserver-authentication' };

export interface KubeletOptions {
  /** Where home's API server reaches this process. */
  address: string;
  /** Each virtual node takes the first free port from this one up, or any free port if it is 0. */
  firstPort: number;
  /** Unset: the certificate is self-signed. */
  signer: string | undefined;
  certificateLifetimeMs: number;
}

async function listenOnFreePort(
  server: Server,
  { address, firstPort }: KubeletOptions,
  signal: AbortSignal,
): Promise<number> {
  for (let port = firstPort; ; port++) {
    try {
      return await listen('the kubelet API', server, { host: address, port }, signal);
    } catch (error) {
      const isTaken = ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code === 'EADDRINUSE';
      if (!isTaken || port >= firstPort + PORTS_TO_TRY) throw error;
    }
  }
}

interface KubeletParts extends RouteParts {
  /** Each virtual node's port is published here, by the name of its remote. */
  kubeletPorts: Store<number>;
  metrics: Metrics;
}

/**
 * Serves one virtual node's kubelet API until the signal aborts, and keeps its certificates current. Each node has a
 * port of its own, since nothing else in a request tells which node it is for.
 */
export function kubeletController(parts: KubeletParts, options: KubeletOptions, signal: AbortSignal): Controller {
  const { home, homeClient, remote, kubeletPorts, metrics } = parts;
  const { signer, certificateLifetimeMs, firstPort } = options;
  const subject = subjectFor(virtualNodeName(remote.name), options.address);
  const routes = new KubeletRoutes(parts, firstPort);
  let serving: KeyPair | undefined;
  let clientCa: string | undefined;
  const server = httpsServer((request, response) => void routes.answer(request, response), {
    requestCert: true,
    rejectUnauthorized: false,
  });
  server.on('upgrade', (request, socket, head) => void routes.upgrade(request, socket, head));
  // With no list of its own, Node would trust every public authority.
  const applyTls = () => server.setSecureContext({ ...serving, ca: clientCa ?? [] });

  let isMoving = false;
  async function takePort(): Promise<void> {
    if (isMoving) server.close();
    isMoving = false;
    if (!server.listening) kubeletPorts.set(remote.name, await listenOnFreePort(server, options, signal));
  }
  /** prometheus-operator scrapes only the first port, so the node with the lowest one moves there when that is given up. */
  function onPortChanged(port: number | undefined, previous: number | undefined): string | false {
    const isGivenUp = port === undefined && previous === firstPort;
    isMoving ||= isGivenUp && kubeletPorts.get(remote.name) === Math.min(...kubeletPorts.values());
    return isMoving && 'client-ca';
  }
  signal.addEventListener('abort', () => kubeletPorts.set(remote.name, undefined));

  const tasks: Record<string, () => Promise<number | undefined>> = {
    'client-ca': async () => {
      clientCa = (await homeClient.get(ConfigMaps, CLIENT_CA))?.data?.['client-ca-file'];
      // A signer may be slow to answer, and the node serves with a certificate of its own until then.
      const fallback = serving ?? (await selfSigned(subject, certificateLifetimeMs));
      serving ??= fallback;
      applyTls();
      await takePort();
      return undefined;
    },
    certificate: async () => {
      serving = await (signer
        ? signedBy(signer, homeClient, subject, certificateLifetimeMs, signal)
        : selfSigned(subject, certificateLifetimeMs));
      applyTls();
      return (Math.min(validityOf(serving.cert).untilMs - homeClient.clock.nowMs(), certificateLifetimeMs) * 2) / 3;
    },
  };
  metrics.gauge(
    'certificate_expiry_timestamp_seconds',
    () => (serving ? [[{ certificate: 'kubelet', remote: remote.name }, validityOf(serving.cert).untilMs / 1000]] : []),
    signal,
  );
  return {
    name: 'kubelet',
    remote: remote.name,
    firstRetryMs: 1000,
    maxRetryMs: 300_000,
    watches: [
      watch(home.data.ConfigMap, (_, __, key) => key === `${CLIENT_CA.namespace}/${CLIENT_CA.name}` && 'client-ca'),
      watch(kubeletPorts, onPortChanged),
    ],
    resync: { keys: () => Object.keys(tasks) },
    reconcile: (task) => tasks[task]?.(),
  };
}
