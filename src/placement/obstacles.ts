import type { Pod, Volume } from '../api/objects.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';
import { isApiAccessVolume } from '../translation/volumes.ts';
import { beyondBaseline } from './pod-security.ts';

function inVolume(volume: Volume): string | undefined {
  const field = `spec.volumes[${volume.name}]`;
  if (volume.ephemeral) return `${field}.ephemeral makes a claim at home, which cannot travel: use an emptyDir`;
  const claim = volume.persistentVolumeClaim?.claimName;
  if (claim) return `${field}.persistentVolumeClaim: the claim ${claim} is not mapped to a remote one`;
  if (isApiAccessVolume(volume)) return undefined;
  for (const source of volume.projected?.sources ?? []) {
    if (source.serviceAccountToken) return `${field} projects a serviceAccountToken that the policy does not grant`;
    const issued = ['clusterTrustBundle', 'podCertificate'].find((name) => name in source);
    if (issued) return `${field} projects a ${issued}, which cannot travel`;
  }
  return undefined;
}

/** What a copy would lack on any remote. */
export function obstacleAnywhere({ spec }: Pod): string | undefined {
  if (spec.resourceClaims?.length) return "spec.resourceClaims name home's devices, which cannot travel";
  return spec.volumes?.map(inVolume).find(Boolean);
}

/** What a copy would lack on this remote. */
export function obstacleAt(pod: Pod, cluster: RemoteCluster): string | undefined {
  const field = cluster.spec.podSecurity === 'Privileged' ? undefined : beyondBaseline(pod);
  return field && `${field} is more than the RemoteCluster's podSecurity (Baseline) allows`;
}
