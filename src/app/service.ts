import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { LEADER_LEASE } from '../api/names.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { identify, outsideUrlOf, readVersion } from '../cache/credential.ts';
import { HomeCache } from '../cache/home-cache.ts';
import { createRemote } from '../cache/remote.ts';
import { connectRemotes, trackRemotes } from '../cache/remotes.ts';
import { extenderApp } from '../extender/app.ts';
import { addLeaderRoutes, LeaderLink } from '../extender/forwarding.ts';
import { serveExtender } from '../extender/server.ts';
import { Verbs } from '../extender/verbs.ts';
import { KubeClient, type Outcome } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { ControllerRunner } from '../kube/controller.ts';
import { Election, timingFor } from '../kube/election.ts';
import { EventRecorder } from '../kube/events.ts';
import { faultReporter } from '../kube/faults.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { childOf, pause, whenAborted } from '../kube/pause.ts';
import { Scheduler } from '../scheduler/scheduler.ts';
import { httpServer, httpsServer, listen, shedConnections } from '../serving/listen.ts';
import { operationsApp, type Check } from '../serving/operations.ts';
import { createApp } from '../serving/requests.ts';
import { messageOf, type Logger } from '../telemetry/logger.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { addWebhookRoutes } from '../webhook/app.ts';
import { WebhookCertificate } from '../webhook/certificate.ts';
import { reportCaches, reportScheduling } from './gauges.ts';
import { homeChecks } from './health.ts';
import { runControllers } from './leader.ts';
import { extenderSchedulersOf, kubeletOptionsOf, replicaUrlOf, type ServiceOptions } from './options.ts';

const RETRY_MS = 1000;

async function meetHome(client: KubeClient, report: (problem: string) => void, signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      const version = await readVersion(client);
      return { id: await identify(client), version };
    } catch (error) {
      report(messageOf(error));
      await pause(RETRY_MS, signal);
    }
  }
  return undefined;
}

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

  const observing = (remote: string) => (method: string, code: Outcome) =>
    metrics.count('api_requests_total', { remote, method, code: String(code) });
  const homeClient = new KubeClient(access, { signal, observe: observing('') });
  const report = (problem: string) => {
    if (problem !== starting) log.warn({ cause: problem }, 'waiting for home');
    starting = problem;
  };
  const met = await meetHome(homeClient.with({ signal: stop }), report, stop);
  if (!met) return;

  // Every replica keeps the caches of all the clusters.
  starting = "reading home's resources";
  const events = new EventRecorder(homeClient, log);
  const reportFault = faultReporter(events, metrics, log);
  const runner = new ControllerRunner(log, metrics, reportFault);
  const home = new HomeCache({ id: met.id, namespace: options.namespace, url: outsideUrlOf(access), log, reportFault });
  const tasks = [home.run(homeClient, signal), events.run(signal)];
  await home.whenSynced(stop);
  if (stop.aborted) return;
  const remoteOptions = { home, homeClient, log, reportFault, allowLocalAccess: options.allowKubeconfigExec ?? false };
  const remotes = trackRemotes(home, (cluster: RemoteCluster) =>
    createRemote(cluster, { ...remoteOptions, observe: observing(cluster.metadata.name) }),
  );
  reportCaches(home, remotes, metrics);
  tasks.push(connectRemotes(remotes, runner, signal));

  // Every replica serves the webhooks and the extender.
  let scheduler: Scheduler | undefined;
  const hasExtender = extenderSchedulersOf(options);
  const certificate = new WebhookCertificate({ home, homeClient, metrics, log });
  const leadership = { scheduler: () => scheduler, credential: () => certificate.replicaCredential };
  // The webhook and the extender have a link each, so that a timeout in a burst of admissions does not cut off the other.
  const linkToLeader = () => new LeaderLink({ ...leadership, leader: () => election.otherLeader, metrics, log });
  const webhookApp = createApp(log, (app) => {
    const { schedulerName, daemonSetController: daemonSetControllers = [] } = options;
    addWebhookRoutes(
      app,
      { home, homeClient, remotes, leader: linkToLeader(), metrics, log },
      { schedulerName: schedulerName || undefined, hasExtender, daemonSetControllers },
    );
    addLeaderRoutes(app, leadership);
  });
  const webhook = httpsServer(webhookApp, {});
  shedConnections(webhook, stop);
  const webhookPort = await listen('the webhooks', webhook, options.webhookAddress, signal);
  tasks.push(certificate.run(webhook, runner, signal));

  // No two live processes on one host can have this address.
  const identity = `${hostname()}_${options.metricsAddress.host ?? ''}:${port}`;
  const election: Election = new Election({
    client: homeClient,
    lease: { namespace: options.namespace, name: LEADER_LEASE },
    identity,
    url: replicaUrlOf(options, webhookPort),
    log,
    timing: timingFor(options.leaseDuration),
  });
  const verbs = new Verbs(home, linkToLeader());
  await serveExtender(extenderApp(verbs, metrics, log), options.extenderAddress, options.extenderTls, log, signal);

  const { live, ready } = homeChecks(home, election);
  checks.live.push(live);
  checks.ready.push(() => certificate.problem, ready);
  metrics.gauge('leader', () => [[{}, Number(election.isLeader)]]);
  starting = undefined;
  log.info({ home: met.id, identity }, 'started');

  // Only the leader has a scheduler, which it builds anew for each term, and only the leader runs the controllers.
  const settings = {
    version: met.version,
    kubelet: kubeletOptionsOf(options),
    tokenRenewalMs: options.tokenRenewal,
    hasExtender,
    leadingMs: () => Math.min(performance.now(), election.leadsUntilMs),
  };
  if (!settings.kubelet) log.warn('logs, exec and port-forward will not work without --node-address');
  const onAnswer = (remote: string, reason: string) => metrics.count('decisions_total', { remote, reason });
  const lead = (term: AbortSignal) => {
    if (term.aborted) return Promise.resolve();
    scheduler = new Scheduler({ home, remotes, hasExtender, clock: systemClock, reportFault, onAnswer });
    term.addEventListener('abort', () => (scheduler = undefined));
    scheduler.start(term);
    reportScheduling({ home, remotes, metrics }, scheduler.state, term);
    return runControllers({ home, homeClient, remotes, scheduler, runner, events, metrics, log }, settings, term);
  };
  const handedOver = election.run(lead, stop);
  // The API server goes on calling a stopping replica's webhook until it has seen the endpoint go.
  const drained = whenAborted(stop).then(() => pause(options.shutdownDelay, signal));
  await Promise.race([Promise.all([handedOver, drained]), ...tasks]);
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
