import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { systemClock } from '../kube/clock.ts';
import { Listeners } from '../kube/listeners.ts';
import { backoffMs, pause } from '../kube/pause.ts';
import { messageOf } from '../telemetry/logger.ts';
import type { LabFolder } from './folder.ts';

const STEADY_MS = 2000;
const EXITS_BEFORE_READY = 3;
const WAIT_MS = 120_000;
const POLL_MS = 100;
const LOG_TAIL_LINES = 8;

export interface Program {
  name: string;
  command: string;
  args: string[];
  /** Default: the lab's own. */
  env?: NodeJS.ProcessEnv;
}

/** Signals the child when this process dies, even by SIGKILL: a shell waits for a pipe from here to close. */
export function endWithThisProcess(child: ChildProcess, signal: 'KILL' | 'TERM'): void {
  if (child.pid === undefined) return;
  const watcher = spawn('/bin/sh', ['-c', `read _; kill -${signal} ${child.pid}`], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  child.once('exit', () => watcher.kill('SIGKILL'));
}

/** Keeps the lab's processes running until the signal aborts. */
export class Supervisor {
  readonly starts = new Listeners();
  readonly signal: AbortSignal;
  /** Until the lab is ready, a part that keeps exiting fails the lab. Afterwards it is restarted for ever. */
  ready = false;

  readonly #folder: LabFolder;
  readonly #progress: (message: string) => void;
  readonly #pids = new Map<string, number>();
  readonly #tasks: Promise<unknown>[] = [];
  #failure: Error | undefined;

  constructor(folder: LabFolder, progress: (message: string) => void, signal: AbortSignal) {
    this.#folder = folder;
    this.#progress = progress;
    this.signal = signal;
  }

  get pids(): Record<string, number> {
    return Object.fromEntries(this.#pids);
  }

  keepRunning(program: Program): void {
    this.signal.throwIfAborted();
    writeFileSync(this.#folder.logPath(program.name), '');
    this.track(this.#supervise(program));
  }

  /** Work in this process that ends with the signal, and that `stopped` waits for. */
  track(task: Promise<unknown>): void {
    this.#tasks.push(task);
  }

  async stopped(): Promise<void> {
    await Promise.all(this.#tasks);
  }

  /** Polls until the check gives something truthy. An error from it means "not yet". */
  async waitFor(what: string, check: () => Promise<unknown>): Promise<void> {
    const deadlineMs = Date.now() + WAIT_MS;
    let cause = '';
    while (Date.now() < deadlineMs) {
      this.signal.throwIfAborted();
      if (this.#failure) throw this.#failure;
      try {
        if (await check()) return;
        cause = '';
      } catch (error) {
        cause = `: ${messageOf(error)}`;
      }
      await pause(systemClock, POLL_MS, this.signal);
    }
    throw new Error(`waited ${WAIT_MS / 1000} s for ${what}${cause}`);
  }

  async #supervise(program: Program): Promise<void> {
    const logPath = this.#folder.logPath(program.name);
    for (let exits = 1, quickExits = 0; ; exits++) {
      const startedMs = Date.now();
      const outcome = await this.#runOnce(program).catch((error: unknown) => `could not start (${messageOf(error)})`);
      if (this.signal.aborted) return;
      if (this.ready) this.#progress(`${program.name} ${outcome}; restarting it. Its log: ${logPath}`);
      else if (exits === EXITS_BEFORE_READY) {
        const tail = readFileSync(logPath, 'utf8').trimEnd().split('\n').slice(-LOG_TAIL_LINES).join('\n');
        this.#failure ??= new Error(`${program.name} ${outcome}. The end of ${logPath}:\n${tail}`);
      }
      quickExits = Date.now() - startedMs < STEADY_MS ? quickExits + 1 : 1;
      await pause(systemClock, backoffMs(systemClock, quickExits, 100, 2000), this.signal);
      if (this.signal.aborted) return;
    }
  }

  async #runOnce({ name, command, args, env }: Program): Promise<string> {
    const log = openSync(this.#folder.logPath(name), 'a');
    // Detached, so that Ctrl-C reaches the lab alone.
    const child = spawn(command, args, { stdio: ['ignore', log, log], env, detached: true });
    const exit = once(child, 'exit');
    closeSync(log);
    endWithThisProcess(child, 'KILL');
    // A lab's state is thrown away, and no other signal ends a frozen process.
    const kill = () => child.kill('SIGKILL');
    this.signal.addEventListener('abort', kill);
    if (child.pid !== undefined) {
      this.#pids.set(name, child.pid);
      this.starts.emit();
    }
    const [code, signal] = await exit.finally(() => this.signal.removeEventListener('abort', kill));
    return signal ? `was ended by ${signal}` : `exited with code ${code}`;
  }
}
