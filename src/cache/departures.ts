import { LRUCache } from 'lru-cache';
import { isFinished, uidOf, type Pod } from '../api/objects.ts';
import type { Store } from '../kube/store.ts';
import { recordOf, type Cause } from '../translation/status.ts';
import type { Copies, Copy } from './copies.ts';

const MOST_RUNS_REMEMBERED = 50_000;

/** A copy that is known to be gone. */
export interface Departure {
  /** Its last state, if that was seen. */
  copy?: Copy;
  /** Why Spillway itself removed it. */
  cause?: Cause;
  /** How it ended, if its home pod had ended too, and has been brought back by a restore of home's etcd. */
  outcome?: 'Succeeded' | 'Failed';
}

/**
 * One remote's departures, by home UID, each until its home pod has ended. A copy may finish and be collected while
 * home is down or the leader is changing, and its result must not be lost, so every replica keeps these.
 */
export class Departures extends Map<string, Departure> {
  /** The home pods that were seen to be deleted by force, each until its copies have gone. */
  readonly forced = new Set<string>();
  /** How the latest copies ended that had a node and have gone. Nothing in either cluster shows any more that they ran. */
  readonly #runs = new LRUCache<string, 'Succeeded' | 'Failed'>({
    maxSize: MOST_RUNS_REMEMBERED,
    sizeCalculation: () => 1,
  });
  readonly #homePods: Store<Pod>;
  readonly #copies: Copies;

  constructor(homePods: Store<Pod>, copies: Copies) {
    super();
    this.#homePods = homePods;
    this.#copies = copies;
  }

  track(signal: AbortSignal): void {
    this.#copies.changes.on((copy, previous, uid) => {
      const pod = this.#homePods.get(uid);
      if (!copy && this.#copies.of(uid).length === 0) this.forced.delete(uid);
      if (copy || !previous || !this.#copies.isGenuine(previous)) return;
      const hasSucceeded = previous.pod.status?.phase === 'Succeeded' && !previous.interrupted;
      if (previous.pod.spec.nodeName) this.#runs.set(uid, hasSucceeded ? 'Succeeded' : 'Failed');
      if (!pod || isFinished(pod)) return;
      const record = recordOf(pod);
      const mattered = record ? record.uid === uidOf(previous.pod) : !!previous.pod.spec.nodeName;
      if (mattered) this.set(uid, { ...this.get(uid), copy: previous });
    }, signal);
    this.#homePods.changes.on((pod, previous, uid) => {
      const outcome = pod && (!previous || isFinished(previous)) ? this.#runs.peek(uid) : undefined;
      if (outcome && this.#copies.of(uid).length === 0) this.set(uid, { outcome });
      if (!pod || isFinished(pod)) this.delete(uid);
      else if (pod.metadata.deletionGracePeriodSeconds === 0 && this.#copies.of(uid).length > 0) this.forced.add(uid);
    }, signal);
  }
}
