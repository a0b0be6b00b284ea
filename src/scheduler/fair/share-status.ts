import { clusterPolicyTeam, namespaceTeam, type Team } from '../../api/cluster-policy.ts';
import { unlessEmpty } from '../../api/equality.ts';
import type { Shares as ShareStatus } from '../../api/policy.ts';
import type { Lines } from './lines.ts';
import type { Shares } from './shares.ts';

/** The shares as statuses and metrics show them. */
export function shareViewOf(shares: Shares, lines: Lines) {
  function statusOf(team: Team): ShareStatus | undefined {
    const entries = [...shares.fairRemotes()].toSorted().flatMap((cluster) => {
      const [share, isWaiting] = [shares.on(cluster).get(team), lines.hasTeam(team, cluster)];
      if (!share && !isWaiting) return [];
      const percent = Math.round((share?.fraction ?? 0) * 1000) / 10;
      return { cluster, resource: share?.resource, percent, isWaiting: isWaiting || undefined };
    });
    return unlessEmpty(entries);
  }
  return {
    ofNamespace: (name: string) => statusOf(namespaceTeam(name)),
    ofClusterPolicy: (name: string) => statusOf(clusterPolicyTeam(name)),
    /** Each team's share of the remote, divided by its weight. */
    weightedOn: (remote: string) => Array.from(shares.on(remote), ([team, { weighted }]) => ({ team, weighted })),
  };
}
