import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { CHART, findHelm } from '../../scripts/helm.ts';
import { API_VERSION, START_STAGES } from '../../src/api/names.ts';
import { conditionOf } from '../../src/api/objects.ts';
import { systemClock } from '../../src/kube/clock.ts';
import {
  Jobs,
  Leases,
  Namespaces,
  Nodes,
  pathOf,
  PersistentVolumes,
  Pods,
  Secrets,
  StorageClasses,
} from '../../src/kube/kinds.ts';
import { kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { pause } from '../../src/kube/pause.ts';
import { aDeployment } from '../support/builders.ts';
import { createClaim, expectKept, remoteClaims } from '../support/claims.ts';
import { MAIN, ROOT, run, spawnLab, stopLab, succeeds } from '../support/lab-process.ts';
import { Lab } from '../support/lab.ts';
import { expectStillRunning } from '../support/lives.ts';
import { create, Tenant } from '../support/offloading.ts';
import { stepsUnder } from '../support/task-pages.ts';
import { aHomeClass, mounting } from '../support/volumes.ts';
import { eventually } from '../support/waiting.ts';
import { archivesIn, buildImages, obstacleToImages } from './images.ts';

const SYSTEM = 'spillway-system';
const SLOW = { timeoutMs: 60_000 };
const CRDS = readdirSync(join(CHART, 'crds')).map(
  (file) => `CustomResourceDefinition /${basename(file, '.yaml')}.spillway.dev`,
);
/** What Kubernetes makes by itself, some time after a namespace, a CRD or a real node. */
const AUTOMATIC =
  /^(ConfigMap .*\/kube-root-ca.crt|ServiceAccount .*\/default|APIService \/v1alpha1.spillway.dev|Lease .*\/(home|east)-node)$/;

const stdoutOf = async (running) => (await succeeds(running)).stdout;

/** Every object but events, which expire. */
async function inventory(cluster) {
  const listed = await stdoutOf(cluster.kubectl(['api-resources', '--verbs=list', '-o', 'name']));
  const resources = listed.split('\n').filter((name) => name && !/^(events|componentstatuses)/.test(name));
  const template = '{range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}{"\\n"}{end}';
  const objects = await stdoutOf(cluster.kubectl(['get', resources.join(), '-A', '-o', `jsonpath=${template}`]));
  return objects.split('\n').filter((object) => object && !AUTOMATIC.test(object));
}

const millisOf = (cpu) => (cpu.endsWith('m') ? Number(cpu.slice(0, -1)) : Number(cpu) * 1000);
const cpuMillisOf = (pods) =>
  pods
    .flatMap(({ spec }) => spec.containers)
    .reduce((sum, { resources }) => sum + millisOf(resources.requests?.cpu ?? '0'), 0);

const aPodSpec = (script) => ({
  restartPolicy: 'Never',
  containers: [{ name: 'main', image: 'lab.test/busybox:1', command: ['sh', '-c', script] }],
});

describe('installing', function () {
  this.timeout(180_000);
  let dir, lab, helm, toolEnv, eastAdmin, atFirst;
  const kubectl = (...args) => stdoutOf(lab.home.kubectl(args));
  const spillway = (...args) => stdoutOf(lab.cli(args));
  const ownPods = (labelSelector?: string) => lab.home.client.list(Pods, { namespace: SYSTEM, labelSelector });
  const replicas = () => ownPods('app.kubernetes.io/name=spillway');
  const startJob = (name, script) =>
    lab.home.client.create(Jobs, {
      metadata: { namespace: 'team', name },
      spec: { backoffLimit: 0, template: { spec: aPodSpec(script) } },
    });
  const startUrgent = (name, cpuMillis) =>
    create(
      lab.home,
      aDeployment({
        name,
        cpu: `${cpuMillis}m`,
        priorityClassName: 'urgent',
        terminationGracePeriodSeconds: 1,
        container: { command: ['sleep', '3600'] },
      }),
    );
  const added = async (name) => (await inventory(lab[name])).filter((object) => !atFirst[name].includes(object));
  const podsOf = (cluster, job) => cluster.client.list(Pods, { labelSelector: `job-name=${job}` });
  const completion = (name) =>
    eventually(async () => {
      const job = await lab.home.client.get(Jobs, { namespace: 'team', name });
      expect(conditionOf(job, 'Complete')?.status, JSON.stringify(await podsOf(lab.home, name))).to.equal('True');
    }, SLOW);

  before(async function () {
    this.timeout(400_000);
    const obstacle = obstacleToImages();
    if (obstacle && process.env.REQUIRE_CONTAINERS) throw new Error(obstacle);
    if (obstacle) {
      console.error(`    skipped: ${obstacle}`);
      this.skip();
    }
    await stopLab();
    dir = mkdtempSync(join(tmpdir(), 'spillway-install-'));
    const program = await findHelm();
    const { PREBUILT_IMAGES: prebuilt } = process.env;
    if (!prebuilt) await buildImages(dir);
    const images = archivesIn(prebuilt ?? dir).flatMap((archive) => ['--image', archive]);
    lab = new Lab(
      await spawnLab(['--no-spillway', '--remotes=east', '--containers-on=home,east', '--kube-proxy', ...images]),
    );
    toolEnv = { KUBECONFIG: lab.home.kubeconfig, HELM_CACHE_HOME: dir, KUBECACHEDIR: dir };
    helm = (...args) =>
      stdoutOf(run(program, [...args, '--namespace', SYSTEM, '--wait', '--timeout=90s'], { env: toolEnv }));

    // Spillway's pods have their own loopback, so east is named by the address that they share with the host.
    const { cluster, user } = lab.east.client.transport.access;
    const server = lab.info().clusters.home.realNode.apiServers.east;
    eastAdmin = join(dir, 'east-admin.yaml');
    writeFileSync(eastAdmin, stringify(kubeconfigOf({ cluster: { ...cluster, server }, user }, 'east')));
    await kubectl('create', 'namespace', 'team');
    atFirst = { home: await inventory(lab.home), east: await inventory(lab.east) };
  });

  afterEach(async function () {
    if (this.currentTest.state !== 'failed') return;
    const logs = ['logs', '-l', 'app.kubernetes.io/name=spillway', '--all-containers', '--prefix', '--tail=30'];
    for (const args of [['get', 'pods,events'], logs]) {
      console.error((await lab.home.kubectl([...args, '-n', SYSTEM])).stdout);
    }
  });

  after(async () => {
    await lab?.stop();
    if (dir) rmSync(dir, { recursive: true, force: true });
  });

  it('starts two replicas with Helm: Node 24, not root, read-only, with no development package', async () => {
    await helm('install', 'spillway', CHART, '--create-namespace');
    await kubectl('rollout', 'status', '-n', SYSTEM, 'deployment/spillway', '--timeout=60s');
    expect(await replicas()).to.have.length(2);
    const script = 'node --version; id -u; touch /tmp/file 2>&1; ls node_modules';
    const [node, uid, touched, ...packages] = (
      await kubectl('exec', '-n', SYSTEM, 'deployment/spillway', '--', 'sh', '-c', script)
    ).split('\n');
    expect(node).to.match(/^v24\./);
    expect(uid).to.equal('65532');
    expect(touched).to.include('Read-only file system');
    expect(packages).to.include('express').and.not.include('typescript').and.not.include('mocha');
  });

  it('runs a Job on a remote that was added', async () => {
    await spillway('remote', 'add', 'east', '--remote-kubeconfig', eastAdmin);
    await spillway('offload', 'namespace', 'team', '--pod-offloading-strategy', 'Remote');
    await startJob('first', 'echo hello from afar');
    await completion('first');
    const [pod] = await podsOf(lab.home, 'first');
    expect(pod.spec).to.include({ nodeName: 'spillway-east', schedulerName: 'spillway-scheduler-remote' });
    expect(await kubectl('logs', '-n', 'team', 'job/first')).to.equal('hello from afar\n');
    // A real kubelet's status is enough to time every stage, even of a pod that has finished.
    const [{ timeline }] = JSON.parse(await spillway('explain', pod.metadata.name, '-n', 'team', '-o', 'json')).pods;
    expect(timeline.spans.map(({ stages, seconds }) => [...stages, typeof seconds])).to.deep.equal(
      START_STAGES.slice(1).map((stage) => [stage, 'number']),
    );
  });

  it("carries a call home through the chart's gateways, with its own image as the relay", async () => {
    await kubectl('rollout', 'status', '-n', SYSTEM, 'deployment/spillway-gateway', '--timeout=60s');
    const added = await spillway('remote', 'add', 'east', '--remote-kubeconfig', eastAdmin, '--network', 'Tunnel');
    expect(added).to.include('the tunnel to "east" works');
    const serve = 'echo hello from home > /tmp/index.html; exec httpd -f -p 80 -h /tmp';
    await kubectl('run', 'web', '--image=lab.test/busybox:1', '--port=80', '--expose', '--', 'sh', '-c', serve);
    await kubectl('wait', '--for=condition=Ready', 'pod/web');
    await spillway('offload', 'namespace', 'team', '--service', 'default/web');
    await startJob('caller', 'wget -qO- http://web.default.svc.cluster.local');
    await completion('caller');
    expect(await kubectl('logs', '-n', 'team', 'job/caller')).to.equal('hello from home\n');
    await kubectl('delete', 'pod/web', 'service/web', '--grace-period=1');
  });

  it("keeps its replicas when a tenant's urgent Deployment finds home full", async () => {
    const uids = (await ownPods()).map(({ metadata }) => metadata.uid);
    await kubectl('create', 'priorityclass', 'urgent', '--value=1000');
    const { status } = await lab.home.client.get(Nodes, { name: 'home-node' });
    const takenMillis = cpuMillisOf(await ownPods());
    await startUrgent('filler', millisOf(status.allocatable.cpu) - takenMillis);
    await kubectl('rollout', 'status', 'deployment/filler', '--timeout=60s');

    // This pod would fit in exactly the room that the replicas have.
    await startUrgent('latecomer', takenMillis);
    await eventually(async () => {
      const [pod] = await lab.home.client.list(Pods, { labelSelector: 'app=latecomer' });
      expect(conditionOf(pod, 'PodScheduled')?.message).to.match(/Insufficient cpu.*No preemption victims found/);
    });
    await expectStillRunning(() => ownPods(), uids);
  });

  it('upgrades on a full home, without disturbing a running Job, or refusing a pod', async () => {
    const { status: node } = await lab.home.client.get(Nodes, { name: 'home-node' });
    const atHome = await lab.home.client.list(Pods, { fieldSelector: 'spec.nodeName=home-node' });
    expect(cpuMillisOf(atHome), 'the CPU that is taken at home').to.equal(millisOf(node.allocatable.cpu));
    await startJob('long', 'echo started; until [ -e /tmp/done ]; do sleep 0.2; done; sleep 1');
    const observe = async () => {
      const pods = [...(await podsOf(lab.home, 'long')), ...(await podsOf(lab.east, 'long'))];
      expect(pods.map(({ status }) => status.phase)).to.deep.equal(['Running', 'Running']);
      const authority = await lab.home.client.get(Secrets, { namespace: SYSTEM, name: 'spillway-webhook-ca' });
      return [authority.data, ...pods.map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].state])];
    };
    const running = await eventually(observe, SLOW);
    const old = (await replicas()).map(({ metadata }) => metadata.name);

    const upgraded = new AbortController();
    const refusals = [];
    const admitting = (async () => {
      const body = { metadata: { name: 'trial' }, spec: aPodSpec('true') };
      const trial = { method: 'POST', path: pathOf(Pods, { namespace: 'team' }), query: { dryRun: 'All' }, body };
      while (!upgraded.signal.aborted) {
        await lab.home.client.call(trial).catch((error) => refusals.push(error.message));
        await pause(systemClock, 100);
      }
    })();
    try {
      await kubectl('apply', '--server-side', '--force-conflicts', '-f', join(CHART, 'crds'));
      await helm('upgrade', 'spillway', CHART, '--reset-then-reuse-values', '--set', 'logLevel=debug');
      await eventually(async () => {
        const names = (await replicas()).map(({ metadata }) => metadata.name);
        expect(names).to.have.length(2);
        expect(names.filter((name) => old.includes(name))).to.deep.equal([]);
      }, SLOW);
    } finally {
      upgraded.abort();
      await admitting;
    }
    expect(refusals).to.deep.equal([]);
    await kubectl('delete', 'deployment/filler', 'deployment/latecomer', 'priorityclass/urgent');
    expect(await observe()).to.deep.equal(running);

    // The virtual node's address follows the new leader.
    expect(await eventually(() => kubectl('logs', '-n', 'team', 'job/long', '--request-timeout=3s'), SLOW)).to.equal(
      'started\n',
    );
    await kubectl('exec', '-n', 'team', 'job/long', '--', 'touch', '/tmp/done');
    await startJob('later', 'true');
    await Promise.all([completion('long'), completion('later')]);
  });

  it('deletes no remote claim when the chart is uninstalled, and looks after it again once it is back', async () => {
    const tenant = new Tenant(lab, 'team');
    await lab.home.client.create(StorageClasses, aHomeClass('disk', 'host-path'));
    await createClaim(tenant, 'data');
    await tenant.createPod('writer', { ...aPodSpec('true'), ...mounting('data') });
    await eventually(async () => expect((await tenant.pod('writer')).status.phase).to.equal('Succeeded'), SLOW);
    await kubectl('delete', 'pod', 'writer', '-n', 'team');
    const claims = await remoteClaims(tenant);
    expect(claims).to.have.length(1);
    await helm('uninstall', 'spillway');
    await eventually(async () => expect(await ownPods()).to.deep.equal([]), SLOW);
    await expectKept(tenant, claims);
    await helm('install', 'spillway', CHART);
    await kubectl('delete', 'pvc/data', 'storageclass/disk', '-n', 'team');
    await eventually(async () => expect(await lab.home.client.list(PersistentVolumes)).to.deep.equal([]), SLOW);
    expect(await remoteClaims(tenant)).to.deep.equal([]);
  });

  it("serves from its node's network, and rolls with no spare node", async () => {
    const upgrade = async (values) => {
      await helm('upgrade', 'spillway', CHART, '--reset-then-reuse-values', '--set', values);
      await kubectl('rollout', 'status', '-n', SYSTEM, 'deployment/spillway', '--timeout=60s');
    };
    await upgrade('hostNetwork=true,replicas=1,hostPorts.webhook=9444,hostPorts.metrics=8081,hostPorts.extender=8889');
    await upgrade('logLevel=warn');
    const [{ status }, ...others] = await replicas();
    expect([status.podIP, others]).to.deep.equal([status.hostIP, []]);

    // This Job needs the webhook and the extender, and its logs need the kubelet API, beside the node's real kubelet.
    await startJob('hosted', 'echo hello again');
    await completion('hosted');
    expect(await eventually(() => kubectl('logs', '-n', 'team', 'job/hosted', '--request-timeout=3s'), SLOW)).to.equal(
      'hello again\n',
    );
    const script = `for port in 9444 8081 8889; do nc -w 2 ${status.hostIP} $port </dev/null && echo $port; done; true`;
    await kubectl('run', 'neighbour', '--image=lab.test/busybox:1', '--restart=Never', '--', 'sh', '-c', script);
    await kubectl('wait', '--for=jsonpath={.status.phase}=Succeeded', 'pod/neighbour');
    expect(await kubectl('logs', 'neighbour'), 'the ports that a pod can reach')
      .to.match(/^9444$/m)
      .and.not.match(/^(8081|8889)$/m);
    await kubectl('delete', 'pod/neighbour');
  });

  it('is uninstalled by the steps of the install page, and brings home a Deployment that ran remotely', async () => {
    await kubectl('delete', 'jobs', '--all', '-n', 'team');
    await kubectl('create', 'namespace', 'shop');
    await kubectl('label', 'namespace', 'shop', 'team=shop');
    // Of three replicas, two run on the remote and one waits for the budget, so the disruption budget has none to spare.
    const policy = { podOffloadingStrategy: 'Remote', budget: { cpu: '20m' } };
    const spec = { namespaceSelector: { matchLabels: { team: 'shop' } }, policy };
    await create(lab.home, { apiVersion: API_VERSION, kind: 'ClusterOffloading', metadata: { name: 'shops' }, spec });
    const shop = new Tenant(lab, 'shop');
    await eventually(async () => expect(await shop.policy()).to.exist);
    await shop.readyPolicy();
    const web = {
      cpu: '10m',
      labels: { app: 'web' },
      terminationGracePeriodSeconds: 1,
      container: { command: ['sleep', '3600'] },
    };
    await create(lab.home, aDeployment({ ...shop.ref('web'), ...web }, { replicas: 3 }));
    await kubectl('create', 'pdb', 'web', '-n', 'shop', '--selector=app=web', '--max-unavailable=1');
    const expectPods = (...expected) =>
      eventually(async () => {
        const pods = (await shop.pods()).map((pod) => `${pod.status.phase} ${pod.spec.nodeName}`);
        expect(pods).to.have.members(expected);
      }, SLOW);
    await expectPods('Running spillway-east', 'Running spillway-east', 'Pending undefined');

    const bin = join(dir, 'bin');
    mkdirSync(bin);
    for (const [name, program] of Object.entries({
      spillway: MAIN,
      kubectl: lab.info().kubectl,
      helm: await findHelm(),
    }))
      symlinkSync(program, join(bin, name));
    const env = { ...toolEnv, PATH: bin + delimiter + process.env.PATH };
    await succeeds(run('bash', ['-exc', stepsUnder('docs/install.md', 'Uninstall')], { cwd: dir, env }));

    await expectPods(...Array(3).fill('Running home-node'));
    await kubectl('delete', 'namespace', 'shop');
    await eventually(async () => expect(await added('home')).to.have.members(CRDS));
    await eventually(async () => expect(await added('east')).to.deep.equal([]), SLOW);
    const { metadata } = await lab.home.client.get(Namespaces, { name: 'team' });
    expect(Object.keys({ ...metadata.labels, ...metadata.annotations })).to.deep.equal(['kubernetes.io/metadata.name']);
  });

  it('installs and uninstalls with kubectl alone', async () => {
    await kubectl('delete', 'crd', '--all');
    await kubectl('apply', '-f', join(ROOT, 'manifests/install.yaml'));
    await kubectl('rollout', 'status', '-n', SYSTEM, 'deployment/spillway', '--timeout=90s');
    await eventually(async () => {
      const leases = await lab.home.client.list(Leases, { namespace: SYSTEM });
      expect(leases.filter(({ spec }) => spec.holderIdentity)).to.have.length(2);
    });
    await spillway('offload', 'namespace', 'team', '--no-wait');

    await kubectl('delete', 'namespaceoffloadings', '--all', '--all-namespaces');
    await kubectl('delete', '--ignore-not-found', '-f', join(ROOT, 'manifests/install.yaml'));
    await eventually(async () => expect(await added('home')).to.deep.equal([]));
  });
});
