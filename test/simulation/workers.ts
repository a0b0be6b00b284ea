import { build } from 'esbuild';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Most of a simulation's objects die young, and the other cores are busy with workers of their own. */
const WORKER_FLAGS = ['--min-semi-space-size=64', '--max-semi-space-size=64', '--single-threaded-gc'];

const folder = mkdtempSync(join(tmpdir(), 'spillway-simulation-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
let bundles = 0;

/** A bundle starts and runs faster than the sources do under tsx. It also fixes the source for the whole run. */
export async function bundleWorker(plugins = []) {
  const outfile = join(folder, `worker-${++bundles}.mjs`);
  // Some dependencies are CommonJS, and need `require` for Node's own modules. esbuild keeps the source clear of that
  // name alone, so the banner may declare no other.
  const js = "const require = (await import('node:module')).createRequire(import.meta.url);";
  const entryPoints = [fileURLToPath(new URL('worker.ts', import.meta.url))];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', banner: { js }, plugins });
  return outfile;
}

/** A process that plays one seed after another. */
export function startWorker(bundle) {
  const child = fork(bundle, { execArgv: WORKER_FLAGS });
  const death = new AbortController();
  child.on('exit', () => death.abort());
  return {
    async play(seed) {
      child.send(seed);
      const [summary] = await once(child, 'message', { signal: death.signal }).catch(() => {
        throw new Error(`the process that played seed ${seed} ended`);
      });
      return summary;
    },
    stop: () => child.disconnect(),
  };
}
