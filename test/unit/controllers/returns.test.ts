import { expect } from 'chai';
import { timestamp } from '../../../src/api/objects.ts';
import { returnController } from '../../../src/controllers/returns/returns.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import { aPod, selecting } from '../../support/builders.ts';
import { Clusters } from '../../support/clusters.ts';

const READY = { type: 'Ready', status: 'True' };
const ownedBy = (kind, uid) => ({ ownerReferences: [{ kind, name: uid, uid, controller: true }] });

/** Deployments that have spilled to east. The test plays their ReplicaSets and kube-scheduler. */
class Site extends Clusters {
  evicted = [];
  replicaSets = [];
  atHome = [];
  isEvictionRefused = false;
  #controller;

  elect() {
    super.elect();
    const pods = () => [...this.home.podsByUid.values(), ...this.atHome];
    const homeClient = {
      list: async ({ kind }) => (kind === 'Pod' ? pods() : this.replicaSets),
      replace: async (_kind, policy) => this.put(this.home.policies, policy),
      call: async ({ body: { metadata, deleteOptions } }) => {
        if (this.isEvictionRefused) throw new ApiError(429, { message: 'it would violate the disruption budget' });
        if (deleteOptions.dryRun) return;
        this.evicted.push(metadata.name);
        this.delete(metadata.name);
      },
    };
    this.#controller = returnController({ ...this.parts, homeClient });
  }

  spill(app, name, options = {}, conditions = [READY]) {
    this.run(name, { cpu: '1', labels: { app }, metadata: ownedBy('ReplicaSet', app), ...options });
    const status = {
      startTime: timestamp(this.clock.nowMs()),
      conditions: [...this.pod(name).status.conditions, ...conditions],
    };
    this.edit(name, { status });
  }

  deploy(app, replicas, options) {
    const metadata = { name: app, namespace: 'team', uid: app, ...ownedBy('Deployment', `${app}-deployment`) };
    const spec = { replicas, selector: { matchLabels: { app } } };
    this.replicaSets.push({ metadata, spec, status: { replicas, availableReplicas: replicas } });
    for (let index = 0; index < replicas; index++) this.spill(app, `${app}-${index}`, options);
  }

  replaceAtHome(app, name, conditions = [READY]) {
    const metadata = { uid: name, ...ownedBy('ReplicaSet', app) };
    const pod = {
      ...aPod({ name, namespace: 'team', cpu: '1', nodeName: 'home-0', metadata }),
      status: { conditions },
    };
    this.atHome = [...this.atHome.filter((each) => each.metadata.name !== name), this.put(this.home.podRecords, pod)];
  }

