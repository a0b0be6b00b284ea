import { sameJson, unlessEmpty } from '../api/equality.ts';
import { perLatest } from '../api/memo.ts';
import { isOwnKey } from '../api/names.ts';
import type { Affinity, Pod, Toleration, Volume } from '../api/objects.ts';
import type { PolicySpec } from '../api/policy.ts';
import type { RemoteCluster } from '../api/remote-cluster.ts';

/** Charts often write `affinity: {}`, or a few empty maps inside it. A list with an empty term does say something: no node. */
function saysAnything(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return typeof value === 'object' ? Object.values(value ?? {}).some(saysAnything) : value !== undefined;
}

/** The answer is remembered, since it is needed for the same pod several times for each remote. */
const hasOwnAffinity = perLatest(({ spec }: Pod) => saysAnything(spec.affinity));

/** The pod's affinity replaces the policy's, which replaces the RemoteCluster's. They are never merged. */
export function affinityFor(pod: Pod, policy: PolicySpec | undefined, cluster: RemoteCluster): Affinity | undefined {
  if (hasOwnAffinity(pod)) return pod.spec.affinity;
  return [policy?.podDefaults?.affinity, cluster.spec.podDefaults?.affinity].find(saysAnything);
}

/** The tolerations of the pod, the policy and the RemoteCluster add up. */
export function tolerationsFor(pod: Pod, policy: PolicySpec, cluster: RemoteCluster): Toleration[] | undefined {
  const tolerations = pod.spec.tolerations?.filter((toleration) => !isOwnKey(toleration.key ?? '')) ?? [];
  for (const added of [...(policy.podDefaults?.tolerations ?? []), ...(cluster.spec.podDefaults?.tolerations ?? [])]) {
    if (!tolerations.some((toleration) => sameJson(toleration, added))) tolerations.push(added);
  }
  return unlessEmpty(tolerations);
}

/** The claim's name on that remote. An entry for the remote beats one for every remote. */
export function remoteClaimName(claim: string, policy: PolicySpec, remote: string): string | undefined {
  const entries = policy.volumeClaims?.filter(({ name }) => name === claim) ?? [];
  const entry = entries.find(({ cluster }) => cluster === remote) ?? entries.find(({ cluster }) => !cluster);
  return entry && (entry.remoteName || claim);
}

export function withRemoteClaim(volume: Volume, claimName: string | undefined): Volume {
  if (claimName === undefined) return volume;
  return { name: volume.name, persistentVolumeClaim: { ...volume.persistentVolumeClaim, claimName } };
}
