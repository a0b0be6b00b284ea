import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { Informer } from '../../src/kube/informer.ts';
import { Nodes, Pods } from '../../src/kube/kinds.ts';
import { aJob } from '../support/builders.ts';
import { silent } from '../support/clusters.ts';
import { aTenant, create, ownLabWith } from '../support/offloading.ts';
import { consistently, eventually, fetchText } from '../support/waiting.ts';
import { startReplica } from './faults/lab.ts';

const ROOM = 40;
const LEASE = '--lease-duration=4s';

describe('two replicas behind one extender address', function () {
  this.timeout(120_000);
  const life = new AbortController();
  let lab, second, balancer, copies;
  let created = [];

  const leads = async (url) => /^spillway_leader 1$/m.test((await fetchText(url)).text);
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

  before(async () => {
    lab = await ownLabWith({ east: { cpu: ROOM / 10 } }, { spillwayArgs: [LEASE] });
    // This makes the virtual node large, so that every refusal is Spillway's and not kube-scheduler's.
    await lab.east.addNode('reserved', { cpu: 100, taints: [{ key: 'reserved', effect: 'NoSchedule' }] });
    await eventually(async () =>
      expect((await lab.home.client.get(Nodes, { name: 'spillway-east' })).status.allocatable.cpu).to.equal('104'),
    );
    second = await startReplica(join(lab.dir, 'lab-state/spillway/kubeconfig'), LEASE);
    await eventually(async () => expect(await second.probe('/readyz')).to.match(/^200/));

    const { spillway, pids } = lab.info();
    balancer = await startBalancer([spillway.extenderUrl, `http://${second.extender}`]);
    const config = join(lab.dir, 'lab-state/spillway/scheduler.yaml');
    writeFileSync(
      config,
      readFileSync(config, 'utf8').replace(spillway.extenderUrl, `http://127.0.0.1:${balancer.address().port}`),
    );
    process.kill(pids['spillway-scheduler'], 'SIGTERM');

    copies = new Informer(Pods, { log: silent });
    copies.changes.on((pod, previous) => pod && !previous && created.push(pod));
    void copies.run(lab.east.client, life.signal);
    await copies.whenSynced(life.signal);
  });
  after(async () => {
    life.abort();
    balancer.close().closeAllConnections();
    second.child.kill('SIGKILL');
    await second.done;
    await lab.stop();
  });

  async function burst(meanwhile = async () => {}) {
    await lab.home.clear().then(() => eventually(() => expect([...copies.keys()]).to.deep.equal([])));
    created = [];
    const tenant = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    await create(
      lab.home,
      aJob({ namespace: tenant.namespace, cpu: '100m' }, { parallelism: ROOM * 2, completions: ROOM * 2 }),
    );
    await meanwhile();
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
    return tenant;
  }

  it("make exactly the copies that fit from a burst of twice the remote's room", async () => {
    const tenant = await burst();
    expect((await tenant.pods()).filter(({ spec }) => spec.nodeName)).to.have.length(ROOM);
    expect(await forwarded(second.metricsUrl)).to.be.above(0);
  });

  it('do so too when the leader is killed in the middle', async () => {
    const { pid, metricsUrl } = lab.info().spillway;
    expect(await leads(metricsUrl)).to.equal(true);
    await burst(async () => {
      await copies.changes.until(() => created.length > 0, life.signal);
      process.kill(pid, 'SIGKILL');
      expect(created.length).to.be.below(ROOM);
      // The lab's new process has the old one's identity, and would otherwise lead again at once.
      const restarted = await eventually(() => lab.info().spillway.pid !== pid && lab.info().spillway.pid);
      process.kill(restarted, 'SIGSTOP');
      await eventually(() => leads(second.metricsUrl)).finally(() => process.kill(restarted, 'SIGCONT'));
    });
  });
});
