import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { Nodes, RemoteClusters } from '../../src/kube/kinds.ts';
import { kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { aJob, aPod } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import { MAIN, start, succeeds } from '../support/lab-process.ts';
import { aTenant, changeRemote, create, labWith } from '../support/offloading.ts';
import { onlyOn } from '../support/policies.ts';
import { eventually } from '../support/waiting.ts';

describe('a tenant who has only the view role in one namespace', () => {
  let lab, team, neighbour, env;

  before(async () => {
    lab = await labWith({ home: {}, east: { cpu: 8 }, west: {} });
    await changeRemote(lab, 'east', { priced: 'yes' }, { prices: { cpu: '0.25' } });
    team = await aTenant(lab, { ...onlyOn('east'), budget: { cpu: '3' } });
    neighbour = await aTenant(lab, { ...onlyOn('east'), budget: { cpu: '1' } }, 'neighbour');
    for (const name of ['secret-a', 'secret-b']) await neighbour.createPod(name, { cpu: '1' });
    await create(lab.home, aJob({ ...team.ref('train'), cpu: '1' }));
    await eventually(async () => expect(await team.copies()).to.have.length(1));
    for (const name of ['running', 'first', 'second']) await team.createPod(name, { cpu: '2' });
    await team.expectRunsIn('running', 'east');

    const kubectl = (...args) => succeeds(lab.home.kubectl(['-n', team.namespace, ...args]));
    await kubectl('create', 'serviceaccount', 'viewer');
    await kubectl('create', 'rolebinding', 'viewer', '--clusterrole=view', `--serviceaccount=${team.namespace}:viewer`);
    const user = { token: (await kubectl('create', 'token', 'viewer')).stdout.trim() };
    const access = { cluster: lab.home.client.transport.access.cluster, user, namespace: team.namespace };
    env = { KUBECONFIG: join(lab.dir, 'viewer.kubeconfig') };
    writeFileSync(env.KUBECONFIG, JSON.stringify(kubeconfigOf(access, 'viewer')));
    await eventually(() => succeeds(lab.home.kubectl(['get', 'namespaceoffloading', 'offloading'], { env })));
  });

  /** What the command prints for the tenant, which is never anything of the neighbour's. */
  async function asTenant(...args) {
    const { stdout, stderr } = await succeeds(lab.cli(args, { env }));
    expect(stdout + stderr).not.to.match(/neighbour|secret-/);
    return stdout;
  }
  const expectPrinted = (args, ...patterns) =>
    eventually(async () => {
      const printed = await asTenant(...args);
      for (const pattern of patterns) expect(printed).to.match(pattern);
    });

  concurrently({
    'sees where each pod runs and at what price, or why it waits and its place': async () => {
      await expectPrinted(
        ['pods'],
        /^running +Running +east +east-1 +0\.5 +- +-$/m,
        /^first +Pending +- +- +- +1 +WaitingForBudget: east: the budget .* is spent\. It starts when earlier pods finish/m,
        /^second +Pending +- +- +- +2 /m,
      );
      const { pods } = parse(await asTenant('pods', '-n', team.namespace, '-o', 'yaml'));
      expect(pods.find(({ name }) => name === 'running')).to.include({
        cluster: 'east',
        node: 'east-1',
        hourlyPrice: 0.5,
      });
      expect((await team.pod('running')).metadata.annotations).to.include({ 'spillway.dev/remote-node': 'east-1' });
    },

    "sees the policy, the budget's use, the remotes, and the waiting pods by reason": async () => {
      await expectPrinted(
        ['status', '-n', team.namespace],
        /True +Remote/,
        /^cpu +3 +3$/m,
        /^east +Ready +\S+ +2 +0\.75 +cpu=0\.25$/m,
        /^2 +WaitingForBudget +first +east: the budget/m,
      );
      expect(JSON.parse(await asTenant('status', '-n', team.namespace, '-o', 'json'))).to.include({
        namespace: team.namespace,
      });
    },

    'has pods and workloads explained': async () => {
      await expectPrinted(['explain', 'second'], /Now: Pending and not scheduled: east: the budget/, /number 2 among/);
      await expectPrinted(['explain', 'job/train'], /Now: Running in east, on east-1/, /hourly price is 0\.25/);
    },

    'is told which permission another namespace would need, and may not change the policy': async () => {
      for (const args of [
        ['pods', '-A'],
        ['pods', '-n', 'default'],
        ['status', '-n', 'default'],
      ]) {
        const { code, stdout, stderr } = await lab.cli(args, { env });
        expect([code, stdout]).to.deep.equal([1, '']);
        expect(stderr).to.include('lacks the permission to list pods');
      }
      const { stderr } = await lab.home.kubectl(['delete', 'namespaceoffloading', 'offloading'], { env });
      expect(stderr).to.include('Forbidden');
    },

    'whose pod no cluster could take gets a warning, also in a dry run': async () => {
      const tenant = await aTenant(lab, {});
      const warningFor = async (cpu) => {
        const input = JSON.stringify(aPod({ ...tenant.ref('pod'), cpu }));
        return (await succeeds(lab.home.kubectl(['create', '-f-', '--dry-run=server'], { input }))).stderr;
      };
      expect(await warningFor('9')).to.match(/^Warning: no cluster could take the pod.*east: 0\/1 nodes fit/);
      expect(await warningFor('8')).to.equal('');
    },
  });

  it("differs from an admin, who sees every namespace, each remote's room and the reason for each wait", () =>
    eventually(async () => {
      const { stdout } = await succeeds(lab.cli(['status']));
      expect(stdout).to.match(/^east +cpu=4,\S+ +cpu=4,memory=16Gi +cpu=0\.25$/m);
      expect(stdout).to.match(/\/secret-b +- +WaitingForBudget +east: the budget/);
      expect((await succeeds(lab.cli(['pods', '-A']))).stdout).to.match(/^neighbour\S+ +secret-a +Running +east/m);
    }));

  it('sees a cordon, as an admin does', async () => {
    const cordon = (unschedulable) =>
      lab.home.client.patch(Nodes, { name: 'spillway-east' }, { spec: { unschedulable } });
    await cordon(true);
    await expectPrinted(['status'], /^east +Cordoned/m);
    expect((await succeeds(lab.cli(['status']))).stdout).to.match(/^east +True,SchedulingDisabled .*kubectl uncordon/m);
    await cordon(null);
  });

  it('watches a waiting pod start', async () => {
    const watching = start(process.execPath, [MAIN, 'pods', '--watch'], { env });
    try {
      await eventually(() => expect(watching.output.stdout).to.match(/^first +Pending/m));
      await succeeds(lab.home.kubectl(['-n', team.namespace, 'delete', 'pod', 'running']));
      await eventually(() =>
        expect(watching.output.stdout)
          .to.match(/^running +Deleted/m)
          .and.match(/^first +Running +east/m),
      );
    } finally {
      watching.child.kill('SIGINT');
    }
    expect(await watching.done).to.include({ code: 0, stderr: '' });
  });

  it('gets prices that `remote add --price` sets, while a malformed one is refused', async () => {
    const add = (price) =>
      lab.cli(['remote', 'add', 'east', '--remote-kubeconfig', lab.east.kubeconfig, '--price', price]);
    expect((await add('cpu=0,03')).stderr).to.include('such as cpu=0.03');
    expect((await add('gpu.nvidia.com=2')).stderr).to.include('gpu.nvidia.com.deviceclass.resource.k8s.io/devices=2');
    const patching = lab.home.client.patch(RemoteClusters, { name: 'east' }, { spec: { prices: { cpu: '$3' } } });
    expect(await patching.catch(String)).to.include('spec.prices.cpu');
    await succeeds(add('memory=0.004'));
    await expectPrinted(['status'], /cpu=0\.25,memory=0\.004$/m);
  });
});
