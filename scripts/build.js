// Plain JavaScript, because in a fresh clone this runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

// Output goes to standard error, since `npm pack` prints its result on standard output.
function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

const compiler = 'node_modules/typescript/bin/tsc';

// `npm install --global <git URL>` passes its own flags down to this install, so they are overridden.
if (!existsSync(compiler)) {
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--global=false', '--dry-run=false', '--prefix=.');
}
rmSync('dist', { recursive: true, force: true });
run(process.execPath, compiler);
chmodSync('dist/main.js', 0o755);
