// Each home renews a Lease on each remote, so that a live neighbour can be told from a predecessor that is gone.
import { ACCOUNT_NAMESPACE, accountNameOf, GROUP } from '../api/names.ts';
import { timeMs, type Lease, type Ref } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';

export const BEAT_EVERY_MS = 10_000;
export const SILENT_AFTER_MS = 120_000;

/** On a RemoteCluster: the IDs of the other homes whose work there an admin has chosen to leave, with commas between. */
export const LEFT_HOMES_ANNOTATION = `${GROUP}/left-homes`;

export const leftHomesOf = (cluster: RemoteCluster | undefined): string[] =>
  cluster?.metadata.annotations?.[LEFT_HOMES_ANNOTATION]?.split(',').filter(Boolean) ?? [];

/** `scope` is the one namespace that the credential covers, if any. */
export const heartbeatNamespaceOf = (scope: string | undefined): string => scope || ACCOUNT_NAMESPACE;

export const heartbeatOf = (homeId: string, { metadata, spec }: RemoteCluster): Required<Ref> => ({
  namespace: heartbeatNamespaceOf(spec.namespace),
  name: accountNameOf(homeId, metadata.name),
});

/**
 * The home that an account, or its Lease, is named after. RBAC lets an account write only the Lease of its own name, so
 * the name is evidence, and the Lease's labels and holder are not.
 */
export const homeIdIn = (accountName: string): string | undefined =>
  /^spillway-.+-([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/.exec(accountName)?.[1];

/** When each home was last heard from, by the remote's clock. A Lease that was never renewed says nothing. */
export function lastBeatsMsIn(leases: Iterable<Lease>): Map<string, number> {
  const beatsMs = new Map<string, number>();
  for (const { metadata, spec } of leases) {
    const [homeId, beatMs] = [homeIdIn(metadata.name), timeMs(spec?.renewTime)];
    if (homeId && beatMs > (beatsMs.get(homeId) ?? 0)) beatsMs.set(homeId, beatMs);
  }
  return beatsMs;
}

export const takeOverCommand = (remote: string, homeId: string): string =>
  `spillway remote add ${remote} --take-over ${homeId}`;

/** For a pod or a claim that waits for a silent home's namesake. */
export const silentHomeRemedy = (remote: string, homeId: string): string =>
  `If this cluster replaces that one, an admin has to run "${takeOverCommand(remote, homeId)}", and otherwise the same with --leave in place of --take-over`;
