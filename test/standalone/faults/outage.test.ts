import { expect } from 'chai';
import { conditionOf, timeMs, timestamp } from '../../../src/api/objects.ts';
import { EndpointSlices, Jobs, Pods, Secrets, Services } from '../../../src/kube/kinds.ts';
import { aDeployment, aJob } from '../../support/builders.ts';
import { expectEventInNamespace } from '../../support/events.ts';
import { succeeds } from '../../support/lab-process.ts';
import { expectRunning, expectStillRunning, expectUntouched, livesOf } from '../../support/lives.ts';
import { aTenant, changeRemote, create } from '../../support/offloading.ts';
import { onlyOn } from '../../support/policies.ts';
import { finish } from '../../support/simulated-kubelet.ts';
import { consistently, eventually } from '../../support/waiting.ts';
import { endSpillway, expectLeads, expectReason, faultLab, metrics, taintsOf, virtualNode } from './lab.ts';

const UNREACHABLE = 'spillway.dev/unreachable';
const AS_SPILLWAY = '--as=system:serviceaccount:spillway-system:spillway';
/** Only the nodes that a test adds have this resource. */
const SLOT = 'example.com/slot';
const NEEDS_SLOT = { container: { resources: { limits: { [SLOT]: '1' } } } };

const tolerations = ['not-ready', 'unreachable'].map((name) => ({
  key: `node.kubernetes.io/${name}`,
  operator: 'Exists',
  effect: 'NoExecute',
  tolerationSeconds: 1,
}));
const limitsOf = ({ spec }) =>
  spec.tolerations.filter(({ key }) => key.startsWith('node.kubernetes.io/')).map((each) => each.tolerationSeconds);
const expectNoLimits = (tenant) =>
  eventually(async () => expect((await tenant.pods()).map(limitsOf)).to.deep.equal([[undefined, undefined]]));

