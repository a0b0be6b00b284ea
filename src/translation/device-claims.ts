// A pod's ResourceClaims at home, and the claims that stand for them on a remote. Home's own stay unallocated.
import type { ResourceClaim, ResourceClaimSpec } from '../api/devices.ts';
import { CLUSTER_LABEL, shortened, type ClusterId } from '../api/names.ts';
import { namespaceOf, uidOf, type Pod, type PodSpec } from '../api/objects.ts';
import type { Place } from './mirrored.ts';
import { ownerLabels } from './remote-namespace.ts';

/** Kubernetes puts this on a claim that it makes from a template: the name under which the pod lists the claim. */
const POD_CLAIM_NAME_ANNOTATION = 'resource.kubernetes.io/pod-claim-name';
/** A name may have 253 characters, and a UID with its dash takes 37. */
const LONGEST_PREFIX = 216;
/** A pod or a claim that is only in a file has no UID yet. */
const UNKNOWN_UID = 'uid';

/** One entry of a pod's `spec.resourceClaims`, with what home knows of the claim behind it. */
export interface PodClaim {
  /** The name under which the pod lists it. */
  name: string;
  /** It is set if the pod names a claim, which other pods may name too, and not a template. */
  shared?: { name: string; uid: string | undefined };
  /** It is unset if the claim or its template is missing. */
  spec?: ResourceClaimSpec;
  /** Why no cluster can serve it now. */
  problem?: string;
  isAllocatedAtHome?: boolean;
  /** Kubernetes has yet to make the claim from its template. */
  isAwaited?: boolean;
  /** The remote on which other pods use it, or the cluster that has been promised to one of them. */
  usedOn?: ClusterId;
}

export const sharedClaimsOf = ({ spec }: Pod): string[] =>
  spec.resourceClaims?.flatMap(({ resourceClaimName }) => resourceClaimName || []) ?? [];

/** The key of a claim that is made from a template. Its real name has a random part, which is known only later. */
export const generatedKeyOf = (namespace: string, name: string, podUid: string): string =>
  `${namespace}/${name}-${podUid}`;

/** The pod that Kubernetes made the claim for, and the claim's key. */
export function generatedFor(claim: ResourceClaim): { podUid: string; key: string } | undefined {
  const name = claim.metadata.annotations?.[POD_CLAIM_NAME_ANNOTATION];
  const owner = claim.metadata.ownerReferences?.find(({ kind, controller }) => kind === 'Pod' && controller);
  return name && owner ? { podUid: owner.uid, key: generatedKeyOf(namespaceOf(claim), name, owner.uid) } : undefined;
}

/** The keys of the claims of a stored pod, in the order of its `spec.resourceClaims`. */
export const claimKeysOf = (pod: Pod): string[] =>
  (pod.spec.resourceClaims ?? []).map(({ name, resourceClaimName }) =>
    resourceClaimName ? `${namespaceOf(pod)}/${resourceClaimName}` : generatedKeyOf(namespaceOf(pod), name, uidOf(pod)),
  );

/** The name on a remote ends in a UID, so a namesake that is created later at home never gets the same claim. */
export const remoteNameOfClaim = ({ name, shared }: PodClaim, pod: Pod): string =>
  shared
    ? `${shortened(shared.name.replaceAll('.', '-'), LONGEST_PREFIX)}-${shared.uid || UNKNOWN_UID}`
    : `${name}-${uidOf(pod) || UNKNOWN_UID}`;

export const resourceClaimsForCopy = (claims: PodClaim[] | undefined, pod: Pod): PodSpec['resourceClaims'] =>
  claims?.map((claim) => ({ name: claim.name, resourceClaimName: remoteNameOfClaim(claim, pod) }));

/** The spec travels whole, with any opaque configuration. */
export function remoteDeviceClaimFor(claim: PodClaim, pod: Pod, { homeId, remote, namespace }: Place): ResourceClaim {
  const labels = { ...ownerLabels(homeId, namespaceOf(pod)), [CLUSTER_LABEL]: remote };
  return { metadata: { name: remoteNameOfClaim(claim, pod), namespace, labels }, spec: claim.spec ?? {} };
}
