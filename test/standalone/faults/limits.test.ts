import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { ORIGINALS_ANNOTATION } from '../../../src/api/names.ts';
import { KubeClient } from '../../../src/kube/client.ts';
import { Namespaces } from '../../../src/kube/kinds.ts';
import { aPod, aRemoteCluster } from '../../support/builders.ts';
import { concurrently } from '../../support/concurrently.ts';
import { ValidatingWebhooks } from '../../support/kinds.ts';
import { succeeds } from '../../support/lab-process.ts';
import { aNode } from '../../support/objects.ts';
import { aTenant, create } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { consistently, eventually } from '../../support/waiting.ts';
import { expectReason, faultLab, startReplica, storeKubeconfig } from './lab.ts';

async function onLoopback(server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

describe('limits and bad input', () => {
  let lab, extender, pid;
  before(async () => {
    lab = await faultLab();
    ({ pid } = lab.info().spillway);
    extender = new URL('/filter', lab.info().spillway.extenderUrl);
  });
  afterEach(() => expect(lab.info().spillway.pid).to.equal(pid));

  const filter = (body) => fetch(extender, { method: 'POST', body });

  it('takes 5,000 whole nodes with 50 images each', async () => {
    const image = `lab.test/${'team/'.repeat(15)}app`;
    const images = Array.from({ length: 50 }, () => ({
      names: [`${image}@sha256:${'0'.repeat(64)}`, `${image}:1`],
      sizeBytes: 1e9,
    }));
    const items = Array.from({ length: 5000 }, (_, index) => aNode(`node-${index}`)).map((node) => ({
      ...node,
      status: { ...node.status, images },
    }));
    const response = await filter(JSON.stringify({ Pod: aPod(), Nodes: { items } }));
    expect((await response.json()).Nodes.items.length).to.equal(5000);
  });

  describe('all at once', () => {
    concurrently({
      'refuses a body of more than four million objects': async () => {
        const response = await filter(`[${'{},'.repeat(4_000_000)}{}]`);
        expect(response.status).to.equal(413);
        expect((await response.json()).Error).to.include('more than 4000000 objects');
      },

      'hangs up on a request whose headers never end': async () => {
        const startMs = Date.now();
        const socket = connect(Number(extender.port), extender.hostname);
        socket.write('POST /filter HTTP/1.1\r\nHost: localhost\r\n');
        expect(await text(socket)).to.match(/^HTTP\/1.1 408/);
        expect(Date.now() - startMs).to.be.within(9000, 20_000);
      },

      'refuses to start an extender off loopback without TLS and client certificates': async () => {
        // With no kubeconfig to read, it could not listen even if it did not refuse.
        const refusal = async (...flags) => {
          const { code, stderr } = await (
            await startReplica(join(lab.dir, 'missing'), '--extender-address=:0', ...flags)
          ).done;
          expect(code).to.equal(1);
          return stderr;
        };
        expect(await refusal()).to.include('loopback only');
        expect(await refusal('--extender-tls-cert=cert', '--extender-tls-key=key')).to.include('give all of');
      },

      'waits as long as Retry-After says': async () => {
        const askedMs = [];
        const throttle = createHttpServer(({ url }, response) => {
          if (askedMs.push(Date.now()) === 1) response.writeHead(429, { 'retry-after': '2' }).end('too many requests');
          else void lab.home.client.open({ path: url }).then((answer) => answer.pipe(response));
        });
        const client = new KubeClient({ cluster: { server: `http://${await onLoopback(throttle)}` }, user: {} });
        expect((await client.get(Namespaces, { name: 'default' }))?.metadata.name).to.equal('default');
        expect(askedMs).to.have.length(2);
        expect(askedMs[1] - askedMs[0]).to.be.at.least(1990);
        client.transport.disconnect();
        throttle.close();
      },

      'keeps a bad RemoteCluster from harming the others': async () => {
        await storeKubeconfig('broken', '\0not a kubeconfig');
        await create(lab.home, aRemoteCluster({ name: 'broken' }));
        await expectReason('broken', 'Unauthorized', /not a valid kubeconfig/);
        const team = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
        await team.createPod('pod');
        await team.expectRunsIn('pod', 'east', 'west');
      },

      'keeps a pod that cannot be translated from harming its neighbours': async () => {
        const team = await aTenant(lab);
        await team.createPod('damaged', { nodeName: 'spillway-east' });
        // While the webhook answers, only Spillway's own account can store such an annotation.
        const asSpillway = ['--as=system:serviceaccount:spillway-system:spillway', '-n', team.namespace];
        const damage = `${ORIGINALS_ANNOTATION}={"nodeSelector": 7}`;
        await succeeds(lab.home.kubectl(['annotate', 'pod', 'damaged', damage, ...asSpillway]));
        await team.offload(onlyOn('east'));
        await team.createPod('sound');
        await team.expectRunsIn('sound', 'east');
        await eventually(async () => expect((await team.pod('damaged'))?.status?.message).to.include('is damaged'));
        await consistently(async () => expect(await team.copies('damaged')).to.deep.equal([]));
      },

      "fails no pod while a remote's webhook times out, and runs it afterwards": async () => {
        const team = await aTenant(lab, onlyOn('west'));
        let calls = 0;
        const silent = createServer((socket) => void (calls++, socket.on('error', () => {}).resume()));
        const webhook = {
          name: 'silent.lab.test',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          timeoutSeconds: 1,
          clientConfig: { url: `https://${await onLoopback(silent)}` },
          rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
          objectSelector: { matchLabels: { checked: 'slowly' } },
        };
        const { metadata } = await lab.west.client.create(ValidatingWebhooks, {
          metadata: { name: 'silent' },
          webhooks: [webhook],
        });
        const labels = { checked: 'slowly' };
        await eventually(async () => {
          const body = aPod({ labels });
          const trial = lab.west.client.call({
            method: 'POST',
            path: '/api/v1/namespaces/default/pods',
            query: { dryRun: 'All' },
            body,
          });
          expect(await trial.catch(({ message }) => message)).to.include(webhook.name);
        });
        await team.createPod('pod', { labels });
        await eventually(() => expect(calls).to.be.above(3));
        const { status } = await team.expectPhase('pod', 'Pending');
        expect(status?.message).to.include(webhook.name);
        await lab.west.client.delete(ValidatingWebhooks, metadata);
        await team.expectRunsIn('pod', 'west');
        silent.close();
      },
    });
  });
});
