import { perLatest } from '../../api/memo.ts';
import type { Pod } from '../../api/objects.ts';
import { minorOf, recentFieldsOf } from '../../translation/recent-fields.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import type { Unschedulable } from '../reasons.ts';
import type { Refusal } from './refusal.ts';

const recentFieldsOnce = perLatest(({ spec }: Pod) => recentFieldsOf(spec));

/** An older API server would accept the pod, and run it without the field. */
export function checkVersion(
  pod: Pod,
  { version, dropped }: { version?: string; dropped?: string[] },
): Unschedulable | undefined {
  const gated = dropped && recentFieldsOnce(pod).find(({ path }) => dropped.includes(path));
  if (gated) {
    const message = `the remote would drop ${gated.path}: remove that from the pod, or have its feature gate turned on there`;
    return { reason: 'version', message };
  }
  const field = version && recentFieldsOnce(pod).find(({ since }) => minorOf(version) < since);
  if (!field) return undefined;
  const message = `the remote runs Kubernetes ${version}, which does not honour ${field.path} by default: remove that from the pod, or upgrade the remote to 1.${field.since} or later`;
  return { reason: 'version', message };
}

export function checkDeclaredFeatures({ features }: PodInfo, node: NodeFacts): Refusal | undefined {
  // A node that declares none is in a cluster that does not match pods by them, or is one that has yet to be added.
  const feature = node.features && features?.find((each) => !node.features?.includes(each));
  return feature ? { rule: 'nodeFeature', feature } : undefined;
}
