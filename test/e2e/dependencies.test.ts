import { expect } from 'chai';
import { ConfigMaps, Pods, Policies, Secrets } from '../../src/kube/kinds.ts';
import { anAccountToken } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { consistently, eventually } from '../support/waiting.ts';

const data = { key: 'b25l' };
const mounting = (secretName, optional?) => ({ volumes: [{ name: 'data', secret: { secretName, optional } }] });

describe('Secrets and ConfigMaps', () => {
  let lab, home, east;
  before(async () => {
    lab = await labWith({ east: {} });
    [home, east] = [lab.home.client, lab.east.client];
  });

  async function setUp(policy = {}) {
    const team = await aTenant(lab, { podOffloadingStrategy: 'Remote', ...policy });
    const namespace = await team.remoteNamespace();
    const names = async (kind) => (await east.list(kind, { namespace })).map(({ metadata }) => metadata.name);
    const waits = async (reason) => {
      await eventually(async () => expect((await team.pod('pod'))?.status).to.include({ phase: 'Pending', reason }));
      await team.expectNoCopies();
    };
    return { team, namespace, names, waits };
  }

  concurrently({
    'takes back what it sent for a pod that never got its copy, once the policy has gone': async () => {
      const { team, namespace, names } = await setUp();
      // This one keeps the remote namespace in use.
      await team.createPod('other');
      await team.expectRunsIn('other', 'east');
      for (const name of ['first', 'second']) await home.create(Secrets, { metadata: team.ref(name), data });
      await east.create(ConfigMaps, { metadata: { namespace, name: 'taken' } });
      await home.create(ConfigMaps, { metadata: team.ref('taken') });
      const envFrom = (name, last) => ({ container: { envFrom: [{ secretRef: { name } }, last] } });
      // In this order, since a pod that lacks a Secret is not bound once another pod of its namespace is held up.
      for (const [name, options, reason] of [
        ['lacking', envFrom('second', { secretRef: { name: 'missing' } }), 'MissingDependency'],
        ['pod', envFrom('first', { configMapRef: { name: 'taken' } }), 'DependencyConflict'],
      ]) {
        await team.createPod(name, options);
        await eventually(async () => expect((await team.pod(name))?.status?.reason).to.equal(reason));
      }
      expect(await names(Secrets)).to.deep.equal(['first']);
      await home.delete(Policies, team.ref('offloading'));
      await eventually(async () => expect(await names(Secrets)).to.deep.equal([]));
    },

    'sends what each kind of reference names, before the copy, and nothing else': async () => {
      const { team, namespace, names } = await setUp();
      const secrets = ['csi', 'env', 'from', 'init', 'projected', 'pull', 'volume'];
      const maps = ['env', 'from', 'projected', 'volume'];
      for (const name of [...secrets, 'unused']) await home.create(Secrets, { metadata: team.ref(name), data });
      for (const name of [...maps, 'unused']) await home.create(ConfigMaps, { metadata: team.ref(name), data });
      const ref = { name: 'env', key: 'key' };
      await team.createPod('pod', {
        imagePullSecrets: [{ name: 'pull' }],
        initContainers: [{ name: 'init', image: 'app', envFrom: [{ secretRef: { name: 'init' } }] }],
        container: {
          env: [
            { name: 'A', valueFrom: { secretKeyRef: ref } },
            { name: 'B', valueFrom: { configMapKeyRef: ref } },
          ],
          envFrom: [{ secretRef: { name: 'from' } }, { configMapRef: { name: 'from' } }],
        },
        volumes: [
          { name: 'a', secret: { secretName: 'volume' } },
          { name: 'b', configMap: { name: 'volume' } },
          {
            name: 'c',
            projected: { sources: [{ secret: { name: 'projected' } }, { configMap: { name: 'projected' } }] },
          },
          { name: 'd', csi: { driver: 'lab.test', nodePublishSecretRef: { name: 'csi' } } },
        ],
      });
      const copy = await team.copy('pod');
      await consistently(async () => {
        expect(await names(Secrets)).to.deep.equal(secrets);
        expect((await names(ConfigMaps)).filter((name) => name !== 'kube-root-ca.crt')).to.deep.equal(maps);
      });
      for (const secret of await east.list(Secrets, { namespace })) {
        expect(secret.data).to.deep.equal(data);
        // The lab's etcd numbers all writes in one sequence.
        expect(Number(secret.metadata.resourceVersion)).to.be.below(Number(copy.metadata.resourceVersion));
      }
    },

    'waits for a missing one, follows its edits, and removes it with the last pod': async () => {
      const { team, namespace, names, waits } = await setUp();
      await team.createPod('pod', mounting('late'));
      await waits('MissingDependency');
      await home.create(Secrets, { metadata: team.ref('late'), data });
      await team.createPod('other', mounting('late'));
      for (const name of ['pod', 'other']) await team.expectRunsIn(name, 'east');
      const { uid } = (await east.get(Secrets, { namespace, name: 'late' })).metadata;
      await home.delete(Pods, team.ref('pod'));
      await team.expectGone('pod');
      await home.patch(Secrets, team.ref('late'), { data: { key: null, next: 'dHdv' } });
      await eventually(async () => {
        const sent = await east.get(Secrets, { namespace, name: 'late' });
        expect([sent.metadata.uid, sent.data]).to.deep.equal([uid, { next: 'dHdv' }]);
      });
      await home.delete(Pods, team.ref('other'));
      await eventually(async () => expect(await names(Secrets)).to.deep.equal([]));
    },

    'starts without an optional one, which then comes and goes as at home': async () => {
      const { team, names } = await setUp();
      await team.createPod('pod', mounting('maybe', true));
      await team.expectRunsIn('pod', 'east');
      await home.create(Secrets, { metadata: team.ref('maybe'), data });
      await eventually(async () => expect(await names(Secrets)).to.deep.equal(['maybe']));
      await home.delete(Secrets, team.ref('maybe'));
      await eventually(async () => expect(await names(Secrets)).to.deep.equal([]));
    },

    "neither uses nor changes the remote's own object of that name": async () => {
      const { team, namespace, waits } = await setUp();
      const theirs = await east.create(Secrets, { metadata: { namespace, name: 'taken' }, data: { key: 'dHdv' } });
      await home.create(Secrets, { metadata: team.ref('taken'), data });
      await team.createPod('pod', mounting('taken', true));
      await waits('DependencyConflict');
      await consistently(async () => expect(await east.get(Secrets, theirs.metadata)).to.deep.equal(theirs));
    },

    'keeps a service account Secret home without apiAccess': async () => {
      const { team, names } = await setUp();
      await home.create(Secrets, anAccountToken(team.ref('token')));
      await eventually(async () => expect((await home.get(Secrets, team.ref('token'))).data).to.have.property('token'));
      await team.createPod('pod', mounting('token'));
      await team.expectWaiting('pod', /apiAccess/);
      await consistently(async () => expect(await names(Secrets)).to.deep.equal([]));
    },

    'sends a service account Secret, as an opaque one, with apiAccess': async () => {
      const { team, namespace } = await setUp({ apiAccess: 'Home' });
      await home.create(Secrets, anAccountToken(team.ref('token')));
      await team.createPod('pod', mounting('token'));
      await eventually(async () => {
        const sent = await east.get(Secrets, { namespace, name: 'token' });
        expect(sent?.type).to.equal('Opaque');
        expect(sent.data).to.have.property('token');
      });
    },

    "gives home's kube-root-ca.crt another name": async () => {
      const { team, namespace } = await setUp();
      await team.createPod('pod', { volumes: [{ name: 'ca', configMap: { name: 'kube-root-ca.crt' } }] });
      const { name } = (await team.copy('pod')).spec.volumes![0]!.configMap!;
      expect(name).to.equal('spillway-home-kube-root-ca.crt');
      const own = await home.get(ConfigMaps, team.ref('kube-root-ca.crt'));
      expect((await east.get(ConfigMaps, { namespace, name })).data).to.deep.equal(own.data);
    },
  });
});
