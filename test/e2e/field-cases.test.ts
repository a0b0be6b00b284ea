// What other controllers, and ordinary kubectl commands, do to offloaded pods.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Nodes, Pods, RemoteClusters } from '../../src/kube/kinds.ts';
import { createAuthority, issueCertificate } from '../../src/serving/certificates.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, create, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { consistently, eventually } from '../support/waiting.ts';

const KUEUE = 'kueue.x-k8s.io';

/** Gives the cluster a webhook that adds a scheduling gate to pods with the label `gate-me`. Returns how to remove it. */
async function gatingWebhook(cluster, name) {
  const authority = await createAuthority('gating');
  const pair = await issueCertificate(authority, { commonName: 'gating', hosts: ['127.0.0.1'] });
  function answerTo({ apiVersion, kind, request }) {
    const value = [...(request.object.spec.schedulingGates ?? []), { name }];
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/schedulingGates', value }]));
    return { apiVersion, kind, response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch } };
  }
  const server = createServer(pair, (incoming, response) => {
    void json(incoming).then((review) => response.end(JSON.stringify(answerTo(review))));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const webhook = {
    name: 'gating.example.com',
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(authority.cert) },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    objectSelector: { matchLabels: { 'gate-me': 'true' } },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  };
  const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' };
  await create(cluster, { ...type, metadata: { name: 'gating' }, webhooks: [webhook] });
  const probe = ['run', 'probe', '--image=none', '--labels=gate-me=true', '--dry-run=server', '-ojson'];
  await eventually(async () => expect((await cluster.kubectl(probe)).stdout).to.include(name));
  return async () => {
    await succeeds(cluster.kubectl(['delete', type.kind, 'gating']));
    server.close().closeAllConnections();
  };
}

