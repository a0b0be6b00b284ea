import type { Life } from './witness.ts';

/** Each promise that the pods' lives break. */
export function brokenPromises(homePods: Life[], copies: Life[], disturbed: Set<string>): string[] {
  return homePods.flatMap((pod) => {
    const started = copies.filter((copy) => copy.homeUid === pod.uid && copy.hasStarted);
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

/** How often Spillway was told 410 Gone, by the lines of its log. */
export function expiredWatches(log: string): { home: number; remote: number } {
  const lines = log.split('\n').filter((line) => line.includes('too old resource version'));
  const remote = lines.filter((line) => line.includes('"remote":')).length;
  return { home: lines.length - remote, remote };
}
