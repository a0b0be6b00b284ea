import { setMaxListeners } from 'node:events';
import { CARRIER_PORT } from '../api/tunnel.ts';
import { KubeClient, uncompressed } from '../kube/client.ts';
import { systemClock as clock } from '../kube/clock.ts';
import { ControllerRunner } from '../kube/controller.ts';
import { EventRecorder } from '../kube/events.ts';
import { faultReporter } from '../kube/faults.ts';
import { HttpTransport } from '../kube/http-transport.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { whenAborted } from '../kube/pause.ts';
import { httpServer, listen, type Address } from '../serving/listen.ts';
import { operationsApp } from '../serving/operations.ts';
import type { Logger } from '../telemetry/logger.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { Gateway } from '../tunnel/gateway/gateway.ts';
import { HomeView } from '../tunnel/gateway/home-view.ts';
import { forwardPorts } from '../tunnel/gateway/port-forward.ts';
import { meetHome } from './meeting.ts';

/** Until home's proxies have seen that the gateway is stopping, new connections go on arriving. */
const SHUTDOWN_DELAY_MS = 5000;

/** The flags of `spillway gateway`. */
export interface GatewayFlags {
  namespace: string;
  address: string;
  metricsAddress: Address;
  allowKubeconfigExec?: boolean;
}

async function serve(
  access: Access,
  flags: GatewayFlags,
  log: Logger,
  stop: AbortSignal,
  signal: AbortSignal,
): Promise<void> {
  const metrics = new Metrics({ isGateway: true });
  metrics.reportProcess();
  let obstacle = (): string | undefined => 'starting';
  const checks = { live: [], ready: [() => (stop.aborted ? 'stopping' : obstacle())] };
  await listen('metrics', httpServer(operationsApp(metrics, checks, log)), flags.metricsAddress, signal);

  const homeClient = new KubeClient(uncompressed(access), { clock, signal });
  const report = (cause: string) => (obstacle = () => cause);
  const met = await meetHome(homeClient.with({ signal: stop }), { clock, log, report }, stop);
  if (!met) return;
  const events = new EventRecorder(homeClient, log);
  const gateway = new Gateway({
    address: flags.address,
    allowLocalAccess: flags.allowKubeconfigExec ?? false,
    home: new HomeView(met.id, flags.namespace, log),
    homeClient,
    clock,
    connect: (target) => new HttpTransport(target),
    openCarrier: (transport, relay, buffers) =>
      forwardPorts(transport, relay, [CARRIER_PORT, CARRIER_PORT + 1], buffers),
    runner: new ControllerRunner(clock, log, metrics, faultReporter(events, metrics, log)),
    events,
    metrics,
    log,
  });
  obstacle = () => gateway.obstacle;
  log.info({ home: met.id, address: flags.address }, 'started');
  const drained = whenAborted(stop).then(() => gateway.drain(SHUTDOWN_DELAY_MS, signal));
  await Promise.race([gateway.run(stop, signal), events.run(signal), drained]);
}

/** Builds the gateway from its parts, and runs it until it has been told to stop and its last connection has ended. */
export async function runGateway(access: Access, flags: GatewayFlags, log: Logger, stop: AbortSignal): Promise<void> {
  const everything = new AbortController();
  setMaxListeners(0, everything.signal);
  try {
    await serve(access, flags, log, stop, everything.signal);
  } finally {
    everything.abort();
  }
}
