// After a restore of home's etcd, the remotes know more about a pod's life than home does.
import { namespaceOf, timeMs, uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from './home-cache.ts';
import type { Remote } from './remote.ts';
import type { Remotes } from './remotes.ts';

export const hasHadCopy = ({ cache, departures }: Remote, pod: Pod): boolean =>
  departures.has(uidOf(pod)) || cache.copies.of(uidOf(pod)).length > 0;

/** The remote on which the pod has a copy, or is known to have had one. */
export function remoteOfCopy(remotes: Remotes, pod: Pod): Remote | undefined {
  for (const remote of remotes.values()) if (hasHadCopy(remote, pod)) return remote;
  return undefined;
}

/** Whether this process began to connect to the remote less than that long ago, and has yet to learn which copies it has. */
export const isBeingRead = ({ cluster, connection, createdMs }: Remote, withinMs: number, nowMs: number) =>
  nowMs < createdMs + withinMs && !!connection.unavailable && !connection.problem && !!cluster.status?.clusterId;

/** Whether an earlier process may have sent the pod to the remote. */
export const mayHaveBeenSent = (home: HomeCache, { cluster, createdMs }: Remote, pod: Pod): boolean =>
  timeMs(pod.metadata.creationTimestamp) < createdMs && !!home.policyFor(namespaceOf(pod), cluster);
