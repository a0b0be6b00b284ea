// kube-scheduler's rules for a mapped claim, as they apply at a virtual node. The leader must keep them when it binds a pod.
import { namespaceOf, uidOf, type Pod } from '../../api/objects.ts';
import { matchesTerm, type Labelled } from '../../matching/selectors.ts';
import { classAmong, classNameOf, type Storage } from '../../translation/claims.ts';
import type { Eligibility } from '../eligibility.ts';
import type { Unschedulable } from '../reasons.ts';
import type { Fleet } from './across-clusters.ts';
import { claimsInUse } from './volumes.ts';

function claimsOfOthers(pod: Pod, fleet: Fleet): Set<string> {
  const names = claimsInUse(namespaceOf(pod), fleet.home);
  for (const [other] of fleet.offloaded([namespaceOf(pod)])) {
    if (uidOf(other) === uidOf(pod)) continue;
    for (const { persistentVolumeClaim: source } of other.spec.volumes ?? []) if (source) names.add(source.claimName);
  }
  return names;
}

function problemOf(
  name: string,
  pod: Pod,
  node: Labelled,
  storage: Storage,
  isInUse: (name: string) => boolean,
): string | undefined {
  const claim = storage.claim(`${namespaceOf(pod)}/${name}`);
  if (!claim || claim.metadata.deletionTimestamp) return 'does not exist at home, or is being deleted: create it';
  const volume = claim.status?.phase === 'Bound' ? storage.volume(claim.spec?.volumeName ?? '') : undefined;
  // The copy mounts the remote's claim, so one that waits for its first consumer at home may go on waiting.
  const mayWait = classAmong(storage.classes(), classNameOf(claim))?.volumeBindingMode === 'WaitForFirstConsumer';
  if (!volume && !mayWait) return 'is not bound at home yet: see its events';
  const terms = volume?.spec?.nodeAffinity?.required?.nodeSelectorTerms;
  if (terms && !terms.some((term) => matchesTerm(node, term)))
    return `has a volume whose node affinity rules out ${node.name}: ask an admin to give the RemoteCluster the labels that it selects`;
  const isTaken = claim.spec?.accessModes?.includes('ReadWriteOncePod') && isInUse(name);
  return isTaken ? 'is ReadWriteOncePod, and another pod uses it. The pod starts when that one has ended' : undefined;
}

/** Judges the pod's claims at home, apart from those that Spillway provisions, which have rules of their own. */
export function checkHomeClaims(
  { pod, claims = [] }: Eligibility,
  node: Labelled,
  storage: Storage,
  fleet: Fleet,
): Unschedulable | undefined {
  let inUse: Set<string> | undefined;
  const isInUse = (claimName: string) => (inUse ??= claimsOfOthers(pod, fleet)).has(claimName);
  for (const { name, persistentVolumeClaim: source } of pod.spec.volumes ?? []) {
    if (!source || claims.some(({ volume }) => volume === name)) continue;
    const problem = problemOf(source.claimName, pod, node, storage, isInUse);
    if (problem) return { reason: 'otherClusters', message: `the claim ${source.claimName} ${problem}` };
  }
  return undefined;
}
