import { perLatest } from '../../api/memo.ts';
import type { Pod } from '../../api/objects.ts';
import { BIND_MOUNT_OPTIONS } from '../../translation/declared-features.ts';
import { describeDropped, minorOf, recentFieldsOf } from '../../translation/recent-fields.ts';
import type { NodeFacts } from '../inventory/node-facts.ts';
import type { PodInfo } from '../inventory/pod-info.ts';
import { isPlannedNodeName } from '../inventory/templates.ts';
import type { Unschedulable } from '../reasons.ts';
import type { Refusal } from './refusal.ts';

const recentFieldsOnce = perLatest(({ spec }: Pod) => recentFieldsOf(spec));

/** An older API server would accept the pod, and run it without the field. */
export function checkVersion(
  pod: Pod,
  { version, dropped }: { version?: string; dropped?: string[] },
): Unschedulable | undefined {
  const gated = dropped && recentFieldsOnce(pod).find(({ path }) => dropped.includes(path));
  if (gated) return { reason: 'version', message: describeDropped(gated.path) };
  const field = version && recentFieldsOnce(pod).find(({ since }) => minorOf(version) < since);
  if (!field) return undefined;
  const message = `the remote runs Kubernetes ${version}, which does not honour ${field.path} by default: remove that from the pod, or upgrade the remote to 1.${field.since} or later`;
  return { reason: 'version', message };
}

export function checkDeclaredFeatures({ features }: PodInfo, node: NodeFacts): Refusal | undefined {
  if (!features) return undefined;
  // A node that declares none may be in a cluster that does not match pods by them, or may have yet to be added.
  const lacks = (feature: string) =>
    node.features ? !node.features.includes(feature) : feature === BIND_MOUNT_OPTIONS && !isPlannedNodeName(node.name);
  const feature = features.find(lacks);
  return feature ? { rule: 'nodeFeature', feature } : undefined;
}
