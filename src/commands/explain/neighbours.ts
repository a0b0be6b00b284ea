// The workloads of one file bear on each other: a client can follow its server, and a group goes where its first pod does.
import { PLACEMENT_GATE, REMOTE_PROFILE, virtualNodeName } from '../../api/names.ts';
import { keyOf, type Pod } from '../../api/objects.ts';
import type { HomeCache } from '../../cache/home-cache.ts';
import { isDamaged } from '../../translation/originals.ts';
import type { Subject } from './subjects.ts';
import type { ClusterVerdict } from './verdicts.ts';

/** Lets groups and Services count a pod that does not exist, in place of another. It takes no room. */
function replaceStandIn(home: HomeCache, pod: Pod | undefined, previous: Pod | undefined): void {
  if (previous) for (const index of [home.groups, home.fleetPods]) index.delete(previous);
  if (pod) for (const index of [home.groups, home.fleetPods]) index.add(pod);
  home.evidence.backends.notePod(pod, previous);
}

/** Takes these pods out of their groups, since the question is where they would go if they were all placed again. */
export function leaveGroups(home: HomeCache, pods: Pod[]): void {
  for (const { metadata } of pods) {
    const member = home.podRecords.get(keyOf(metadata))?.member;
    if (member) home.groups.delete(member);
  }
}

/**
 * Judges each subject beside the others. One that is refused for a need or for its group is judged again once another
 * has found a place, as the leader would try it again. `placeOf` gives the cluster that an answer puts it in, and
 * `waitsAtHome` whether a pod that has none would wait with home's scheduler.
 */
export function judgeBesideEachOther<Answer extends { clusters: ClusterVerdict[] }>(
  home: HomeCache,
  subjects: Subject[],
  judge: (subject: Subject) => Answer,
  placeOf: (answer: Answer) => ClusterVerdict | undefined,
  waitsAtHome: (answer: Answer) => boolean = () => false,
): Answer[] {
  const entries = subjects.map((subject, index) => {
    const { metadata, spec } = subject.pod;
    const isRemoteOnly =
      !isDamaged(subject.pod) && !!home.eligibilityOf(subject.pod, { claims: subject.claims }).homeRefusal;
    const standIn: Pod = {
      metadata: { ...metadata, uid: `stand-in-${index}` },
      spec: {
        ...spec,
        nodeName: undefined,
        schedulingGates: [{ name: PLACEMENT_GATE }],
        ...(isRemoteOnly && { schedulerName: REMOTE_PROFILE }),
      },
    };
    return { subject, standIn, isRemoteOnly, exists: subject.count !== 0, answer: undefined as Answer | undefined };
  });
  for (const { standIn, exists } of entries) if (exists) replaceStandIn(home, standIn, undefined);

  let waiting = entries.toSorted((first, second) => Number(second.isRemoteOnly) - Number(first.isRemoteOnly));
  for (let isAnyPlaced = true; isAnyPlaced;) {
    isAnyPlaced = false;
    waiting = waiting.filter((entry) => {
      const { subject, standIn, exists, isRemoteOnly } = entry;
      if (exists) replaceStandIn(home, undefined, standIn);
      entry.answer = judge(subject);
      const place = placeOf(entry.answer);
      const nodeName = place && (place.remote ? virtualNodeName(place.name) : 'home');
      // A group's first pod that fits nowhere is let through to home's scheduler, and the others wait for it.
      const goesFirst = !isRemoteOnly && waitsAtHome(entry.answer) && !home.groups.peersOf(standIn).ungated;
      const schedulingGates = goesFirst ? undefined : standIn.spec.schedulingGates;
      entry.standIn = { ...standIn, spec: { ...standIn.spec, nodeName, schedulingGates } };
      if (exists) replaceStandIn(home, entry.standIn, undefined);
      isAnyPlaced ||= !!place;
      return !place && entry.answer.clusters.some(({ reason }) => reason === 'needs' || reason === 'group');
    });
  }
  return entries.map(({ answer }) => answer as Answer);
}
