import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { START_STAGES } from '../../src/api/names.ts';
import { Secrets, ServiceAccounts } from '../../src/kube/kinds.ts';
import { kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { samplesIn } from '../simulation/metrics-text.ts';
import { tokenFor } from '../support/accounts.ts';
import { succeeds } from '../support/lab-process.ts';
import { aTenant, labWith } from '../support/offloading.ts';
import { finish } from '../support/simulated-kubelet.ts';
import { eventually, fetchText } from '../support/waiting.ts';

describe("the timeline of a pod's start", () => {
  let lab, team, asViewer;

  before(async () => {
    lab = await labWith({ home: { cpu: 1 }, east: { cpu: 2 } });
    team = await aTenant(lab, { spillAfter: '2s' });
    await lab.home.client.create(ServiceAccounts, { metadata: team.ref('viewer') });
    const binding = ['rolebinding', 'viewer', '--clusterrole=view', `--serviceaccount=${team.namespace}:viewer`];
    await succeeds(lab.home.kubectl(['create', ...binding, '-n', team.namespace]));
    const user = { token: await tokenFor(lab.home.client, team.ref('viewer')) };
    asViewer = { KUBECONFIG: join(lab.dir, 'timeline-viewer.kubeconfig') };
    const { cluster } = lab.home.client.transport.access;
    writeFileSync(asViewer.KUBECONFIG, JSON.stringify(kubeconfigOf({ cluster, user }, 'viewer')));
  });

  const explain = async (env, ...flags) =>
    (await succeeds(lab.cli(['explain', 'slow', '-n', team.namespace, ...flags], { env }))).stdout;
  const spansFor = async (env) => JSON.parse(await explain(env, '-o', 'json')).pods[0].timeline.spans;
  const whenLongIn = (stage) =>
    eventually(async () => {
      const current = (await spansFor(asViewer)).at(-1);
      expect(current).to.deep.include({ stages: [stage], state: 'Current' });
      expect(current.seconds).to.be.at.least(2);
    });

  async function histogramSums() {
    const samples = samplesIn((await fetchText(lab.info().spillway.metricsUrl)).text).filter(
      ({ name, labels }) => name === 'pod_start_stage_seconds_sum' && labels.remote === 'east',
    );
    return START_STAGES.map((stage) => samples.find(({ labels }) => labels.stage === stage).value);
  }

  it('follows a pod that spills through its stages, alike for a tenant, an admin and the histogram', async () => {
    await team.createPod('blocker', { cpu: '2', restartPolicy: 'Never' });
    await team.expectRunsIn('blocker', 'east');
    const earlier = await histogramSums();
    await team.createPod('slow', { cpu: '2', container: { envFrom: [{ secretRef: { name: 'late' } }] } });
    await whenLongIn('WaitingForRoom');
    await finish(lab, await team.copy('blocker'));
    await whenLongIn('Sending');
    await lab.home.client.create(Secrets, { metadata: team.ref('late') });
    await team.expectRunsIn('slow', 'east');

    const [forAdmin, forTenant] = [await spansFor({}), await spansFor(asViewer)];
    for (const spans of [forAdmin, forTenant]) {
      expect(spans.map(({ stages, state }) => [...stages, state])).to.deep.equal(
        START_STAGES.map((stage) => [stage, 'Done']),
      );
      for (const { seconds } of spans.slice(0, 3)) expect(seconds).to.be.at.least(2);
    }
    expect((await histogramSums()).map((sum, index) => sum - earlier[index])).to.deep.equal(
      forAdmin.map(({ seconds }) => seconds),
    );
    for (const env of [{}, asViewer])
      expect(await explain(env)).to.match(
        /^waiting at home .*\nwaiting for room .*\nbeing sent .*\nbeing scheduled there .*\nstarting .*s$/m,
      );
    expect((await team.copy('slow')).metadata.annotations).not.to.have.property('spillway.dev/waited-for-room-since');
  });
});