describe('a frozen remote', () => {
  let lab, held, web, either, served, lives, first, frozenMs;
  const signalEast = (signal) => process.kill(lab.info().clusters.east.apiServerPid, signal);
  const readinessIn = async ({ namespace }) =>
    (await lab.home.client.list(EndpointSlices, { namespace }))
      .flatMap(({ endpoints }) => endpoints ?? [])
      .map(({ nodeName, conditions }) => `${nodeName} ${conditions.ready}`)
      .sort();
  const expectEndpoints = (tenant, expected) =>
    eventually(async () => expect(await readinessIn(tenant)).to.deep.equal(expected));
  const onEast = (count, ready) => Array(count).fill(`spillway-east ${ready}`);

  before(async () => {
    lab = await faultLab();
    await changeRemote(
      lab,
      'east',
      { price: 'low' },
      { failoverAfter: '2s', unreadyAfter: '1s', network: 'Routed', cost: 1 },
    );
    await changeRemote(lab, 'west', { price: 'high' }, { network: 'Routed', cost: 9 });
    await lab.east.addNode('east-slots', { [SLOT]: 4 });
    [held, web, either, served] = await Promise.all([1, 2, 3, 4].map(() => aTenant(lab, onlyOn('east', 'west'))));
    await create(lab.home, aDeployment({ ...served.ref('api'), ...NEEDS_SLOT }, { replicas: 4 }));
    await lab.home.client.create(Services, {
      metadata: served.ref('api'),
      spec: { selector: { app: 'api' }, ports: [{ port: 80 }] },
    });
    await create(lab.home, aJob({ namespace: held.namespace }));
    await held.createPod('bare', { labels: { app: 'db' } });
    await lab.home.client.create(Services, {
      metadata: held.ref('db'),
      spec: { selector: { app: 'db' }, ports: [{ port: 80 }] },
    });
    await create(lab.home, aDeployment({ namespace: web.namespace }));
    [first] = await expectRunning(web, 1);
    for (const { spec } of [first, ...(await expectRunning(held, 2))]) expect(spec.nodeName).to.equal('spillway-east');
    lives = await livesOf(held);
    await expectEndpoints(held, onEast(1, true));
    await expectEndpoints(served, onEast(4, true));
    signalEast('SIGSTOP');
    frozenMs = Date.now();
  });
  after(() => signalEast('SIGCONT'));

  it('slows neither the other remote nor other namespaces, before it is noticed', async () => {
    const [western, local] = [await aTenant(lab, onlyOn('west')), await aTenant(lab)];
    for (const tenant of [western, local]) await tenant.createPod('pod');
    expect((await western.expectPhase('pod', 'Running')).spec.nodeName).to.equal('spillway-west');
    expect((await local.expectPhase('pod', 'Running')).spec.nodeName).to.equal('home-1');
    expect(await taintsOf('east')).not.to.include(UNREACHABLE);
    await either.createPod('caught');
  });

  it('is tainted within 30 s, while its node and Spillway stay ready', async () => {
    await eventually(async () => expect(await taintsOf('east')).to.include(UNREACHABLE), { timeoutMs: 30_000 });
    expect(Date.now() - frozenMs).to.be.below(30_000);
    await expectReason('east', 'Unreachable');
    await consistently(async () => {
      expect(conditionOf(await virtualNode('east'), 'Ready')?.status).to.equal('True');
      expect(await taintsOf('west')).not.to.include(UNREACHABLE);
      expect(await metrics())
        .to.include('spillway_remote_up{remote="east"} 0')
        .and.include('spillway_remote_up{remote="west"} 1');
      expect((await fetch(new URL('/readyz', lab.info().spillway.metricsUrl))).status).to.equal(200);
    });
  });

  it("has its pods read not Ready after unreadyAfter, but for a Service's last endpoints", async () => {
    await eventually(async () => {
      const ready = (await held.pods()).map((pod) => [pod.metadata.labels.app, conditionOf(pod, 'Ready').status]);
      expect(ready).to.deep.equal([
        ['db', 'True'],
        ['job', 'False'],
      ]);
    });
    await consistently(async () => expect(await readinessIn(held)).to.deep.equal(onEast(1, true)));
  });

  it('keeps the pods whose replacements have no room serving after failoverAfter, and says why', async () => {
    await eventually(async () =>
      expect((await served.pods()).map(({ status }) => status.reason)).to.deep.equal(Array(4).fill('NoRoomToFailOver')),
    );
    await expectEventInNamespace(served, 'NoRoomToFailOver', /no other cluster has room.*make room/);
    await consistently(async () => expect(await readinessIn(served)).to.deep.equal(onEast(4, true)));
  });

  it('gives up one of them when there is room for one, and takes the others out of the Service', async () => {
    await lab.west.addNode('west-slot', { [SLOT]: 1 });
    const expected = [...onEast(3, false), 'spillway-west true'];
    await expectEndpoints(served, expected);
    await consistently(async () => expect(await readinessIn(served)).to.deep.equal(expected), { forMs: 3000 });
    await expectRunning(served, 4);
  });

  it('is passed over by new pods, and named on one that was already bound to it', async () => {
    await either.createPod('new');
    expect((await either.expectPhase('new', 'Running')).spec.nodeName).to.equal('spillway-west');
    await eventually(async () => expect((await either.pod('caught')).status.message).to.include('east: Unreachable'));
  });

  it('loses its ReplicaSet pods after failoverAfter, and keeps Job and bare pods', async () => {
    const second = await eventually(async () => {
      const [pod] = await expectRunning(web, 1);
      expect(pod.spec.nodeName).to.equal('spillway-west');
      return pod;
    });
    const { lastTransitionTime } = await expectReason('east', 'Unreachable');
    expect(timeMs(second.metadata.creationTimestamp) - timeMs(lastTransitionTime)).to.be.at.least(2000);
    // The copies cannot be read while east is frozen, so only the home pods are compared.
    const uids = lives.slice(0, 2).map(({ uid }) => uid);
    await expectStillRunning(() => held.pods(), uids, { forMs: 2000 });
  });

  it('has its duplicates removed when it returns, and the rest go on', async () => {
    signalEast('SIGCONT');
    await eventually(async () => expect(await taintsOf('east')).not.to.include(UNREACHABLE));
    await eventually(async () => expect((await web.copies()).map(({ cluster }) => cluster)).to.deep.equal(['west']));
    await either.expectRunsIn('caught', 'east');
    await expectUntouched(held, lives);
    await expectEndpoints(served, [...onEast(3, true), 'spillway-west true']);
    for (const { status } of await served.pods()) expect(status).to.not.have.property('reason');
  });
});

