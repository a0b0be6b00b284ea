// Gathers all that home knows which bears on where a pod may go.
import { perLatest, perObject } from '../api/memo.ts';
import { FORCING_CLASS, remoteNameOf } from '../api/names.ts';
import { namespaceOf, uidOf, type Claim, type Pod } from '../api/objects.ts';
import { whyOversized } from '../api/pod-limits.ts';
import type { Policy } from '../api/policy.ts';
import type { Requester, Subject } from '../placement/eligibility.ts';
import { overlookedPartnersOf } from '../placement/filters/across-clusters.ts';
import type { Need } from '../placement/needs/need.ts';
import type { PodClaim } from '../translation/device-claims.ts';
import { asksForGang, gangOf, gangRecordOf } from '../translation/gang.ts';
import { groupKeyOf } from '../translation/groups.ts';
import { intactOriginalsOf, originalsOf, restore, wasRemoteOnly, wasRewritten } from '../translation/originals.ts';
import { nominationOf } from '../translation/preemption.ts';
import { groupReferenceOf } from '../translation/scheduling-groups.ts';
import type { Domains } from '../translation/topology.ts';
import { fleetOf } from './fleet-pods.ts';
import { groupStandingOf } from './group-standing.ts';
import type { HomeCache } from './home-cache.ts';

/** What the caller knows better than the cache does. */
export interface Overrides {
  policy?: Policy;
  requester?: Requester;
  /** Where another pod of its group has been promised a place, although none is bound yet. */
  peersAt?: string;
  /** The same for the pods that share its ResourceClaim of this name. */
  promisedToClaim?: (claim: string) => string | undefined;
  /** The domains of its gang, although they are not recorded on this member yet. */
  domains?: Domains;
  /** Judge a bound pod as its replacement would be judged, and not as one that must stay on its node. */
  isUnbound?: boolean;
  /** Claims to assume, where none of that name exists. */
  claims?: Claim[];
  /** Why the webhook cannot read the pod. */
  unreadable?: string;
}

/** Restoring takes linear time. It may bring back constraints that an earlier release hid, and those count too. */
function restoreAndCount(stored: Pod): { restored: Pod; oversize: string | undefined } {
  const oversize = whyOversized(stored);
  const originals = originalsOf(stored);
  const restored = originals ? restore(stored, originals) : stored;
  return { restored, oversize: oversize ?? (originals?.wrote && whyOversized(restored)) };
}

const restoreCached = perObject(restoreAndCount);
// A pod that came in a request is not seen again, and remembering it would only burden the garbage collector.
const restoreRequested = perLatest(restoreAndCount);

const withoutNode = (pod: Pod): Pod => ({ ...pod, spec: { ...pod.spec, nodeName: undefined } });

export function subjectOf(home: HomeCache, stored: Pod, overrides: Overrides): Subject {
  const namespace = namespaceOf(stored);
  const { restored, oversize } =
    home.podsByUid.get(uidOf(stored)) === stored ? restoreCached(stored) : restoreRequested(stored);
  // Without saved originals, the node of a bound pod is its scheduler's choice or the leader's, and not its author's.
  const pod = overrides.isUnbound && restored === stored ? withoutNode(stored) : restored;
  const policy = overrides.policy ?? home.policyOf(namespace);
  let needs: Need[] | undefined;
  const isInGang = asksForGang(stored) || gangOf(stored) !== undefined;
  const unplaceable = oversize ?? overrides.unreadable;
  const partnersOn = isInGang || unplaceable ? undefined : remoteNameOf(overlookedPartnersOf(pod, fleetOf(home))?.name);
  const isAsAdmitted = !overrides.isUnbound && !overrides.requester;
  const nodeName = (!overrides.isUnbound && stored.spec.nodeName) || pod.spec.nodeName;
  return {
    pod,
    policy,
    namespace: home.namespaces.get(namespace),
    forced: isForced(home, pod),
    unplaceable,
    podGroupObstacle: podGroupObstacleOf(home, stored, overrides),
    requester: overrides.requester,
    wasRewritten: wasRewritten(stored),
    wasRemoteOnly: isAsAdmitted && wasRemoteOnly(stored),
    isInGang,
    partnersOn,
    isAccountToken: (name) => home.data.Secret.get(`${namespace}/${name}`)?.isAccountToken ?? false,
    homeUrl: home.url,
    claims: home.storage.remoteClaimsOf(pod, overrides.claims),
    deviceClaims: pod.spec.resourceClaims?.length && !unplaceable ? deviceClaimsOf(home, stored, overrides) : undefined,
    needs: () => (needs ??= unplaceable ? [] : home.evidence.needsOf(pod)),
    group: groupStandingOf(home, stored, policy, overrides.peersAt),
    parallelism: groupKeyOf(stored) ? intactOriginalsOf(stored)?.parallelism : undefined,
    gangAt: gangRecordOf(stored)?.cluster,
    domains: overrides.domains ?? gangRecordOf(stored)?.domains,
    nominatedOn: stored.spec.nodeName ? undefined : nominationOf(stored)?.remote,
    pinnedTo: home.remoteOf(nodeName) === undefined ? undefined : nodeName,
  };
}

function podGroupObstacleOf(home: HomeCache, pod: Pod, { isUnbound }: Overrides): string | undefined {
  if (!groupReferenceOf(pod.spec)) return undefined;
  const exists = !!pod.metadata.creationTimestamp;
  // A group bears only on scheduling, and may well be deleted before its pods are.
  if (exists && pod.spec.nodeName && !isUnbound) return undefined;
  return home.schedulingGroups.obstacleTo(pod, exists ? gangOf(pod) !== undefined : asksForGang(pod));
}

function deviceClaimsOf(
  home: HomeCache,
  pod: Pod,
  { isUnbound, requester, promisedToClaim }: Overrides,
): PodClaim[] | undefined {
  return home.devices.claimsOf(pod, {
    isBound: !isUnbound && !!home.podsByUid.get(uidOf(pod))?.spec.nodeName,
    needsOwnClaims: !isUnbound && !requester && !!pod.metadata.creationTimestamp && !pod.spec.nodeName,
    remoteOf: (claim) => home.groups.remoteOfClaim(pod, claim) ?? promisedToClaim?.(claim),
  });
}

export function isForced(home: HomeCache, { spec: { runtimeClassName } }: Pod): boolean {
  return (
    !!runtimeClassName &&
    (runtimeClassName === FORCING_CLASS || home.runtimeClasses.get(runtimeClassName)?.handler === FORCING_CLASS)
  );
}
