import { CLUSTER_LABEL, HOME_LABEL, HOME_NAMESPACE, HOME_UID_ANNOTATION } from '../api/names.ts';
import { conditionOf, isFinished, keyOf, namespaceOf, timeMs, uidOf, type Pod, type Ref } from '../api/objects.ts';
import { Listeners } from '../kube/listeners.ts';
import type { Change, Source } from '../kube/store.ts';
import { recordOf } from '../translation/status.ts';

/** A remote pod that this home created. */
export interface Copy {
  pod: Pod;
  /** The RemoteCluster that it was sent through. Two may lead to one cluster. */
  remote: string;
  homeUid: string;
  homeRef: Required<Ref>;
  /** Someone deleted it, and it is not known to have finished first, so its exit code says nothing about its work. */
  interrupted: boolean;
  /** The earliest time at which its deletion may have begun. */
  deletedMs?: number;
}

/** The least time that a kubelet is allowed between a container's end and its own deletion of the pod. */
const KUBELET_CLEANUP_SECONDS = 30;

/**
 * A deletionTimestamp is one grace period after the deletion began. But if the period is shortened to less than has
 * passed, the API server sets the timestamp to the present and the period to 0 or 1. The kubelet does that to every
 * deleted pod once it has stopped, which then looks like a pod that was deleted just after it had finished.
 */
function earliestDeletionMs(pod: Pod): number | undefined {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0, generation } = pod.metadata;
  if (!deletionTimestamp) return undefined;
  if (deletionGracePeriodSeconds > 1) return timeMs(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
  // A deletion raises the generation, and a kubelet reports no more on a pod that has finished.
  if (generation && pod.status?.observedGeneration === generation) return -Infinity;
  const marginSeconds = Math.max(pod.spec.terminationGracePeriodSeconds ?? 0, KUBELET_CLEANUP_SECONDS);
  const disruption = conditionOf(pod, 'DisruptionTarget');
  const disruptedMs = disruption?.status === 'True' ? timeMs(disruption.lastTransitionTime) : Infinity;
  return Math.min(timeMs(deletionTimestamp) - marginSeconds * 1000, disruptedMs);
}

function finishedBefore(pod: Pod, deletedMs: number): boolean {
  const ends = (pod.status?.containerStatuses ?? []).map(({ state }) => timeMs(state?.terminated?.finishedAt));
  return isFinished(pod) && ends.length > 0 && ends.every((endMs) => endMs < deletedMs);
}

export function asCopy(pod: Pod, homeId: string, previous: Copy | undefined): Copy | undefined {
  const { name, labels, annotations } = pod.metadata;
  const earlier = previous && uidOf(previous.pod) === uidOf(pod) ? previous : undefined;
  const [remote, homeUid, namespace] = [
    labels?.[CLUSTER_LABEL],
    annotations?.[HOME_UID_ANNOTATION],
    annotations?.[HOME_NAMESPACE],
  ];
  if (labels?.[HOME_LABEL] !== homeId || !remote || !homeUid || !namespace) return undefined;
  // Times have whole seconds only, so having seen it finish first is the better evidence.
  const seenFinished = earlier && isFinished(earlier.pod) && !earlier.interrupted;
  const deletedMs = earlier?.deletedMs ?? earliestDeletionMs(pod);
  const interrupted = deletedMs !== undefined && !seenFinished && !finishedBefore(pod, deletedMs);
  return { pod, remote, homeUid, homeRef: { namespace, name }, interrupted, deletedMs };
}

/** What tells a real copy from a pod that only carries a copy's labels and annotations. */
export interface Evidence {
  homePod(uid: string): Pod | undefined;
  /** Whether the remote namespace is labelled as that home namespace's. */
  owns(homeNamespace: string, remoteNamespace: string): boolean;
  /** The remote namespace that the home namespace's policy names, if it has a policy. */
  namespaceFor(homeNamespace: string): string | undefined;
}

/**
 * One remote's copies, by the UID of their home pod. There is more than one only after a stale leader's write.
 * Anyone who can create a pod on the remote can label it like a copy, so each is checked whenever it is read.
 */
export class Copies implements Source<Copy> {
  readonly changes = new Listeners<Change<Copy>>();
  readonly #byHomeUid = new Map<string, Copy[]>();
  readonly #evidence: Evidence;

  constructor(evidence: Evidence) {
    this.#evidence = evidence;
  }

  of(homeUid: string): Copy[] {
    return this.#byHomeUid.get(homeUid)?.filter((copy) => this.isGenuine(copy)) ?? [];
  }

  homeUids(): string[] {
    return [...this.#byHomeUid.keys()].filter((uid) => this.of(uid).length > 0);
  }

  all(): Copy[] {
    return [...this.#byHomeUid.values()].flat().filter((copy) => this.isGenuine(copy));
  }

  entries(): [string, Copy][] {
    return this.all().map((copy) => [copy.homeUid, copy]);
  }

  /** A copy is genuine if home's status records it, or if it lies where home would have created it. */
  isGenuine(copy: Copy): boolean {
    const { pod, homeUid, homeRef } = copy;
    const home = this.#evidence.homePod(homeUid);
    // An orphan is only ever deleted, and may be in the namespace of a policy that has since gone.
    if (!home) return this.#evidence.owns(homeRef.namespace, namespaceOf(pod));
    if (keyOf(home.metadata) !== keyOf(homeRef)) return false;
    return recordOf(home)?.uid === uidOf(pod) || this.isInPolicyNamespace(copy);
  }

  isInPolicyNamespace({ pod, homeRef: { namespace } }: Copy): boolean {
    return (
      this.#evidence.namespaceFor(namespace) === namespaceOf(pod) && this.#evidence.owns(namespace, namespaceOf(pod))
    );
  }

  update(copy: Copy | undefined, previous: Copy | undefined): void {
    const isSame = copy && previous?.homeUid === copy.homeUid && uidOf(previous.pod) === uidOf(copy.pod);
    if (previous) {
      const others = this.#byHomeUid.get(previous.homeUid)?.filter((each) => each !== previous) ?? [];
      if (others.length > 0) this.#byHomeUid.set(previous.homeUid, others);
      else this.#byHomeUid.delete(previous.homeUid);
    }
    if (copy) this.#byHomeUid.set(copy.homeUid, [...(this.#byHomeUid.get(copy.homeUid) ?? []), copy]);
    if (previous && !isSame) this.changes.emit(undefined, previous, previous.homeUid);
    if (copy && this.isGenuine(copy)) this.changes.emit(copy, isSame ? previous : undefined, copy.homeUid);
  }
}