describe('an outage of Spillway', () => {
  let lab, batch, web, spilled, forced, local, lives, replicaLives, pid;

  before(async () => {
    lab = await faultLab();
    [batch, web, forced] = await Promise.all([1, 2, 3].map(() => aTenant(lab, onlyOn('east'))));
    local = await aTenant(lab);
    spilled = await aTenant(lab, { podOffloadingStrategy: 'LocalAndRemote' });
    await lab.east.addNode('east-slot', { [SLOT]: 1 });
    await create(lab.home, aDeployment({ namespace: spilled.namespace, tolerations, ...NEEDS_SLOT }));
    await create(lab.home, aJob({ namespace: batch.namespace, tolerations }));
    await create(lab.home, aDeployment({ namespace: web.namespace, tolerations }));
    await forced.createPod('pod');
    for (const tenant of [batch, web, spilled, forced]) await expectRunning(tenant, 1);
    await expectNoLimits(spilled);
    replicaLives = await Promise.all([web, spilled].map(livesOf));
    lives = await livesOf(batch);
    ({ pid } = lab.info().spillway);
    process.kill(pid, 'SIGSTOP');
  });
  after(() => lab.info().spillway.pid === pid && endSpillway('SIGKILL'));

  it("has left each copy its author's time limits", async () => {
    for (const tenant of [batch, web, spilled]) expect((await tenant.copies()).map(limitsOf)).to.deep.equal([[1, 1]]);
  });

  it('leaves other namespaces working, even for a pod that tolerates everything', async () => {
    await local.createPod('plain');
    await local.createPod('tolerant', {
      tolerations: [{ operator: 'Exists' }],
      nodeSelector: { 'kubernetes.io/hostname': 'home-1' },
    });
    for (const name of ['plain', 'tolerant']) await local.expectRunsIn(name, 'home');
  });

  it("lets nobody change or strip the record of a pod's admission", async () => {
    for (const value of ['{"admittedMs":1}', null]) {
      const patch = { metadata: { annotations: { 'spillway.dev/original-scheduling': value } } };
      const outcome = await lab.home.client.patch(Pods, forced.ref('pod'), patch).then(() => 'changed', String);
      expect(outcome).to.include('cannot be changed');
    }
  });

  it('lets home evict no offloaded pod, although it evicts another with the same tolerations', async () => {
    await local.createPod('control', { nodeName: 'spillway-east', tolerations });
    await lab.home.client.delete(Pods, forced.ref('pod'), 0);
    await eventually(
      async () =>
        expect(conditionOf(await local.pod('control'), 'DisruptionTarget')?.reason).to.equal('DeletionByTaintManager'),
      { timeoutMs: 40_000 },
    );
    // The offloaded pods would be evicted within their tolerationSeconds of the other.
    await expectUntouched(batch, lives, { forMs: 3000 });
    expect(await Promise.all([web, spilled].map(livesOf))).to.deep.equal(replicaLives);
  });

  it('is followed by a sweep of the copy whose pod was deleted by force', async () => {
    expect(await forced.copies()).to.have.length(1);
    await endSpillway('SIGKILL');
    await forced.expectGone('pod');
  });

  it('is outlived by the Job, which is Ready again and completes with its first pod', async () => {
    await eventually(async () => expect(conditionOf((await batch.pods())[0], 'Ready')?.status).to.equal('True'));
    await expectUntouched(batch, lives);
    const [copy] = await batch.copies();
    await finish(lab, copy);
    await eventually(async () => {
      const job = await lab.home.client.get(Jobs, batch.ref('job'));
      expect(conditionOf(job, 'Complete')?.status).to.equal('True');
    });
    expect((await batch.pods()).map(({ metadata }) => metadata.uid)).to.deep.equal([lives[0].uid]);
  });
});

