// Real tools through a tunnel, from their task pages. They need over a gigabyte of images, so CI does not run this.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { WebSocket } from 'ws';
import { isFinished } from '../../src/api/objects.ts';
import { Pods } from '../../src/kube/kinds.ts';
import { needsContainers } from '../support/containers.ts';
import { succeeds } from '../support/lab-process.ts';
import { privateLab } from '../support/lab.ts';
import { Tenant } from '../support/offloading.ts';
import { apply, blocksOf } from '../support/task-pages.ts';
import { eventually, fetchText } from '../support/waiting.ts';
import { addTunnel, fillHome, labFlags, logsOf } from '../tunnel/lab.ts';
import { packagesOf, packTool } from './images.ts';

const PATIENCE = { timeoutMs: 240_000 };

describe('real tools, with home full', function () {
  this.timeout(900_000);
  needsContainers();
  let lab, dir;

  async function startWith(tool) {
    dir = mkdtempSync(join(tmpdir(), 'spillway-tool-'));
    lab = await privateLab({ remotes: ['east'], labArgs: labFlags('home,east', [packTool(tool, dir)]) });
    await succeeds(addTunnel(lab, 'east'));
  }
  const kubectl = (...args) => succeeds(lab.home.kubectl(args));
  const nodesOf = async (tenant, label) =>
    (await tenant.pods())
      .filter(({ metadata }) => metadata.labels[label])
      .map(({ metadata, spec }) => `${metadata.labels[label]} on ${spec.nodeName}`)
      .sort();

  afterEach(async function () {
    if (lab && this.currentTest.state === 'failed') {
      console.log((await lab.home.kubectl(['get', 'pods,events', '-A'])).stdout);
      for (const { metadata } of await lab.home.client.list(Pods))
        for (const previous of [true, false]) {
          const logs = ['logs', '--tail=30', `--previous=${previous}`, '-n', metadata.namespace, metadata.name];
          console.log(metadata.name, '\n', (await lab.home.kubectl(logs)).stdout);
        }
    }
    await lab?.stop();
    rmSync(dir, { recursive: true, force: true });
  });

  it('JupyterHub starts a notebook on the remote, and its user runs code in it', async () => {
    await startWith('jupyterhub');
    await apply(lab.home, blocksOf('jupyterhub', 1)[0]);
    await kubectl('-n', 'jupyter', 'rollout', 'status', 'deployment/hub', '--timeout=60s');
    await fillHome(lab);
    const tenant = new Tenant(lab, 'jupyter');
    const [hub] = await tenant.pods();
    const newToken = ['jupyterhub', 'token', '--config=/etc/jupyterhub/config.py', 'user'];
    const { stdout } = await kubectl('-n', 'jupyter', 'exec', hub.metadata.name, '--', ...newToken);
    const [base, headers] = [`${hub.status.podIP}:8000`, { authorization: `token ${stdout.trim()}` }];
    const call = (path, method = 'GET') => fetchText(`http://${base}${path}`, { method, headers, redirect: 'manual' });

    expect((await call('/hub/api/users/user/server', 'POST')).status).to.be.oneOf([201, 202]);
    await eventually(
      async () => expect(JSON.parse((await call('/hub/api/users/user')).text).servers['']?.ready).to.equal(true),
      PATIENCE,
    );
    expect(await nodesOf(tenant, 'component')).to.deep.equal(['singleuser-server on spillway-east']);

    const { id } = JSON.parse((await call('/user/user/api/kernels', 'POST')).text);
    const socket = new WebSocket(`ws://${base}/user/user/api/kernels/${id}/channels`, { headers });
    await once(socket, 'open');
    const header = { msg_id: '1', msg_type: 'execute_request', session: '1', username: '', version: '5.3' };
    const content = { code: 'import socket; socket.gethostname(), 6 * 7', silent: false };
    socket.send(JSON.stringify({ header, parent_header: {}, metadata: {}, content, channel: 'shell' }));
    const messages = [];
    socket.on('message', (data: Buffer) => messages.push(JSON.parse(data.toString())));
    const result = await eventually(
      () => messages.find(({ msg_type }) => msg_type === 'execute_result') ?? false,
      PATIENCE,
    );
    socket.terminate();
    expect(result.content.data['text/plain']).to.equal("('jupyter-user', 42)");
  });

  it("the Dask operator's cluster runs on the remote, and its client at home", async () => {
    await startWith('dask');
    await kubectl(
      'create',
      '-f',
      join(packagesOf('dask'), 'dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds'),
    );
    await kubectl(
      'create',
      'clusterrolebinding',
      'operator',
      '--clusterrole=cluster-admin',
      '--serviceaccount=default:default',
    );
    await kubectl(
      'create',
      'deployment',
      'operator',
      '--image=example.com/dask:1',
      '--',
      'kopf',
      'run',
      '-m',
      'dask_kubernetes.operator.controller',
      '--all-namespaces',
    );
    await fillHome(lab);
    for (const block of blocksOf('dask', 2)) await apply(lab.home, block);

    const tenant = new Tenant(lab, 'analytics');
    const client = await eventually(
      async () => (await tenant.pods()).find(({ status }) => status.phase === 'Succeeded') ?? false,
      PATIENCE,
    );
    expect(await logsOf(tenant, client.metadata.name)).to.equal('328350\n');
    expect(client.spec.nodeName).to.equal('home-node');
    expect(await nodesOf(tenant, 'dask.org/component')).to.deep.equal(
      ['scheduler', 'worker', 'worker'].map((each) => `${each} on spillway-east`),
    );
  });

  it("Spark's driver and executors run on the remote", async () => {
    await startWith('spark');
    await fillHome(lab);
    await apply(lab.home, blocksOf('spark', 1)[0]);

    const tenant = new Tenant(lab, 'spark');
    const seen = new Set();
    const driver = await eventually(async () => {
      for (const each of await nodesOf(tenant, 'spark-role')) if (!each.endsWith('undefined')) seen.add(each);
      return (
        (await tenant.pods()).find((pod) => isFinished(pod) && pod.metadata.labels['spark-role'] !== 'executor') ??
        false
      );
    }, PATIENCE);
    expect(await logsOf(tenant, driver.metadata.name)).to.match(/Pi is roughly 3\.1/);
    expect([...seen]).to.have.members(['driver on spillway-east', 'executor on spillway-east']);
  });
});
