import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE, SCHEDULER_NAME } from '../../../src/api/names.ts';
import { Informer } from '../../../src/kube/informer.ts';
import { Leases, Nodes, Pods } from '../../../src/kube/kinds.ts';
import { aJob } from '../../support/builders.ts';
import { silent } from '../../support/clusters.ts';
import { aTenant, create } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { consistently, eventually, fetchText } from '../../support/waiting.ts';
import { faultLab, startReplica } from './lab.ts';

/** So many pods of 100m fit on east's node. */
const ROOM = 40;

describe('two replicas behind one extender address', function () {
  this.timeout(120_000);
  const life = new AbortController();
  const created = [];
  let lab, second, balancer, extenderUrl;

  const forwarded = async (url) =>
    Number(/forwarded_requests_total{result="answered"} (\d+)/.exec((await fetchText(url)).text)?.[1] ?? 0);

  /** Sends each request to the next replica, and to the other if that one does not answer, as a Service would. */
  async function startBalancer(urls) {
    let turn = 0;
    const server = createServer((request, response) => {
      const first = turn++;
      const relay = async () => {
        const body = await text(request);
        const ask = (index) => fetchText(urls[index % 2] + request.url, { method: 'POST', body });
        const answer = await ask(first).catch(() => ask(first + 1));
        response.writeHead(answer.status).end(answer.text);
      };
      relay().catch(() => response.destroy());
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return server;
  }

  /** Restarts the second scheduler with that address for its extender, and resolves once it leads again. */
  async function pointSchedulerAt(url) {
    const file = join(lab.dir, 'lab-state/spillway/scheduler.yaml');
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(?<=urlPrefix: ).*/, url));
    const holder = async () =>
      (await lab.home.client.get(Leases, { namespace: DEFAULT_NAMESPACE, name: SCHEDULER_NAME })).spec.holderIdentity;
    const earlier = await holder();
    process.kill(lab.info().pids[SCHEDULER_NAME], 'SIGTERM');
    await eventually(async () => expect(await holder()).not.to.be.oneOf([earlier, '', undefined]), {
      timeoutMs: 60_000,
    });
  }

  before(async () => {
    lab = await faultLab();
    // This makes the virtual node large, so that every refusal is Spillway's and not kube-scheduler's.
    await lab.east.addNode('reserved', { cpu: 100, taints: [{ key: 'reserved', effect: 'NoSchedule' }] });
    await eventually(async () =>
      expect((await lab.home.client.get(Nodes, { name: 'spillway-east' })).status.allocatable.cpu).to.equal('104'),
    );
    second = await startReplica(join(lab.dir, 'lab-state/spillway/kubeconfig'));
    await eventually(async () => expect(await second.probe('/readyz')).to.match(/^200/));

    ({ extenderUrl } = lab.info().spillway);
    balancer = await startBalancer([extenderUrl, `http://${second.extender}`]);
    await pointSchedulerAt(`http://127.0.0.1:${balancer.address().port}`);

    const copies = new Informer(Pods, { log: silent });
    copies.changes.on((pod, previous) => pod && !previous && created.push(pod));
    void copies.run(lab.east.client, life.signal);
    await copies.whenSynced(life.signal);
  });
  after(async () => {
    life.abort();
    balancer.close().closeAllConnections();
    second.child.kill('SIGKILL');
    await second.done;
    await pointSchedulerAt(extenderUrl);
  });

  it("make exactly the copies that fit from a burst of twice the remote's room", async () => {
    const tenant = await aTenant(lab, onlyOn('east'));
    await create(
      lab.home,
      aJob({ namespace: tenant.namespace, cpu: '100m' }, { parallelism: ROOM * 2, completions: ROOM * 2 }),
    );
    const expectExactlyWhatFits = async () => {
      const pods = await tenant.pods();
      const reasons = pods.map(({ status }) => status.message ?? status.conditions?.[0].message ?? '');
      expect(pods.filter(({ status }) => status.phase === 'Running')).to.have.length(ROOM);
      expect(
        reasons.filter((reason) => reason.includes('less than 100m cpu')),
        reasons.join('\n'),
      ).to.have.length(ROOM);
      expect(created, 'the copies that were ever created').to.have.length(ROOM);
    };
    await eventually(expectExactlyWhatFits, { timeoutMs: 80_000 });
    await consistently(() => expect(created).to.have.length(ROOM), { forMs: 2000 });
    expect((await tenant.pods()).filter(({ spec }) => spec.nodeName)).to.have.length(ROOM);
    expect(await forwarded(second.metricsUrl)).to.be.above(0);
  });
});
