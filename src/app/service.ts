import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { extenderApp } from '../extender/app.ts';
import { addLeaderRoutes } from '../extender/forwarding.ts';
import { serveExtender } from '../extender/server.ts';
import { systemClock } from '../kube/clock.ts';
import { HttpTransport } from '../kube/http-transport.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { childOf } from '../kube/pause.ts';
import { httpServer, httpsServer, listen, shedConnections } from '../serving/listen.ts';
import { operationsApp, type Check } from '../serving/operations.ts';
import { createApp } from '../serving/requests.ts';
import type { Logger } from '../telemetry/logger.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { addWebhookRoutes } from '../webhook/app.ts';
import { WebhookCertificate } from '../webhook/certificate.ts';
import { homeChecks } from './health.ts';
import { replicaUrlOf, type ServiceOptions } from './options.ts';
import { buildReplica, type Surroundings } from './replica.ts';

/** `stop` begins the hand-over, and `signal` ends everything. */
async function serve(
  access: Access,
  options: ServiceOptions,
  log: Logger,
  stop: AbortSignal,
  signal: AbortSignal,
): Promise<void> {
  // The probes answer first, so that they can say what the replica is waiting for.
  const metrics = new Metrics();
  metrics.reportProcess();
  let starting: string | undefined = 'starting';
  const checks: Record<'live' | 'ready', Check[]> = { live: [], ready: [() => (stop.aborted ? 'stopping' : starting)] };
  const port = await listen('metrics', httpServer(operationsApp(metrics, checks, log)), options.metricsAddress, signal);

  let certificate: WebhookCertificate | undefined;
  const surroundings: Surroundings = {
    access,
    clock: systemClock,
    connect: (target) => new HttpTransport(target),
    metrics,
    log,
    credential: () => certificate?.replicaCredential,
    report: (obstacle) => (starting = obstacle),
  };
  const replica = await buildReplica(surroundings, options, stop, signal);
  if (!replica) return;
  const { home, homeClient, runner, reviewers, verbs, scheduler } = replica;

  certificate = new WebhookCertificate({ home, homeClient, metrics, log });
  const webhookApp = createApp(log, (app) => {
    addWebhookRoutes(app, reviewers, metrics);
    addLeaderRoutes(app, { scheduler, credential: surroundings.credential });
  });
  const webhook = httpsServer(webhookApp, {});
  shedConnections(webhook, stop);
  const webhookPort = await listen('the webhooks', webhook, options.webhookAddress, signal);
  const certifying = certificate.run(webhook, runner, signal);
  await serveExtender(extenderApp(verbs, metrics, log), options.extenderAddress, options.extenderTls, log, signal);

  // No two live processes on one host can have this address.
  const identity = `${hostname()}_${options.metricsAddress.host ?? ''}:${port}`;
  log.info({ home: home.id, identity }, 'started');
  if (!options.nodeAddress) log.warn('logs, exec and port-forward will not work without --node-address');
  const { election, ended } = replica.run(identity, replicaUrlOf(options, webhookPort));
  const { live, ready } = homeChecks(home, election);
  checks.live.push(live);
  checks.ready.push(() => certificate.problem, ready);
  starting = undefined;
  await Promise.race([ended, certifying]);
}

/** Builds the process from its parts, and runs them until told to stop. If one fails, all stop. */
export async function runService(
  access: Access,
  options: ServiceOptions,
  log: Logger,
  stop: AbortSignal,
): Promise<void> {
  const everything = new AbortController();
  const stopping = childOf(stop);
  setMaxListeners(0, everything.signal);
  try {
    await serve(access, options, log, stopping.signal, everything.signal);
  } finally {
    stopping.abort();
    everything.abort();
  }
}
