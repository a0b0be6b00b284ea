// A remote claim is provisional from its creation until a PersistentVolume at home records it. That tells a claim whose
// provisioning was cut short, and which is empty, from one whose volume an admin has deleted, and which must be kept.
import { PROVISIONAL_ANNOTATION } from '../../api/names.ts';
import { refOf, uidOf } from '../../api/objects.ts';
import { watchRemote } from '../../cache/remote.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Claims } from '../../kube/kinds.ts';
import { isProvisional, remoteClaimKeyOf, volumeNamedBy, type VolumeRecord } from '../../translation/volumes.ts';
import type { VolumeParts } from './provisioning.ts';
import { reclaimProvisional } from './reclaim.ts';

const RECHECK_MS = 5000;

/** Ends the provisional state of a volume's remote claim. This must succeed before a copy that mounts it is sent. */
export async function confirmClaim(
  { remote: { cache }, remoteClient }: Pick<VolumeParts, 'remote' | 'remoteClient'>,
  record: VolumeRecord,
): Promise<void> {
  const key = remoteClaimKeyOf(record);
  const there = cache.claims.get(key) ?? (await remoteClient().get(Claims, refOf(key)));
  if (!there || uidOf(there) !== record.remoteClaimUid || !isProvisional(there)) return;
  const metadata = { uid: uidOf(there), annotations: { [PROVISIONAL_ANNOTATION]: null } };
  cache.claims.assume(await remoteClient().patch(Claims, there.metadata, { metadata }));
}

/** Confirms each provisional claim on one remote, or has it deleted. Its keys are those of the remote's claims. */
export function provisionalClaimController(parts: VolumeParts): Controller {
  const { home, remote } = parts;
  const { cache, connection } = remote;
  const { provisioned } = home.storage;
  return {
    name: 'provisional-claims',
    remote: remote.name,
    concurrency: 8,
    watches: [
      watch(cache.claims, (claim, _, key) => claim && isProvisional(claim) && key),
      watch(provisioned, (record) => record?.remote === remote.name && remoteClaimKeyOf(record)),
      ...watchRemote(home, remote, () => [...cache.claims.keys()]),
    ],
    async reconcile(key) {
      const there = cache.claims.get(key);
      if (!there || !isProvisional(there) || there.metadata.deletionTimestamp) return undefined;
      if (connection.unavailable || connection.isDenied(Claims)) return undefined;
      const record = provisioned.get(volumeNamedBy(there));
      if (record?.remoteClaimUid !== uidOf(there)) {
        await reclaimProvisional(parts, there);
        // Few claims stay provisional, and a check reads only the caches until the claim looks orphaned.
        return RECHECK_MS;
      }
      if (record.remote === remote.name) await confirmClaim(parts, record);
      return undefined;
    },
  };
}
