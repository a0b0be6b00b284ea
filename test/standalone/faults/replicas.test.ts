import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE } from '../../../src/api/names.ts';
import { Namespaces, Nodes, Pods, Policies, RemoteClusters, ServiceAccounts } from '../../../src/kube/kinds.ts';
import { readKubeconfigs } from '../../../src/kube/kubeconfig.ts';
import { createAuthority, issueCertificate } from '../../../src/serving/certificates.ts';
import { aPod, aPolicy } from '../../support/builders.ts';
import { failureOf } from '../../support/failures.ts';
import { ROOT, succeeds } from '../../support/lab-process.ts';
import { expectRunning, expectUntouched, livesOf } from '../../support/lives.ts';
import { aTenant, create } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { startRelay } from '../../support/relay.ts';
import { consistently, eventually, fetchText } from '../../support/waiting.ts';
import { endSpillway, expectLeads, faultLab, kubeconfigText, startReplica, virtualNode } from './lab.ts';

const LEASE_MS = 15_000;

describe('several replicas', () => {
  const replicas = [];
  let lab, team, lives, second, cutOff, relay, authority;

  const save = (name, content) => {
    writeFileSync(join(lab.dir, name), content);
    return join(lab.dir, name);
  };
  async function replica(...args) {
    replicas.push(await startReplica(...args));
    return replicas.at(-1);
  }
  const expectProbe = (of, path, answer, options?) =>
    eventually(async () => expect(await of.probe(path)).to.match(answer), options);
  const filterBody = () =>
    JSON.stringify({ Pod: aPod({ namespace: team.namespace }), NodeNames: ['home-1', 'spillway-east'] });

  function expectKubeletAt(address) {
    return eventually(async () => {
      const { addresses, daemonEndpoints } = (await virtualNode('east')).status;
      expect(addresses).to.deep.include({ type: 'InternalIP', address });
      const socket = connect({ host: address, port: daemonEndpoints.kubeletEndpoint.Port, rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      const { subjectAltName } = socket.getPeerX509Certificate();
      socket.destroy();
      expect(subjectAltName).to.equal(`IP Address:${address}`);
    });
  }

  before(async () => {
    lab = await faultLab();
    const kubeconfig = join(lab.dir, 'lab-state/spillway/kubeconfig');
    relay = await startRelay(readKubeconfigs([kubeconfig]));
    relay.cut();
    authority = await createAuthority('extender-ca');
    const serving = await issueCertificate(authority, { commonName: 'extender', hosts: ['127.0.0.1'] });
    cutOff = await replica(
      save('relayed.kubeconfig', kubeconfigText(relay.access)),
      `--extender-tls-cert=${save('extender.crt', serving.cert)}`,
      `--extender-tls-key=${save('extender.key', serving.key)}`,
      `--extender-client-ca=${save('extender-ca.crt', authority.cert)}`,
    );
    second = await replica(kubeconfig, '--shutdown-delay=2s');
    team = await aTenant(lab, onlyOn('east'));
    await team.createPod('pod');
    await expectRunning(team, 1);
    lives = await livesOf(team);
  });
  after(async () => {
    for (const { child } of replicas) child.kill('SIGKILL');
    await Promise.all(replicas.map(({ done }) => done));
    relay.close();
    // As a second home, west had a virtual node of its own.
    await lab.west.client.delete(Nodes, { name: 'spillway-east' });
  });

  it('are alive but not ready until home answers', async () => {
    await expectProbe(cutOff, '/readyz', /^503 cannot reach/);
    await consistently(async () => {
      expect(await cutOff.probe('/readyz')).to.match(/^503/);
      expect(await cutOff.probe('/healthz')).to.equal('200 ok');
    });
    relay.mend();
    await expectProbe(cutOff, '/readyz', /^200/);
  });

  it('serve a TLS extender only to a client certificate of its authority', async () => {
    const ask = async (client) => {
      const asking = request(`https://${cutOff.extender}/filter`, {
        method: 'POST',
        agent: false,
        ca: authority.cert,
        ...client,
      });
      return (await once(asking.end(filterBody()), 'response'))[0].resume().statusCode;
    };
    const subject = { commonName: 'scheduler' };
    expect(await ask(await issueCertificate(authority, subject))).to.equal(200);
    for (const client of [{}, await issueCertificate(await createAuthority('other'), subject)])
      expect((await failureOf(ask(client))).code).to.match(/ECONNRESET|EPIPE|ERR_SSL/);
  });

  it('all serve the extender, and one leads', async () => {
    relay.cut();
    await expectProbe(second, '/readyz', /^200/);
    await eventually(async () => {
      const reply = await fetchText(`http://${second.extender}/filter`, { method: 'POST', body: filterBody() });
      expect(JSON.parse(reply.text).NodeNames).to.deep.equal(['spillway-east']);
    });
    await expectLeads();
    // The period covers more than one of the second replica's attempts to take the Lease.
    await consistently(async () => expect(await second.probe('/metrics')).to.match(/^spillway_leader 0$/m), {
      forMs: 3000,
    });
  });

  it("hand over at SIGTERM well within the Lease, with a kubelet certificate for the successor's address", async () => {
    await expectKubeletAt('127.0.0.1');
    const stoppedMs = Date.now();
    const restarted = await endSpillway('SIGTERM');
    // The lab's new process has the old one's identity, and must not be the one to take over.
    process.kill(restarted, 'SIGSTOP');
    await expectLeads(second.metricsUrl).finally(() => process.kill(restarted, 'SIGCONT'));
    expect(Date.now() - stoppedMs).to.be.below(LEASE_MS / 2);
    await expectKubeletAt('127.0.0.2');
    await expectUntouched(team, lives);
    await eventually(() => team.createPod('later'));
    await team.expectRunsIn('later', 'east');
  });

  it('stop being ready at SIGTERM, answer through the delay, and exit 0', async () => {
    second.child.kill('SIGTERM');
    await expectProbe(second, '/readyz', /^503 stopping/);
    await consistently(async () => expect(await second.probe('/healthz')).to.equal('200 ok'), { forMs: 500 });
    expect((await second.done).code).to.equal(0);
    await expectLeads();
    await expectKubeletAt('127.0.0.1');
  });

  it('of two homes keep namespaces of one name apart on one remote', async () => {
    const other = lab.west;
    const { namespace } = team;
    expect((await other.kubectl(['create', '-f', join(ROOT, 'manifests/chart/crds')])).code).to.equal(0);
    for (const name of [DEFAULT_NAMESPACE, namespace]) await other.client.create(Namespaces, { metadata: { name } });

    await eventually(() =>
      Promise.all([
        other.client.list(RemoteClusters),
        other.client.list(Policies),
        other.client.get(ServiceAccounts, team.ref('default')).then((found) => expect(found).to.not.equal(undefined)),
      ]),
    );
    const clusters = ['--kubeconfig', other.kubeconfig, '--remote-kubeconfig', lab.east.kubeconfig];
    await succeeds(lab.cli(['remote', 'add', 'east', '--no-wait', ...clusters]));
    await create(other, aPolicy({ namespace, ...onlyOn('east') }));
    const before = await livesOf(team);
    await replica(other.kubeconfig);
    await eventually(async () =>
      expect((await other.client.get(Policies, team.ref('offloading'))).status?.conditions?.[0]?.status).to.equal(
        'True',
      ),
    );
    await create(other, aPod({ ...team.ref('pod'), nodeName: 'spillway-east' }));
    await eventually(async () =>
      expect((await other.client.get(Pods, team.ref('pod'))).status.phase).to.equal('Running'),
    );
    expect(new Set((await team.copies('pod')).map(({ metadata }) => metadata.namespace)).size).to.equal(2);
    await other.client.delete(Pods, team.ref('pod'));
    await eventually(async () => expect(await livesOf(team)).to.deep.equal(before));
    await expectUntouched(team, before);
  });

  it('stop being ready, but stay alive, once home has been silent for 20 s', async () => {
    await expectProbe(cutOff, '/readyz', /^503 home's API server does not answer/, { timeoutMs: 30_000 });
    await consistently(async () => expect(await cutOff.probe('/healthz')).to.equal('200 ok'));
  });
});
