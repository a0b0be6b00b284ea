import type { Life } from './witness.ts';

const startsOf = (pod: Life, copies: Life[]) => copies.filter((copy) => copy.homeUid === pod.uid && copy.hasStarted);

export const startedTwice = (homePods: Life[], copies: Life[]): string[] =>
  homePods.filter((pod) => startsOf(pod, copies).length > 1).map(({ name }) => `${name} started twice`);

/** Each promise that the pods' lives break. */
export function brokenPromises(homePods: Life[], copies: Life[], disturbed: Set<string>): string[] {
  return homePods.flatMap((pod) => {
    const started = startsOf(pod, copies);
    if (started.length > 1) {
      return `${pod.name} started twice: ${started.map(({ cluster, uid }) => `${cluster}/${uid}`).join(', ')}`;
    }
    const didItsWork = started.some((copy) => copy.phase === 'Succeeded' && !copy.wasInterrupted);
    // A Job controller that lost the answer to a creation makes the pod again, and then deletes one of the two.
    const isSurplus =
      pod.wasInterrupted && homePods.some((twin) => twin.generateName === pod.generateName && !twin.wasInterrupted);
    if (isSurplus) return [];
    if (pod.phase === 'Succeeded' && !didItsWork) return `${pod.name} reads Succeeded, but no copy ran to its end`;
    if (disturbed.has(pod.uid) || (pod.phase === 'Succeeded' && !pod.wasInterrupted)) return [];
    return `${pod.name} was not disturbed, yet is ${pod.phase}${pod.wasInterrupted ? ' and deleted' : ''}: ${pod.message}`;
  });
}

/** Each promise about gangs and preemption that the pods' lives break, once the urgent pods all run. */
export function brokenGangPromises(
  homePods: Life[],
  copies: Life[],
  gangs: { name: string; pods: number }[],
): string[] {
  const clusterOf = (pod: Life) => startsOf(pod, copies)[0]?.cluster;
  const problems = startedTwice(homePods, copies);
  for (const { name, pods } of gangs) {
    const started = homePods.filter((pod) => pod.name.startsWith(name) && clusterOf(pod));
    const preempted = started.filter((pod) => pod.isPreempted);
    if (new Set(started.map(clusterOf)).size > 1) problems.push(`${name} is split over clusters`);
    if (![0, pods].includes(started.length)) problems.push(`${name} started ${started.length} of ${pods} members`);
    if (![0, pods].includes(preempted.length)) problems.push(`${name} lost ${preempted.length} of ${pods} members`);
  }
  const preemptors = homePods.filter(({ nominations }) => nominations.size > 0);
  for (const pod of preemptors) {
    const nominations = [...pod.nominations].join();
    if (nominations !== clusterOf(pod))
      problems.push(`${pod.name} preempted on ${nominations}, and ran on ${clusterOf(pod)}`);
  }
  for (const pod of homePods.filter(({ isPreempted }) => isPreempted)) {
    const isUsed = preemptors.some((preemptor) => `spillway-${clusterOf(preemptor)}` === pod.nodeName);
    if (pod.nodeName && !isUsed) problems.push(`${pod.name} was preempted on ${pod.nodeName}, where no preemptor ran`);
  }
  return problems;
}

/** How often Spillway had to list again, after a 410 Gone or a restart of the API server, by the lines of its log. */
export function expiredWatches(log: string): { home: number; remote: number } {
  const lines = log.split('\n').filter((line) => line.includes('the watch cannot resume'));
  const remote = lines.filter((line) => line.includes('"remote":')).length;
  return { home: lines.length - remote, remote };
}
