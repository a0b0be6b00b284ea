// Plain JavaScript, because in a fresh clone this runs before anything is installed.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync } from 'node:fs';

const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });
const compiler = 'node_modules/typescript/bin/tsc';

// `npm install --global <git URL>` passes its own flags down to this install, so they are overridden.
if (!existsSync(compiler)) {
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--global=false', '--dry-run=false', '--prefix=.');
}
rmSync('dist', { recursive: true, force: true });
run(process.execPath, compiler);
chmodSync('dist/main.js', 0o755);
