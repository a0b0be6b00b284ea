import { GANG_SIZE_ANNOTATION, PREFERRED_TOPOLOGY_ANNOTATION, REQUIRED_TOPOLOGY_ANNOTATION } from '../api/names.ts';
import { annotationBytes, MAX_ANNOTATION_BYTES, namespaceOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import { unmetNeedsOn } from '../cache/offers.ts';
import type { Remotes } from '../cache/remotes.ts';
import type { Overrides } from '../cache/subjects.ts';
import { claimsDaemonSet, type Eligibility } from '../placement/eligibility.ts';
import { mustLeave } from '../placement/filters/needs.ts';
import { describeLack, describeUnmet } from '../placement/needs/verdicts.ts';
import { whyNeverFits, type KnownRemote } from '../placement/never-fits.ts';
import { worksWithSpillway } from '../scheduler/standing.ts';
import { asksForGang, gangAskedFor } from '../translation/gang.ts';
import { originalsOf, withoutOriginals } from '../translation/originals.ts';
import { withCredibleOriginals } from './claimed-originals.ts';
import { asLocal, asRemoteOnly, gatesWith, type RewriteOptions } from './rewrite.ts';

export type Admission = { pod: Pod; warning?: string } | { denial: string };

const OWN_TOPOLOGY_ANNOTATIONS = [REQUIRED_TOPOLOGY_ANNOTATION, PREFERRED_TOPOLOGY_ANNOTATION];

const NO_ROOM_FOR_ANNOTATION =
  "its annotations leave no room for Spillway's own within Kubernetes' limit of 256 KiB: make them smaller";

/** An exported pod may carry Spillway's annotation, and gates that nobody would lift. */
function withoutOwnMarks(pod: Pod): Pod {
  return { ...withoutOriginals(pod), spec: { ...pod.spec, schedulingGates: gatesWith(pod, undefined) } };
}

function warningFor({ pod, homeRefusal, remoteRefusal, pinnedTo }: Eligibility): string | undefined {
  if ((homeRefusal ?? pinnedTo) && remoteRefusal) return `the pod will stay Pending: ${remoteRefusal}`;
  const ignored = !asksForGang(pod) && OWN_TOPOLOGY_ANNOTATIONS.find((key) => pod.metadata.annotations?.[key]);
  if (ignored) return `${ignored} has no effect, because the pod is in no gang: add ${GANG_SIZE_ANNOTATION}`;
  if (!homeRefusal || !claimsDaemonSet(pod)) return undefined;
  return "the pod is offloaded although a DaemonSet owns it, because its creator is not one of Spillway's daemonSetControllers";
}

/** A pod that Spillway cannot place is left to home's scheduler, unless it may not run there. */
function admitUnplaceable(eligibility: Eligibility, options: RewriteOptions): Admission {
  const { pod, policy, homeRefusal, remoteRefusal, unplaceable } = eligibility;
  if (homeRefusal) return { denial: `the pod must run on a remote, because ${homeRefusal}, but ${unplaceable}` };
  const local = asLocal(eligibility, options);
  const hasRoom = annotationBytes(local.metadata.annotations) <= MAX_ANNOTATION_BYTES;
  const outcome = asksForGang(pod) ? 'stays at home and joins no gang' : 'stays at home';
  const isNews = policy && (remoteRefusal === unplaceable || asksForGang(pod));
  return {
    pod: hasRoom ? local : withoutOriginals(local),
    warning: isNews ? `the pod ${outcome}, because ${unplaceable}` : undefined,
  };
}

/** What becomes of a new pod. `given` is the pod as it came; the eligibility has it with its originals restored. */
export function admitPod(given: Pod, eligibility: Eligibility, options: RewriteOptions): Admission {
  const { leftAlone, homeRefusal, pinnedTo, pod, policy } = eligibility;
  const physicalNode = !pinnedTo && given.spec.nodeName;
  if (physicalNode && homeRefusal) {
    return {
      denial: `spec.nodeName names the physical node ${physicalNode}, but ${homeRefusal}: remove it, or name a virtual node`,
    };
  }
  if (eligibility.unplaceable && !leftAlone && !physicalNode) return admitUnplaceable(eligibility, options);
  const gang = leftAlone || !policy ? undefined : gangAskedFor(pod, options.job?.run);
  if (typeof gang === 'string') return { denial: gang };
  if (gang && physicalNode) {
    return { denial: `spec.nodeName names ${physicalNode}, so the pod cannot wait for its gang: use a nodeSelector` };
  }
  if (leftAlone || physicalNode) return { pod: withoutOwnMarks(given) };
  if (gang && !homeRefusal && !worksWithSpillway(pod, options.hasExtender)) {
    const warning = `the pod stays at home with the scheduler ${pod.spec.schedulerName}, so it forms no gang`;
    return { pod: asLocal(eligibility, options), warning };
  }
  // A gang's member that cannot leave is gated all the same, since the rest of its gang must stay home with it.
  const admitted = homeRefusal ? asRemoteOnly(eligibility, options, gang) : asLocal(eligibility, options, gang);
  if (annotationBytes(admitted.metadata.annotations) <= MAX_ANNOTATION_BYTES)
    return { pod: admitted, warning: warningFor(eligibility) };
  if (homeRefusal ?? gang) return { denial: `the pod cannot be offloaded, because ${NO_ROOM_FOR_ANNOTATION}` };
  const keptHome = asLocal({ ...eligibility, group: undefined, remoteRefusal: NO_ROOM_FOR_ANNOTATION }, options);
  const warning = policy && `the pod stays at home, because ${NO_ROOM_FOR_ANNOTATION}`;
  return { pod: withoutOriginals(keptHome), warning };
}

function* knownRemotes(remotes: Remotes): Iterable<KnownRemote> {
  for (const { cluster, cache, connection } of remotes.values()) {
    const inventory = connection.unavailable ? undefined : cache.inventory;
    yield { cluster, inventory, runtimeClass: (name) => cache.runtimeClasses.get(name) };
  }
}

/** A pod that must leave is sent although no remote meets its needs, so its author is told now. */
function whyMayNotWork(eligibility: Eligibility, home: HomeCache, remotes: Remotes): string | undefined {
  if (!mustLeave(eligibility) || !eligibility.needs?.().length) return undefined;
  let warning: string | undefined;
  for (const remote of remotes.values()) {
    if (remote.connection.unavailable || eligibility.refusalFor(remote.cluster)) continue;
    const [unmet] = unmetNeedsOn(home, remote, eligibility);
    if (!unmet) return undefined;
    const isHeldBack = unmet.need.kind === 'NetworkPolicy';
    warning ??= isHeldBack ? `the pod will stay Pending: ${describeUnmet(unmet)}` : describeLack(unmet, 'a remote');
  }
  return warning;
}

/** Calls `admitPod` with what home's cache knows of the pod's namespace, and warns of a pod that can never fit or work. */
export function admitNewPod(
  pod: Pod,
  home: HomeCache,
  overrides: Overrides,
  options: Omit<RewriteOptions, 'earlier' | 'isBudgeted'>,
  remotes?: Remotes,
): Admission {
  const asClaimed = home.eligibilityOf(pod, overrides);
  const isDenied = asClaimed.unplaceable && asClaimed.homeRefusal;
  const credible = isDenied ? pod : withCredibleOriginals(pod, asClaimed);
  const eligibility = credible === pod ? asClaimed : home.eligibilityOf(credible, overrides);
  const isBudgeted = home.isBudgeted(eligibility);
  const admission = admitPod(credible, eligibility, { ...options, earlier: originalsOf(credible), isBudgeted });
  const isPlacedByUs = eligibility.policy && !eligibility.leftAlone && (eligibility.pinnedTo ?? !pod.spec.nodeName);
  if ('denial' in admission || admission.warning || !isPlacedByUs || eligibility.unplaceable || !remotes)
    return admission;
  const neverFits = whyNeverFits(
    eligibility,
    home.inventory,
    knownRemotes(remotes),
    home.teams.sharedBudgetOf(namespaceOf(pod)),
  );
  return { ...admission, warning: neverFits ?? whyMayNotWork(eligibility, home, remotes) };
}
