import { remoteNameOf } from '../api/names.ts';
import { namespaceOf, type Pod } from '../api/objects.ts';
import type { Policy } from '../api/policy.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { isForced } from '../cache/subjects.ts';
import { groupReferenceOf, withGangOfGroup } from '../translation/scheduling-groups.ts';

/**
 * The new pod, which asks for a gang if its group has a gang policy. Home's scheduler honours that policy too, so a pod
 * that is not meant to leave is left to it.
 */
export function joiningGangOfGroup(
  pod: Pod,
  home: HomeCache,
  policy: Policy | undefined = home.policyOf(namespaceOf(pod)),
): Pod {
  const group = groupReferenceOf(pod.spec);
  if (!group || !policy) return pod;
  const { nodeName } = pod.spec;
  const isBoundAtHome = !!nodeName && remoteNameOf(nodeName) === undefined;
  const mayLeave =
    policy.spec.podOffloadingStrategy !== 'Local' || isForced(home, pod) || home.storage.remoteClaimsOf(pod).length > 0;
  return withGangOfGroup(
    pod,
    group.gangName,
    mayLeave && !isBoundAtHome ? home.schedulingGroups.policyOf(pod) : undefined,
  );
}
