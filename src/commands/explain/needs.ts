import { namespaceOf, type Pod } from '../../api/objects.ts';
import { offerOf } from '../../cache/offers.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Eligibility } from '../../placement/eligibility.ts';
import type { Need } from '../../placement/needs/need.ts';
import { shortfallOf, type Shortfall } from '../../placement/needs/verdicts.ts';
import type { Snapshot } from './snapshot.ts';

export interface NeedVerdict {
  kind: Need['kind'];
  evidence: string;
  /** It is empty if the namespace has no policy. A remote that cannot be read just now is left out. */
  remotes: ({ name: string; met: boolean } & Partial<Shortfall>)[];
}

export function needVerdictsOf(
  { home, remotes }: Snapshot,
  { needs, policy, pod, leftAlone }: Eligibility,
): NeedVerdict[] {
  const readable = [...remotes.values()].filter(({ connection }) => !connection.unavailable);
  const offers = policy ? readable.map((remote) => offerOf(home, remote, policy)) : [];
  return (leftAlone ? [] : (needs?.() ?? [])).map((need) => ({
    kind: need.kind,
    evidence: need.evidence,
    remotes: offers.map((offer) => {
      const shortfall = shortfallOf(need, offer, namespaceOf(pod));
      return { name: offer.remote, met: !shortfall, ...shortfall };
    }),
  }));
}

/** Reads the Secrets and ConfigMaps that these pods take variables from, as the leader does before a pod leaves. */
export async function readVariables(client: KubeClient, { home, notes }: Snapshot, pods: Pod[]): Promise<void> {
  for (const pod of pods) {
    try {
      if (home.policyOf(namespaceOf(pod))) await home.evidence.variables.readFor(pod, client);
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      const note = `you may not read the Secrets or ConfigMaps of the namespace ${namespaceOf(pod)}, so Services that only those name are missed`;
      if (!notes.includes(note)) notes.push(note);
    }
  }
}