  /** Lets that time pass, and then gives the controller a few looks. */
  async after(duration) {
    this.clock.advance(duration);
    for (let look = 0; look < 3; look++)
      for (const key of this.#controller.resync.keys()) await this.#controller.reconcile(key);
    return this.evicted;
  }
}

function aSite(homeCpus = ['4'], policy = {}) {
  const site = new Site();
  site.setRemote('east', [{ cpu: '64' }]);
  for (const [index, cpu] of homeCpus.entries()) site.addNode('home', `home-${index}`, { cpu });
  site.setPolicy({ podOffloadingStrategy: 'LocalAndRemote', returnAfter: '10m', ...policy });
  site.elect();
  return site;
}

describe('returnAfter', () => {
  it('moves one pod at a time once it is due, and waits until its replacement is Ready', async () => {
    const site = aSite();
    site.deploy('web', 3);
    expect(await site.after('10m')).to.deep.equal([]);
    expect(await site.after('2s')).to.deep.equal(['web-0']);
    site.replaceAtHome('web', 'new', []);
    expect(await site.after('1m')).to.deep.equal(['web-0']);
    expect(site.home.policyOf('team').status.returns).to.equal(undefined);
    site.replaceAtHome('web', 'new');
    expect(await site.after('15s')).to.deep.equal(['web-0', 'web-1']);
    expect(site.events.map(({ reason }) => reason)).to.deep.equal(['Returning', 'Returning']);
  });

  const notSafe = { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } };
  for (const [what, { homeCpus, policy, replicas = 2, options }] of Object.entries({
    'home has the room only in total': { homeCpus: ['500m', '500m', '500m'] },
    "the pod is its workload's only Ready one": { replicas: 1 },
    'the pod is not safe to evict': { options: notSafe },
    'the pod is remote-only': { options: { runtimeClassName: 'spillway' } },
    "the pod is a Job's": { options: { metadata: ownedBy('Job', 'web') } },
    'the pod names a ReplicaSet that does not exist': { options: { metadata: ownedBy('ReplicaSet', 'none') } },
    'no node at home matches the pod': { options: { nodeSelector: { 'kubernetes.io/hostname': 'east-0' } } },
    'the policy prefers remotes': { policy: { preference: 'RemoteFirst' } },
    'the policy says Never': { policy: { returnAfter: 'Never' } },
  })) {
    it(`moves nothing if ${what}`, async () => {
      const site = aSite(homeCpus, policy);
      site.deploy('web', replicas, options);
      expect(await site.after('1h')).to.deep.equal([]);
    });
  }

  for (const [key, value, evicted] of [
    ['karpenter.sh/do-not-disrupt', 'true', 0],
    ['karpenter.sh/do-not-disrupt', '1d', 0],
    ['karpenter.sh/do-not-disrupt', `${'9'.repeat(400)}h`, 0],
    ['karpenter.sh/do-not-disrupt', 'false', 1],
    ['karpenter.sh/do-not-evict', 'true', 0],
    ['karpenter.sh/do-not-evict', 'false', 1],
    ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'on-completion', 0],
    ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'true', 1],
    ['descheduler.alpha.kubernetes.io/prefer-no-eviction', '', 0],
  ]) {
    it(`moves ${evicted} pods that have the annotation ${key}: "${value.slice(0, 20)}"`, async () => {
      const site = aSite();
      site.deploy('web', 2, { annotations: { [key]: value } });
      // Go's durations have no days, so "1d" must hold for longer than one.
      expect(await site.after(value === '1d' ? '25h' : '1h')).to.have.length(evicted);
    });
  }

  for (const [duration, due] of [
    ['1h30m', '90m'],
    ['1m', '10m'],
  ]) {
    it(`moves a pod that asks not to be disrupted for ${duration} after ${due}`, async () => {
      const site = aSite();
      site.deploy('web', 2, { annotations: { 'karpenter.sh/do-not-disrupt': duration } });
      expect(await site.after(due)).to.deep.equal([]);
      expect(await site.after('2s')).to.deep.equal(['web-0']);
    });
  }

  it('moves nothing until a rollout has ended', async () => {
    const site = aSite();
    site.deploy('web', 2);
    const older = { metadata: { uid: 'old', ...ownedBy('Deployment', 'web-deployment') }, status: { replicas: 1 } };
    site.replicaSets.push(older);
    expect(await site.after('1h')).to.deep.equal([]);
    older.status.replicas = 0;
    expect(await site.after('15s')).to.have.length(1);
  });

  it('does not let two workloads count on the same room', async () => {
    const site = aSite(['1']);
    for (const app of ['web', 'api']) site.deploy(app, 2);
    expect(await site.after('1h')).to.deep.equal(['web-0']);
  });

  for (const [message, evicted] of [
    ['0/1 nodes are available: 1 Insufficient cpu', 0],
    ['persistentvolumeclaim "data" not found', 1],
  ]) {
    it(`moves ${evicted} pods while another waits with "${message}"`, async () => {
      const site = aSite();
      site.deploy('web', 2);
      const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
      site.put(site.home.podRecords, { ...aPod({ namespace: 'other', cpu: '4' }), status: { conditions } });
      expect(await site.after('1h')).to.have.length(evicted);
    });
  }

  it('is not held up for long by a pod that leaves room unused, such as one that names no real scheduler', async () => {
    const site = aSite();
    site.deploy('web', 2);
    site.put(site.home.podRecords, aPod({ namespace: 'other', cpu: '1m', schedulerName: 'mistyped' }));
    expect(await site.after('1h')).to.deep.equal([]);
    expect(site.events[0]).to.include({ reason: 'ReturnBlocked' });
    expect(await site.after('30s')).to.have.length(1);
  });

  it('leaves the room to a large pod for as long as that lacks the rest of the node', async () => {
    const site = aSite();
    site.deploy('web', 2);
    site.put(site.home.podRecords, aPod({ name: 'small', namespace: 'other', cpu: '1', nodeName: 'home-0' }));
    site.put(site.home.podRecords, aPod({ name: 'large', namespace: 'other', cpu: '4' }));
    for (const duration of ['1h', '1h']) expect(await site.after(duration)).to.deep.equal([]);
  });

  it("moves nothing to a node that the pod's volume cannot reach", async () => {
    const site = aSite(['4'], { volumeClaims: [{ name: 'data' }] });
    const claim = {
      metadata: { namespace: 'team', name: 'data' },
      spec: { volumeName: 'disk' },
      status: { phase: 'Bound' },
    };
    site.put(site.home.storage.claims, claim);
    site.put(site.cache('east').claims, { ...claim, metadata: { namespace: 'team-home', name: 'data' } });
    const nodeAffinity = { required: selecting('zone', 'elsewhere') };
    site.put(site.home.storage.volumes, { metadata: { name: 'disk' }, spec: { nodeAffinity } });
    site.deploy('web', 2, { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] });
    expect(await site.after('1h')).to.deep.equal([]);
    site.addNode('home', 'near', { labels: { zone: 'elsewhere' } });
    expect(await site.after('1s')).to.have.length(1);
  });

  it('says that a disruption budget is in the way, and records no attempt', async () => {
    const site = aSite();
    site.deploy('web', 2);
    site.isEvictionRefused = true;
    expect(await site.after('1h')).to.deep.equal([]);
    expect(site.events[0]).to.include({ reason: 'ReturnBlocked' });
    expect(site.home.policyOf('team').status).to.equal(undefined);
  });

  it('does not ask to evict a pod that has two disruption budgets, and names them', async () => {
    const site = aSite();
    site.deploy('web', 2);
    const [, second] = ['first', 'second'].map((name) =>
      site.put(site.home.disruptionBudgets, {
        metadata: { namespace: 'team', name },
        spec: { selector: { matchLabels: { app: 'web' } } },
      }),
    );
    expect(await site.after('1h')).to.deep.equal([]);
    expect(site.events[0]).to.include({ reason: 'ReturnBlocked' });
    expect(site.events[0].message).to.include('only one of first, second');
    site.remove(site.home.disruptionBudgets, second);
    expect(await site.after('1s')).to.have.length(1);
  });

  it('backs off ever longer if replacements spill again, under a new leader too', async () => {
    const site = aSite();
    site.deploy('web', 4);
    expect(await site.after('1h')).to.have.length(1);
    site.spill('web', 'again-1');
    await site.after('1s');
    expect(site.events.at(-1)).to.include({ pod: 'web', reason: 'ReturnFailed' });
    site.elect();
    expect(await site.after('9m')).to.have.length(1);
    expect(await site.after('1m')).to.have.length(2);
    site.spill('web', 'again-2');
    expect(await site.after('19m')).to.have.length(2);
    expect(await site.after('1m')).to.have.length(3);
  });

  it('first moves a pod that no Service can reach, although it is not Ready', async () => {
    const site = aSite();
    site.deploy('web', 1);
    site.replicaSets[0].spec.replicas = 2;
    site.spill('web', 'cut-off', {}, [{ type: 'Ready', status: 'False', reason: 'ServiceUnreachable' }]);
    expect(await site.after('1h')).to.deep.equal(['cut-off']);
  });
});
