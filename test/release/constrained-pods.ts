// Pods that have four kinds of constraint, and nodes on which the loss of any one of them would show.
import { expect } from 'chai';
import { Pods } from '../../src/kube/kinds.ts';
import { aPod, selecting } from '../support/builders.ts';
import { succeeds } from '../support/lab-process.ts';
import { create } from '../support/offloading.ts';

export const APPLY_MODES = ['client', 'server'];

/** Each node is in a rack of its own. */
export const RACK = 'example.com/rack';
const NODE_CPU = '4';
const FILLER = { namespace: 'default', name: 'filler' };

/**
 * Each node but the first breaks exactly one constraint. The pods have an affinity for an anchor, and the anchor on the
 * crowded node also counts towards the spread of those that wait.
 */
const NODES = {
  matching: { hasAnchor: true },
  'wrong-disk': { labels: { disk: 'tape' }, hasAnchor: true },
  'wrong-tier': { labels: { tier: 'bronze' }, hasAnchor: true },
  'no-anchor': {},
  crowded: { hasAnchor: true, isCrowded: true },
};

const diskOf = (cluster) => `${cluster}-ssd`;

function constraintsOf({ name, cluster }) {
  const anchor = { topologyKey: RACK, labelSelector: { matchLabels: { app: 'anchor' } } };
  const labelSelector = { matchLabels: { [name]: 'counts' } };
  return {
    nodeSelector: { disk: diskOf(cluster) },
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: selecting('tier', 'gold') },
      podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [anchor] },
    },
    topologySpreadConstraints: [{ topologyKey: RACK, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector }],
  };
}

export const addNodes = (cluster) =>
  Promise.all(
    Object.entries(NODES).map(([role, { labels }]) => {
      const name = `${cluster.name}-${role}`;
      return cluster.addNode(name, {
        cpu: NODE_CPU,
        labels: { name, [RACK]: name, disk: diskOf(cluster.name), tier: 'gold', ...labels },
      });
    }),
  );

/** Starts the anchors for one pod that is to wait, in that pod's namespace and cluster. */
export const startAnchors = ({ tenant, name: waiting, cluster }) =>
  Promise.all(
    Object.entries(NODES)
      .filter(([, { hasAnchor }]) => hasAnchor)
      .map(async ([role, { isCrowded }]) => {
        const name = `${cluster}-${role}`;
        const labels = { app: 'anchor', ...(isCrowded && { [waiting]: 'counts' }) };
        await tenant.createPod(name, { labels, nodeSelector: { name } });
        await tenant.expectRunsIn(name, cluster);
      }),
  );

/** Applies the pods' manifests with kubectl, each on the client's side or the server's, as its `mode` says. */
export async function applyConstrained(pods, moreLabels = {}) {
  for (const mode of APPLY_MODES) {
    const items = pods
      .filter((pod) => (pod.mode ?? 'client') === mode)
      .map(({ tenant, name, cluster, cpu }) =>
        aPod({
          ...tenant.ref(name),
          cpu,
          labels: { [name]: 'counts', ...moreLabels },
          ...constraintsOf({ name, cluster }),
        }),
      );
    if (items.length === 0) continue;
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await succeeds(
      pods[0].tenant.lab.home.kubectl(['apply', `--server-side=${mode === 'server'}`, '-f', '-'], { input }),
    );
  }
}

/** A pod of the cluster's own takes all the CPU of the one node that meets every constraint. */
export const fillMatchingNode = (cluster) =>
  create(cluster, aPod({ ...FILLER, cpu: NODE_CPU, nodeName: `${cluster.name}-matching` }));

export const freeMatchingNode = ({ client }) => client.delete(Pods, FILLER, 0);

/** Returns the pod's copy, which has all of the constraints that the pod's author wrote. */
export async function expectConstrainedCopy(pod) {
  const copy = await pod.tenant.copy(pod.name);
  const { nodeSelector, affinity, topologySpreadConstraints } = constraintsOf(pod);
  expect(copy.spec).to.deep.include({ nodeSelector, topologySpreadConstraints });
  // The copy also prefers the node on which its room was reserved.
  expect(copy.spec.affinity.nodeAffinity).to.deep.include(affinity.nodeAffinity);
  expect(copy.spec.affinity.podAffinity).to.deep.equal(affinity.podAffinity);
  return copy;
}
