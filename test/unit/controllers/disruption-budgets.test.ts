import { expect } from 'chai';
import { budgetMirrorController } from '../../../src/controllers/disruption-budgets/mirrors.ts';
import { ALLOWS_NOTHING } from '../../../src/translation/disruption-budgets.ts';
import { aPod } from '../../support/builders.ts';
import { aScheduler } from '../../support/clusters.ts';
import { NOW } from '../../support/objects.ts';

const READY = { type: 'Ready', status: 'True' };
const labels = { app: 'web' };

/** Six Ready pods: two each at home, on east and on west. */
function aService() {
  const clusters = aScheduler({ east: [{ cpu: '2' }], west: [{ cpu: '2' }] });
  for (const remote of ['east', 'west']) {
    for (const name of [`${remote}-a`, `${remote}-b`]) {
      clusters.run(name, { labels, nodeSelector: { 'spillway.dev/cluster': remote } });
      const { pod } = clusters.copyOf(name);
      clusters.put(clusters.cache(remote).pods, { ...pod, status: { ...pod.status, conditions: [READY] } });
      clusters.edit(name, { status: { conditions: [...clusters.pod(name).status.conditions, READY] } });
    }
  }
  for (const [name, app] of Object.entries({ 'home-a': 'web', 'home-b': 'web', other: 'db' })) {
    const pod = aPod({ name, namespace: 'team', labels: { app }, nodeName: 'node' });
    clusters.put(clusters.home.podRecords, { ...pod, status: { conditions: [READY] } });
  }
  return clusters;
}

async function mirrorsOnEast(clusters, status, selector = { matchLabels: labels }) {
  clusters.put(clusters.home.disruptionBudgets, {
    metadata: { namespace: 'team', name: 'web', generation: 2 },
    spec: { selector },
    status: { observedGeneration: 2, expectedPods: 6, ...status },
  });
  const remote = clusters.remotes.get('east');
  const write = async (_kind, object) => clusters.put(remote.cache.disruptionBudgets, object);
  const client = {
    create: write,
    replace: write,
    delete: async (_kind, metadata) => clusters.remove(remote.cache.disruptionBudgets, { metadata }),
  };
  const connection = { isDenied: (kind) => remote.connection.isDenied(kind), health: remote.connection.health };
  await budgetMirrorController({
    ...clusters.parts,
    remote: { ...remote, connection },
    remoteClient: () => client,
  }).reconcile('team');
  return [...remote.cache.disruptionBudgets.values()].map(({ spec }) => spec);
}

describe('the mirror of a disruption budget', () => {
  it("selects only this home's copies, and asks for what the other clusters cannot supply", async () => {
    expect(await mirrorsOnEast(aService(), { desiredHealthy: 5 })).to.deep.equal([
      {
        minAvailable: 1,
        selector: { matchLabels: { ...labels, 'spillway.dev/home': 'home', 'spillway.dev/cluster': 'east' } },
      },
    ]);
  });

  const deleting = (name) => (clusters) => clusters.edit(name, { metadata: { deletionTimestamp: NOW } });
  for (const [what, status, minAvailable, change] of [
    ['the other clusters supply enough', { desiredHealthy: 3 }, 0],
    ['a pod on another remote is being deleted', { desiredHealthy: 5 }, 2, deleting('west-a')],
    ['a pod here is being deleted, and its copy is not yet', { desiredHealthy: 5 }, 2, deleting('east-a')],
    ['home has just allowed an eviction', { desiredHealthy: 5, disruptedPods: { 'home-a': NOW } }, 2],
    ["home's status is behind the spec", { desiredHealthy: 0, observedGeneration: 1 }, ALLOWS_NOTHING],
    ["home's status knows of no pod", { desiredHealthy: 0, expectedPods: 0 }, ALLOWS_NOTHING],
    [
      'home cannot work the budget out',
      { conditions: [{ type: 'DisruptionAllowed', reason: 'SyncFailed' }] },
      ALLOWS_NOTHING,
    ],
  ] as const) {
    it(`asks for ${minAvailable} if ${what}`, async () => {
      const clusters = aService();
      change?.(clusters);
      expect((await mirrorsOnEast(clusters, status))[0]).to.include({ minAvailable });
    });
  }

  it('lets an unready copy be evicted while the other clusters meet the budget', async () => {
    expect((await mirrorsOnEast(aService(), { desiredHealthy: 4 }))[0].unhealthyPodEvictionPolicy).to.equal(
      'AlwaysAllow',
    );
  });

  it('goes with the last selected copy', async () => {
    const clusters = aService();
    expect(await mirrorsOnEast(clusters, {})).to.have.length(1);
    for (const name of ['east-a', 'east-b']) clusters.delete(name);
    expect(await mirrorsOnEast(clusters, {})).to.deep.equal([]);
  });

  it('is not made for a budget without a selector, which selects nothing', async () => {
    expect(await mirrorsOnEast(aService(), {}, null)).to.deep.equal([]);
  });

  it('warns on the budget if the credential lacks the right', async () => {
    const clusters = aService();
    clusters.remotes.get('east').connection.setHealth({ denied: ['poddisruptionbudgets'] });
    expect(await mirrorsOnEast(clusters, {})).to.deep.equal([]);
    expect(clusters.events[0].message).to.include('spillway remote add east');
  });

  it('warns on the budget if its selector has too many expressions to match', async () => {
    const clusters = aService();
    const matchExpressions = Array.from({ length: 257 }, () => ({ key: 'app', operator: 'Exists' }));
    expect(await mirrorsOnEast(clusters, {}, { matchExpressions })).to.deep.equal([]);
    expect(clusters.events[0].message).to.include('more than 256 matchExpressions');
  });

  it('warns on the budget if it selects by a label that does not travel', async () => {
    const clusters = aService();
    const selector = { matchExpressions: [{ key: 'spillway.dev/gang', operator: 'DoesNotExist' }] };
    expect(await mirrorsOnEast(clusters, {}, selector)).to.deep.equal([]);
    expect(clusters.events[0].message).to.include('spillway.dev/gang');
  });
});
