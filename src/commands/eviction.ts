import { FORCING_CLASS } from '../api/names.ts';
import { controllerOf, isFinished, keyOf, namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, ignoring } from '../kube/errors.ts';
import { evict } from '../kube/eviction.ts';
import { Pods, Policies, RuntimeClasses } from '../kube/kinds.ts';
import { originalsOf } from '../translation/originals.ts';
import { skipsHome } from '../translation/timeline.ts';
import { waitFor, type Patience } from './waiting.ts';

const RETRY_MS = 2000;
const NAMED_PODS = 3;

/** A DaemonSet's pods never have a copy, and would come straight back. */
export async function unfinishedPods(home: KubeClient, nodeNames: string[], namespace?: string): Promise<Pod[]> {
  const lists = await Promise.all(
    nodeNames.map((name) => home.list(Pods, { namespace, fieldSelector: `spec.nodeName=${name}` })),
  );
  return lists.flat().filter((pod) => !isFinished(pod) && controllerOf(pod)?.kind !== 'DaemonSet');
}

/**
 * The pods that wait for a remote in a namespace that has no policy any more. They were admitted as remote-only, or were
 * narrowed to a remote, so they can never run, while their replacements can run at home.
 */
async function strandedPods(home: KubeClient, namespace: string | undefined): Promise<Pod[]> {
  const unbound = await home.list(Pods, { namespace, fieldSelector: 'spec.nodeName=,status.phase=Pending' });
  const candidates = unbound.filter((pod) => controllerOf(pod) && skipsHome(pod) && !originalsOf(pod)?.nodeName);
  if (candidates.length === 0) return [];
  const offloaded = new Set((await home.list(Policies, { namespace, metadataOnly: true })).map(namespaceOf));
  // The replacement of a forced pod would wait in the same way.
  const classes = await home.list(RuntimeClasses);
  const isForced = ({ spec }: Pod) =>
    classes.some(({ metadata, handler }) => metadata.name === spec.runtimeClassName && handler === FORCING_CLASS);
  return candidates.filter((pod) => !offloaded.has(namespaceOf(pod)) && !isForced(pod));
}

/** What a drain evicts. A stranded pod comes first, since a disruption budget counts it as unavailable until it is replaced. */
export async function podsToDrain(home: KubeClient, nodeNames: string[], namespace?: string): Promise<Pod[]> {
  return [...(await strandedPods(home, namespace)), ...(await unfinishedPods(home, nodeNames, namespace))];
}

export function describePods(pods: Pod[]): string {
  const names = pods.slice(0, NAMED_PODS).map(({ metadata }) => keyOf(metadata));
  const more = pods.length > NAMED_PODS ? ', …' : '';
  return `${pods.length} unfinished ${pods.length === 1 ? 'pod' : 'pods'} (${names.join(', ')}${more})`;
}

/** Evicts until `remaining` finds none, and tells how many went. One that a disruption budget protects is retried. */
export function evictAll(home: KubeClient, remaining: () => Promise<Pod[]>, patience: Patience): Promise<number> {
  const evicted = new Set<string>();
  const refusals = new Map<string, { message: string; retryAtMs: number }>();

  async function attempt(pod: Pod): Promise<void> {
    const uid = uidOf(pod);
    if (pod.metadata.deletionTimestamp || Date.now() < (refusals.get(uid)?.retryAtMs ?? 0)) return;
    try {
      await evict(home, pod).catch(ignoring(404, 409));
      refusals.delete(uid);
      evicted.add(uid);
      patience.report(`evicting pod ${keyOf(pod.metadata)}`);
    } catch (error) {
      // 500 is the answer for a pod under several budgets.
      if (!hasCode(error, 429, 500)) throw error;
      refusals.set(uid, { message: `${keyOf(pod.metadata)}: ${error.message}`, retryAtMs: Date.now() + RETRY_MS });
    }
  }

  return waitFor<number>('the pods to go', patience, async () => {
    const pods = await remaining();
    if (pods.length === 0) return { value: evicted.size };
    for (const pod of pods) await attempt(pod);
    const refusal = pods.map((pod) => refusals.get(uidOf(pod))).find(Boolean);
    return { obstacle: describePods(pods) + (refusal ? `; ${refusal.message}` : '') };
  });
}
