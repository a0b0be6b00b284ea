import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../telemetry/logger.ts';

const errorCode = (error: unknown) => (error as NodeJS.ErrnoException).code;

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** A lab's `--dir`. It may hold other files, so only the lab's own names are ever removed. */
export class LabFolder {
  readonly dir: string;
  #released = false;

  constructor(dir: string) {
    this.dir = resolve(dir);
  }

  /** Takes the folder for this process, and clears what an earlier lab left in it. */
  claim(): void {
    const lock = join(this.dir, 'lab.pid');
    try {
      mkdirSync(join(this.dir, 'logs'), { recursive: true });
      writeFileSync(lock, `${process.pid}\n`, { flag: 'wx' });
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw new Error(`cannot keep a lab in ${this.dir}: ${messageOf(error)}`);
      const pid = Number(readFileSync(lock, 'utf8'));
      if (isRunning(pid)) {
        throw new Error(
          `${this.dir} is in use by the lab with pid ${pid}: stop it or choose another --dir ` +
            `(if that process is no lab, delete ${lock})`,
        );
      }
      writeFileSync(lock, `${process.pid}\n`);
    }
    this.#clear();
    mkdirSync(this.statePath(), { mode: 0o700 });
  }

  /** Gives up the folder, and clears the lab's state from it. The logs stay. */
  release(): void {
    this.#released = true;
    this.#clear();
    rmSync(join(this.dir, 'lab.pid'), { force: true });
  }

  logPath(part: string): string {
    return join(this.dir, 'logs', `${part}.log`);
  }

  statePath(...names: string[]): string {
    return join(this.dir, 'lab-state', ...names);
  }

  /** Returns the file's path. */
  writeState(name: string, content: string): string {
    // A start that was interrupted may still have steps under way, which would make the folder anew.
    if (this.#released) throw new Error('the lab has stopped');
    const path = this.statePath(name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  writeInfo(info: object): void {
    renameSync(this.writeState('lab.json', `${JSON.stringify(info, null, 2)}\n`), join(this.dir, 'lab.json'));
  }

  #clear(): void {
    rmSync(join(this.dir, 'lab.json'), { force: true });
    rmSync(this.statePath(), { recursive: true, force: true });
  }
}
