import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { DisruptionBudgets, Nodes, Pods, RemoteClusters, Secrets, Services } from '../../src/kube/kinds.ts';
import { simulatedNode } from '../../src/lab/kubelet/nodes.ts';
import { gatesOf } from '../support/budgets.ts';
import { aDeployment, aJob } from '../support/builders.ts';
import { addDiskClasses, remoteClaims, runWithClaim } from '../support/claims.ts';
import { failureOf } from '../support/failures.ts';
import { memberOf } from '../support/gangs.ts';
import { run, spawnLab, stopLab, succeeds } from '../support/lab-process.ts';
import { Lab } from '../support/lab.ts';
import { expectRunning, expectUntouched, livesOf } from '../support/lives.ts';
import { aTenant, changeRemote, create } from '../support/offloading.ts';
import { storedClient } from '../support/remotes.ts';
import { WebService } from '../support/services.ts';
import { finish } from '../support/simulated-kubelet.ts';
import { mounting } from '../support/volumes.ts';
import { consistently, eventually, fetchText } from '../support/waiting.ts';
import {
  addNodes,
  APPLY_MODES,
  applyConstrained,
  expectConstrainedCopy,
  fillMatchingNode,
  freeMatchingNode,
  RACK,
  startAnchors,
} from './constrained-pods.ts';
import { buildReleases, LAST_RELEASE, releasedFile } from './releases.ts';
import { takeOver } from './takeover.ts';

const SYSTEM = 'spillway-system';
const BUDGET_PODS = 2;
/** In the order of their creation. The names count down, so that their alphabetical order is the wrong one. */
const QUEUE = ['pod-9', 'pod-8', 'pod-7', 'pod-6', 'pod-5'];
const LATECOMER = 'pod-0';

let lab, buildsDir, releaseDir;

const releasedCli = (...args) =>
  succeeds(
    run(process.execPath, [join(releaseDir, 'dist/main.js'), ...args], { env: { KUBECONFIG: lab.home.kubeconfig } }),
  );

/** The release writes the policy, since the test builders fill in the new build's defaults. */
async function aReleasedTenant(strategy) {
  const tenant = await aTenant(lab);
  await releasedCli('offload', 'namespace', tenant.namespace, '--pod-offloading-strategy', strategy);
  return tenant;
}

