import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { conditionOf } from '../../../src/api/objects.ts';
import { RemoteClusters } from '../../../src/kube/kinds.ts';
import { aDeployment, aJob } from '../../support/builders.ts';
import { MAIN, ROOT, run, succeeds } from '../../support/lab-process.ts';
import { expectRunning, expectUntouched, livesOf } from '../../support/lives.ts';
import { aTenant, changeRemote, create, labWith } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { finish } from '../../support/simulated-kubelet.ts';
import { consistently, eventually } from '../../support/waiting.ts';

describe('the page on maintaining a remote', function () {
  this.timeout(120_000);
  const page = readFileSync(join(ROOT, 'docs/maintenance.md'), 'utf8');
  const blocks = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map((match) => match[1]);
  let lab;

  function paste(block) {
    const PATH = `${dirname(lab.info().kubectl)}:${process.env.PATH}`;
    const env = { PATH, KUBECONFIG: lab.home.kubeconfig, KUBECACHEDIR: join(lab.dir, 'kubectl-cache') };
    return succeeds(run('sh', ['-ec', `spillway() { '${process.execPath}' '${MAIN}' "$@"; }\n${block}`], { env }));
  }
  const east = () => lab.home.client.get(RemoteClusters, { name: 'east' });

  it('takes a remote out of use and back, and disturbs no Job', async () => {
    // The lab has no Alertmanager.
    const [cordon, drain, hold, silence, bringBack] = blocks;
    expect([blocks.length, silence.split(' ')[0]]).to.deep.equal([5, 'amtool']);
    lab = await labWith({ home: {}, east: {}, west: {} });
    await changeRemote(lab, 'west', { price: 'high' }, { cost: 9 });
    await changeRemote(lab, 'east', { price: 'low' }, { unreadyAfter: '1s', failoverAfter: '1s' });
    const [web, batch, waiting] = await Promise.all(
      [['east', 'west'], ['east'], ['east']].map((names) => aTenant(lab, onlyOn(...names))),
    );
    await create(lab.home, aDeployment({ namespace: web.namespace }));
    await create(lab.home, aJob({ namespace: batch.namespace }));
    const [[server], [worker]] = [await expectRunning(web, 1), await expectRunning(batch, 1)];
    expect(server.spec.nodeName).to.equal('spillway-east');
    const lives = await livesOf(batch);

    await paste(cordon);
    await waiting.createPod('new');
    await waiting.expectWaiting('new', /cordoned|unschedulable/);

    const { stdout } = await paste(drain);
    expect(stdout.slice(stdout.indexOf('NAMESPACE')))
      .to.include(worker.metadata.name)
      .and.not.include(server.metadata.name);
    expect((await expectRunning(web, 1))[0].spec.nodeName).to.equal('spillway-west');

    await paste(hold);
    const { apiServerPid } = lab.info().clusters.east;
    process.kill(apiServerPid, 'SIGSTOP');
    try {
      await eventually(async () => conditionOf(await east(), 'Ready').reason === 'Unreachable', { timeoutMs: 40_000 });
      await consistently(async () => conditionOf(await batch.pod(worker.metadata.name), 'Ready').status === 'True', {
        forMs: 3000,
      });
    } finally {
      process.kill(apiServerPid, 'SIGKILL');
    }

    await paste(bringBack);
    expect((await east()).spec).to.include({ unreadyAfter: '40s', failoverAfter: '5m' });
    await waiting.expectRunsIn('new', 'east');
    await expectUntouched(batch, lives);
    await finish(lab, await batch.copy(worker.metadata.name));
    await batch.expectPhase(worker.metadata.name, 'Succeeded');
  });
});
