import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { systemClock } from '../../src/kube/clock.ts';
import { pause } from '../../src/kube/pause.ts';
import { endWithThisProcess } from '../../src/lab/supervisor.ts';
import { minorOf } from '../../src/translation/recent-fields.ts';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));
export const MAIN = join(ROOT, 'dist/main.js');

export interface RunOptions {
  input?: string;
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Started {
  child: ChildProcess;
  /** Grows as the program prints. */
  output: Omit<Outcome, 'code'>;
  done: Promise<Outcome>;
}

export function start(command: string, args: string[], { input, env, cwd }: RunOptions = {}): Started {
  const child = spawn(command, args, { env: { ...process.env, ...env }, cwd });
  endWithThisProcess(child, 'TERM');
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (chunk) => (output.stdout += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (output.stderr += chunk));
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(input);
  return { child, output, done: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

/** Never throws for an exit code. */
export const run = (command: string, args: string[], options?: RunOptions) => start(command, args, options).done;

/** Expects the exit code 0, and shows all that the program printed otherwise. */
export async function succeeds(running: Promise<Outcome>): Promise<Outcome> {
  const outcome = await running;
  expect(outcome.code, outcome.stdout + outcome.stderr).to.equal(0);
  return outcome;
}

/** The built `spillway` command, with no lab. */
export const spillway = (args: string[], options?: RunOptions) => run(process.execPath, [MAIN, ...args], options);

export interface LabProcess extends Started {
  dir: string;
}

let current: (LabProcess & { ownsDir: boolean }) | undefined;

export const hasExited = ({ child }: Started) => child.exitCode !== null || child.signalCode !== null;

/** Stops whichever lab runs. With KEEP_LAB_LOGS set, its folder stays. */
export async function stopLab(): Promise<void> {
  const lab = current;
  current = undefined;
  if (!lab) return;
  lab.child.kill('SIGTERM');
  await lab.done;
  if (process.env.KEEP_LAB_LOGS) console.error(`lab logs: ${join(lab.dir, 'logs')}`);
  else if (lab.ownsDir) rmSync(lab.dir, { recursive: true, force: true });
}

/** `LAB_VERSIONS=1.30,1.34` runs every lab with that home and those remotes, unless its suite names others. */
function versionFlags(): string[] {
  const [home, remote = home] = process.env.LAB_VERSIONS?.split(',') ?? [];
  return home ? [`--home-version=${home}`, `--remote-version=${remote}`] : [];
}

const areAllAtLeast = (minor) =>
  (process.env.LAB_VERSIONS?.split(',') ?? []).every((version) => minorOf(version) >= minor);

/** Resizing a running pod needs Kubernetes 1.33 on both sides, so its cases do not exist for a lab with an older one. */
export const CAN_RESIZE = areAllAtLeast(33);
/** Before 1.32, Kubernetes itself refuses to lower a claim's request. */
export const CAN_LOWER_CLAIMS = areAllAtLeast(32);

/** One lab at a time, so any other is stopped first. */
export async function spawnLab(args: string[], givenDir?: string, main = MAIN): Promise<LabProcess> {
  await stopLab();
  const dir = givenDir ?? mkdtempSync(join(tmpdir(), 'spillway-test-'));
  const lab = {
    ...start(process.execPath, [main, 'lab', '--dir', dir, ...versionFlags(), ...args]),
    dir,
    ownsDir: !givenDir,
  };
  current = lab;
  while (!lab.output.stdout.includes('The lab is ready') || !existsSync(join(dir, 'lab.json'))) {
    if (hasExited(lab)) throw new Error(`the lab did not start:\n${(await lab.done).stderr}`);
    await pause(systemClock, 50);
  }
  return lab;
}
