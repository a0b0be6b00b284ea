// This is the only code that deletes a remote claim.
import { HOME_UID_ANNOTATION, PROVISIONAL_ANNOTATION } from '../../api/names.ts';
import { keyOf, namespaceOf, uidOf, type Claim, type PersistentVolume } from '../../api/objects.ts';
import { Claims, PersistentVolumes } from '../../kube/kinds.ts';
import { creatorOf, isForeign, ownerOf } from '../../translation/remote-namespace.ts';
import { isTakenOver } from '../../translation/unowned-claims.ts';
import {
  provisionedNameFor,
  remoteClaimKeyOf,
  SELECTED_NODE_ANNOTATION,
  volumeNameFor,
  volumeRecordOf,
  type VolumeRecord,
} from '../../translation/volumes.ts';
import type { VolumeParts } from './provisioning.ts';

const GONE_CHECK_MS = 5000;

/** A volume whose `claimRef` has no UID is waiting for a claim, and has not been left by one. */
const isDeletable = ({ spec }: PersistentVolume): boolean =>
  spec?.persistentVolumeReclaimPolicy === 'Delete' && !!spec.claimRef?.uid;

/**
 * Deletes a volume's remote claim, but only if Spillway provisioned the claim with this very UID, and live
 * reads show that the home claim is gone and that the volume's reclaim policy is `Delete`.
 */
export async function reclaim(
  { home, homeClient, remote, remoteClient, metrics }: VolumeParts,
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
  // This volume is from before a take-over, on one side of it or the other. Nobody has asked for that data to be deleted.
  if (isForeign(found, home.id) || isTakenOver(found)) return undefined;
  if (!found.metadata.deletionTimestamp) {
    await client.delete(Claims, found.metadata);
    metrics.count('volume_operations_total', { remote: remote.name, operation: 'delete' });
  }
  // The volume stays, and counts against budgets, until the remote claim has gone.
  return GONE_CHECK_MS;
}

/** The home claim that a provisional claim was made for, if this home made it through this RemoteCluster. */
function homeClaimOf({ home, remote }: VolumeParts, there: Claim): Claim | undefined {
  const { [PROVISIONAL_ANNOTATION]: name, [HOME_UID_ANNOTATION]: uid } = there.metadata.annotations ?? {};
  const namespace = ownerOf(there, home.id);
  if (!name || !uid || creatorOf(there) !== remote.name || !remote.cache.owns(namespace, namespaceOf(there)))
    return undefined;
  const claim = { metadata: { namespace, name, uid } };
  return provisionedNameFor(claim) === there.metadata.name ? claim : undefined;
}

/**
 * Deletes a provisional claim that no volume records or ever will, because live reads show that its home claim is gone
 * or has another volume. A node that is merely selected on another remote is not enough, since that can be undone.
 */
export async function reclaimProvisional(parts: VolumeParts, there: Claim): Promise<void> {
  const { home, homeClient, remote, remoteClient, metrics } = parts;
  const madeFor = homeClaimOf(parts, there);
  // The remote's scheduler selects a node only for a pod that mounts the claim, whoever sent that pod.
  if (!madeFor || there.metadata.annotations?.[SELECTED_NODE_ANNOTATION]) return;
  const volumeName = volumeNameFor(uidOf(madeFor));
  // A claim that was restored from a backup has the recorded name, and a new UID.
  const recordsIt = (record: VolumeRecord | undefined) =>
    record?.remoteClaimUid === uidOf(there) ||
    (record?.remote === remote.name && remoteClaimKeyOf(record) === keyOf(there.metadata));
  const isOrphaned = (claim: Claim | undefined, volume: PersistentVolume | undefined) => {
    if (volume) return !!volumeRecordOf(volume) && !recordsIt(volumeRecordOf(volume));
    if (!claim || uidOf(claim) !== uidOf(madeFor)) return true;
    return !!claim.spec?.volumeName && claim.spec.volumeName !== volumeName;
  };
  const { claims, volumes, provisioned } = home.storage;
  if (!isOrphaned(claims.get(keyOf(madeFor.metadata)), volumes.get(volumeName))) return;
  if ([...provisioned.values()].some(recordsIt)) return;
  // The volume is read last, so that one which was made just before the home claim went is seen.
  const claim = await homeClient.get(Claims, madeFor.metadata);
  if (!isOrphaned(claim, await homeClient.get(PersistentVolumes, { name: volumeName }))) return;
  // With the resourceVersion, the deletion fails if the claim has been confirmed meanwhile.
  await remoteClient().deleteUnchanged(Claims, there);
  metrics.count('volume_operations_total', { remote: remote.name, operation: 'delete' });
}
