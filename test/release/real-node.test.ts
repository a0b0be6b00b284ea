import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { Pods } from '../../src/kube/kinds.ts';
import { packBusybox } from '../../src/lab/real-node/image.ts';
import { aPod } from '../support/builders.ts';
import { needsContainers } from '../support/containers.ts';
import { expectDemoStory } from '../support/demo.ts';
import { run, spawnLab, spillway, stopLab } from '../support/lab-process.ts';
import { Lab } from '../support/lab.ts';
import { create } from '../support/offloading.ts';
import { eventually } from '../support/waiting.ts';

const HOST_STATE = `
  ip -brief link; ip route; cat /proc/self/mounts
  find /sys/fs/cgroup -type d | grep -E 'spillway|kubepods|k8s'
  cat /proc/[0-9]*/comm | grep -E '^(containerd|kubelet|kube-proxy)'
  ls -d /run/containerd /run/netns /var/lib/kubelet /var/lib/cni /var/log/pods
  cd /proc/sys; grep . vm/overcommit_memory kernel/panic* kernel/keys/* net/ipv4/ip_forward net/netfilter/*_max`;
const hostState = async () => (await run('sh', ['-c', HOST_STATE])).stdout;
const BARE_HOME = ['--remotes', '', '--no-spillway', '--containers-on', 'home'];

describe("the lab's real node", function () {
  this.timeout(180_000);
  needsContainers();
  let temp: string;
  let original: string;

  beforeEach(async () => {
    await stopLab();
    temp = mkdtempSync(join(tmpdir(), 'spillway node test '));
    original = await hostState();
  });

  afterEach(async () => {
    await stopLab();
    rmSync(temp, { recursive: true });
  });

  it('serves home with an imported image and ClusterIPs, survives a reboot, and goes with a killed lab', async () => {
    packBusybox(temp);
    const manifest = join(temp, 'content/manifest.json');
    writeFileSync(manifest, readFileSync(manifest, 'utf8').replaceAll('lab.test/', 'own.test/'));
    await run('tar', ['-cf', join(temp, 'own image.tar'), '-C', join(temp, 'content'), '.']);
    const lab = new Lab(await spawnLab([...BARE_HOME, '--kube-proxy', '--image', join(temp, 'own image.tar')]));
    const container = { image: 'own.test/busybox:1', command: ['sleep', 'inf'] };
    const { metadata } = await create(lab.home, aPod({ container }));
    const expectService = async () => {
      // Plain HTTP, which only the API server would answer in these words.
      const script = 'printf "GET / HTTP/1.0\\r\\n\\r\\n" | nc -w 2 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT';
      const { stdout, stderr } = await lab.home.kubectl(['exec', 'pod', '--', 'sh', '-c', script]);
      expect(stdout, stderr).to.include('HTTP request to an HTTPS server');
    };
    const containerId = async () =>
      (await lab.home.client.get(Pods, metadata))?.status?.containerStatuses?.[0]?.containerID;
    await eventually(expectService);
    const firstId = await eventually(async () => expect(await containerId()).to.be.a('string') && containerId());

    process.kill(lab.info().pids['home-node']!, 'SIGKILL');
    await eventually(
      async () =>
        expect(await containerId())
          .to.be.a('string')
          .and.not.equal(firstId),
      { timeoutMs: 60_000 },
    );
    await eventually(expectService);

    lab.process.child.kill('SIGKILL');
    await eventually(async () => expect(await hostState()).to.equal(original));
  });

  it('names an archive that is no image, and leaves the host as it was', async () => {
    writeFileSync(join(temp, 'notes.tar'), 'not an image');
    const { code, stderr } = await spillway(['lab', '--dir', temp, ...BARE_HOME, '--image', join(temp, 'notes.tar')]);
    expect(code).to.equal(1);
    expect(stderr).to.match(/Importing .*notes\.tar\n {2}ctr: /);
    expect(await hostState()).to.equal(original);
  });

  it("ends the demo with a real container's log and a call through a tunnel, and leaves the host as it was", async () => {
    const { code, stdout, stderr } = await spillway(['demo', '--containers']);
    expect(code, stderr).to.equal(0);
    expectDemoStory(stdout);
    expect(stdout).to.match(/at home prints: Hello from the pod real, on .* under Linux \d/);
    expect(stdout).to.match(/"kubectl logs caller" at home prints: Hello from the pod web, on the node home-node/);
    expect(await hostState()).to.equal(original);
  });
});

describe("the lab's flags for real nodes", () => {
  const cases: [string[], string][] = [
    [['--containers', '--remotes', ''], 'there is no remote'],
    [['--containers-on', 'north'], 'the clusters are home, east, west'],
    [['--kube-proxy'], 'need a real node'],
    [['--containers', '--image', 'absent.tar'], '"absent.tar" is not a file'],
  ];
  for (const [args, message] of cases) {
    it(`refuses ${args.join(' ')}`, async () => {
      const { code, stderr } = await spillway(['lab', '--dir', join(tmpdir(), 'spillway-never-made'), ...args]);
      expect(code).to.equal(1);
      expect(stderr).to.include(message);
    });
  }
});
