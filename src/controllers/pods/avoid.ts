import { parseDurationMs } from '../../api/duration.ts';
import { keyOf, timestamp, type Pod } from '../../api/objects.ts';
import type { Avoidance } from '../../api/remote-cluster.ts';
import type { Remote } from '../../cache/remote.ts';
import { RemoteClusters } from '../../kube/kinds.ts';
import { avoidanceKeyOf, avoidanceOf } from '../../placement/filters/avoidance.ts';
import { restore } from '../../translation/originals.ts';
import type { StatusParts } from './home-status.ts';

const SHORTEST_MS = 5 * 60_000;
const MOST_ENTRIES = 100;

/** Keeps pods like this one off the remote for a while. The RemoteCluster's status says so, for a later leader too. */
export async function avoidForSuchPods(
  { home, homeClient, clock, remote: { cluster } }: StatusParts & { remote: Remote },
  stored: Pod,
  scope: Avoidance['scope'],
): Promise<void> {
  const pod = restore(stored);
  const existing = avoidanceOf(pod, cluster);
  if (existing?.scope === 'All' || existing?.scope === scope) return;
  const until = timestamp(clock.nowMs() + Math.max(SHORTEST_MS, parseDurationMs(cluster.spec.pendingTimeout)));
  const others = cluster.status?.avoided?.filter((entry) => entry !== existing) ?? [];
  const avoided = [...others, { shape: avoidanceKeyOf(pod), pod: keyOf(pod.metadata), scope, until }].slice(
    -MOST_ENTRIES,
  );
  home.clusters.assume(
    await homeClient.replace(RemoteClusters, { ...cluster, status: { ...cluster.status, avoided } }, 'status'),
  );
}
