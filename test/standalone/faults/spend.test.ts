import { join } from 'node:path';
import { expect } from 'chai';
import { aTenant, changeRemote } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { sampleOf } from '../../support/prometheus.ts';
import { finish } from '../../support/simulated-kubelet.ts';
import { consistently, eventually, fetchText } from '../../support/waiting.ts';
import { expectLeads, faultLab, metrics, startReplica } from './lab.ts';

describe('the counters of spend', () => {
  let lab, team, second;
  before(async () => {
    lab = await faultLab();
    await changeRemote(lab, 'east', { priced: 'yes' }, { prices: { cpu: '1800', memory: '900' } });
    team = await aTenant(lab, onlyOn('east'));
  });
  after(() => second?.child.kill('SIGKILL'));

  // This pod costs 1.5 a second.
  const container = { resources: { requests: { cpu: '2', memory: '2Gi' } } };
  const cpuSecondsIn = (text) =>
    sampleOf(text, 'resource_seconds_total', { namespace: team.namespace, resource: 'cpu' });

  it('are right within 2% for a pod of known size and run time', async () => {
    await team.createPod('timed', {
      container,
      restartPolicy: 'Never',
      annotations: { 'lab.spillway.dev/run-for': '20s' },
    });
    await eventually(async () => (await team.pod('timed')).status.phase === 'Succeeded', { timeoutMs: 50_000 });
    const text = await metrics();
    expect(cpuSecondsIn(text)).to.be.closeTo(40, 0.8);
    expect(sampleOf(text, 'spend_total', { namespace: team.namespace, remote: 'east' })).to.be.closeTo(30, 0.6);
    await consistently(async () => expect(cpuSecondsIn(await metrics())).to.equal(cpuSecondsIn(text)));
  });

  it('count no second twice when a frozen leader is replaced, and then wakes', async () => {
    second = await startReplica(join(lab.dir, 'lab-state/spillway/kubeconfig'));
    await eventually(async () => expect(await second.probe('/readyz')).to.match(/^200/));
    const [earlier, startMs] = [cpuSecondsIn(await metrics()), performance.now()];
    await team.createPod('lasting', { container, restartPolicy: 'Never' });
    await team.expectRunsIn('lasting', 'east');
    const { pid } = lab.info().spillway;
    const bySecond = async () => cpuSecondsIn((await fetchText(second.metricsUrl)).text);
    process.kill(pid, 'SIGSTOP');
    try {
      await expectLeads(second.metricsUrl);
      await eventually(async () => (await bySecond()) > 8);
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await finish(lab, await team.copy('lasting'));
    await team.expectPhase('lasting', 'Succeeded');
    const byFirst = cpuSecondsIn(await metrics()) - earlier;
    expect(byFirst).to.be.above(0);
    expect(byFirst + (await bySecond())).to.be.at.most((2 * (performance.now() - startMs)) / 1000);
  });
});
