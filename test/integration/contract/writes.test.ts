import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { Claims, ConfigMaps, Namespaces, Pods, ReplicaSets } from '../../../src/kube/kinds.ts';
import {
  GATES,
  HELD,
  NODE,
  STRATEGIC,
  aMap,
  aPod,
  client,
  containers,
  createMap,
  createPod,
  createRunningPod,
  describeContract,
  expectRefusal,
  namespace,
  patchStatus,
  read,
  remove,
  versionOf,
} from './servers.ts';

describeContract('writes', ({ holds }) => {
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
});
