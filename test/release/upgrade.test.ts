import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { conditionOf } from '../../src/api/objects.ts';
import { Leases, RemoteClusters, Secrets } from '../../src/kube/kinds.ts';
import { gatesOf } from '../support/budgets.ts';
import { aDeployment, aJob } from '../support/builders.ts';
import { MAIN, ROOT, run, spawnLab, stopLab, succeeds } from '../support/lab-process.ts';
import { Lab } from '../support/lab.ts';
import { expectRunning, expectUntouched, livesOf } from '../support/lives.ts';
import { aTenant, create } from '../support/offloading.ts';
import { storedClient } from '../support/remotes.ts';
import { finish } from '../support/simulated-kubelet.ts';
import { consistently, eventually, fetchText } from '../support/waiting.ts';
import { buildRelease } from './released-build.ts';
import {
  chartValues,
  commandsAndFlags,
  documentedMetrics,
  manifestsOf,
  npmScripts,
  resourceFields,
  servedMetrics,
} from './surfaces.ts';

const SYSTEM = 'spillway-system';
const SCHEDULER = 'spillway-scheduler';
/** The lab runs Spillway and its scheduler as processes, in place of these. */
const WORKLOAD_KINDS = ['Deployment', 'Service', 'PodDisruptionBudget'];
const BUDGET_PODS = 2;
/** In the order of their creation. The names count down, so that their alphabetical order is the wrong one. */
const QUEUE = ['pod-9', 'pod-8', 'pod-7', 'pod-6', 'pod-5'];
const LATECOMER = 'pod-0';

/** The example proves that the released names were read at all, since an empty list would lose nothing. */
function expectAllKept(released, current, example) {
  expect(released, 'the released names').to.include(example);
  const lost = released.filter((name) => !current.includes(name));
  expect(lost, `the new build lacks ${lost.join(', ')}`).to.deep.equal([]);
}

/** Applies the new install.yaml over the released objects. It creates the kinds that the release did not have. */
async function applyNewManifests(lab) {
  const items = manifestsOf(ROOT).filter(({ kind }) => !WORKLOAD_KINDS.includes(kind));
  for (const webhook of items.flatMap(({ webhooks = [] }) => webhooks)) {
    webhook.clientConfig = { url: lab.info().spillway.webhookUrl + (webhook.clientConfig.service.path ?? '') };
  }
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await succeeds(lab.home.kubectl(['apply', '-f', '-'], { input }));
}

/** Gives the lab's second scheduler the new configuration, with the lab's own kubeconfig and extender address. */
function writeNewSchedulerConfig(lab) {
  const file = join(lab.dir, 'lab-state/spillway/scheduler.yaml');
  const { kubeconfig } = parse(readFileSync(file, 'utf8')).clientConnection;
  const { data } = manifestsOf(ROOT).find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === SCHEDULER);
  const config = parse(data['config.yaml']);
  config.clientConnection = { ...config.clientConnection, kubeconfig };
  for (const extender of config.extenders) extender.urlPrefix = lab.info().spillway.extenderUrl;
  writeFileSync(file, stringify(config));
}

/** Ends Spillway and its scheduler, as a rollout ends their pod, and resolves once the lab's replacements both lead. */
async function restartSpillway(lab) {
  const schedulerLeader = async () =>
    (await lab.home.client.get(Leases, { namespace: SYSTEM, name: SCHEDULER })).spec.holderIdentity;
  const [{ pids }, oldLeader] = [lab.info(), await schedulerLeader()];
  for (const part of ['spillway', SCHEDULER]) process.kill(pids[part], 'SIGTERM');
  await eventually(
    async () => {
      const { pid, metricsUrl } = lab.info().spillway;
      expect(pid, "Spillway's pid").not.to.equal(pids.spillway);
      const { status, text } = await fetchText(new URL('/readyz', metricsUrl));
      expect(status, text).to.equal(200);
      expect((await fetchText(metricsUrl)).text).to.match(/^spillway_leader 1$/m);
      expect(await schedulerLeader(), "the scheduler's leader").not.to.be.oneOf([oldLeader, '', undefined]);
    },
    { timeoutMs: 60_000 },
  );
}

