import { keyOf, type Pod } from '../api/objects.ts';
import type { Context } from '../clusters/context.ts';
import { holdFor } from '../clusters/hold-keeper.ts';
import type { Eligibility } from '../placement/eligibility.ts';
import { checkNode } from '../placement/fit.ts';
import { factsOf } from '../placement/node-view.ts';
import { viewOf } from '../placement/pod-view.ts';
import { summarize } from '../placement/refusal.ts';
import { isOffer, judge, rank, type Verdict } from '../placement/verdict.ts';
import { UntranslatableError } from '../translation/originals.ts';
import type { Candidates } from './protocol.ts';

/** Far longer than a binding takes, and short enough that a failed one does not keep room from others. */
const HOLD_MS = 30_000;
const TOP_SCORE = 10;

const holdKey = ({ metadata }: Pod): string => metadata.uid || keyOf(metadata);

/** The scheduler's questions, answered from memory. */
export class Verbs {
  readonly #context: Context;
  readonly #onRefusal: (remote: string) => void;
  /** The scheduler asks one pod at a time, so prioritize is nearly always about the pod just filtered. */
  #last: { key: string; ranked: string[] } | undefined;

  constructor(context: Context, onRefusal: (remote: string) => void) {
    this.#context = context;
    this.#onRefusal = onRefusal;
  }

  /** The reason for each node that is refused. */
  filter(candidates: Candidates): Map<string, string> {
    const { pod, names } = candidates;
    const { fleet, metrics } = this.#context;
    const key = holdKey(pod);
    const virtual = this.#virtualAmong(names);
    const eligibility = this.#eligibilityOf(pod);
    if (typeof eligibility === 'string') return new Map(names.map((name) => [name, eligibility]));
    this.#releaseTentative(key);
    this.#last = undefined;

    const refusals = this.#refusePhysical(candidates, virtual, eligibility);
    const fitsAtHome = names.length - virtual.size > refusals.size;
    if (fitsAtHome && !eligibility.notRemote && eligibility.policy?.spec.preference !== 'RemoteFirst') {
      for (const [name, remote] of virtual)
        refusals.set(name, `${remote}: the pod fits at home, and the policy's preference is LocalFirst`);
      return refusals;
    }

    const verdicts: Verdict[] = [];
    for (const [name, remote] of virtual) {
      const verdict = this.#judge(eligibility, remote);
      verdicts.push(verdict);
      metrics.count('decisions_total', { remote, reason: isOffer(verdict) ? 'fits' : verdict.reason });
      if (!isOffer(verdict)) refusals.set(name, `${remote}: ${verdict.message}`);
    }
    const offers = rank(verdicts);
    const [best] = offers;
    if (best) {
      const { holds } = fleet.remotes.get(best.remote) ?? {};
      if (!holds?.get(key)) holds?.take(key, { ...holdFor(pod, best), expiresAtMs: Date.now() + HOLD_MS }, best.node);
    } else if (!fitsAtHome) {
      for (const remote of virtual.size > 0 ? virtual.values() : fleet.remotes.keys()) this.#onRefusal(remote);
    }
    this.#last = { key, ranked: offers.map((offer) => offer.remote) };
    return refusals;
  }

  prioritize({ pod, names }: Candidates): { Host: string; Score: number }[] {
    const virtual = this.#virtualAmong(names);
    const eligibility = virtual.size > 0 ? this.#eligibilityOf(pod) : undefined;
    if (typeof eligibility !== 'object') return names.map((Host) => ({ Host, Score: 0 }));
    const last = this.#last;
    this.#last = undefined;
    const offered = new Set(virtual.values());
    const ranked =
      last?.key === holdKey(pod) && [...offered].every((remote) => last.ranked.includes(remote))
        ? last.ranked.filter((remote) => offered.has(remote))
        : rank([...offered].map((remote) => this.#judge(eligibility, remote))).map((offer) => offer.remote);
    const homeFirst = !eligibility.notHome && eligibility.policy?.spec.preference !== 'RemoteFirst';
    const topRemote = homeFirst && names.length > virtual.size ? TOP_SCORE - 1 : TOP_SCORE;
    return names.map((Host) => {
      const remote = virtual.get(Host);
      if (remote === undefined) return { Host, Score: homeFirst ? TOP_SCORE : 0 };
      const place = ranked.indexOf(remote);
      return { Host, Score: place < 0 ? 0 : Math.max(1, topRemote - place) };
    });
  }

  /** Evicting a pod from a virtual node frees no room that the scheduler can see, nor does one at home help a remote-only pod. */
  mayPreemptOn(pod: Pod): (node: string) => boolean {
    const eligibility = this.#eligibilityOf(pod);
    const mayRunAtHome = typeof eligibility === 'object' && !eligibility.notHome;
    return (node) => mayRunAtHome && this.#context.home.remoteOf(node) === undefined;
  }

  #virtualAmong(names: string[]): Map<string, string> {
    const virtual = new Map<string, string>();
    for (const name of names) {
      const remote = this.#context.home.remoteOf(name);
      if (remote !== undefined) virtual.set(name, remote);
    }
    return virtual;
  }

  /** Or why that cannot be told. */
  #eligibilityOf(pod: Pod): Eligibility | string {
    try {
      return this.#context.home.eligibilityOf(pod);
    } catch (error) {
      if (error instanceof UntranslatableError) return error.message;
      throw error;
    }
  }

  #releaseTentative(key: string): void {
    for (const { holds } of this.#context.fleet.remotes.values()) if (holds.get(key)?.expiresAtMs) holds.release(key);
  }

  #refusePhysical(
    { pod, names, nodes }: Candidates,
    virtual: Map<string, string>,
    { notHome }: Eligibility,
  ): Map<string, string> {
    const refusals = new Map<string, string>();
    if (notHome) {
      for (const name of names) if (!virtual.has(name)) refusals.set(name, notHome);
    } else if (nodes) {
      const view = viewOf(pod);
      for (const { metadata, spec } of nodes) {
        const refusal = !virtual.has(metadata.name) && checkNode(view, factsOf({ metadata, spec }));
        if (refusal) refusals.set(metadata.name, summarize([refusal]).replace(/^1/, 'the node'));
      }
    }
    return refusals;
  }

  #judge(eligibility: Eligibility, name: string): Verdict {
    const remote = this.#context.fleet.remotes.get(name);
    return remote
      ? judge(eligibility, remote)
      : { remote: name, reason: 'unavailable', message: 'there is no such RemoteCluster' };
  }
}
