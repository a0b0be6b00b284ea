import { uidOf, type PersistentVolume } from '../../api/objects.ts';
import { Claims, PersistentVolumes } from '../../kube/kinds.ts';
import type { VolumeRecord } from '../../translation/volumes.ts';
import type { VolumeParts } from './provisioning.ts';

const GONE_CHECK_MS = 5000;

/** A volume whose `claimRef` has no UID is waiting for a claim, and has not been left by one. */
const isDeletable = ({ spec }: PersistentVolume): boolean =>
  spec?.persistentVolumeReclaimPolicy === 'Delete' && !!spec.claimRef?.uid;

/**
 * This is the only code that deletes a remote claim. It does so only if Spillway provisioned the claim with this very
 * UID, and live reads show that the home claim is gone and that the volume's reclaim policy is `Delete`.
 */
export async function reclaim(
  { homeClient, remote, remoteClient, metrics }: VolumeParts,
  volume: PersistentVolume,
  record: VolumeRecord,
): Promise<number | undefined> {
  const { namespace, name = '', uid } = volume.spec?.claimRef ?? {};
  const client = remoteClient();
  const { syncedWith } = remote.connection;
  if (!isDeletable(volume)) return undefined;
  const claim = await homeClient.get(Claims, { namespace, name });
  if (claim && uidOf(claim) === uid) return undefined;
  // The volume is read last, so that a late change to `Retain` counts. Its answer also proves that the 404 was home's.
  const live = await homeClient.get(PersistentVolumes, volume.metadata);
  if (!live || uidOf(live) !== uidOf(volume) || !isDeletable(live) || live.spec?.claimRef?.uid !== uid)
    return undefined;

  const found = await client.get(Claims, { namespace: record.remoteNamespace, name: record.remoteClaim });
  if (!found || uidOf(found) !== record.remoteClaimUid) {
    // On another cluster, the claim's absence says nothing about the data.
    if (syncedWith === record.clusterId) await homeClient.delete(PersistentVolumes, live.metadata);
    return undefined;
  }
  if (!found.metadata.deletionTimestamp) {
    await client.delete(Claims, found.metadata);
    metrics.count('volume_operations_total', { remote: remote.name, operation: 'delete' });
  }
  // The volume stays, and counts against budgets, until the remote claim has gone.
  return GONE_CHECK_MS;
}
