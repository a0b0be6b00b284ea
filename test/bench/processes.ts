import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { eventually } from '../support/waiting.ts';
import { start } from '../support/lab-process.ts';

const TICKS_PER_SECOND = 100;

/** Starts one of the servers in this folder. They are plain JavaScript, so that no loader adds to their memory. */
export async function startServer(file: string, ...args: string[]) {
  const { child, output, done } = start(process.execPath, [fileURLToPath(new URL(file, import.meta.url)), ...args]);
  const port = await eventually(
    () => {
      if (!output.stdout.endsWith('\n')) throw new Error(`${file} did not start: ${output.stderr}`);
      return Number(output.stdout);
    },
    { timeoutMs: 600_000 },
  );
  const stop = async () => {
    child.kill('SIGCONT');
    child.kill('SIGTERM');
    await done;
  };
  return { child, port, stop };
}

export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function residentMb(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  const [, kibibytes] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))!;
  return (Number(kibibytes) * 1024) / 1e6;
}