describe('an offloaded pod among other tools', () => {
  let lab, team, removeWebhook;
  after(() => removeWebhook?.());
  before(async () => {
    lab = await labWith({ home: {}, east: { labels: { flavor: 'spot' } } });
    team = await aTenant(lab, onlyOn('east'));
  });

  const kubectl = (...args) => succeeds(lab.home.kubectl(['-n', team.namespace, ...args]));

  concurrently({
    "runs once Kueue admits it, and its copy has nothing that the remote's Kueue would queue": async () => {
      await team.createPod('queued', {
        labels: { [`${KUEUE}/queue-name`]: 'main', [`${KUEUE}/managed`]: 'true', app: 'train' },
        annotations: { [`${KUEUE}/role-hash`]: 'abc' },
        metadata: { finalizers: [`${KUEUE}/managed`] },
        schedulingGates: [{ name: `${KUEUE}/admission` }],
      });
      await team.expectNoCopies('queued');
      const admitted = { spec: { schedulingGates: null, nodeSelector: { flavor: 'spot' } } };
      await lab.home.client.patch(Pods, team.ref('queued'), admitted);
      await team.expectRunsIn('queued', 'east');
      const { metadata, spec } = await team.copy('queued');
      const { labels, annotations, finalizers = [] } = metadata;
      expect([...Object.keys({ ...labels, ...annotations }), ...finalizers].join()).not.to.include(KUEUE);
      expect([labels.app, spec.schedulingGates]).to.deep.equal(['train', undefined]);

      // Kueue stops a pod by deleting it, and frees its quota once the pod reads finished.
      await lab.home.client.delete(Pods, team.ref('queued'));
      await team.expectPhase('queued', 'Failed');
      await eventually(async () => expect(await team.copies('queued')).to.deep.equal([]));
      await lab.home.client.patch(Pods, team.ref('queued'), { metadata: { finalizers: null } });
      await team.expectGone('queued');
    },

    'has its copy deleted with no grace when it is force-deleted, so its StatefulSet goes on': async () => {
      const labels = { app: 'db' };
      const template = {
        metadata: { labels, annotations: { 'lab.spillway.dev/stop-for': '10m' } },
        spec: { terminationGracePeriodSeconds: 600, containers: [{ name: 'main', image: 'lab.test/busybox:1' }] },
      };
      const spec = { serviceName: 'db', selector: { matchLabels: labels }, template };
      await create(lab.home, { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: team.ref('db'), spec });
      for (const isStopping of [false, true, false]) {
        const { metadata } = await team.expectRunsIn('db-0', 'east');
        if (isStopping) {
          await lab.home.client.delete(Pods, metadata);
          await eventually(async () =>
            expect((await team.copy('db-0')).metadata).to.have.property('deletionTimestamp'),
          );
        }
        await lab.home.client.delete(Pods, metadata, 0);
        await eventually(async () =>
          expect((await team.pod('db-0'))?.metadata.uid ?? metadata.uid).not.to.equal(metadata.uid),
        );
      }
      await team.expectRunsIn('db-0', 'east');
    },

    'names a scheduling gate that the remote has given its copy, and runs once that is removed': async () => {
      removeWebhook = await gatingWebhook(lab.east, 'example.com/approval');
      await team.createPod('gated', { labels: { 'gate-me': 'true' } });
      await eventually(async () => {
        expect((await team.pod('gated')).status).to.include({ reason: 'RemoteGated' });
        expect((await team.pod('gated')).status.message).to.include('example.com/approval');
        expect((await team.copy('gated')).spec.schedulingGates).to.deep.equal([{ name: 'example.com/approval' }]);
      });
      await lab.east.client.patch(Pods, (await team.copy('gated')).metadata, { spec: { schedulingGates: null } });
      expect((await team.expectRunsIn('gated', 'east')).status).not.to.have.property('reason');
    },

    'has an observedGeneration that follows its edits': async () => {
      await team.createPod('edited');
      await team.expectRunsIn('edited', 'east');
      await kubectl('set', 'image', 'pod/edited', 'main=lab.test/busybox:2');
      await eventually(async () => {
        const { metadata, status } = await team.pod('edited');
        // Before Kubernetes 1.34 an API server keeps no observedGeneration for pods.
        const isKept = (await lab.home.client.call({ path: '/version' })).minor >= '34';
        expect(status.observedGeneration).to.equal(isKept ? metadata.generation : undefined);
        expect((await team.copy('edited')).spec.containers[0].image).to.equal('lab.test/busybox:2');
      });
    },

    "says why it stays home if its annotations leave no room for its copy's, and explain cuts them short": async () => {
      const tenant = await aTenant(lab, onlyOn('east'));
      const annotations = Object.fromEntries(
        Array.from({ length: 2000 }, (_, index) => [`example.com/${'k'.repeat(50)}${index}`, 'v'.repeat(50)]),
      );
      await tenant.createPod('wordy', { annotations });
      await tenant.expectWaiting('wordy', /annotations of its copy would exceed Kubernetes' limit of 256 KiB/);
      await tenant.createPod('long', { annotations: { 'example.com/notes': 'x'.repeat(200_000) } });
      await tenant.expectRunsIn('long', 'east');
      const [wordy, long] = await Promise.all(
        ['wordy', 'long'].map((name) => lab.cli(['explain', name, '-n', tenant.namespace])),
      );
      expect(wordy.stdout).to.include('256 KiB');
      expect(long.stdout).to.include('(200000 characters)');
      expect(Math.max(wordy.stdout.length, long.stdout.length)).to.be.below(20_000);
    },

    "has a virtual node with the RemoteCluster's providerID, whose NetworkUnavailable is left to the cloud":
      async () => {
        const [name, providerID] = ['spillway-extra', 'spillway://extra'];
        const spec = { kubeconfigSecretRef: { name: 'absent' }, providerID };
        await lab.home.client.create(RemoteClusters, { metadata: { name: 'extra' }, spec });
        const node = () => lab.home.client.get(Nodes, { name });
        await eventually(async () => expect((await node())?.spec.providerID).to.equal(providerID));
        const change = lab.home.client.patch(RemoteClusters, { name: 'extra' }, { spec: { providerID: 'other' } });
        expect(await change.catch(String)).to.include('providerID cannot change');

        const status = { conditions: [{ type: 'NetworkUnavailable', status: 'True', reason: 'NoRouteCreated' }] };
        await lab.home.client.patch(Nodes, { name }, { status }, { type: 'strategic', subresource: 'status' });
        await consistently(async () => expect(conditionOf(await node(), 'NetworkUnavailable').status).to.equal('True'));
      },
  });
});