describe('upgrading from the release', function () {
  this.timeout(240_000);
  let released;

  before(async () => {
    await stopLab();
    released = mkdtempSync(join(tmpdir(), 'spillway-release-'));
    await buildRelease(released);
  });
  after(async () => {
    await stopLab();
    rmSync(released, { recursive: true, force: true });
  });

  for (const { what, namesIn, example } of [
    { what: 'command and flag', namesIn: commandsAndFlags, example: 'spillway remote add --remote-kubeconfig' },
    {
      what: 'resource field',
      namesIn: resourceFields,
      example: 'RemoteCluster/v1alpha1.spec.kubeconfigSecretRef.name',
    },
    { what: 'chart value', namesIn: chartValues, example: 'values.image.pullPolicy = Never' },
    { what: 'documented metric', namesIn: documentedMetrics, example: 'spillway_pods{phase}' },
    { what: 'npm script', namesIn: npmScripts, example: 'test:release' },
  ]) {
    it(`keeps every released ${what}`, async () => {
      const [before, now] = await Promise.all([namesIn(released), namesIn(ROOT)]);
      expectAllKept(before, now, example);
    });
  }

  // The cases below are one story, and each builds on the one before.
  describe('under a running workload', () => {
    const usingSecret = { container: { envFrom: [{ secretRef: { name: 'login' } }] } };
    let lab, team, queue, atRelease;

    const scrape = async () => (await fetchText(lab.info().spillway.metricsUrl)).text;
    const storedCredential = async () => (await lab.home.client.get(Secrets, { namespace: SYSTEM, name: 'east' })).data;
    const sentSecret = async () =>
      lab.east.client.get(Secrets, { namespace: await team.remoteNamespace(), name: 'login' });

    /** Of these pods, the first few have finished, as many as the budget allows run, and the rest stay gated. */
    async function expectQueue(names, finished) {
      const admitted = finished + BUDGET_PODS;
      const stateAt = (index) => (index < finished ? 'Succeeded' : index < admitted ? 'Running' : 'Gated');
      const expected = Object.fromEntries(names.map((name, index) => [name, stateAt(index)]));
      const check = async () => {
        const states = (await queue.pods()).map((pod) => [
          pod.metadata.name,
          gatesOf(pod).length > 0 ? 'Gated' : pod.status.phase,
        ]);
        expect(Object.fromEntries(states)).to.deep.equal(expected);
        const running = (await queue.copies()).filter(({ status }) => status.phase !== 'Succeeded');
        expect(running.map(({ metadata }) => metadata.name)).to.have.members(names.slice(finished, admitted));
      };
      await eventually(check);
      await consistently(check);
    }

    before('the release installs itself, and starts the workload', async () => {
      const main = join(released, 'dist/main.js');
      lab = new Lab(await spawnLab(['--remotes', 'east'], undefined, main));
      const releasedCli = (...args) =>
        succeeds(run(process.execPath, [main, ...args], { env: { KUBECONFIG: lab.home.kubeconfig } }));
      await lab.east.addNode('east-1');
      // This replaces the lab's admin credential with an account that has only the released permissions.
      await releasedCli('remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig);
      expect((await storedClient(lab, 'east')).transport.access.user.token).to.be.a('string');

      team = await aTenant(lab);
      await releasedCli('offload', 'namespace', team.namespace, '--pod-offloading-strategy', 'Remote');
      await lab.home.client.create(Secrets, { metadata: team.ref('login'), data: { password: btoa('old') } });
      await create(lab.home, aDeployment({ ...team.ref('web'), ...usingSecret }, { replicas: 2 }));
      await create(lab.home, aJob({ ...team.ref('batch'), ...usingSecret }));
      await team.createPod('bare', usingSecret);
      await expectRunning(team, 4);

      // The policy is written as the release knew it, since the test builders fill in the new build's defaults.
      queue = await aTenant(lab);
      await create(lab.home, {
        apiVersion: 'spillway.dev/v1alpha1',
        kind: 'NamespaceOffloading',
        metadata: queue.ref('offloading'),
        spec: { podOffloadingStrategy: 'Remote', budget: { pods: String(BUDGET_PODS) } },
      });
      await queue.readyPolicy();
      for (const name of QUEUE) await queue.createPod(name, { restartPolicy: 'Never' });
      await expectQueue(QUEUE, 0);

      atRelease = {
        team: await livesOf(team),
        queue: await livesOf(queue),
        credential: await storedCredential(),
        secretUid: (await sentSecret()).metadata.uid,
        metrics: servedMetrics(await scrape()),
      };
    });

    before('the new build takes over', async () => {
      await applyNewManifests(lab);
      writeNewSchedulerConfig(lab);
      // The lab restarts Spillway from this path, and Node follows the link to the new build and its dependencies.
      rmSync(join(released, 'dist'), { recursive: true });
      symlinkSync(dirname(MAIN), join(released, 'dist'));
      await restartSpillway(lab);
    });

    it('restarts and loses no pod and no copy', async () => {
      await Promise.all([
        expectUntouched(team, atRelease.team, { forMs: 5000 }),
        expectUntouched(queue, atRelease.queue, { forMs: 5000 }),
      ]);
    });

    it('sends a new pod with the credential that the release made', async () => {
      const newcomers = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
      await newcomers.createPod('pod');
      await newcomers.expectRunsIn('pod', 'east');
      const ready = conditionOf(await lab.home.client.get(RemoteClusters, { name: 'east' }), 'Ready');
      expect(ready.status, ready.message).to.equal('True');
      expect(await storedCredential()).to.deep.equal(atRelease.credential);
    });

    it('passes on an edit to a Secret that the release sent', async () => {
      const data = { password: btoa('new') };
      await lab.home.client.patch(Secrets, team.ref('login'), { data });
      await eventually(async () => expect((await sentSecret())?.data).to.deep.equal(data));
      expect((await sentSecret()).metadata.uid).to.equal(atRelease.secretUid);
    });

    it('runs the pods that the release queued in their order, and ahead of a later one', async () => {
      await queue.createPod(LATECOMER, { restartPolicy: 'Never' });
      const names = [...QUEUE, LATECOMER];
      for (const [index, name] of names.slice(0, -BUDGET_PODS).entries()) {
        await finish(lab, await queue.copy(name));
        await expectQueue(names, index + 1);
      }
    });

    it("gives the release's copies their owner", () =>
      eventually(async () => {
        const owners = (await team.copies()).map(({ metadata }) => metadata.ownerReferences?.[0].kind);
        expect(owners).to.deep.equal(Array(4).fill('Namespace'));
      }));

    it('says which features the released credential cannot serve, until the remote is added again', async () => {
      expect((await succeeds(lab.cli(['status']))).stdout).to.match(/poddisruptionbudgets.*remote add east/);
      expect((await lab.cli(['doctor'])).stdout).to.match(/disruption budgets in its drains will not work/);
      await succeeds(lab.cli(['remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig]));
      await eventually(async () =>
        expect((await succeeds(lab.cli(['status']))).stdout).to.not.include('remote add east'),
      );
    });

    it('serves every metric that the release served', async () => {
      expectAllKept(atRelease.metrics, servedMetrics(await scrape()), 'spillway_pods gauge');
    });

    it('has still touched no running pod after all of that', () => expectUntouched(team, atRelease.team));
  });
});
