import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { conditionOf } from '../../src/api/objects.ts';
import { Leases, Namespaces, Nodes, Pods, RemoteClusters } from '../../src/kube/kinds.ts';
import { run, spillway } from '../support/lab-process.ts';
import { privateLab, type Lab } from '../support/lab.ts';
import { consistently, eventually, fetchText } from '../support/waiting.ts';

const RUN_FOR = 'lab.spillway.dev/run-for';
const EXIT_CODE = 'lab.spillway.dev/exit-code';

/** Zombies aside, which a container without an init process never reaps. */
async function survivors(pids: number[]): Promise<string[]> {
  const { stdout } = await run('ps', ['-o', 'stat=,args=', '-p', pids.join(',')]);
  return stdout.split('\n').filter((line) => /^\s*[^Z\s]/.test(line));
}

describe('spillway lab', function () {
  this.timeout(150_000);
  let temp: string;
  before(() => (temp = mkdtempSync(join(tmpdir(), 'spillway-lab-test-'))));
  after(() => rmSync(temp, { recursive: true, force: true }));

  describe('refuses to start', () => {
    const cases = [
      { name: 'with a remote named home', args: ['--remotes', 'home'], says: 'cannot be named "home"' },
      { name: 'with a remote named twice', args: ['--remotes', 'a,a'], says: '"a" is named twice' },
      { name: 'with a path for a name', args: ['--remotes', '../a'], says: '"../a" is not a valid remote name' },
      { name: 'with remotes set apart by spaces', args: ['--remotes', 'a', 'b'], says: 'separate remotes with commas' },
      { name: 'with too many devices', args: ['--devices', '129'], says: 'a whole number from 0 to 128' },
      { name: 'without micromamba', env: { PATH: '' }, says: /Install micromamba.*SPILLWAY_LAB_BIN/ },
      { name: 'with an empty SPILLWAY_LAB_BIN', env: { SPILLWAY_LAB_BIN: '/nowhere' }, says: 'lacks etcd' },
    ];
    for (const { name, args = [], env, says } of cases) {
      it(name, async () => {
        const dir = join(temp, 'refused');
        const uncached = { XDG_CACHE_HOME: temp, SPILLWAY_LAB_BIN: undefined, ...env };
        const { code, stderr } = await spillway(['lab', '--dir', dir, ...args], { env: uncached });
        expect(code).to.equal(1);
        expect(stderr).to.satisfy(
          (it: string) => (typeof says === 'string' ? it.includes(says) : says.test(it)),
          stderr,
        );
        expect(existsSync(dir)).to.equal(false);
      });
    }

    it('with a part that keeps exiting, and quotes its log', async () => {
      const bin = mkdtempSync(join(temp, 'bin-'));
      for (const program of ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl']) {
        writeFileSync(join(bin, program), '#!/bin/sh\necho disk full; exit 3\n', { mode: 0o755 });
      }
      const args = ['lab', '--dir', join(temp, 'broken'), '--remotes', ''];
      const { code, stderr } = await spillway(args, { env: { SPILLWAY_LAB_BIN: bin } });
      expect(code).to.equal(1);
      expect(stderr).to.include('home.etcd exited with code 3').and.include('disk full');
    });
  });

  describe('with Spillway', () => {
    let lab: Lab;
    before(async () => (lab = await privateLab({ remotes: ['east'] })));
    after(() => lab?.stop());
    const isUp = async () =>
      expect((await fetchText(new URL('/readyz', lab.info().spillway!.metricsUrl))).status).to.equal(200);

    it('is ready once lab.json is there', async () => {
      const { clusters, spillway: own } = lab.info();
      expect(clusters).to.have.keys('home', 'east');
      expect(await survivors([clusters.home!.apiServerPid!, clusters.east!.apiServerPid!, own!.pid!])).to.have.length(
        3,
      );
      expect(own!.extenderUrl).to.match(/^http:\/\/127\.0\.0\.1:\d+$/);
      expect(await (await fetch(own!.metricsUrl)).text()).to.include('spillway_');
      expect(conditionOf(await lab.home.client.get(RemoteClusters, { name: 'east' }), 'Ready')?.status).to.equal(
        'True',
      );
      expect((await lab.home.kubectl(['get', 'nodes', '-o', 'name'])).stdout).to.equal('node/spillway-east\n');
      expect(await lab.east.client.list(Nodes)).to.deep.equal([]);
    });

    it('refuses a second lab in its folder, and is not harmed', async () => {
      const before = lab.info();
      const { code, stderr } = await spillway(['lab', '--dir', lab.dir]);
      expect(code).to.equal(1);
      expect(stderr).to.include(`in use by the lab with pid ${lab.process.child.pid}`);
      expect(lab.info()).to.deep.equal(before);
    });

    it('restarts Spillway on the same ports', async () => {
      const { pid, ...urls } = lab.info().spillway!;
      process.kill(pid!, 'SIGKILL');
      await eventually(() => expect(lab.info().spillway!.pid).not.to.equal(pid));
      expect(lab.info().spillway).to.include(urls);
      await eventually(isUp);
    });

    it('leaves only logs after SIGTERM, even with a frozen API server', async () => {
      const { pids, clusters } = lab.info();
      process.kill(clusters.east!.apiServerPid!, 'SIGSTOP');
      lab.process.child.kill('SIGTERM');
      expect((await lab.process.done).code).to.equal(0);
      expect(await survivors(Object.values(pids))).to.deep.equal([]);
      expect(readdirSync(lab.dir).filter((name) => name !== 'kubectl-cache')).to.deep.equal(['logs']);
    });
  });

  describe('with bare clusters', () => {
    let lab: Lab;
    const bare = () => privateLab({ remotes: [], spillway: false, dir: join(temp, 'a lab') });
    const ref = (name: string) => ({ name, namespace: 'default' });
    const read = async (name: string) => (await lab.home.client.get(Pods, ref(name)))!;
    const create = (name: string, spec = {}, metadata = {}) =>
      lab.home.client.create(Pods, {
        metadata: { ...ref(name), ...metadata },
        spec: { containers: [{ name: 'main', image: 'busybox' }], ...spec },
      });
    const inPhase = (name: string, phase: string) =>
      eventually(async () => {
        const pod = await read(name);
        expect(pod.status?.phase).to.equal(phase);
        return pod;
      });

    before(async () => {
      lab = await bare();
      await lab.home.addNode('node');
    });
    after(() => lab?.stop());

    for (const stated of ['capacity', 'allocatable']) {
      it(`plays a node that states only its ${stated}`, async () => {
        const metadata = { name: stated, labels: { 'lab.spillway.dev/simulated': 'true', only: stated } };
        await lab.home.client.create(Nodes, { metadata, status: { [stated]: { cpu: '3' } } });
        await create(stated, { nodeSelector: { only: stated } });
        await inPhase(stated, 'Running');
        const { status } = (await lab.home.client.get(Nodes, metadata))!;
        expect([status?.capacity?.cpu, status?.allocatable?.cpu]).to.deep.equal(['3', '3']);
        expect(await lab.home.client.get(Leases, { namespace: 'kube-node-lease', name: stated })).to.exist;
      });
    }

    it('starts a pod with its init containers and sidecars, and leaves other nodes alone', async () => {
      await lab.home.client.create(Nodes, { metadata: { name: 'foreign' } });
      await create('foreign', { nodeName: 'foreign' });
      const initContainers = [
        { name: 'init', image: 'busybox' },
        { name: 'sidecar', image: 'busybox', restartPolicy: 'Always' },
      ];
      await create('full', { initContainers });
      const pod = await inPhase('full', 'Running');
      expect(conditionOf(pod, 'Ready')?.status).to.equal('True');
      expect(pod.status?.podIP).to.match(/^198\.19\./);
      const states = pod.status?.initContainerStatuses?.flatMap(({ state }) => Object.keys(state!));
      expect(states).to.deep.equal(['terminated', 'running']);
      await consistently(async () => expect((await read('foreign')).status?.phase).to.equal('Pending'));
    });

    const exits = [
      { restartPolicy: 'Never', code: 0, phase: 'Succeeded' },
      { restartPolicy: 'Never', code: 42, phase: 'Failed' },
      { restartPolicy: 'OnFailure', code: 0, phase: 'Succeeded' },
      { restartPolicy: 'OnFailure', code: 42, phase: 'Running' },
      { restartPolicy: 'Always', code: 0, phase: 'Running' },
    ];
    for (const { restartPolicy, code, phase } of exits) {
      it(`leaves a pod ${phase} that exits ${code} under ${restartPolicy}`, async () => {
        const name = `${restartPolicy.toLowerCase()}-${code}`;
        await create(name, { restartPolicy }, { annotations: { [RUN_FOR]: '100ms', [EXIT_CODE]: String(code) } });
        await eventually(async () => {
          const { status } = await inPhase(name, phase);
          const { state, lastState, restartCount } = status!.containerStatuses![0]!;
          expect((phase === 'Running' ? lastState : state)?.terminated?.exitCode).to.equal(code);
          expect(restartCount > 0).to.equal(phase === 'Running');
        });
      });
    }

    it('names a bad annotation, and follows one given to a running pod', async () => {
      const annotate = (value: string | null) =>
        lab.home.client.patch(Pods, ref('late'), { metadata: { annotations: { [RUN_FOR]: value } } });
      await create('late', { restartPolicy: 'Never' }, { annotations: { [RUN_FOR]: 'soon' } });
      await eventually(async () => expect((await read('late')).status?.message).to.include('must be a duration'));
      await annotate(null);
      await inPhase('late', 'Running');
      await annotate('0s');
      await inPhase('late', 'Succeeded');
    });

    it('ends the containers of a deleted pod, then completes the deletion', async () => {
      await create('held', { terminationGracePeriodSeconds: 600 }, { finalizers: ['example.com/hold'] });
      await lab.home.client.delete(Pods, (await inPhase('held', 'Running')).metadata);
      const { status } = await inPhase('held', 'Succeeded');
      expect(status?.containerStatuses?.[0]?.state?.terminated?.exitCode).to.equal(0);
      await eventually(async () => expect((await read('held')).metadata.deletionGracePeriodSeconds).to.equal(0));
    });

    for (const part of ['home.etcd', 'home.kube-apiserver']) {
      it(`restarts ${part} with its data`, async () => {
        const name = await lab.namespace();
        const pid = lab.info().pids[part]!;
        process.kill(pid, 'SIGKILL');
        await eventually(() => expect(lab.info().pids[part]).not.to.equal(pid));
        await eventually(async () => text(await lab.home.client.open({ path: '/readyz' })), { timeoutMs: 60_000 });
        expect(await lab.home.client.get(Namespaces, { name })).to.exist;
        expect(lab.info().clusters.home!.apiServerPid).to.equal(lab.info().pids['home.kube-apiserver']);
      });
    }

    it('survives a frozen API server', async () => {
      const { pids } = lab.info();
      process.kill(pids['home.kube-apiserver']!, 'SIGSTOP');
      // Past the 10 s after which an elected controller would exit.
      const failure = await lab.home.client.call({ path: '/readyz', timeoutMs: 13_000 }).catch(String);
      process.kill(pids['home.kube-apiserver']!, 'SIGCONT');
      expect(failure).to.include('no answer');
      await create('thawed');
      await inPhase('thawed', 'Running');
      await consistently(() => expect(lab.info().pids).to.deep.equal(pids));
    });

    it('leaves no process after SIGKILL, and starts afresh in the same folder', async () => {
      const { pids } = lab.info();
      writeFileSync(join(lab.dir, 'notes.txt'), 'mine');
      lab.process.child.kill('SIGKILL');
      await eventually(async () => expect(await survivors(Object.values(pids))).to.deep.equal([]));
      lab = await bare();
      expect(await lab.home.client.list(Nodes)).to.deep.equal([]);
      expect(readdirSync(lab.dir)).to.include('notes.txt');
    });
  });
});
