import { ABANDON_ANNOTATION } from '../../api/names.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { Remote } from '../../cache/remote.ts';

/** An abandoned remote that still answers gets this long to be cleaned after all. */
const LAST_CHANCE_MS = 30_000;

/** Whether the operator has asked for the remote's pods to fail. Deleting the RemoteCluster alone does not. */
export const asksToAbandon = ({ metadata }: RemoteCluster): boolean =>
  !!metadata.deletionTimestamp && metadata.annotations?.[ABANDON_ANNOTATION] === 'true';

/** The deletion may have waited for days, so the last chance counts from when this process saw the request. */
const firstAskedMs = new WeakMap<Remote, number>();

/** When the remote is given up with whatever still runs there, if the operator has asked for that. */
export function abandonmentTimeMs(remote: Remote, nowMs: number): number | undefined {
  if (!asksToAbandon(remote.cluster)) return undefined;
  const askedMs = firstAskedMs.get(remote) ?? nowMs;
  firstAskedMs.set(remote, askedMs);
  return remote.connection.problem ? 0 : askedMs + LAST_CHANCE_MS;
}

export const isAbandoned = (remote: Remote, nowMs: number): boolean =>
  nowMs >= (abandonmentTimeMs(remote, nowMs) ?? Infinity);
