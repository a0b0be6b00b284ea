import { unlessEmpty } from '../api/equality.ts';
import { annotationBytes, MAX_ANNOTATION_BYTES, type Pod } from '../api/objects.ts';
import type { HomeCache, Overrides } from '../cache/home-cache.ts';
import type { Remotes } from '../cache/remotes.ts';
import { claimsDaemonSet, type Eligibility } from '../placement/eligibility.ts';
import { whyNeverFits, type KnownRemote } from '../placement/never-fits.ts';
import { hasOwnGate, isOwnGate } from '../scheduler/standing.ts';
import { claimKeyOf } from '../translation/claims.ts';
import { gangAskedFor } from '../translation/gang.ts';
import { originalsOf } from '../translation/originals.ts';
import { withCredibleOriginals, withoutOriginals } from './claimed-originals.ts';
import { keptHome, meetsExtender, offloadable, type RewriteOptions } from './rewrite.ts';

export type Admission = { pod: Pod; warning?: string } | { denial: string };

/** A pod that was exported from a cluster may carry Spillway's gates, which nobody would lift from a pod that stays home. */
function withoutOwnGates(pod: Pod): Pod {
  if (!hasOwnGate(pod)) return pod;
  const schedulingGates = unlessEmpty(pod.spec.schedulingGates?.filter((gate) => !isOwnGate(gate)));
  return { ...pod, spec: { ...pod.spec, schedulingGates } };
}

function warningFor({ pod, homeRefusal, remoteRefusal, pinnedTo }: Eligibility): string | undefined {
  if ((homeRefusal ?? pinnedTo) && remoteRefusal) return `the pod will stay Pending: ${remoteRefusal}`;
  if (remoteRefusal || !claimsDaemonSet(pod)) return undefined;
  return "the pod may be offloaded although a DaemonSet owns it, because its creator is not one of Spillway's daemonSetControllers";
}

/** What becomes of a new pod. `given` is the pod as it came; the eligibility has it with its originals restored. */
export function admitPod(given: Pod, eligibility: Eligibility, options: RewriteOptions): Admission {
  const { leftAlone, homeRefusal, remoteRefusal, pinnedTo, pod, policy } = eligibility;
  const physicalNode = !pinnedTo && given.spec.nodeName;
  if (physicalNode && homeRefusal) {
    return {
      denial: `spec.nodeName names the physical node ${physicalNode}, but ${homeRefusal}: remove it, or name a virtual node`,
    };
  }
  const gang = leftAlone || !policy ? undefined : gangAskedFor(pod, options.job?.run);
  if (typeof gang === 'string') return { denial: gang };
  if (gang && physicalNode) {
    return { denial: `spec.nodeName names ${physicalNode}, so the pod cannot wait for its gang: use a nodeSelector` };
  }
  if (leftAlone || physicalNode) return { pod: withoutOwnGates(withoutOriginals(given)) };
  // A gang's member that cannot leave is still rewritten, since the rest of its gang must stay home with it.
  // A pod whose claim may yet turn out to be on a remote is also rewritten. The extender keeps it at home meanwhile.
  const isUndecided = !!gang || (options.lacksClaim && policy?.spec.podOffloadingStrategy === 'LocalAndRemote');
  if (!homeRefusal && remoteRefusal && !(isUndecided && meetsExtender(pod, options)))
    return { pod: keptHome(withoutOwnGates(pod)), warning: warningFor(eligibility) };
  // Nothing would stop a scheduler without the extender from taking a virtual node that has no room.
  if (!homeRefusal && !meetsExtender(pod, options)) {
    const warning = gang && `the pod stays at home with the scheduler ${pod.spec.schedulerName}, so it forms no gang`;
    return { pod: keptHome(withoutOwnGates(pod)), warning };
  }
  const rewritten = offloadable(eligibility, options, gang);
  if (annotationBytes(rewritten.metadata.annotations) <= MAX_ANNOTATION_BYTES)
    return { pod: rewritten, warning: warningFor(eligibility) };
  const cause =
    "its annotations leave no room for Spillway's own within Kubernetes' limit of 256 KiB: make them smaller";
  if (homeRefusal ?? gang) return { denial: `the pod cannot be offloaded, because ${cause}` };
  return { pod: keptHome(withoutOwnGates(pod)), warning: `the pod stays at home, because ${cause}` };
}

function* knownRemotes(remotes: Remotes): Iterable<KnownRemote> {
  for (const { cluster, cache, connection } of remotes.values()) {
    const inventory = connection.unavailable ? undefined : cache.inventory;
    yield { cluster, inventory, runtimeClass: (name) => cache.runtimeClasses.get(name) };
  }
}

/** Calls `admitPod` with what home's cache knows of the pod's namespace, and warns of a pod that can never fit. */
export function admitNewPod(
  pod: Pod,
  home: HomeCache,
  overrides: Overrides,
  options: Omit<RewriteOptions, 'earlier' | 'isBudgeted' | 'lacksClaim'>,
  remotes?: Remotes,
): Admission {
  const asClaimed = home.eligibilityOf(pod, overrides);
  const credible = withCredibleOriginals(pod, asClaimed);
  const eligibility = credible === pod ? asClaimed : home.eligibilityOf(credible, overrides);
  const isBudgeted = home.isBudgeted(eligibility);
  const lacksClaim = pod.spec.volumes?.some(
    (volume) => volume.persistentVolumeClaim && !home.storage.claims.get(claimKeyOf(pod, volume) ?? ''),
  );
  const admission = admitPod(credible, eligibility, {
    ...options,
    earlier: originalsOf(credible),
    isBudgeted,
    lacksClaim,
  });
  const isPlacedByUs = eligibility.policy && !eligibility.leftAlone && (eligibility.pinnedTo ?? !pod.spec.nodeName);
  if ('denial' in admission || admission.warning || !isPlacedByUs || !remotes) return admission;
  return { ...admission, warning: whyNeverFits(eligibility, home.inventory, knownRemotes(remotes)) };
}
