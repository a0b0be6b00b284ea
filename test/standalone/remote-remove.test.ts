import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { CLEANUP_FINALIZER, DEFAULT_NAMESPACE } from '../../src/api/names.ts';
import { conditionOf } from '../../src/api/objects.ts';
import { Claims, Events, Nodes, Pods, RemoteClusters, Secrets } from '../../src/kube/kinds.ts';
import { kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { aDaemonSet } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { succeeds } from '../support/lab-process.ts';
import { privateLab } from '../support/lab.ts';
import { expectUntouched, livesOf } from '../support/lives.ts';
import { aTenant, create } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { startRelay } from '../support/relay.ts';
import { expectNamespaceRetired, expectRunsVia, namespacePhase, storedClient } from '../support/remotes.ts';
import { finish } from '../support/simulated-kubelet.ts';
import { consistently, eventually } from '../support/waiting.ts';

describe('remote remove', () => {
  let lab;
  before(async () => {
    lab = await privateLab();
    await Promise.all([lab.east.addNode('east-1'), lab.west.addNode('west-1')]);
  });
  after(() => lab.stop());

  const add = (name, cluster) => succeeds(lab.cli(['remote', 'add', name, '--remote-kubeconfig', cluster.kubeconfig]));
  const remove = (...args) => lab.cli(['remote', 'remove', ...args]);

  async function inUse(name, cluster = lab.east) {
    await add(name, cluster);
    const tenant = await aTenant(lab, onlyOn(name));
    await tenant.createPod('work');
    await expectRunsVia(tenant, 'work', name, cluster.name);
    return { tenant, namespace: await tenant.remoteNamespace() };
  }

  async function accountOf(name, cluster) {
    const kinds = 'clusterroles,clusterrolebindings,serviceaccounts,secrets,leases,roles,rolebindings';
    return (await succeeds(cluster.kubectl(['get', kinds, '-A', `-lspillway.dev/cluster=${name}`, '-oname']))).stdout;
  }

  async function expectGoneAtHome(name) {
    const { client } = lab.home;
    expect(await client.get(RemoteClusters, { name })).to.equal(undefined);
    expect(await client.get(Secrets, { name, namespace: DEFAULT_NAMESPACE })).to.equal(undefined);
    await eventually(async () => expect(await client.get(Nodes, { name: `spillway-${name}` })).to.equal(undefined));
  }

  async function expectGone(name, cluster = lab.east) {
    await expectGoneAtHome(name);
    await eventually(async () => expect(await accountOf(name, cluster)).to.equal(''));
  }

  describe('beside another account', () => {
    before(() => add('last', lab.east));

    concurrently({
      'refuses while pods remain, and evicts them with --drain': async () => {
        const { tenant, namespace } = await inUse('busy');
        const refused = await remove('busy');
        expect(refused.stderr).to.include(`1 unfinished pod (${tenant.namespace}/work)`).and.include('--drain');
        expect(refused.code).to.equal(1);
        expect((await lab.home.client.get(Nodes, { name: 'spillway-busy' })).spec).to.not.have.property(
          'unschedulable',
        );
        await expectRunsVia(tenant, 'work', 'busy', 'east');

        expect((await succeeds(remove('busy', '--drain'))).stdout).to.equal(
          'remotecluster.spillway.dev/busy deleted\nleft on the remote:\n  Namespace spillway-access, which other accounts may share\n',
        );
        await tenant.expectGone('work');
        await expectNamespaceRetired(lab.east, namespace);
        await expectGone('busy');
      },

      'keeps a namespace that holds a claim, and says so': async () => {
        const { namespace } = await inUse('stateful');
        const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
        await lab.east.client.create(Claims, { metadata: { namespace, name: 'data' }, spec });
        expect((await succeeds(remove('stateful', '--drain'))).stdout).to.include(`Namespace ${namespace}`);
        await consistently(async () => expect(await namespacePhase(lab.east, namespace)).to.equal('Active'));
        await expectGone('stateful');
      },

      'takes what -o yaml printed, and an admin of the right cluster': async () => {
        const print = (...flags) =>
          succeeds(lab.cli(['remote', 'add', 'git', '--label=a=b', '--output=yaml', ...flags]));
        const both = await print();
        expect(both.stdout)
          .to.include('kind: ClusterRole')
          .and.include('kind: RemoteCluster')
          .and.not.include('kind: Secret');
        expect(both.stderr).to.include('spillway remote add git --remote-kubeconfig');
        expect(await lab.home.client.get(RemoteClusters, { name: 'git' })).to.equal(undefined);
        const [remote, home] = await Promise.all([print('--only=remote'), print('--only=home')]);
        await succeeds(lab.west.kubectl(['apply', '-f-'], { input: remote.stdout }));
        await succeeds(lab.home.kubectl(['apply', '-f-'], { input: home.stdout }));
        await add('git', lab.west);
        await succeeds(lab.west.kubectl(['diff', '-f-'], { input: remote.stdout }));

        expect((await remove('git', '--remote-kubeconfig', lab.east.kubeconfig)).stderr).to.include('another cluster');
        await succeeds(remove('git', '--remote-kubeconfig', lab.west.kubeconfig));
        await expectGone('git', lab.west);
      },

      'abandons a destroyed remote, and lists what it left': async () => {
        const relay = await startRelay(lab.west.client.transport.access);
        const kubeconfig = join(lab.dir, 'relayed.kubeconfig');
        writeFileSync(kubeconfig, JSON.stringify(kubeconfigOf(relay.access, 'west')));
        const { tenant, namespace } = await inUse('lost', { name: 'west', kubeconfig }).finally(() => relay.close());

        const { stdout } = await succeeds(remove('lost', '--abandon'));
        expect(stdout).to.include(`namespace ${namespace}`).and.include(`pod ${tenant.namespace}/work`);
        expect(stdout).to.include('ServiceAccount spillway-access/spillway-lost-');
        expect((await tenant.pod('work'))?.status.phase).to.be.oneOf(['Failed', undefined]);
        await expectGoneAtHome('lost');
      },

      'names a remote that does not exist': async () => {
        const { code, stderr } = await remove('absent');
        expect(stderr).to.include('there is no remote "absent"');
        expect(code).to.equal(1);
      },
    });
  });

  describe('kubectl delete', () => {
    concurrently({
      'waits for the running pods of a RemoteCluster, says so, and leaves only the account': async () => {
        const { tenant, namespace } = await inUse('plain');
        const { client } = lab.home;
        await client.create(Secrets, { metadata: tenant.ref('key'), stringData: { key: 'old' } });
        await tenant.createPod('keyed', {
          restartPolicy: 'Never',
          container: { envFrom: [{ secretRef: { name: 'key' } }] },
        });
        await tenant.createPod('done', { exitCode: 0 });
        await tenant.expectPhase('keyed', 'Running');
        await tenant.expectPhase('done', 'Succeeded');
        const lives = await livesOf(tenant);
        // A DaemonSet's pod never ends, and must not hold the deletion up.
        const agents = await aTenant(lab);
        const onThatNode = { nodeSelector: { 'spillway.dev/cluster': 'plain' }, tolerations: [{ operator: 'Exists' }] };
        await create(lab.home, aDaemonSet({ ...agents.ref('agent'), ...onThatNode }));
        await eventually(async () => expect((await agents.pods())[0]?.status.reason).to.equal('NotOffloadable'));

        await succeeds(lab.home.kubectl(['delete', 'remotecluster', 'plain', '--wait=false']));
        await eventually(async () => {
          const removing = conditionOf(await client.get(RemoteClusters, { name: 'plain' }), 'Removing');
          expect(removing).to.include({ status: 'True', reason: 'PodsRemain' });
          const events = await client.list(Events, {
            fieldSelector: 'involvedObject.name=plain,reason=RemovalWaits',
          });
          expect(events.map(({ message }) => message)).to.deep.equal([removing.message]);
        });
        expect((await succeeds(lab.cli(['status']))).stdout).to.match(/^plain .*Removing: .*remove plain --drain/m);
        await client.patch(Secrets, tenant.ref('key'), { stringData: { key: 'new' } });
        await eventually(async () =>
          expect((await lab.east.client.get(Secrets, { namespace, name: 'key' })).data.key).to.equal(btoa('new')),
        );
        await expectUntouched(tenant, lives);
        await tenant.createPod('new');
        await tenant.expectWaiting('new', /plain: the RemoteCluster is being removed/);

        await finish(lab, await tenant.copy('keyed'));
        await tenant.expectPhase('keyed', 'Succeeded');
        await client.delete(Pods, tenant.ref('work'));
        await eventually(async () => expect(await client.get(RemoteClusters, { name: 'plain' })).to.equal(undefined));
        expect(await tenant.copies()).to.deep.equal([]);
        await expectNamespaceRetired(lab.east, namespace);
        await succeeds(remove('plain'));
        await expectGone('plain');
      },

      ...Object.fromEntries(
        ['drain', 'abandon'].map((flag) => [
          `stops waiting with "remote remove --${flag}", which leaves no copy`,
          async () => {
            const { tenant } = await inUse(flag);
            await succeeds(lab.home.kubectl(['delete', 'remotecluster', flag, '--wait=false']));
            await succeeds(remove(flag, `--${flag}`));
            expect(await tenant.copies()).to.deep.equal([]);
            expect((await tenant.pod('work'))?.status.phase).to.be.oneOf(['Failed', undefined]);
            await expectGone(flag);
          },
        ]),
      ),

      'is refused for a virtual node, and not for a physical one': async () => {
        await eventually(async () => {
          const { stderr } = await lab.home.kubectl(['delete', 'node', 'spillway-last', '--dry-run=server']);
          expect(stderr).to.include('Forbidden').and.include('spillway remote remove last');
        });
        await lab.home.addNode('physical');
        await succeeds(lab.home.kubectl(['delete', 'node', 'physical']));
      },
    });
  });

  describe('at the end', () => {
    it("deletes spillway-access with its last account, and no sooner, given an admin's kubeconfig", async () => {
      // The lab's own credential for east has no account, but keeps its heartbeat in that namespace.
      await succeeds(remove('east'));
      await expectGoneAtHome('east');
      await add('last-but-one', lab.east);
      await succeeds(remove('last-but-one', '--remote-kubeconfig', lab.east.kubeconfig));
      await consistently(async () => expect(await namespacePhase(lab.east, 'spillway-access')).to.equal('Active'));
      expect(await (await storedClient(lab, 'last')).list(Nodes)).to.have.length(1);
      await succeeds(remove('last', '--remote-kubeconfig', lab.east.kubeconfig));
      await expectGone('last');
      await expectNamespaceRetired(lab.east, 'spillway-access');
    });

    it('abandons a remote while Spillway is not running', async () => {
      await lab.home.client.patch(RemoteClusters, { name: 'west' }, { metadata: { finalizers: [CLEANUP_FINALIZER] } });
      const secret = { name: 'west', namespace: DEFAULT_NAMESPACE };
      await lab.home.client.patch(Secrets, secret, { metadata: { labels: null, annotations: null } });
      const { pid } = lab.info().spillway;
      process.kill(pid, 'SIGSTOP');
      const { stderr } = await succeeds(remove('west', '--abandon', '--timeout=3s')).finally(() =>
        process.kill(pid, 'SIGCONT'),
      );
      expect(stderr).to.include('removing its finalizer');
      expect(await lab.home.client.get(RemoteClusters, { name: 'west' })).to.equal(undefined);
      expect(await lab.home.client.get(Nodes, { name: 'spillway-west' })).to.equal(undefined);
      // Without its label, this Secret is one that an admin wrote by hand.
      expect(await lab.home.client.get(Secrets, secret)).to.not.equal(undefined);
    });

    it("adds one of the lab's own remotes again under the same name", async () => {
      await inUse('east');
    });

    it('lets a virtual node be deleted once the CRD has gone', async () => {
      const { pid } = lab.info().spillway;
      process.kill(pid, 'SIGSTOP');
      try {
        await lab.home.client.patch(RemoteClusters, { name: 'east' }, { metadata: { finalizers: null } });
        await succeeds(lab.home.kubectl(['delete', 'crd', 'remoteclusters.spillway.dev']));
        await eventually(() => succeeds(lab.home.kubectl(['delete', 'node', 'spillway-east'])));
      } finally {
        process.kill(pid, 'SIGCONT');
      }
    });
  });
});
