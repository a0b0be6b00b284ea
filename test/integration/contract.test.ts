// The simulator is only as good as its API server, so that one and a real one must pass the same tests.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { metadataAccept } from '../../src/kube/client.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { evict } from '../../src/kube/eviction.ts';
import {
  Claims,
  ConfigMaps,
  DisruptionBudgets,
  Namespaces,
  pathOf,
  Pods,
  ReplicaSets,
  ServiceAccounts,
} from '../../src/kube/kinds.ts';
import { anApiServer } from '../simulation/api-server/standalone.ts';
import { runDisruptionController } from '../simulation/stand-ins/disruption-budgets.ts';
import { failureOf } from '../support/failures.ts';
import { aNamespace, useCluster } from './cluster.ts';

/** No node has this name, so no kubelet touches a pod that is bound to it. */
const NODE = 'absent';
const HELD = ['example.com/held'];
const GATES = [{ name: 'example.com/first' }, { name: 'example.com/second' }];
const DRY_RUN = { dryRun: 'All' };
const STRATEGIC = { type: 'strategic' };

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const versionOf = ({ metadata }) => metadata.resourceVersion;

async function expectRefusal(promise, code, reason) {
  const error = await failureOf(promise);
  expect({ code: error.code, reason: error.reason }, error.message).to.deep.equal({ code, reason });
  return error;
}

