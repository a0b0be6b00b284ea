// For how long one tenant's pod can hold the event loop, in clusters of 1,000 nodes and 3,000 pods each.
import { POD_LIMITS } from '../../src/api/pod-limits.ts';
import { aScheduler } from '../support/clusters.ts';
import {
  aTeamPod,
  keyed,
  keysByTerms,
  many,
  nodeTerms,
  onNodes,
  reviewerOf,
  savedKeysByTerms,
  WITH_MANY,
} from '../support/hostile-pods.ts';
import { median, round } from './figures.ts';

const NODES = 1000;
const PODS = 3000;
/** So many of the largest item make a pod of about 2 MB. */
const FAR_OVER = 20_000;

const each = (countFor) => Object.entries(POD_LIMITS).map(([what, limit]) => [what, WITH_MANY[what](countFor(limit))]);

const CASES = {
  'at the limits': () => [
    ...each((limit) => limit),
    ['nodeSelector keys by terms', { nodeSelector: keyed(64), ...onNodes(nodeTerms(128)) }],
    ['saved nodeSelector keys by terms', savedKeysByTerms(64)],
  ],
  'far over the limits': () => [
    ...each(() => FAR_OVER),
    ['1,500 nodeSelector keys by 1,500 terms', keysByTerms(1500)],
    ['1,500 saved nodeSelector keys by 1,500 terms', savedKeysByTerms(1500)],
  ],
};

function fullClusters(podOffloadingStrategy) {
  const clusters = aScheduler({ east: many(NODES, () => ({ cpu: '64' })) }, { podOffloadingStrategy });
  const namespace = [...clusters.cache('east').namespaces.values()][0].metadata.name;
  many(NODES, (_, index) => clusters.addNode('home', `home-${index}`, { cpu: '64' }));
  many(PODS, (name, index) => {
    const on = (cluster) => ({ name, labels: { name }, nodeName: `${cluster}-${index % NODES}` });
    clusters.put(clusters.home.podRecords, aTeamPod(on('home')));
    clusters.put(clusters.cache('east').pods, aTeamPod({ ...on('east'), namespace }));
  });
  clusters.clock.advance();
  return clusters;
}

async function timeMs(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** The caches are new, so nothing is remembered about any of the pods. */
async function slowestOf(cases) {
  const slowest = { review: { ms: 0 }, decision: { ms: 0 } };
  for (const strategy of ['Remote', 'LocalAndRemote']) {
    const clusters = fullClusters(strategy);
    const review = reviewerOf(clusters);
    for (const [index, [what, options]] of cases.entries()) {
      const name = `hostile-${index}`;
      const pod = aTeamPod({ ...options, name, metadata: { uid: name } });
      const reviewMs = Math.max(await timeMs(() => review(pod)), await timeMs(() => review(pod, pod)));
      // The pod is decided as it came, since an earlier release would have admitted it.
      const decisionMs = await timeMs(() =>
        clusters.scheduler.filter({ pod, remotes: ['east'], hasRoomAtHome: false }),
      );
      if (reviewMs > slowest.review.ms) slowest.review = { ms: reviewMs, what };
      if (decisionMs > slowest.decision.ms) slowest.decision = { ms: decisionMs, what };
    }
    clusters.resign();
    if (clusters.faults.length > 0) throw clusters.faults[0].error;
  }
  return slowest;
}

export async function benchHostile(rounds: number): Promise<void> {
  for (const [name, casesOf] of Object.entries(CASES)) {
    const results = [];
    for (let turn = 0; turn < rounds; turn++) results.push(await slowestOf(casesOf()));
    for (const step of ['review', 'decision']) {
      const middleMs = median(results.map((result) => result[step].ms));
      const { what } = results.find((result) => result[step].ms === middleMs)[step];
      console.log(
        `hostile: ${name}: the slowest ${step} took ${round(middleMs)} ms (${what}; median of ${rounds} rounds; target: at most 200)`,
      );
    }
  }
}
