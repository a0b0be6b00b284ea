import { sameJson } from '../../api/equality.ts';
import type { LabelSelector } from '../../api/objects.ts';
import { sameAmounts } from '../../matching/requests.ts';
import { labelOf } from '../../matching/selectors.ts';
import type { Footprint } from '../inventory/pod-info.ts';
import type { PodSetInfo } from './pod-sets.ts';

/** The keys of the labels by which these pods select others. A new rule with such a selector must add it here. */
export function selectedKeysOf(podSets: PodSetInfo[]): Set<string> {
  const keys = new Set<string>();
  const add = ({ labelSelector }: { labelSelector?: LabelSelector }) => {
    for (const key in labelSelector?.matchLabels) keys.add(key);
    for (const { key } of labelSelector?.matchExpressions ?? []) keys.add(key);
  };
  for (const { info } of podSets) {
    const { affinity, topologySpreadConstraints } = info.pod.spec;
    topologySpreadConstraints?.forEach(add);
    for (const terms of [affinity?.podAffinity, affinity?.podAntiAffinity]) {
      terms?.requiredDuringSchedulingIgnoredDuringExecution?.forEach(add);
      terms?.preferredDuringSchedulingIgnoredDuringExecution?.forEach(({ podAffinityTerm }) => add(podAffinityTerm));
    }
  }
  return keys;
}

/** Whether the two differ only by labels with other keys, such as a rank. */
export function lookAlike(keys: Set<string>, first: Footprint, second: Footprint): boolean {
  for (const key of keys) if (labelOf(first.labels, key) !== labelOf(second.labels, key)) return false;
  return (
    first.namespace === second.namespace &&
    first.revision === second.revision &&
    sameAmounts(first.requests, second.requests) &&
    sameJson(first.hostPorts, second.hostPorts) &&
    sameJson(first.antiAffinity, second.antiAffinity) &&
    sameJson(first.claims, second.claims)
  );
}