/** Each story starts its workloads in a `before` hook, which the release serves. Its cases then meet the new build. */
function describeUpgradeFrom(release, ...stories) {
  describe(`from ${release}`, () => {
    before('the release installs itself', async () => {
      releaseDir = join(buildsDir, release);
      lab = new Lab(await spawnLab(['--remotes', 'east'], undefined, join(releaseDir, 'dist/main.js')));
      await lab.east.addNode('east-1');
      // This replaces the lab's admin credential with an account that has only the released permissions.
      await releasedCli('remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig);
      expect((await storedClient(lab, 'east')).transport.access.user.token).to.be.a('string');
    });
    for (const story of stories) story(release);
    before('the new build takes over', () => takeOver(lab, releaseDir));

    after(stopLab);
  });
}

/** What every release stores: policies, labels, annotations, conditions, copies, Secrets and the remote's credential. */
function storedObjects(release) {
  const usingSecret = { container: { envFrom: [{ secretRef: { name: 'login' } }] } };
  let team, queue, atRelease;

  const servedMetrics = async () =>
    (await fetchText(lab.info().spillway.metricsUrl)).text.match(/(?<=^# TYPE )spillway_\w+ \w+$/gm);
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

  before('the release starts a workload and a queue', async () => {
    team = await aReleasedTenant('Remote');
    await lab.home.client.create(Secrets, { metadata: team.ref('login'), data: { password: btoa('old') } });
    await create(lab.home, aDeployment({ ...team.ref('web'), ...usingSecret }, { replicas: 2 }));
    await create(lab.home, aJob({ ...team.ref('batch'), ...usingSecret }));
    await team.createPod('bare', usingSecret);
    await expectRunning(team, 4);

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
      metrics: await servedMetrics(),
    };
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

  it("has each of the release's copies owned by its Namespace", () =>
    eventually(async () => {
      const owners = (await team.copies()).map(({ metadata }) => metadata.ownerReferences?.[0].kind);
      expect(owners).to.deep.equal(Array(4).fill('Namespace'));
    }));

  it("shows the release's pods and policies in its commands", async () => {
    expect((await succeeds(lab.cli(['pods', '-n', team.namespace]))).stdout).to.match(/^bare .* east /m);
    expect((await succeeds(lab.cli(['status']))).stdout)
      .to.include(team.namespace)
      .and.include(queue.namespace);
  });

  it('serves every documented metric that the release served', async () => {
    const page = await releasedFile(release, 'docs/reference/metrics.md');
    const documented = atRelease.metrics.filter((metric) => page.includes(`\`${metric.split(' ')[0]}\``));
    expect(documented).to.include('spillway_pods gauge');
    expect(await servedMetrics()).to.include.members(documented);
  });

  it('has still touched no running pod after all of that', () => expectUntouched(team, atRelease.team));
}

function credentialWithFewerRights() {
  it('says which features the released credential cannot serve, until the remote is added again', async () => {
    expect((await succeeds(lab.cli(['status']))).stdout).to.match(/poddisruptionbudgets.*remote add east/);
    expect((await lab.cli(['doctor'])).stdout)
      .to.match(/disruption budgets in its drains will not work/)
      .and.to.match(/its token never expires/);
    await succeeds(lab.cli(['remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig]));
    await eventually(async () =>
      expect((await succeeds(lab.cli(['status']))).stdout).to.not.include('remote add east'),
    );
  });
}

function credentialWithTooManyRights() {
  it('has doctor say to replace the released credential, which is revoked by that, and no pod notices', async () => {
    const team = await aTenant(lab, { podOffloadingStrategy: 'Remote' });
    await lab.home.client.create(Secrets, { metadata: team.ref('key'), stringData: { key: 'old' } });
    const keyed = { container: { envFrom: [{ secretRef: { name: 'key' } }] } };
    await team.createPod('before', keyed);
    await team.expectRunsIn('before', 'east');
    const [released, lives] = [await storedClient(lab, 'east'), await livesOf(team)];
    const { stdout } = await lab.cli(['doctor']);
    expect(stdout)
      .to.match(/^warning +credential +east +its token never expires/m)
      .and.to.match(/can become the remote's admin/);
    expect(stdout).to.include('replace it: run "spillway remote add east" again');

    await succeeds(lab.cli(['remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig]));
    expect((await lab.cli(['doctor'])).stdout).not.to.include('remote add east');
    await eventually(async () => expect(await failureOf(released.list(Secrets))).to.include({ code: 401 }));
    await expectUntouched(team, lives);
    await lab.home.client.patch(Secrets, team.ref('key'), { stringData: { key: 'new' } });
    const there = { namespace: await team.remoteNamespace(), name: 'key' };
    await eventually(async () => expect((await lab.east.client.get(Secrets, there)).data.key).to.equal(btoa('new')));
    await team.createPod('after', keyed);
    await team.expectRunsIn('after', 'east');
  });
}

/** The release's webhook took these pods' constraints out of their specs, and saved them in an annotation. */
function podsWithConstraints() {
  const RUNNING = APPLY_MODES.map((mode) => ({ name: `running-${mode}`, mode }));
  const WAITING = { name: 'waiting', cpu: '1' };
  const WAITING_FOR_HOME = { name: 'waiting-for-home', cpu: '1' };
  let remoteOnly, either, atRelease;

  /** A pod's constraints decide its cluster, since the two clusters' nodes have different disks. */
  const runningPods = () =>
    RUNNING.flatMap((pod) => [
      { ...pod, tenant: remoteOnly, cluster: 'east' },
      { ...pod, tenant: either, cluster: 'east' },
      { ...pod, name: `${pod.name}-at-home`, tenant: either, cluster: 'home' },
    ]);
  const waitingPods = () => [
    { ...WAITING, tenant: remoteOnly, cluster: 'east' },
    { ...WAITING, tenant: either, cluster: 'east' },
    { ...WAITING_FOR_HOME, tenant: either, cluster: 'home' },
  ];
  const lives = () => Promise.all([remoteOnly, either].map(livesOf));
  const storedConstraints = () =>
    Promise.all(
      runningPods().map(async ({ tenant, name }) => {
        const { nodeSelector, affinity, topologySpreadConstraints } = (await tenant.pod(name)).spec;
        return { nodeSelector, affinity, topologySpreadConstraints };
      }),
    );
  const expectAllWaiting = () =>
    Promise.all(waitingPods().map(({ tenant, name }) => tenant.expectWaiting(name, /nodes are available/)));

  before('the release admits pods with constraints', async () => {
    [remoteOnly, either] = await Promise.all([
      aReleasedTenant('Remote'),
      aReleasedTenant('LocalAndRemote'),
      addNodes(lab.home),
      addNodes(lab.east),
      // The release spills a pod that may run at home only if the virtual node has the pod's topology keys.
      changeRemote(lab, 'east', { [RACK]: 'east' }),
    ]);
    await Promise.all(waitingPods().map(startAnchors));
    await applyConstrained(runningPods());
    await Promise.all(runningPods().map(({ tenant, name, cluster }) => tenant.expectRunsIn(name, cluster)));
    await Promise.all([lab.home, lab.east].map(fillMatchingNode));
    await applyConstrained(waitingPods());
    await expectAllWaiting();
    for (const { tenant, name } of waitingPods()) {
      const { spec } = await tenant.pod(name);
      expect(spec).to.include({ schedulerName: 'spillway-scheduler' }).and.not.have.property('nodeSelector');
    }
    atRelease = { lives: await lives(), constraints: await storedConstraints() };
  });

  it('leaves running pods with constraints as they are, also when their manifests are applied again', async () => {
    await applyConstrained(runningPods(), { revision: 'second' });
    for (const pod of runningPods().filter(({ cluster }) => cluster === 'east')) {
      await eventually(async () =>
        expect((await pod.tenant.copy(pod.name)).metadata.labels).to.include({ revision: 'second' }),
      );
      await expectConstrainedCopy(pod);
    }
    expect(await storedConstraints()).to.deep.equal(atRelease.constraints);
    expect(await lives()).to.deep.equal(atRelease.lives);
  });

  it('keeps a pod waiting while every node with room breaks one of its constraints', expectAllWaiting);

  it('runs a waiting pod on the remote node that meets its constraints, and its copy carries them', async () => {
    await freeMatchingNode(lab.east);
    for (const pod of waitingPods().filter(({ cluster }) => cluster === 'east')) {
      await pod.tenant.expectRunsIn(pod.name, 'east');
      expect((await expectConstrainedCopy(pod)).spec.nodeName).to.equal('east-matching');
    }
  });

  it('runs a waiting pod at home, once the node there that meets its constraints has room', async () => {
    await freeMatchingNode(lab.home);
    const { spec } = await either.expectRunsIn(WAITING_FOR_HOME.name, 'home');
    expect(spec.nodeName).to.equal('home-matching');
  });

  it('keeps the meaning of a stored policy when its namespace is offloaded again', async () => {
    const { stdout } = await succeeds(lab.cli(['offload', 'namespace', either.namespace]));
    expect(stdout).to.include('unchanged');
    expect((await either.policy()).spec).to.include({ preference: 'LocalFirst', returnAfter: 'Never' });
  });
}

function gangAndVolume() {
  let tenant, remoteClaim;

  before('the release provisions a volume, and admits half of a gang', async () => {
    [tenant] = await Promise.all([aReleasedTenant('Remote'), addDiskClasses(lab)]);
    remoteClaim = await runWithClaim(tenant, 'east');
    expect(gatesOf(await tenant.createPod('member-0', memberOf('pair', 2)))).to.have.length(1);
  });

  it('starts a gang whose first member the release admitted, once the second has come', async () => {
    expect(gatesOf(await tenant.pod('member-0'))).to.have.length(1);
    await tenant.createPod('member-1', memberOf('pair', 2));
    for (const name of ['member-0', 'member-1']) await tenant.expectRunsIn(name, 'east');
  });

  it('gives a new pod the volume that the release provisioned', async () => {
    await lab.home.client.delete(Pods, tenant.ref('pod'));
    await tenant.expectGone('pod');
    await tenant.createPod('successor', mounting('data'));
    await tenant.expectRunsIn('successor', 'east');
    const { volumes } = (await tenant.copy('successor')).spec;
    expect(volumes.map((volume) => volume.persistentVolumeClaim?.claimName)).to.include(remoteClaim.metadata.name);
    expect((await remoteClaims(tenant)).map(({ metadata }) => metadata.uid)).to.deep.equal([remoteClaim.metadata.uid]);
  });
}

/** The release marked every ReplicaSet pod's copy as safe to evict. */
function copiesMarkedSafeToEvict() {
  let tenant;

  const expectMarks = (expected) =>
    eventually(async () => {
      const marks = (await tenant.copies()).map(({ metadata: { labels, annotations } }) => [
        labels.app,
        annotations['cluster-autoscaler.kubernetes.io/safe-to-evict'],
      ]);
      expect(Object.fromEntries(marks)).to.deep.equal(expected);
    });

  before('the release sends pods with an emptyDir, with a disruption budget and with neither', async () => {
    tenant = await aReleasedTenant('Remote');
    const web = new WebService(tenant, {});
    await Promise.all([
      web.deploy(1),
      web.protect({ maxUnavailable: 0 }),
      create(lab.home, aDeployment({ ...tenant.ref('scratch'), volumes: [{ name: 'scratch', emptyDir: {} }] })),
      create(lab.home, aDeployment(tenant.ref('plain'))),
    ]);
    await expectMarks({ web: 'true', scratch: 'true', plain: 'true' });
  });

  it("lets the remote's autoscaler evict only those of the release's copies that it would evict at home", async () => {
    await expectMarks({ web: undefined, scratch: undefined, plain: 'true' });
    await lab.home.client.patch(DisruptionBudgets, tenant.ref('web'), { spec: { maxUnavailable: 1 } });
    await expectMarks({ web: 'true', scratch: undefined, plain: 'true' });
  });
}

/** The release let a pod spill whatever it named. */
function podsWithNeeds() {
  const POOL = 'example.com/needs';
  let tenant, atRelease;

  before('the release spills a pod that names a Service', async () => {
    tenant = await aReleasedTenant('LocalAndRemote');
    const node = simulatedNode('east-needs', { cpu: '1' }, { [POOL]: 'true' });
    await lab.east.client.create(Nodes, { ...node, spec: { taints: [{ key: POOL, effect: 'NoSchedule' }] } });
    await lab.home.client.create(Services, { metadata: tenant.ref('db'), spec: { ports: [{ port: 5432 }] } });
    const placement = { nodeSelector: { [POOL]: 'true' }, tolerations: [{ key: POOL, operator: 'Exists' }] };
    const container = { env: [{ name: 'DB_HOST', value: 'db' }] };
    await create(lab.home, aDeployment({ ...tenant.ref('client'), ...placement, container }));
    await expectRunning(tenant, 1);
    atRelease = await livesOf(tenant);
  });

  it('warns a pod that the release spilled of its need, and does not evict it', async () => {
    await eventually(async () =>
      expect(conditionOf((await tenant.pods())[0], 'spillway.dev/NeedsMet')).to.include({ status: 'False' }),
    );
    await expectUntouched(tenant, atRelease, { forMs: 7000 });
  });
}

describe('upgrading', function () {
  this.timeout(240_000);

  const { PREBUILT_RELEASES: prebuilt } = process.env;

  before('the releases are built', async () => {
    await stopLab();
    buildsDir = prebuilt ?? mkdtempSync(join(tmpdir(), 'spillway-releases-'));
    if (!prebuilt) await buildReleases(buildsDir);
  });
  after(() => {
    if (!prebuilt) rmSync(buildsDir, { recursive: true, force: true });
  });

  describeUpgradeFrom(
    LAST_RELEASE,
    storedObjects,
    podsWithConstraints,
    gangAndVolume,
    copiesMarkedSafeToEvict,
    podsWithNeeds,
    credentialWithTooManyRights,
  );
  describeUpgradeFrom('0.1.0', storedObjects, credentialWithFewerRights);
});
