import type { Store } from '../../kube/store.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import { REFUSALS } from './access.ts';
import type { RateLimit } from './rate-limit.ts';
import type { RemoteTunnel } from './remote-tunnel.ts';

const DIRECTIONS = ['to_home', 'to_remote'] as const;
const RESULTS = ['Carried', ...REFUSALS];

export function reportTunnels(remotes: Store<RemoteTunnel>, metrics: Metrics, signal: AbortSignal): void {
  const all = () =>
    Array.from(remotes.values(), (remote) => ({
      remote,
      labels: { remote: remote.name },
      tunnels: [...remote.tunnels.values()],
    }));
  const sum = (figures: number[]) => figures.reduce((total, each) => total + each, 0);
  metrics.keepRemotes((name) => remotes.get(name) !== undefined);
  metrics.gauge('tunnel_carriers', () =>
    all().map(({ labels, tunnels }) => [labels, sum(tunnels.map(({ carriers }) => carriers.length))]),
  );
  metrics.gauge('tunnel_buffered_bytes', () =>
    all().map(({ labels, tunnels }) => [labels, sum(tunnels.map(({ buffers }) => buffers.bytes))]),
  );
  metrics.gauge('tunnel_connections', () =>
    all().flatMap(({ labels, tunnels }) =>
      tunnels.map(
        ({ place, connections }) => [{ ...labels, home_namespace: place.homeNamespace }, connections] as const,
      ),
    ),
  );
  metrics.gauge('tunnel_round_trip_seconds', () =>
    all().flatMap(({ remote, labels }) => {
      const { roundTripMs } = remote.report();
      return roundTripMs === undefined ? [] : [[labels, roundTripMs / 1000] as const];
    }),
  );

  // Counting each chunk as it passes would cost more than passing it.
  const counted = new WeakMap<RateLimit, number>();
  metrics.beforeScrape(() => {
    for (const { remote, labels } of all()) {
      for (const direction of DIRECTIONS) {
        const rate = remote.rates[direction];
        metrics.count('tunnel_bytes_total', { ...labels, direction }, rate.bytes - (counted.get(rate) ?? 0));
        counted.set(rate, rate.bytes);
        for (const result of RESULTS) metrics.count('tunnel_connections_total', { ...labels, direction, result }, 0);
      }
    }
  }, signal);
}
