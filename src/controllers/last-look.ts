// A Binding, a lifted gate and an eviction cannot be taken back. So what the caches cannot know is read just before.
import { namespaceOf, uidOf, type Pod } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { Pods } from '../kube/kinds.ts';
import { mentionsOf } from '../placement/needs/mentions.ts';
import { isSelfContained } from '../placement/needs/needs.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { groupKeyOf, groupOf } from '../translation/groups.ts';
import { wasRemoteOnly } from '../translation/originals.ts';

const JOB_LABEL = 'batch.kubernetes.io/controller-uid';

interface Parts {
  home: HomeCache;
  homeClient: KubeClient;
  scheduler: Scheduler;
}

/** The last leader may have let another pod go first, and this one's cache may not show that yet. */
async function catchUpWithGroup({ home, homeClient }: Parts, pod: Pod): Promise<void> {
  const group = groupOf(pod);
  const job = pod.metadata.labels?.[JOB_LABEL];
  const labelSelector = group?.label?.join('=') ?? (job && `${JOB_LABEL}=${job}`);
  for (const other of await homeClient.list(Pods, { namespace: namespaceOf(pod), labelSelector }))
    if (groupKeyOf(other) === group?.key && uidOf(other) !== uidOf(pod)) home.podRecords.assume(other);
}

/** Whether the choice of a cluster for these pods stands. If it does not, the scheduler decides about them again. */
export async function choiceStands(parts: Parts, pods: Pod[]): Promise<boolean> {
  const { home, homeClient, scheduler } = parts;
  const mayNameService = (pod: Pod) =>
    !!scheduler.reservations.get(uidOf(pod)) &&
    !wasRemoteOnly(pod) &&
    !isSelfContained(pod) &&
    mentionsOf(pod).sources.length > 0;
  const doubtful = pods.filter((pod) => groupKeyOf(pod) !== undefined || mayNameService(pod));
  const groups = new Set<string | undefined>([undefined]);
  for (const pod of doubtful) {
    if (mayNameService(pod)) await home.evidence.variables.readFor(pod, homeClient);
    if (groups.has(groupKeyOf(pod))) continue;
    groups.add(groupKeyOf(pod));
    if (home.eligibilityOf(pod).group?.isSettled === false) await catchUpWithGroup(parts, pod);
  }
  return doubtful.every((pod) => scheduler.confirmChoice(pod));
}
