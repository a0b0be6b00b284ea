import { CLUSTER_LABEL, HOME_LABEL, HOME_NAMESPACE, HOME_UID_ANNOTATION } from '../api/names.ts';
import { isFinished, timeMs, uidOf, type Pod, type Ref } from '../api/objects.ts';
import { Listeners } from '../kube/listeners.ts';

/** A remote pod that this home created. */
export interface Copy {
  pod: Pod;
  /** The RemoteCluster that it was sent through. Two may lead to one cluster. */
  remote: string;
  homeUid: string;
  homeRef: Required<Ref>;
  /** Someone deleted it before it finished, so its exit code says nothing about its work. */
  interrupted: boolean;
  /** When its deletion began. */
  deletedMs?: number;
}

function deletionTimeMs({ metadata: { deletionTimestamp, deletionGracePeriodSeconds = 0 } }: Pod): number | undefined {
  return deletionTimestamp ? timeMs(deletionTimestamp) - deletionGracePeriodSeconds * 1000 : undefined;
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
  // The kubelet's last deletion, with no grace, moves the timestamp to its own time: after the containers have ended.
  const deletedMs = earlier?.deletedMs ?? deletionTimeMs(pod);
  const interrupted = deletedMs !== undefined && !seenFinished && !finishedBefore(pod, deletedMs);
  return { pod, remote, homeUid, homeRef: { namespace, name }, interrupted, deletedMs };
}

/** One remote's copies, by the UID of their home pod. There is more than one only after a stale leader's write. */
export class Copies {
  readonly changes = new Listeners<[homeUid: string, copy: Copy | undefined, previous: Copy | undefined]>();
  readonly #byHomeUid = new Map<string, Copy[]>();

  of(homeUid: string): Copy[] {
    return this.#byHomeUid.get(homeUid) ?? [];
  }

  homeUids(): IterableIterator<string> {
    return this.#byHomeUid.keys();
  }

  all(): Copy[] {
    return [...this.#byHomeUid.values()].flat();
  }

  update(copy: Copy | undefined, previous: Copy | undefined): void {
    const isSame = copy && previous?.homeUid === copy.homeUid && uidOf(previous.pod) === uidOf(copy.pod);
    if (previous) {
      const others = this.of(previous.homeUid).filter((each) => each !== previous);
      if (others.length > 0) this.#byHomeUid.set(previous.homeUid, others);
      else this.#byHomeUid.delete(previous.homeUid);
      if (!isSame) this.changes.emit(previous.homeUid, undefined, previous);
    }
    if (!copy) return;
    this.#byHomeUid.set(copy.homeUid, [...this.of(copy.homeUid), copy]);
    this.changes.emit(copy.homeUid, copy, isSame ? previous : undefined);
  }
}
