import { CLUSTER_LABEL, HOME_LABEL, HOME_UID_ANNOTATION } from '../../api/names.ts';
import { keyOf, refOf, uidOf, type Claim } from '../../api/objects.ts';
import { identify } from '../../cache/credential.ts';
import type { RemoteCluster } from '../../api/remote-cluster.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { Claims } from '../../kube/kinds.ts';
import { adoptCommand, namesakeKeyOf } from '../../translation/unowned-claims.ts';
import { listVolumes, type VolumeSummary } from '../volumes.ts';
import { ok, warning, type Result } from './findings.ts';

/** `homeClaimUids` has the claims that exist at home, which covers one that is still being provisioned. */
export function judgeVolumes(remoteClaims: Claim[], volumes: VolumeSummary[], homeClaimUids: Set<string>): Result[] {
  const byUid = new Map(volumes.map((volume) => [volume.remoteClaimUid, volume]));
  const boundKeys = new Set(volumes.filter(({ phase }) => phase === 'Bound').map(({ remoteClaim }) => remoteClaim));
  const orphans = remoteClaims.flatMap((claim) => {
    const volume = byUid.get(uidOf(claim));
    const isUsed =
      volume?.phase === 'Bound' || homeClaimUids.has(claim.metadata.annotations?.[HOME_UID_ANNOTATION] ?? '');
    // A claim that was restored from a backup is reported below, with the volume that is to adopt it.
    if (isUsed || claim.metadata.deletionTimestamp || boundKeys.has(keyOf(claim.metadata))) return [];
    const { namespace = 'NAMESPACE', name } = refOf(namesakeKeyOf(claim) ?? 'CLAIM');
    const remedy = volume
      ? `bind a new claim to the volume ${volume.name} to get the data back, or set that volume's reclaim policy to Delete`
      : `no volume at home stands for it, so a new claim of that name waits: give that its data with "${adoptCommand(namespace, name)}", or delete it on the remote once its data is not needed`;
    return warning(`the remote claim ${keyOf(claim.metadata)} is kept, although its home claim has gone`, remedy);
  });
  const existing = new Set(remoteClaims.map(uidOf));
  const lost = volumes
    .filter(({ remoteClaimUid, phase }) => phase === 'Bound' && !existing.has(remoteClaimUid))
    .map(({ claim = '', remoteClaim }) => {
      const { namespace = '', name } = refOf(claim);
      return warning(
        `the volume of the claim ${claim} is lost, since the remote claim ${remoteClaim} has gone`,
        `once that has been restored from a backup, run "${adoptCommand(namespace, name)}". Otherwise delete the claim and its pods, to start with an empty volume`,
      );
    });
  if (orphans.length + lost.length > 0) return [...orphans, ...lost];
  return remoteClaims.length > 0
    ? [ok(`each of the ${remoteClaims.length} claims that Spillway made there has its home claim`)]
    : [];
}

export async function checkVolumes(
  home: KubeClient,
  remote: KubeClient,
  { metadata, spec }: RemoteCluster,
): Promise<Result[]> {
  const labelSelector = `${HOME_LABEL}=${await identify(home)},${CLUSTER_LABEL}=${metadata.name}`;
  // Home is read on both sides of the remote, so that a claim which is being provisioned looks neither lost nor orphaned.
  const volumes = await listVolumes(home, metadata.name);
  const remoteClaims = await remote
    .list(Claims, { namespace: spec.namespace || undefined, labelSelector })
    .catch(ignoring(403));
  // The check of permissions reports a credential that may not list them.
  if (!remoteClaims) return [];
  const homeClaims = remoteClaims.length > 0 ? await home.list(Claims, { metadataOnly: true }) : [];
  return judgeVolumes(remoteClaims, volumes, new Set(homeClaims.map(uidOf)));
}