/** `api` has `client` and `newNamespace()`. Its `run(test)` and `pause()` let the server's own kind of time pass. */
function describeContract(api) {
  let client, namespace;

  const holds = (title, test) =>
    it(title, () =>
      api.run(async () => {
        client = api.client;
        namespace = await api.newNamespace();
        await test();
      }),
    );

  const aMap = (name, metadata = {}) => ({ metadata: { name, namespace, ...metadata }, data: { a: '1' } });
  const createMap = (name = 'map', metadata) => client.create(ConfigMaps, aMap(name, metadata));
  const containers = [{ name: 'main', image: 'work' }];
  /** No scheduler has this name, so the pod stays as it is. */
  const aPod = (spec = {}, metadata = {}) => ({
    metadata: { name: 'pod', namespace, labels: { app: 'work' }, ...metadata },
    spec: { containers, schedulerName: 'nobody', ...spec },
  });
  const createPod = (spec, metadata) => client.create(Pods, aPod(spec, metadata));
  const read = (kind, { metadata }) => client.get(kind, metadata);
  const patchStatus = (pod, status, metadata) =>
    client.patch(Pods, pod.metadata, { metadata, status }, { ...STRATEGIC, subresource: 'status' });
  const remove = (kind, { metadata }, body) => client.call({ method: 'DELETE', path: pathOf(kind, metadata), body });

  async function createRunningPod(name = 'pod') {
    const pod = await createPod({ nodeName: NODE }, { name });
    return patchStatus(pod, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
  }

  describe('creating', () => {
    holds('gives an object its identity, and refuses a namesake', async () => {
      const created = await createMap();
      expect(created).to.include({ apiVersion: 'v1', kind: 'ConfigMap' });
      expect(created.metadata).to.include.keys('uid', 'resourceVersion');
      expect(created.metadata.creationTimestamp).to.match(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
      expect(await read(ConfigMaps, created)).to.deep.equal(created);
      await expectRefusal(createMap(), 409, 'AlreadyExists');
    });

    holds('gives a new UID to an object that is made again, and a suffix to a generated name', async () => {
      const first = await createMap();
      await client.delete(ConfigMaps, first.metadata);
      expect((await createMap()).metadata.uid).not.to.equal(first.metadata.uid);
      const generated = await client.create(ConfigMaps, { metadata: { namespace, generateName: 'map-' } });
      expect(generated.metadata.name).to.match(/^map-\w+$/);
    });

    holds('needs a namespace that exists, and is not being deleted', async () => {
      await expectRefusal(createMap('map', { namespace: 'missing' }), 404, 'NotFound');
      await createMap('held', { finalizers: HELD });
      await client.delete(Namespaces, { name: namespace });
      expect((await client.get(Namespaces, { name: namespace })).status.phase).to.equal('Terminating');
      await expectRefusal(createMap(), 403, 'Forbidden');
    });

    holds('gives a pod its defaults, and ignores the status that it comes with', async () => {
      const pod = await client.create(Pods, { ...aPod({ schedulingGates: GATES }), status: { phase: 'Running' } });
      expect(pod.spec).to.include({ restartPolicy: 'Always', terminationGracePeriodSeconds: 30, priority: 0 });
      expect(pod.spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds)).to.deep.equal([300, 300]);
      expect(pod.status.phase).to.equal('Pending');
      expect(conditionOf(pod, 'PodScheduled')).to.include({ status: 'False', reason: 'SchedulingGated' });
    });

    holds('protects a claim, whose size is fixed until it is bound', async () => {
      const resources = (storage) => ({ requests: { storage } });
      const spec = { accessModes: ['ReadWriteOnce'], storageClassName: 'none', resources: resources('1Gi') };
      const claim = await client.create(Claims, { metadata: { name: 'data', namespace }, spec });
      expect(claim.metadata.finalizers).to.deep.equal(['kubernetes.io/pvc-protection']);
      expect([claim.spec.volumeMode, claim.status.phase]).to.deep.equal(['Filesystem', 'Pending']);
      const growth = { spec: { resources: resources('2Gi') } };
      await expectRefusal(client.patch(Claims, claim.metadata, growth), 422, 'Invalid');
    });
  });

  describe('replacing', () => {
    holds('needs the present version, if one is given', async () => {
      const first = await createMap();
      const second = await client.replace(ConfigMaps, { ...first, data: { a: '2' } });
      expect(Number(versionOf(second))).to.be.above(Number(versionOf(first)));
      await expectRefusal(client.replace(ConfigMaps, { ...first, data: { a: '3' } }), 409, 'Conflict');
      const third = await client.replace(ConfigMaps, aMap('map'));
      expect([third.data, third.metadata.uid]).to.deep.equal([{ a: '1' }, first.metadata.uid]);
    });

    holds('reaches neither a missing object nor a namesake', async () => {
      const { uid } = (await createMap('other')).metadata;
      await expectRefusal(client.replace(ConfigMaps, aMap('map')), 404, 'NotFound');
      await createMap();
      await expectRefusal(client.replace(ConfigMaps, aMap('map', { uid })), 409, 'Conflict');
    });

    holds('keeps the version when nothing changes, as does a patch', async () => {
      const map = await createMap();
      expect(versionOf(await client.replace(ConfigMaps, map))).to.equal(versionOf(map));
      expect(versionOf(await client.patch(ConfigMaps, map.metadata, { data: map.data }))).to.equal(versionOf(map));
      const pod = await createRunningPod();
      expect(versionOf(await patchStatus(pod, { phase: 'Running' }))).to.equal(versionOf(pod));
    });

    holds('raises the generation for a new spec, and for nothing else', async () => {
      const labels = { app: 'none' };
      const template = { metadata: { labels }, spec: { containers } };
      const spec = { replicas: 0, selector: { matchLabels: labels }, template };
      const { metadata } = await client.create(ReplicaSets, { metadata: { name: 'set', namespace }, spec });
      const generationAfter = async (...patch) =>
        (await client.patch(ReplicaSets, metadata, ...patch)).metadata.generation;
      expect(metadata.generation).to.equal(1);
      expect(await generationAfter({ metadata: { labels } })).to.equal(1);
      expect(await generationAfter({ status: { replicas: 1 } }, { subresource: 'status' })).to.equal(1);
      expect(await generationAfter({ spec: { minReadySeconds: 1 } })).to.equal(2);
      expect((await createMap()).metadata.generation).to.equal(undefined);
    });

    holds('writes either the status or the spec', async () => {
      const withBoth = (pod, activeDeadlineSeconds, message) => ({
        ...pod,
        spec: { ...pod.spec, activeDeadlineSeconds },
        status: { ...pod.status, message },
      });
      const shown = ({ spec, status }) => [spec.activeDeadlineSeconds, status.message];
      const pod = await client.replace(Pods, withBoth(await createPod(), 60, 'ignored'));
      expect(shown(pod)).to.deep.equal([60, undefined]);
      expect(shown(await client.replace(Pods, withBoth(pod, 30, 'kept'), 'status'))).to.deep.equal([60, 'kept']);
      await expectRefusal(client.replace(Pods, withBoth(pod, 60, 'stale'), 'status'), 409, 'Conflict');
    });

    holds("lets a pod's node selector grow only while it is gated, and its gates only shrink", async () => {
      const { metadata } = await createPod({ schedulingGates: GATES.slice(1) });
      const change = (spec) => client.patch(Pods, metadata, { spec });
      expect((await change({ nodeSelector: { a: '1' } })).spec.nodeSelector).to.deep.equal({ a: '1' });
      await expectRefusal(change({ schedulingGates: GATES }), 422, 'Invalid');
      await expectRefusal(change({ schedulerName: 'other' }), 422, 'Invalid');
      expect((await change({ schedulingGates: [] })).spec).not.to.have.property('schedulingGates');
      await expectRefusal(change({ nodeSelector: { b: '2' } }), 422, 'Invalid');
    });
  });

  describe('patching', () => {
    holds('merges maps, removes what is null, and replaces lists', async () => {
      const { metadata } = await createMap('map', { labels: { a: '1', b: '2' }, finalizers: HELD });
      const changes = { labels: { a: null, c: '3' }, finalizers: ['example.com/other'] };
      const patched = await client.patch(ConfigMaps, metadata, { metadata: changes });
      expect(patched.metadata).to.deep.include({ labels: { b: '2', c: '3' }, finalizers: changes.finalizers });
      await expectRefusal(client.patch(ConfigMaps, { namespace, name: 'missing' }, {}), 404, 'NotFound');
    });

    holds('leaves out a map that has become empty', async () => {
      const { metadata } = await createMap('map', { labels: { a: '1' }, annotations: { a: '1' } });
      const changes = { labels: { a: null }, annotations: { a: null } };
      const patched = await client.patch(ConfigMaps, metadata, { metadata: changes });
      expect(patched.metadata).not.to.have.any.keys('labels', 'annotations');
    });

    holds('merges conditions by type and gates by name, if it is strategic', async () => {
      const pod = await createPod({ schedulingGates: GATES });
      await patchStatus(pod, { conditions: [{ type: 'Extra', status: 'True', reason: 'Kept', message: 'dropped' }] });
      const { status } = await patchStatus(pod, { conditions: [{ type: 'Extra', status: 'False', message: null }] });
      expect(status.conditions.map(({ type }) => type)).to.have.members(['PodScheduled', 'Extra']);
      expect(conditionOf({ status }, 'Extra'))
        .to.include({ status: 'False', reason: 'Kept' })
        .and.not.have.property('message');

      const lifting = { spec: { schedulingGates: [{ ...GATES[0], $patch: 'delete' }] } };
      expect((await client.patch(Pods, pod.metadata, lifting, STRATEGIC)).spec.schedulingGates).to.deep.equal([
        GATES[1],
      ]);
    });

    for (const type of ['merge', 'strategic']) {
      for (const subresource of [undefined, 'status']) {
        holds(`takes a UID and a version as preconditions (${type}, ${subresource ?? 'object'})`, async () => {
          const [pod, other] = [await createPod(), await createMap()];
          const { uid, resourceVersion } = pod.metadata;
          const patch = (metadata, a) =>
            client.patch(Pods, pod.metadata, { metadata: { ...metadata, annotations: { a } } }, { type, subresource });
          expect((await patch({ uid, resourceVersion }, '1')).metadata.annotations.a).to.equal('1');
          await expectRefusal(patch({ uid, resourceVersion }, '2'), 409, 'Conflict');
          await expectRefusal(patch({ uid: other.metadata.uid }, '2'), 422, 'Invalid');
          expect((await read(Pods, pod)).metadata.annotations.a).to.equal('1');
        });
      }
    }

    holds('creates or changes an object, if it is an apply', async () => {
      const created = await client.apply(ConfigMaps, aMap('map'));
      await client.patch(ConfigMaps, created.metadata, { data: { b: '2' } });
      const changed = await client.apply(ConfigMaps, { ...aMap('map'), data: { a: '3' } });
      expect([changed.metadata.uid, changed.data]).to.deep.equal([created.metadata.uid, { a: '3', b: '2' }]);
    });
  });

  describe('deleting', () => {
    holds('removes at once a pod that is unbound or finished', async () => {
      const finished = await patchStatus(await createPod({ nodeName: NODE }, { name: 'done' }), { phase: 'Succeeded' });
      for (const pod of [await createPod(), finished]) await remove(Pods, pod);
      expect(await client.list(Pods, { namespace })).to.deep.equal([]);
      await expectRefusal(remove(Pods, finished), 404, 'NotFound');
    });

    holds('gives a bound pod a grace period, which can be shortened but not lengthened', async () => {
      const pod = await createRunningPod();
      const deleting = async (gracePeriodSeconds) => {
        const { metadata } = await remove(Pods, pod, { gracePeriodSeconds });
        return { grace: metadata.deletionGracePeriodSeconds, endMs: Date.parse(metadata.deletionTimestamp) };
      };
      const first = await deleting();
      expect(first.grace).to.equal(30);
      expect(first.endMs - Date.parse(pod.metadata.creationTimestamp)).to.be.within(30_000, 40_000);
      expect(await deleting(60)).to.deep.equal(first);
      expect(await deleting(20)).to.deep.equal({ grace: 20, endMs: first.endMs - 10_000 });
      expect((await deleting()).grace).to.equal(20);
      await deleting(0);
      expect(await read(Pods, pod)).to.equal(undefined);
    });

    holds('keeps a pod that finishes during its grace period, until it is deleted again', async () => {
      const pod = await createRunningPod();
      await remove(Pods, pod);
      expect((await patchStatus(pod, { phase: 'Failed' })).metadata.deletionGracePeriodSeconds).to.equal(30);
      await client.delete(Pods, pod.metadata, 0);
      expect(await read(Pods, pod)).to.equal(undefined);
    });

    holds('waits for finalizers, even if it is forced', async () => {
      const pod = await createPod({ nodeName: NODE }, { finalizers: HELD });
      for (const [kind, object] of [
        [ConfigMaps, await createMap('map', { finalizers: HELD })],
        [Pods, pod],
      ]) {
        await client.delete(kind, object.metadata, 0);
        const { metadata } = await read(kind, object);
        expect(metadata).to.include({ deletionGracePeriodSeconds: 0 }).and.have.property('deletionTimestamp');
        await client.patch(kind, metadata, { metadata: { finalizers: null } });
        expect(await read(kind, object)).to.equal(undefined);
      }
    });

    holds('allows no new finalizer once it has begun', async () => {
      const { metadata } = await createMap('map', { finalizers: HELD });
      await client.delete(ConfigMaps, metadata);
      const finalizers = [...HELD, 'example.com/late'];
      await expectRefusal(client.patch(ConfigMaps, metadata, { metadata: { finalizers } }), 422, 'Invalid');
    });

    holds('obeys its preconditions', async () => {
      const [stale, other] = [await createMap(), await createMap('other')];
      const present = await client.patch(ConfigMaps, stale.metadata, { data: { a: '2' } });
      await expectRefusal(client.deleteUnchanged(ConfigMaps, stale), 409, 'Conflict');
      await expectRefusal(remove(ConfigMaps, stale, { preconditions: { uid: other.metadata.uid } }), 409, 'Conflict');
      await client.deleteUnchanged(ConfigMaps, present);
      expect(await read(ConfigMaps, present)).to.equal(undefined);
    });
  });

  describe('a Binding', () => {
    function bind({ metadata: { name, uid, resourceVersion } }) {
      const metadata = { name, namespace, uid, resourceVersion };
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
      while ((await read(DisruptionBudgets, budget)).status.currentHealthy !== currentHealthy) await api.pause();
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

  describe('a list', () => {
    holds('comes in pages, which all show the moment of the first', async () => {
      for (const name of ['c', 'a', 'b']) await createPod({}, { name });
      const page = (next) => client.call({ path: pathOf(Pods, { namespace }), query: { limit: 2, continue: next } });
      const first = await page();
      await client.delete(Pods, { namespace, name: 'c' });
      await createPod({}, { name: 'd' });
      const second = await page(first.metadata.continue);
      expect([namesOf(first.items), namesOf(second.items)]).to.deep.equal([['a', 'b'], ['c']]);
      expect(versionOf(second)).to.equal(versionOf(first));
      expect(second.metadata.continue).to.equal(undefined);
    });

    holds('selects by labels and by fields', async () => {
      await createPod({ nodeName: NODE }, { name: 'a', labels: { tier: 'web', app: 'shop' } });
      await createPod({}, { name: 'b', labels: { tier: 'db' } });
      await patchStatus(await createPod({}, { name: 'c', labels: undefined }), { phase: 'Failed' });
      const cases = [
        ['labelSelector', 'tier', 'ab'],
        ['labelSelector', '!tier', 'c'],
        ['labelSelector', 'tier=web', 'a'],
        ['labelSelector', 'tier!=web', 'bc'],
        ['labelSelector', 'tier in (web,db),!app', 'b'],
        ['labelSelector', 'tier notin (db)', 'ac'],
        ['fieldSelector', 'metadata.name=b', 'b'],
        ['fieldSelector', `spec.nodeName=${NODE}`, 'a'],
        ['fieldSelector', 'spec.nodeName=,status.phase!=Failed', 'b'],
      ];
      for (const [type, selector, names] of cases)
        expect(namesOf(await client.list(Pods, { namespace, [type]: selector })).join(''), selector).to.equal(names);
    });

    holds('can be of metadata alone', async () => {
      const { metadata } = await createMap('map', { labels: { ours: 'yes' } });
      const [item] = await client.list(ConfigMaps, { namespace, labelSelector: 'ours', metadataOnly: true });
      expect(item).to.have.all.keys('apiVersion', 'kind', 'metadata');
      expect(item.metadata).to.deep.equal(metadata);
    });
  });

  describe('a watch', () => {
    /** Opens a watch, calls `act`, and returns the first events. */
    async function watched(count, { accept, ...query }, act = async () => {}) {
      const path = pathOf(Pods, { namespace });
      const reply = await client.request({ path, accept, query: { watch: true, ...query } });
      let text = '';
      try {
        await act();
        for await (const chunk of reply.chunks()) if ((text += chunk).split('\n').length > count) break;
      } finally {
        reply.close();
      }
      return text.split('\n', count).map((line) => JSON.parse(line));
    }
    const summaryOf = (events) => events.map(({ type, object }) => `${type} ${object.metadata.name}`);
    const relabel = ({ metadata }, labels) => client.patch(Pods, metadata, { metadata: { labels } });

    holds('begins with what exists, if it is given no version', async () => {
      await relabel(await createPod({}, { name: 'old' }), { app: 'changed' });
      const events = await watched(2, {}, () => createPod({}, { name: 'new' }));
      expect(summaryOf(events)).to.deep.equal(['ADDED old', 'ADDED new']);
    });

    holds('resumes after a version with every later change, and no write that changed nothing', async () => {
      const pod = await createPod();
      const changed = await relabel(pod, { app: 'changed' });
      await relabel(pod, { app: 'changed' });
      const events = await watched(2, { resourceVersion: versionOf(pod) }, () => createPod({}, { name: 'new' }));
      expect(summaryOf(events)).to.deep.equal(['MODIFIED pod', 'ADDED new']);
      expect(events[0].object).to.deep.equal(changed);
    });

    holds('shows a pod as being deleted before it goes, even one that goes at once', async () => {
      const pod = await createPod();
      const events = await watched(2, { resourceVersion: versionOf(pod) }, async () => {
        await remove(Pods, pod);
        await createPod({}, { name: 'new' });
      });
      expect(summaryOf(events)).to.deep.equal(['MODIFIED pod', 'DELETED pod']);
      for (const { object } of events) expect(object.metadata).to.have.property('deletionTimestamp');
    });

    holds('deletes an object that leaves its selector, as it last matched, and adds one that enters', async () => {
      const pod = await createPod();
      const left = await relabel(pod, { app: 'other' });
      await relabel(pod, { app: 'third' });
      await relabel(pod, { app: 'work' });
      const events = await watched(2, { resourceVersion: versionOf(pod), labelSelector: 'app=work' });
      expect(summaryOf(events)).to.deep.equal(['DELETED pod', 'ADDED pod']);
      expect(events[0].object.metadata).to.deep.include({ labels: { app: 'work' }, resourceVersion: versionOf(left) });
    });

    holds('can be of metadata alone', async () => {
      const { metadata } = await createPod();
      const [{ object }] = await watched(1, { accept: metadataAccept('PartialObjectMetadata') });
      expect(object).to.have.all.keys('apiVersion', 'kind', 'metadata');
      expect(object.metadata).to.deep.equal(metadata);
    });
  });
}

describe('the contract of an API server', () => {
  describe('in memory', () => {
    const api = {};
    beforeEach(() => {
      const { clock, server, client } = anApiServer();
      runDisruptionController({ clock, server, random: server.random });
      Object.assign(api, {
        client,
        newNamespace: () => aNamespace(client),
        run: (test) => clock.resolve(test()),
        pause: () => new Promise((resolve) => clock.after(20, resolve)),
      });
    });
    describeContract(api);
  });

  describe('for real', () => {
    const home = useCluster();
    const api = { run: (test) => test(), pause: () => sleep(20) };

    /** A pod is refused until its service account exists, and this is quicker than the controller that makes it. */
    api.newNamespace = async () => {
      const namespace = await aNamespace(home.client);
      await home.client.create(ServiceAccounts, { metadata: { namespace, name: 'default' } }).catch(ignoring(409));
      return namespace;
    };
    before(() => (api.client = home.client));
    describeContract(api);
  });
});
