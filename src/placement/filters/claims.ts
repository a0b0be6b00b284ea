// Where a pod's claims let it go. These rules read home's objects alone.
import type { Pod, Volume } from '../../api/objects.ts';
import type { PolicySpec } from '../../api/policy.ts';
import type { MountedClaim } from '../../translation/claims.ts';
import { remoteClaimName } from '../../translation/defaults.ts';

const nameOf = ({ claim }: MountedClaim): string => claim.metadata.name;

export const whyClaimNotHome = ([first]: MountedClaim[]): string | undefined =>
  first && `the claim ${nameOf(first)} is provisioned by Spillway, which keeps its data on a remote`;

const unmapped = ({ name, persistentVolumeClaim: source }: Volume, target: string): string =>
  `spec.volumes[${name}].persistentVolumeClaim: the claim ${source?.claimName} is not mapped to ${target} in the policy's volumeClaims`;

const otherVolumesOf = ({ spec }: Pod, claims: MountedClaim[]): Volume[] =>
  spec.volumes?.filter(({ name }) => !claims.some(({ volume }) => volume === name)) ?? [];

function whyAtHome(volume: Volume, policy: PolicySpec): string | undefined {
  if (volume.ephemeral)
    return `spec.volumes[${volume.name}].ephemeral makes a claim at home, which cannot travel: give it the storageClassName spillway, or use an emptyDir`;
  const claim = volume.persistentVolumeClaim?.claimName;
  if (!claim || policy.volumeClaims?.some(({ name }) => name === claim)) return undefined;
  return `${unmapped(volume, 'a remote one')}, and is not of a class such as spillway: have it mapped, or use that class`;
}

/** Why the pod's claims keep it from every remote. */
export function claimObstacleAnywhere(pod: Pod, policy: PolicySpec, claims: MountedClaim[]): string | undefined {
  const atHome = otherVolumesOf(pod, claims)
    .map((volume) => whyAtHome(volume, policy))
    .find(Boolean);
  const [first] = claims;
  if (!first) return atHome;
  if (atHome)
    return `the pod's claims are both on a remote (${nameOf(first)}) and at home, and it can run in only one cluster: ${atHome}`;
  const broken = claims.find(({ problem }) => problem);
  if (broken) return `the claim ${nameOf(broken)} cannot be used, because ${broken.problem}`;
  const [one, ...others] = claims.filter(({ remote }) => remote !== undefined);
  const another = others.find(({ remote }) => remote !== one?.remote);
  if (!one || !another) return undefined;
  return `the pod's claims are on two remotes, ${nameOf(one)} on ${one.remote} and ${nameOf(another)} on ${another.remote}, and no data moves: mount only one of them`;
}

/** Why the pod's claims keep it from this remote. */
export function claimObstacleAt(
  pod: Pod,
  policy: PolicySpec,
  claims: MountedClaim[],
  remote: string,
): string | undefined {
  const elsewhere = claims.find((each) => each.remote !== undefined && each.remote !== remote);
  if (elsewhere) return `the claim ${nameOf(elsewhere)} is on ${elsewhere.remote}`;
  const claimed = otherVolumesOf(pod, claims).find(
    ({ persistentVolumeClaim: source }) => source && !remoteClaimName(source.claimName, policy, remote),
  );
  return claimed && `${unmapped(claimed, `one on ${remote}`)}: ask an admin to map it`;
}
