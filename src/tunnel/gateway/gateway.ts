// The gateway runs at home, beside Spillway's replicas and independent of their leader. It carries every tunnel's traffic.
import { digestOf, GATEWAY_NAME } from '../../api/names.ts';
import { uidOf } from '../../api/objects.ts';
import type { GatewayReport } from '../../api/tunnel.ts';
import type { EventRecorder } from '../../kube/events.ts';
import { Store } from '../../kube/store.ts';
import { childOf, pause, repeat } from '../../kube/pause.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { isTunnelled } from '../../translation/relay.ts';
import { BufferPool } from '../buffers.ts';
import { Ports } from '../ports.ts';
import { Calls } from './calls.ts';
import { Heartbeat } from './heartbeat.ts';
import { reportTunnels } from './metrics.ts';
import { RemoteTunnel, type GatewayParts } from './remote-tunnel.ts';

const DRAIN_CHECK_MS = 200;
const PORT_RETRY_MS = 2000;

export interface GatewayOptions extends Omit<GatewayParts, 'identity' | 'pool' | 'serve' | 'onChange'> {
  /** Where home's pods reach it. */
  address: string;
  events: Pick<EventRecorder, 'record'>;
  metrics: Metrics;
}

export class Gateway {
  readonly remotes = new Store<RemoteTunnel>();
  readonly pool = new BufferPool();
  /** What it waits for before it can carry traffic. */
  obstacle: string | undefined = "reading home's RemoteClusters";
  readonly #options: GatewayOptions;
  readonly #parts: GatewayParts;
  readonly #calls: Calls;
  readonly #heartbeat: Heartbeat;

  constructor(options: GatewayOptions) {
    const { address, home, homeClient, log } = (this.#options = options);
    // A container that is restarted has its old address, and takes over its old Lease.
    const identity = `${GATEWAY_NAME}-${digestOf(address).slice(0, 10)}`;
    this.#heartbeat = new Heartbeat(
      homeClient,
      { name: identity, namespace: home.namespace },
      () => this.#report(),
      log,
    );
    this.#calls = new Calls({
      ...options,
      tunnelsTo: ({ namespace, offloaded }) =>
        [...(this.remotes.get(offloaded?.remote ?? '')?.tunnels.values() ?? [])].filter(
          ({ place }) => place.homeNamespace === namespace,
        ),
    });
    this.#parts = {
      ...options,
      identity,
      pool: this.pool,
      serve: (tunnel, stream, headers) => this.#calls.fromRelay(tunnel, stream, headers),
      onChange: () => this.#heartbeat.noteChange(),
    };
  }

  /** At `stop` it gives up its Lease, so that no new connection comes to it. `signal` ends everything. */
  async run(stop: AbortSignal, signal: AbortSignal): Promise<void> {
    const { home, homeClient, runner, metrics, log } = this.#options;
    const tasks: Promise<unknown>[] = [home.clusters.run(homeClient, signal)];
    await home.clusters.whenSynced(signal);
    this.obstacle = undefined;
    await home.clusters.changes.until(() => [...home.clusters.values()].some(isTunnelled), signal);

    // Nothing is carried until every NetworkPolicy and every pod is known.
    this.obstacle = "reading home's resources";
    tasks.push(...home.trafficCaches.map((cache) => cache.run(homeClient, signal)));
    await Promise.all(home.trafficCaches.map((cache) => cache.whenSynced(signal)));
    this.obstacle = undefined;
    log.info('carrying traffic');

    reportTunnels(this.remotes, metrics, signal);
    this.#followClusters(signal);
    const siteOf = ({ name }: RemoteTunnel) => ({ part: 'tunnel', remote: name });
    await Promise.all([
      ...tasks,
      this.#listen(signal),
      runner.runForEach(this.remotes, siteOf, (remote, life) => remote.run(life), signal),
      this.#heartbeat.run(childOf(stop, signal).signal),
    ]);
  }

  /** Asks the relays to use other gateways, and resolves once the last connection has ended. */
  async drain(delayMs: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    const tunnels = [...this.remotes.values()].flatMap((remote) => [...remote.tunnels.values()]);
    for (const carrier of tunnels.flatMap(({ carriers }) => carriers)) carrier.announceLeaving();
    if (tunnels.length > 0) await pause(clock, delayMs, signal);
    while (this.#calls.count > 0 && !signal.aborted) await pause(clock, DRAIN_CHECK_MS, signal);
  }

  #report(): GatewayReport {
    return {
      address: this.#options.address,
      remotes: Array.from(this.remotes.entries(), ([name, remote]) => [name, remote.report()]),
    };
  }

  #followClusters(signal: AbortSignal): void {
    const { clusters } = this.#options.home;
    const update = (name: string) => {
      const [cluster, known] = [clusters.get(name), this.remotes.get(name)];
      if (!cluster || !isTunnelled(cluster)) this.remotes.set(name, undefined);
      else if (known && uidOf(known.cluster) === uidOf(cluster)) return known.setCluster(cluster);
      else this.remotes.set(name, new RemoteTunnel(cluster, this.#parts));
      this.#heartbeat.noteChange();
    };
    clusters.changes.on((_, __, name) => update(name), signal);
    for (const name of clusters.keys()) update(name);
  }

  async #listen(signal: AbortSignal): Promise<void> {
    const { address, home, clock, log } = this.#options;
    const ports = new Ports(
      address,
      (socket, port) => this.#calls.fromHome(socket, port),
      (err) => log.warn({ err }, 'cannot accept calls to a copy'),
    );
    home.pods.changes.on((...states) => {
      for (const pod of [states[0], states[1]]) {
        for (const [, port] of pod?.offloaded?.gatewayPorts ?? []) {
          if (home.podsByGatewayPort.all(port).length > 0) ports.open(port);
          else ports.close(port);
        }
      }
    }, signal);
    await repeat(clock, PORT_RETRY_MS, () => ports.set(home.podsByGatewayPort.keys()), signal);
    ports.set(new Set());
  }
}
