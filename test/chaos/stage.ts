import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { DEFAULT_NAMESPACE, LEADER_LEASE } from '../../src/api/names.ts';
import { Leases, RemoteClusters } from '../../src/kube/kinds.ts';
import { freePort, LOOPBACK } from '../../src/lab/ports.ts';
import { addDiskClasses } from '../support/claims.ts';
import { MAIN, ROOT, run, spawnLab, start, stopLab, type Started } from '../support/lab-process.ts';
import { Lab } from '../support/lab.ts';
import { addUrgentClass } from '../support/priorities.ts';
import { eventually, fetchText } from '../support/waiting.ts';

export const REMOTES = ['east', 'west'];
export const GPU = 'example.com/gpu';
/** Each remote has two nodes with four each. */
export const GPUS_IN_ALL = 16;
export const PATIENCE = { timeoutMs: 90_000 };
/** Expired watches are logged at the debug level. */
const FLAGS = ['--lease-duration', '6s', '--log-level', 'debug'];

/** A temporary build whose copies start as soon as they are created, before home has recorded them. */
function buildWithoutGate(): string {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-mutant-'));
  for (const part of ['dist', 'manifests', 'package.json'])
    cpSync(join(ROOT, part), join(dir, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  const file = join(dir, 'dist/translation/copy.js');
  const [source, gate] = [readFileSync(file, 'utf8'), '[{ name: COPY_GATE }]'];
  expect(source.split(gate), `the places where ${file} adds the gate`).to.have.length(2);
  writeFileSync(file, source.replace(gate, 'undefined'));
  return dir;
}

/** A lab with two replicas of Spillway: its own, which also serves the webhook and the extender, and a second. */
export class Stage {
  lab!: Lab;
  readonly #mutant: string | undefined;
  readonly #main: string;
  #secondArgs: string[] = [];
  #secondMetrics = '';
  readonly #seconds: Started[] = [];

  constructor({ mutate = false } = {}) {
    this.#mutant = mutate ? buildWithoutGate() : undefined;
    this.#main = this.#mutant ? join(this.#mutant, 'dist/main.js') : MAIN;
  }

  async start(): Promise<void> {
    this.lab = new Lab(await spawnLab(['--remotes', REMOTES.join(','), '--', ...FLAGS], undefined, this.#main));
    const { stdout } = await run('ps', ['-ww', '-o', 'args=', '-p', String(this.pidOf('first'))]);
    const address = async () => `${LOOPBACK}:${await freePort()}`;
    this.#secondMetrics = await address();
    const flags = {
      kubeconfig: /--kubeconfig (.+?) --/.exec(stdout)![1]!,
      'extender-address': await address(),
      'webhook-address': await address(),
      'metrics-address': this.#secondMetrics,
      'node-address': LOOPBACK,
      'kubelet-port': '0',
    };
    this.#secondArgs = [...Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, value]), ...FLAGS];
    this.#startSecond();
    await Promise.all([addUrgentClass(this.lab), addDiskClasses(this.lab)]);
    for (const name of REMOTES) {
      for (const node of [1, 2]) await this.lab.clusters[name]!.addNode(`${name}-${node}`, { pods: 500, [GPU]: 4 });
      await this.lab.home.client.patch(RemoteClusters, { name }, { spec: { preemption: 'LowerPriority' } });
    }
    await this.whenReplicasServe();
  }

  async stop(): Promise<void> {
    for (const { child } of this.#seconds) child.kill('SIGKILL');
    if (this.lab) writeFileSync(join(this.lab.dir, 'logs/spillway-second.log'), this.logs()[1]!);
    await stopLab();
    if (this.#mutant) rmSync(this.#mutant, { recursive: true });
  }

  pidOf(replica: Replica): number {
    return replica === 'first' ? this.lab.info().spillway!.pid! : this.#seconds.at(-1)!.child.pid!;
  }

  /** Each replica's log so far, over all of its restarts. */
  logs(): string[] {
    return [this.lab.log('spillway'), this.#seconds.map(({ output }) => output.stderr).join('')];
  }

  leader(): Promise<Replica> {
    return eventually(async () => {
      const lease = await this.lab.home.client.get(Leases, { namespace: DEFAULT_NAMESPACE, name: LEADER_LEASE });
      const holder = lease?.spec?.holderIdentity ?? expect.fail('nobody holds the Lease');
      return holder.endsWith(this.#secondMetrics) ? 'second' : 'first';
    }, PATIENCE);
  }

  /** Resolves once its replacement has been started. */
  async kill(replica: Replica): Promise<void> {
    const pid = this.pidOf(replica);
    process.kill(pid, 'SIGKILL');
    if (replica === 'second') await this.#seconds.at(-1)!.done.then(() => this.#startSecond());
    await eventually(() => expect(this.pidOf(replica)).not.to.equal(pid));
  }

  async whenReplicasServe(): Promise<void> {
    for (const url of [this.lab.info().spillway!.metricsUrl, `http://${this.#secondMetrics}`]) {
      await eventually(async () => {
        const { status, text } = await fetchText(new URL('/readyz', url));
        expect(status, text).to.equal(200);
      }, PATIENCE);
    }
  }

  #startSecond(): void {
    this.#seconds.push(start(process.execPath, [this.#main, 'run', ...this.#secondArgs]));
  }
}

export type Replica = 'first' | 'second';
export const REPLICAS: Replica[] = ['first', 'second'];
