import { keyOf } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote, RemoteClient } from '../../cache/remote.ts';
import type { Clock } from '../../kube/clock.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { serverTimeMsOf } from '../../kube/dated.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { Leases, Namespaces, pathOf } from '../../kube/kinds.ts';
import { microTime } from '../../kube/leases.ts';
import { BEAT_EVERY_MS, heartbeatOf, SILENT_AFTER_MS } from '../../translation/heartbeats.ts';

/** The remote's time comes in whole seconds, and after a round trip. */
const SAME_TIME_MS = 3000;

interface HeartbeatParts {
  home: HomeCache;
  remote: Remote;
  remoteClient: RemoteClient;
  clock: Clock;
  dismantled: WeakSet<Remote>;
}

/** `remote add` makes an account's Lease. A credential that was made by hand has none, and may be able to create it. */
async function createLease({ home, remote, remoteClient }: HeartbeatParts): Promise<void> {
  const metadata = heartbeatOf(home.id, remote.cluster);
  if (!remote.cluster.spec.namespace && !remote.cache.namespaces.get(metadata.namespace))
    await remoteClient()
      .create(Namespaces, { metadata: { name: metadata.namespace } })
      .catch(ignoring(409));
  await remoteClient().create(Leases, { metadata }).catch(ignoring(409));
}

/** Deletes a Lease that the leader created. One that has an account's labels goes with that account. */
export async function deleteOwnLease({ home, remote, remoteClient }: Omit<HeartbeatParts, 'clock'>): Promise<void> {
  const lease = remote.cache.heartbeats.get(keyOf(heartbeatOf(home.id, remote.cluster)));
  if (lease && !lease.metadata.labels) await remoteClient().delete(Leases, lease.metadata).catch(ignoring(403));
}

/** Renews this home's Lease on one remote. It writes the remote's own time, so that no two homes' clocks need agree. */
export function heartbeatController(parts: HeartbeatParts): Controller {
  const { home, remote, remoteClient, clock, dismantled } = parts;
  const { connection } = remote;
  let skewMs = 0;

  /** Returns whether the time that it wrote was the remote's. */
  async function renew(): Promise<boolean> {
    const writtenMs = clock.nowMs() + skewMs;
    const spec = {
      holderIdentity: home.id,
      leaseDurationSeconds: SILENT_AFTER_MS / 1000,
      renewTime: microTime(writtenMs),
    };
    const remoteMs = await serverTimeMsOf(remoteClient(), {
      method: 'PATCH',
      path: pathOf(Leases, heartbeatOf(home.id, remote.cluster)),
      contentType: 'application/merge-patch+json',
      body: { spec },
    });
    if (Math.abs(remoteMs - writtenMs) <= SAME_TIME_MS) return true;
    skewMs = remoteMs - clock.nowMs();
    return false;
  }

  async function beat(): Promise<void> {
    const isOnTime = await renew().catch(async (error: unknown) => {
      if (!hasCode(error, 404) || dismantled.has(remote)) throw error;
      await createLease(parts);
      return false;
    });
    if (!isOnTime) await renew();
  }

  return {
    name: 'heartbeat',
    remote: remote.name,
    maxRetryMs: BEAT_EVERY_MS,
    watches: [watch(connection.health, () => remote.name)],
    async reconcile() {
      if (connection.unavailable || connection.isDenied(Leases) || dismantled.has(remote)) return undefined;
      // Doctor reports a credential that may read Leases and not write its own.
      await beat().catch(ignoring(403));
      return BEAT_EVERY_MS;
    },
  };
}
