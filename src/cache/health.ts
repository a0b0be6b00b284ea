// What is known of a remote's health, and the wording of each problem that makes it unusable.
import { unlessEmpty } from '../api/equality.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { CredentialError, hasCode, TooLargeError } from '../kube/errors.ts';
import type { Cache } from '../kube/informer.ts';
import { messageOf } from '../telemetry/logger.ts';

export interface Problem {
  reason: 'Unreachable' | 'Unauthorized' | 'WrongCluster' | 'ReplyTooLarge';
  message: string;
}

export interface Health {
  /** It is undefined while all is well, and until the first probe has ended. */
  problem?: Problem;
  /** The identity of the cluster, once it answers and all its caches have been listed. */
  syncedWith?: string;
  /** Why the remote cannot be used. While this is set its caches may be stale, and nothing may be concluded from them. */
  unavailable?: string;
  /** The optional kinds that cannot be read, by their plurals. Their caches say nothing. */
  denied?: string[];
  /** Those of them that the cluster does not serve. For the others, the credential lacks the right. */
  unserved?: string[];
  /** Its Kubernetes version, if it tells. */
  version?: string;
  /** The recent fields of a pod that it has been seen to drop, because their feature gates are off. */
  dropped?: string[];
}

export function unreadAmong(caches: Cache[]): Pick<Health, 'denied' | 'unserved'> {
  const unread = caches.filter(({ synced }) => !synced);
  const pluralsOf = (some: Cache[]) => unlessEmpty(some.map(({ kind }) => kind.plural));
  return { denied: pluralsOf(unread), unserved: pluralsOf(unread.filter(({ lastError }) => hasCode(lastError, 404))) };
}

export function wrongCluster(cluster: RemoteCluster, foundId: string): Problem | undefined {
  const pinned = cluster.status?.clusterId;
  if (!pinned || pinned === foundId) return undefined;
  const message = `the credential leads to the cluster ${foundId}, not to ${pinned}: put the right one back, or remove this remote and add it again`;
  return { reason: 'WrongCluster', message };
}

/** A tenant may read this. The full message can name Spillway's own Secret, or quote a credential's plugin. */
export const describeProblem = ({ reason, message }: Problem): string =>
  `${reason}: ${reason === 'Unreachable' ? message : "the RemoteCluster's status tells its admin more"}`;

export const tooLarge = (cause: string): Problem => ({
  reason: 'ReplyTooLarge',
  message: `${cause}, which no real cluster sends: check the address in the credential, and any proxy in between`,
});

export function problemOf(error: unknown): Problem {
  if (error instanceof TooLargeError) return tooLarge(error.message);
  if (hasCode(error, 401))
    return { reason: 'Unauthorized', message: 'the remote rejects the credential: run "spillway remote add" again' };
  const refused = error instanceof CredentialError || hasCode(error, 403);
  return { reason: refused ? 'Unauthorized' : 'Unreachable', message: messageOf(error) };
}
