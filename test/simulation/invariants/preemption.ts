// A victim does not name its preemptor. So it is put down to one only when no other nomination could explain it.
import { isFinished, isHealthy, timeMs } from '../../../src/api/objects.ts';
import { Pods } from '../../../src/kube/kinds.ts';
import { add, lacking, requestsOf, sum } from '../amounts.ts';
import { budgetsOver } from '../api-server/pod-subresources.ts';
import { Grouping } from '../grouping.ts';
import { gangKeyOf, homeUidOf, isActive, isPreempted, isTrue, nominatedOn, priorityOf, remoteOf } from '../pods.ts';
import { podsUnder } from '../stand-ins/disruption-budgets.ts';
import { antiAffinityOf } from '../stand-ins/node-usage.ts';
import { clusterOffloadingOf } from '../teams.ts';
import { isRefusedBy } from './room.ts';

/** Spillway is expected to know of a pod that has run for this long. */
const KNOWN_AFTER_MS = 20_000;

const nameOf = (pod) => pod.metadata.name;
const workloadOf = (pod) => gangKeyOf(pod) ?? pod.metadata.uid;
const isPlain = (pod) =>
  !gangKeyOf(pod) && !pod.spec.volumes && !pod.spec.resourceClaims && !pod.spec.nodeSelector && !antiAffinityOf(pod);

/** Whether nothing but the free room of one node stands between the pod and the remote. */
function lacksOnlyRoom(world, remote, pod) {
  const budget =
    world.policyOf(pod.metadata.namespace)?.spec.budget ??
    clusterOffloadingOf(world, pod.metadata.namespace)?.spec.sharedBudget ??
    world.remoteCluster(remote.name).spec.budget;
  return isPlain(pod) && !budget && !remote.rules.quota;
}

/** Whether earlier victims have stopped and left enough room on one node, so that one more is a new round. */
function hasHadRoom(world, remote, preemptor, victims) {
  const stopped = victims.filter(({ uid }) => remote.copies.get(uid).every(isFinished));
  const freedOn = (node) => sum(stopped.filter((victim) => victim.node === node).map(({ requests }) => requests));
  return (
    lacksOnlyRoom(world, remote, preemptor) &&
    stopped.some(({ node }) => node && !lacking(requestsOf(preemptor), {}, freedOn(node)))
  );
}

/** Whether the room of unprotected pods alone would hold every preemptor. Free room may be promised, and is left out. */
function couldSpareProtectedPods(world, remote, preemptors) {
  if (!preemptors.every((pod) => lacksOnlyRoom(world, remote, pod))) return false;
  const lowest = Math.min(...preemptors.map(priorityOf));
  const isFairGame = (pod) =>
    pod &&
    isHealthy(pod) &&
    !isTrue(pod, 'DisruptionTarget') &&
    !gangKeyOf(pod) &&
    priorityOf(pod) < lowest &&
    timeMs(pod.status.startTime) < world.clock.nowMs - KNOWN_AFTER_MS &&
    budgetsOver(world.home.server, pod).length === 0;
  const rooms = remote.usage.nodes.map(({ pods }) =>
    sum([...pods.values()].filter((copy) => isFairGame(world.homePods.first(homeUidOf(copy)))).map(requestsOf)),
  );
  return preemptors.every((pod) => {
    const room = rooms.find((each) => !lacking(requestsOf(pod), {}, each));
    return room && add(room, requestsOf(pod), -1);
  });
}

function checkDisruptionBudgets(world, remote, victim, preemptors) {
  const { server } = world.home;
  if (!isHealthy(victim) || gangKeyOf(victim)) return;
  // A pod that someone else has only just deleted counts as available, since Spillway may not know yet.
  const available = (budget) => podsUnder(server, budget).filter((pod) => isTrue(pod, 'Ready') && !isPreempted(pod));
  const broken = budgetsOver(server, victim).find((budget) => available(budget).length < budget.spec.minAvailable);
  if (!broken || !couldSpareProtectedPods(world, remote, preemptors)) return;
  const message = `${nameOf(victim)} was preempted against the budget ${nameOf(broken)}, although pods with no budget would have done`;
  world.violate('disruption-budget-broken', message, [nameOf(broken), ...preemptors.map(nameOf)]);
}

export function watchPreemptions(world) {
  const nominees = new Grouping(world.home.server, Pods, nominatedOn);
  /** For each workload that has not run since it was nominated: its nominations, and its last round's victims. */
  const histories = new Map();

  function noteVictim(victim) {
    const remote = world[remoteOf(victim)];
    const rank = Math.max(...[victim, ...world.gangs.get(gangKeyOf(victim)).filter(isActive)].map(priorityOf));
    const preemptors = remote ? nominees.get(remote.name).filter((pod) => priorityOf(pod) > rank) : [];
    if (preemptors.length === 0) return;
    checkDisruptionBudgets(world, remote, victim, preemptors);
    const [preemptor] = preemptors;
    const history = histories.get(workloadOf(preemptor));
    // The rest of a gang is marked after its first member, however long that takes.
    const isFollower = world.gangs
      .get(gangKeyOf(victim))
      .some((member) => member !== victim && isPreempted(member) && isActive(member));
    if (!history || isFollower || new Set(preemptors.map(workloadOf)).size > 1) return;
    const isNewRound =
      history.evictedIn !== history.nominations || hasHadRoom(world, remote, preemptor, history.victims);
    const { uid } = victim.metadata;
    if (isNewRound) history.victims = [];
    history.victims.push({ uid, node: remote.copies.first(uid)?.spec.nodeName, requests: requestsOf(victim) });
    if (!isNewRound) return;
    const subjects = [nameOf(preemptor), nameOf(victim)];
    if (isRefusedBy(world, remote, preemptor))
      world.violate(
        'evicted-for-refused-pod',
        `${nameOf(victim)} was preempted for ${nameOf(preemptor)}, which ${remote.name} refuses`,
        subjects,
      );
    else if (history.evictedIn)
      world.violate(
        'evicted-in-vain-twice',
        `${nameOf(victim)} was preempted for ${nameOf(preemptor)}, whose earlier victims went in vain`,
        subjects,
      );
    history.evictedIn = history.nominations;
  }

  world.home.server.on(Pods, (pod, previous) => {
    if (!pod) return;
    const remote = nominatedOn(pod);
    if (remote && remote !== nominatedOn(previous)) {
      const key = workloadOf(pod);
      if (!histories.has(key)) histories.set(key, { nominations: 0 });
      if (nominees.get(remote).filter((each) => workloadOf(each) === key).length === 1)
        histories.get(key).nominations++;
    }
    if (pod.status.startTime && !previous?.status.startTime && histories.size > 0) histories.delete(workloadOf(pod));
    if (!isPreempted(pod) || isPreempted(previous)) return;
    // A gang that had been given its room, and lost it to a more urgent workload, has not evicted in vain.
    histories.delete(workloadOf(pod));
    noteVictim(pod);
  });
}