describe('a running Spillway', () => {
  let lab, running, lives;
  before(async () => {
    lab = await faultLab();
    running = await aTenant(lab, onlyOn('east'));
    await create(lab.home, aJob({ namespace: running.namespace }, { parallelism: 10, completions: 10 }));
    await expectRunning(running, 10);
    lives = await livesOf(running);
  });

  it('takes the time limits off a pod that waits for its copy, and off one that is given them again', async () => {
    const tenant = await aTenant(lab, { podOffloadingStrategy: 'LocalAndRemote' });
    await lab.east.addNode('east-slot', { [SLOT]: 1 });
    const container = { ...NEEDS_SLOT.container, envFrom: [{ secretRef: { name: 'late' } }] };
    await tenant.createPod('pod', { tolerations, container });
    await expectNoLimits(tenant);
    expect(await tenant.copies()).to.deep.equal([]);
    await lab.home.client.create(Secrets, { metadata: tenant.ref('late') });
    const { spec } = await tenant.expectRunsIn('pod', 'east');
    expect(limitsOf(await tenant.copy('pod'))).to.deep.equal([1, 1]);

    const limited = spec.tolerations.map((each) => tolerations.find(({ key }) => key === each.key) ?? each);
    const patch = JSON.stringify({ spec: { tolerations: limited } });
    // No webhook sees an update by Spillway's account, so only the pod controller can undo this one.
    await succeeds(lab.home.kubectl(['patch', 'pod', 'pod', '-n', tenant.namespace, '-p', patch, AS_SPILLWAY]));
    await expectNoLimits(tenant);
  });

  it('registers a deleted virtual node again, with its pods untouched', async () => {
    const { metadata } = await virtualNode('east');
    await succeeds(lab.home.kubectl(['delete', 'node', metadata.name, '--wait=false', AS_SPILLWAY]));
    await eventually(async () => {
      const node = await virtualNode('east');
      expect(node, 'the virtual node').to.not.equal(undefined);
      expect(node.metadata.uid).not.to.equal(metadata.uid);
      expect(node.spec.taints.map(({ key }) => key)).to.deep.equal(['spillway.dev/virtual-node']);
    });
    await expectUntouched(running, lives);
  });

  it('leaves a lost pod Failed for its successor, which sees only that the copy has exited 0', async () => {
    const tenant = await aTenant(lab, onlyOn('east'));
    const annotations = { 'lab.spillway.dev/stop-for': '1h' };
    await create(lab.home, aJob({ namespace: tenant.namespace, annotations, terminationGracePeriodSeconds: 600 }));
    const [{ metadata }] = await expectRunning(tenant, 1);
    const [copy] = await tenant.copies();
    const { client } = lab.east;
    const hold = (finalizers) =>
      Promise.all([
        client.patch(Pods, copy.metadata, { metadata: { finalizers } }),
        lab.home.client.patch(Pods, metadata, { metadata: { finalizers } }),
      ]);
    await hold(['example.com/hold']);
    await client.delete(Pods, copy.metadata);
    await eventually(async () =>
      expect((await tenant.pod(metadata.name)).metadata).to.have.property('deletionTimestamp'),
    );

    process.kill(lab.info().spillway.pid, 'SIGSTOP');
    try {
      const finishedAt = timestamp(Date.now());
      await eventually(() => expect(timestamp(Date.now()), 'the next second').not.to.equal(finishedAt));
      const containerStatuses = [
        { ...copy.status.containerStatuses[0], state: { terminated: { exitCode: 0, finishedAt } } },
      ];
      const status = { phase: 'Succeeded', containerStatuses };
      await client.patch(Pods, copy.metadata, { status }, { subresource: 'status' });
      // The kubelet now deletes the pod with no grace period, after which it looks as if it had finished first.
      await eventually(async () => {
        const ended = (await client.get(Pods, copy.metadata)).metadata;
        expect(ended.deletionGracePeriodSeconds).to.equal(0);
        expect(timeMs(ended.deletionTimestamp)).to.be.above(timeMs(finishedAt));
      });
    } finally {
      await endSpillway('SIGKILL');
    }
    await expectLeads();
    expect((await tenant.expectPhase(metadata.name, 'Failed')).status.reason).to.equal('CopyLost');
    await hold(null);
  });
});
