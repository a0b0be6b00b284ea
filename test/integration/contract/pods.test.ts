import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { evict } from '../../../src/kube/eviction.ts';
import { ConfigMaps, DisruptionBudgets, pathOf, Pods } from '../../../src/kube/kinds.ts';
import {
  DRY_RUN,
  GATES,
  HELD,
  NODE,
  aMap,
  aPod,
  client,
  createMap,
  createPod,
  createRunningPod,
  describeContract,
  expectRefusal,
  namespace,
  patchStatus,
  read,
  remove,
} from './servers.ts';

describeContract('bindings, evictions and dry runs', ({ holds, pause }) => {
  describe('a Binding', () => {
    function bind({ metadata: { name, uid, resourceVersion } }, annotations?) {
      const metadata = { name, namespace, uid, resourceVersion, annotations };
      const body = { apiVersion: 'v1', kind: 'Binding', metadata, target: { kind: 'Node', name: NODE } };
      return client.call({ method: 'POST', path: pathOf(Pods, metadata, 'binding'), body });
    }

    holds('binds a pod once', async () => {
      const pod = await createPod();
      await bind(pod);
      const bound = await read(Pods, pod);
      expect([bound.spec.nodeName, conditionOf(bound, 'PodScheduled').status]).to.deep.equal([NODE, 'True']);
      expect((await expectRefusal(bind(bound), 409, 'Conflict')).message).to.include('already assigned');
    });

    holds('adds its annotations to those of the pod', async () => {
      const pod = await createPod({}, { annotations: { own: 'kept' } });
      await bind(pod, { given: 'added' });
      expect((await read(Pods, pod)).metadata.annotations).to.deep.equal({ own: 'kept', given: 'added' });
    });

    holds('is refused for a pod that is gated, being deleted or gone', async () => {
      const gated = await createPod({ schedulingGates: GATES });
      expect((await expectRefusal(bind(gated), 409, 'Conflict')).message).to.include('schedulingGates');
      const deleted = await remove(Pods, await createPod({}, { name: 'held', finalizers: HELD }));
      expect((await expectRefusal(bind(deleted), 409, 'Conflict')).message).to.include('being deleted');
      await remove(Pods, gated);
      await expectRefusal(bind(gated), 404, 'NotFound');
    });

    holds('is refused for a stale version, and for a namesake', async () => {
      const stale = await createPod();
      await patchStatus(stale, { message: 'changed' });
      await expectRefusal(bind(stale), 409, 'Conflict');
      await remove(Pods, stale);
      const namesake = await createPod();
      await expectRefusal(bind({ metadata: { name: 'pod', uid: stale.metadata.uid } }), 409, 'Conflict');
      expect((await read(Pods, namesake)).spec.nodeName).to.equal(undefined);
    });
  });

  describe('an Eviction', () => {
    /** Resolves once the disruption controller has counted the pods. */
    async function createBudget(name, minAvailable, currentHealthy) {
      const spec = { minAvailable, selector: { matchLabels: { app: 'work' } } };
      const budget = await client.create(DisruptionBudgets, { metadata: { name, namespace }, spec });
      while ((await read(DisruptionBudgets, budget)).status.currentHealthy !== currentHealthy) await pause();
    }

    holds('marks the pod and deletes it gracefully, unless it is a namesake', async () => {
      const [pod, other] = [await createRunningPod(), await createMap()];
      await expectRefusal(evict(client, { metadata: { ...pod.metadata, uid: other.metadata.uid } }), 409, 'Conflict');
      await evict(client, pod);
      const evicted = await read(Pods, pod);
      expect(evicted.metadata.deletionGracePeriodSeconds).to.equal(30);
      expect(conditionOf(evicted, 'DisruptionTarget')).to.include({ status: 'True', reason: 'EvictionByEvictionAPI' });
    });

    holds('spends the disruption budget, unless it is a dry run', async () => {
      const [first, second] = [await createRunningPod('first'), await createRunningPod('second')];
      await createBudget('budget', 1, 2);
      await evict(client, second, true);
      expect(await read(Pods, second)).to.deep.equal(second);
      await evict(client, first);
      for (const isDryRun of [true, false]) {
        const error = await expectRefusal(evict(client, second, isDryRun), 429, 'TooManyRequests');
        expect(error.isDisruptionBudget).to.equal(true);
      }
    });

    holds('ignores the budget for a Pending pod, and fails for a running one that has two', async () => {
      const [running, pending] = [await createRunningPod(), await createPod({}, { name: 'pending' })];
      for (const name of ['first', 'second']) await createBudget(name, 5, 1);
      await evict(client, pending);
      expect(await read(Pods, pending)).to.equal(undefined);
      await expectRefusal(evict(client, running), 500, '');
    });
  });

  describe('a dry run', () => {
    holds('answers as the write would, and stores nothing', async () => {
      const post = (kind, body) =>
        client.call({ method: 'POST', path: pathOf(kind, { namespace }), query: DRY_RUN, body });
      expect((await post(Pods, aPod())).spec.restartPolicy).to.equal('Always');
      expect(await client.list(Pods, { namespace })).to.deep.equal([]);

      const map = await createMap();
      await expectRefusal(post(ConfigMaps, aMap('map')), 409, 'AlreadyExists');
      const path = pathOf(ConfigMaps, map.metadata);
      const patch = { body: { data: { a: '2' } }, contentType: 'application/merge-patch+json' };
      expect((await client.call({ method: 'PATCH', path, query: DRY_RUN, ...patch })).data).to.deep.equal({ a: '2' });
      await remove(ConfigMaps, map, { dryRun: ['All'] });
      expect(await read(ConfigMaps, map)).to.deep.equal(map);
    });
  });
});
