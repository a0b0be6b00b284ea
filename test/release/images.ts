import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { cacheDir } from '../../src/cli/lab.ts';
import { findBinaries, installOnce, KUBERNETES } from '../../src/lab/binaries.ts';
import { librariesOf } from '../../src/lab/real-node/image.ts';
import { BUSYBOX, obstacleToContainers } from '../../src/lab/real-node/requirements.ts';
import { ROOT } from '../support/lab-process.ts';

const NODE_VERSION = '24.16.0';
const NODE = {
  title: `Node ${NODE_VERSION}`,
  folder: `node-${NODE_VERSION}`,
  packages: [`nodejs=${NODE_VERSION}`],
  programs: ['node'],
};
const BASE_IMAGE = 'lab.test/node:24';

export const archivesIn = (dir: string) => [join(dir, 'spillway.tar'), join(dir, 'scheduler.tar')];

export function obstacleToImages(): string | undefined {
  const missing =
    spawnSync('buildah', ['--version']).error && 'building the image needs buildah: apt-get install buildah';
  return obstacleToContainers({ kubeProxy: true }) ?? missing;
}

const output = (command: string, ...args: string[]) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: 'pipe' }).trim();

/** Copies a conda program and the libraries that it loads, with /usr/local standing for its prefix. */
function copyProgram(program: string, root: string): void {
  const prefix = resolve(program, '../..');
  // kube-scheduler needs the system's loader, which ldd names only for a program that has libraries.
  const libraries = librariesOf([program, '/bin/true']);
  for (const file of [program, ...libraries].map((path) => resolve(path))) {
    const target = file.startsWith(prefix) ? join('/usr/local', relative(prefix, file)) : file;
    cpSync(file, join(root, target), { dereference: true });
  }
}

function writeNodeRoot(binDir: string, root: string): void {
  copyProgram(join(binDir, 'node'), root);
  cpSync(join(dirname(binDir), 'lib/node_modules/npm'), join(root, 'usr/local/lib/node_modules/npm'), {
    recursive: true,
  });
  const npm = '#!/bin/sh\nexec node /usr/local/lib/node_modules/npm/bin/npm-cli.js "$@"\n';
  writeFileSync(join(root, 'usr/local/bin/npm'), npm, { mode: 0o755 });
  cpSync(BUSYBOX, join(root, 'bin/busybox'));
  for (const dir of ['tmp', 'root', 'etc']) mkdirSync(join(root, dir), { recursive: true });
  for (const applet of ['sh', 'id', 'ls', 'touch']) symlinkSync('busybox', join(root, 'bin', applet));
}

/**
 * Builds the Dockerfile on a stand-in for the Node image, and a stand-in for kube-scheduler's. Both get the names that
 * the chart uses by default. npm works offline, from the cache that `npm ci` filled.
 */
export async function buildImages(dir: string): Promise<void> {
  const { signal } = new AbortController();
  const nodeBin = await installOnce(NODE, cacheDir(), console.error, signal);
  const labBin = await findBinaries(
    { ownDir: process.env.SPILLWAY_LAB_BIN, cacheDir: cacheDir() },
    console.error,
    signal,
  );
  const work = join(dir, 'work');
  const storage = ['--root', join(work, 'store'), '--runroot', join(work, 'run'), '--storage-driver', 'vfs'];
  const buildah = (...args: string[]) => output('buildah', ...storage, ...args);
  const pack = (root: string, target: string, env: string[]) => {
    const container = buildah('from', 'scratch');
    buildah('copy', container, root, '/');
    buildah('config', ...['PATH=/usr/local/bin:/bin', ...env].flatMap((pair) => ['--env', pair]), container);
    buildah('commit', '--rm', container, target);
  };
  const [spillwayTar, schedulerTar] = archivesIn(dir);
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  try {
    copyProgram(join(labBin, 'kube-scheduler'), join(work, 'scheduler'));
    pack(join(work, 'scheduler'), `docker-archive:${schedulerTar}:registry.k8s.io/kube-scheduler:v${KUBERNETES}`, []);

    writeNodeRoot(nodeBin, join(work, 'node'));
    const registry = output('npm', 'config', 'get', 'registry');
    pack(join(work, 'node'), BASE_IMAGE, [
      'npm_config_offline=true',
      'npm_config_cache=/npm-cache',
      `npm_config_registry=${registry}`,
    ]);
    const flags = {
      isolation: 'chroot',
      'build-arg': `BASE_IMAGE=${BASE_IMAGE}`,
      volume: `${output('npm', 'config', 'get', 'cache')}:/npm-cache`,
      tag: `docker-archive:${spillwayTar}:docker.io/library/spillway:${version}`,
    };
    buildah('bud', '--pull-never', ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`), ROOT);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
