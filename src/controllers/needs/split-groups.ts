// The webhook fails open for the pods of a tool's group, so that the tool works at home while Spillway is down. A pod
// that gets past it has no gate, and home's scheduler may bind that pod although its group is on a remote.
import { LRUCache } from 'lru-cache';
import { DEFAULT_SCHEDULER, HOME } from '../../api/names.ts';
import { conditionOf, controllerKeyOf, keyOf, namespaceOf, refOf, timeMs, uidOf, type Pod } from '../../api/objects.ts';
import { settledPlaceOf } from '../../cache/group-places.ts';
import { groupStandingOf, ownerPodOf } from '../../cache/group-standing.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import type { Remote } from '../../cache/remote.ts';
import { watch, type Controller } from '../../kube/controller.ts';
import { Pods } from '../../kube/kinds.ts';
import type { ReadOnlyStore } from '../../kube/store.ts';
import { claimsDaemonSet, cutsOff } from '../../placement/eligibility.ts';
import { destinationOf } from '../../placement/remote-info.ts';
import { Scheduler } from '../../scheduler/scheduler.ts';
import { isWanted } from '../../scheduler/standing.ts';
import { groupOf } from '../../translation/groups.ts';
import { wasRewritten } from '../../translation/originals.ts';
import { evictMisplaced, type EvictionParts } from './eviction.ts';

/** A replacement may be no better off, as when it names its node. So its eviction waits, and twice as long each time. */
const FIRST_REST_MS = 5000;
const LONGEST_REST_MS = 3_600_000;
/** A pod that could not join its group is looked at again after this long. */
const RECHECK_MS = 60_000;

interface Parts extends EvictionParts {
  home: HomeCache;
  remotes: ReadOnlyStore<Remote>;
  scheduler: Scheduler;
}

/** A pod that has no node yet counts as bound just now. */
const boundMsOf = (pod: Pod): number =>
  (pod.spec.nodeName && timeMs(conditionOf(pod, 'PodScheduled')?.lastTransitionTime)) || Infinity;

const gotPastWebhook = (pod: Pod): boolean =>
  settledPlaceOf(pod) === HOME &&
  isWanted(pod) &&
  !wasRewritten(pod) &&
  !claimsDaemonSet(pod) &&
  (pod.spec.schedulerName ?? DEFAULT_SCHEDULER) === DEFAULT_SCHEDULER;

/** The remote that the pod's group was on before the pod was bound at home, if the two cannot reach each other. */
function remoteOfGroup(home: HomeCache, pod: Pod): string | undefined {
  const group = groupOf(pod);
  const at = groupStandingOf(home, pod, home.policyOf(namespaceOf(pod)), undefined)?.at;
  if (!group || typeof at !== 'object' || !cutsOff(at, group)) return undefined;
  const owner = group.owner ? ownerPodOf(home, namespaceOf(pod), group.owner)?.pod : undefined;
  const isEarlier = (other: Pod) =>
    settledPlaceOf(other) === at.metadata.name && boundMsOf(other) <= boundMsOf(pod) + 1000;
  return (owner && isEarlier(owner)) || home.groups.placed(group.key).some(isEarlier) ? at.metadata.name : undefined;
}

/** Evicts such a pod, so that its replacement joins the group. Its keys are pods, each as `namespace/name`. */
export function splitGroupController(parts: Parts): Controller {
  const { home, homeClient, events, remotes, scheduler } = parts;
  const { clock } = homeClient;
  /** For each controller: when the latest round of evictions began, and how long the next has to wait after that. */
  const rounds = new LRUCache<string, { atMs: number; restMs: number }>({ max: 1024 });

  function suspectsFor(member: Pod, previous: Pod | undefined): Pod[] {
    if (!member.spec.nodeName || previous?.spec.nodeName || !home.policyOf(namespaceOf(member))) return [];
    if (settledPlaceOf(member) === HOME) return [member];
    return home.groups.peersOf(member).places.includes(HOME) ? home.groups.placed(groupOf(member)?.key ?? '') : [];
  }

  /** Why a replacement could not join the group either, and so would run nowhere. */
  async function whyStranded(pod: Pod, name: string): Promise<string | undefined> {
    await home.evidence.variables.readFor(pod, homeClient);
    const remote = remotes.get(name);
    if (!remote) return `${name} is not connected`;
    const destination = destinationOf(home.eligibilityOf(pod, { isUnbound: true }), scheduler.infoOf(remote));
    return 'reason' in destination ? destination.message : undefined;
  }

  async function reconcile(key: string): Promise<number | undefined> {
    const member = home.podRecords.get(key)?.member;
    const remote = member && gotPastWebhook(member) && remoteOfGroup(home, member);
    if (!member || !remote) return undefined;
    const pod = await homeClient.get(Pods, refOf(key));
    if (!pod || uidOf(pod) !== uidOf(member) || !isWanted(pod)) return undefined;
    const cause = `the pod was scheduled at home without Spillway, but the other pods of ${groupOf(pod)?.name} are on ${remote}, where it cannot reach them`;
    const controller = controllerKeyOf(pod);
    const stranded = await whyStranded(pod, remote);
    if (!controller || stranded) {
      const message = `${cause}. ${stranded ? `It is left to run, since it could not join them: ${stranded}` : 'Create it again'}`;
      events.record(Pods, pod, { type: 'Warning', reason: 'GroupSplit', message }, 1);
      return controller ? RECHECK_MS : undefined;
    }
    const { atMs = -Infinity, restMs = FIRST_REST_MS / 2 } = rounds.get(controller) ?? {};
    // Times are cut to whole seconds.
    if (timeMs(pod.metadata.creationTimestamp) + 1000 > atMs) {
      if (clock.nowMs() < atMs + restMs) return atMs + restMs - clock.nowMs();
      rounds.set(controller, { atMs: clock.nowMs(), restMs: Math.min(2 * restMs, LONGEST_REST_MS) });
    }
    return evictMisplaced(parts, pod, { remote, reason: 'GroupSplit', cause, outcome: 'its replacement joins them' });
  }

  return {
    name: 'split-groups',
    watches: [
      watch(home.podRecords, (record, previous) => {
        const suspects = record?.member ? suspectsFor(record.member, previous?.member) : [];
        return suspects.filter(gotPastWebhook).map(({ metadata }) => keyOf(metadata));
      }),
    ],

    reconcile,
  };
}
